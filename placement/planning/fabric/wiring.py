"""Proposes links and rings, as TopoOpt does: some ports carry rings, and the rest are matched to the other traffic."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from placement.planning.fabric.routing import Network
from placement.planning.fabric.traffic import Rings, Traffic
from placement.problem.arrays import Floats, Ints, floats, ints

_FAR = 6
"""Hops. Greater distances count as this."""


class Recipe(NamedTuple):
    ring_ports: int
    strides: bool = False
    """Whether rings step through their servers by a number coprime to their count, or else follow the other traffic."""
    spanning: bool = False
    """Whether a ring of all servers comes first, so that every flow is sure of a route."""
    kautz: bool = False
    """Whether an all-to-all gets a Kautz graph, whose routes are about as short as its degree allows."""


def recipes(traffic: Traffic) -> list[Recipe]:
    """The likeliest first: rings get ports by their share of the load, where other flows take two hops."""
    reduced = sum(len(bundle.servers) * bundle.size for bundle in traffic.bundles if bundle.kind == "all_reduce")
    fair = traffic.degree * reduced / (reduced + 2 * traffic.demand.sum())
    ports = sorted(range(traffic.degree + 1), key=lambda count: abs(count - fair)) if reduced else [0]
    found = [Recipe(count, strides) for count in ports for strides in (False, True) if count or not strides]
    if traffic.given is not None:
        return [recipe for recipe in found if recipe.ring_ports or not reduced]
    if any(bundle.kind == "all_to_all" for bundle in traffic.bundles):
        found[2:2] = [Recipe(count, kautz=True) for count in ports[:3] if count <= traffic.degree - 2]
    return found + [Recipe(count, spanning=True) for count in ports[:2]]


def wire(traffic: Traffic, recipe: Recipe, noise: float, dice: np.random.Generator) -> tuple[Ints, Rings]:
    if traffic.given is not None:
        return traffic.given, _rings_along(traffic, traffic.given, recipe, dice)
    links = np.zeros(traffic.demand.shape, np.int64)
    # The least noise breaks ties at random, which makes short routes of uniform traffic.
    demand = traffic.demand * np.exp((noise + 1e-6) * dice.random(links.shape))
    if recipe.spanning:
        ring = _tour(demand, np.arange(traffic.servers), dice)
        links[ring, np.roll(ring, -1)] += 1
    rings: Rings = {}
    for bundles, servers, share in _reduction_groups(traffic):
        count = min(max(round(recipe.ring_ports * share), 1), recipe.ring_ports, _free(links, servers, traffic.degree))
        orders = _strides(servers, count) if recipe.strides else []
        for at in range(count):
            if not recipe.strides:
                orders.append(_tour(demand / (1 + links) ** 2, servers, dice))
            links[orders[at], np.roll(orders[at], -1)] += 1
        if not count:
            orders = [_tour(floats(links + demand / (demand.max() or 1)), servers, dice)]
            demand[orders[0], np.roll(orders[0], -1)] += sum(traffic.bundles[at].size for at in bundles)
        rings |= dict.fromkeys(bundles, orders)
    for bundle in traffic.bundles if recipe.kautz else []:
        if bundle.kind == "all_to_all":
            _add_kautz(links, bundle.servers, _free(links, bundle.servers, traffic.degree))
    while _match(links, demand, traffic.degree, dice):
        pass
    return links, rings


def _reduction_groups(traffic: Traffic) -> Iterator[tuple[list[int], Ints, float]]:
    """The all-reduces of each set of servers, heaviest first, with their share of what the busiest of those reduces."""
    groups, by_server = defaultdict(list), np.zeros(traffic.servers)
    for at in traffic.reductions:
        groups[frozenset(traffic.bundles[at].servers.tolist())].append(at)
        by_server[traffic.bundles[at].servers] += traffic.bundles[at].size
    sized = [(sum(traffic.bundles[at].size for at in bundles), bundles) for bundles in groups.values()]
    for size, bundles in sorted(sized, key=lambda each: -each[0]):
        servers = traffic.bundles[bundles[0]].servers
        yield bundles, servers, size / by_server[servers].max()


def _rings_along(traffic: Traffic, links: Ints, recipe: Recipe, dice: np.random.Generator) -> Rings:
    """Each ring keeps to near servers, over links that earlier rings have left."""
    rings: Rings = {}
    nearness, used = -Network(links).distances(_FAR).clip(max=_FAR), np.zeros(links.shape)
    for bundles, servers, share in _reduction_groups(traffic):
        count = max(round(recipe.ring_ports * share), 1)
        orders = _strides(servers, count) if recipe.strides else []
        while len(orders) < count:
            orders.append(_tour(nearness - used / np.maximum(links, 1), servers, dice))
            used[orders[-1], np.roll(orders[-1], -1)] += 1.5
        rings |= dict.fromkeys(bundles, orders)
    return rings


def _free(links: Ints, servers: Ints, degree: int) -> int:
    return degree - int(max(links.sum(axis=axis)[servers].max() for axis in (0, 1)))


def _strides(servers: Ints, count: int) -> list[Ints]:
    """Strides that grow geometrically, so that few of them add up to any distance."""
    size = len(servers)
    coprime = [stride for stride in range(1, size) if math.gcd(stride, size) == 1]
    strides: list[int] = []
    for at in range(count):
        wanted = size ** (at / count)
        strides.append(min(coprime, key=lambda stride: (strides.count(stride), abs(stride - wanted))))
    return [servers[np.arange(size) * stride % size] for stride in strides]


def _tour(appeal: Floats, servers: Ints, dice: np.random.Generator) -> Ints:
    """Goes on to the most appealing server that is left. Ties fall at random."""
    servers = dice.permutation(servers)
    among = appeal[np.ix_(servers, servers)] * (1 + 1e-9 * dice.random((len(servers), len(servers))))
    order = [0]
    while len(order) < len(servers):
        among[:, order[-1]] = -np.inf
        order.append(int(among[order[-1]].argmax()))
    return ints(servers[order])


def _add_kautz(links: Ints, servers: Ints, degree: int) -> None:
    for port in range(1, degree + 1):
        targets = servers[(-degree * np.arange(len(servers)) - port) % len(servers)]
        links[servers, targets] += servers != targets


def _match(links: Ints, demand: Floats, degree: int, dice: np.random.Generator) -> bool:
    """Adds at most one link out of and into each server, where it saves most. Returns whether it added any."""
    sources, is_full = np.flatnonzero(links.sum(axis=1) < degree), links.sum(axis=0) >= degree
    if not len(sources):
        return False
    distance = Network(links).distances(_FAR).clip(max=_FAR)
    spare = 1e-9 * (demand.max() or 1) * (1 + dice.random(links.shape))
    gain = (demand + spare) * np.sqrt(distance) / (1 + links)
    gain[:, is_full] = 0
    added = False
    for source in sources[np.argsort(-gain[sources].max(axis=1))].tolist():
        if gain[source, target := gain[source].argmax()] > 0:
            links[source, target] += 1
            gain[:, target], added = 0, True
    return added
