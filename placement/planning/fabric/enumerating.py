"""Every design of a few servers whose busiest link stays below a limit.

Routes come first. A pair of servers then needs a link for each whole limit of its load and one more, so a route is
given up as soon as some server would run out of ports.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement, permutations

import numpy as np

from placement.planning.effort import Effort
from placement.planning.fabric.routing import Design
from placement.planning.fabric.traffic import Flows, Rings, Traffic
from placement.problem.arrays import Ints, ints

_MOST_FLOWS = 200
_STEPS_PER_CHOICE_OF_RINGS = 30


def designs_below(traffic: Traffic, limit: float, effort: Effort) -> Iterator[Design]:
    for rings in _ring_choices(traffic, traffic.reductions, effort):
        flows = traffic.flows(rings)
        # More flows than this would overflow the stack long before they were enumerated.
        effort.spend(_STEPS_PER_CHOICE_OF_RINGS if len(flows.size) <= _MOST_FLOWS else 2**62)
        for paths, needed in _Router(traffic, flows, limit, effort).routings():
            for links in [traffic.given] if traffic.given is not None else _widenings(needed, traffic.degree, effort):
                position = (links.ravel() > 0).cumsum().reshape(links.shape) - 1
                hops = np.full((len(paths), traffic.servers), np.count_nonzero(links))
                for row, path in zip(hops, paths, strict=True):
                    row[: len(path) - 1] = position[path[:-1], path[1:]]
                yield Design(links, rings, flows, hops)


def _ring_choices(traffic: Traffic, bundles: list[int], effort: Effort) -> Iterator[Rings]:
    if not bundles:
        yield {}
        return
    first, *others = traffic.bundles[bundles[0]].servers.tolist()
    orders = [ints([first, *order]) for order in permutations(others)]
    effort.spend(len(orders) if len(bundles) <= _MOST_FLOWS else 2**62)
    for rest in _ring_choices(traffic, bundles[1:], effort):
        for count in range(traffic.degree, 0, -1):
            for chosen in combinations_with_replacement(orders, count):
                yield {bundles[0]: list(chosen), **rest}


def _widenings(links: Ints, degree: int, effort: Effort, start: int = 0) -> Iterator[Ints]:
    """Each way to put the spare ports beside links in use, until no more fit."""
    effort.spend(10)
    fits = np.flatnonzero((links > 0) & (links.sum(axis=1) < degree)[:, None] & (links.sum(axis=0) < degree))
    if not len(fits):
        yield links
    for pair in fits[fits >= start].tolist():
        wider = links.copy()
        wider.flat[pair] += 1
        yield from _widenings(wider, degree, effort, pair)


class _Router:
    def __init__(self, traffic: Traffic, flows: Flows, limit: float, effort: Effort) -> None:
        count = traffic.servers
        self._degree, self._effort = traffic.degree, effort
        self._given = None if traffic.given is None else traffic.given.tolist()
        self._flows = list(
            zip(flows.source.tolist(), flows.target.tolist(), (flows.size / limit).tolist(), strict=True)
        )
        self._order = np.argsort(-flows.size, kind="stable").tolist()
        self._loads = [[0.0] * count for _ in range(count)]
        self._needed = [[0] * count for _ in range(count)]
        self._leaving, self._entering = [0] * count, [0] * count
        self._paths = [[source] for source, _, _ in self._flows]

    def routings(self, routed: int = 0) -> Iterator[tuple[list[list[int]], Ints]]:
        """Each flow's path, and the links that they need."""
        if routed == len(self._order):
            yield self._paths, ints(self._needed)
        else:
            for _ in self._extended(self._order[routed]):
                yield from self.routings(routed + 1)

    def _extended(self, flow: int) -> Iterator[None]:
        """Pauses at each complete path of this flow, with its load in place."""
        self._effort.spend()
        (_, target, size), path = self._flows[flow], self._paths[flow]
        here = path[-1]
        loads, needed = self._loads[here], self._needed[here]
        for there in [target, *(other for other in range(len(loads)) if other != target and other not in path)]:
            load, more = loads[there], int(loads[there] + size) + 1 - needed[there]
            if self._given is None:
                spare = self._degree - max(self._leaving[here], self._entering[there])
            else:
                spare = self._given[here][there] - needed[there]
            if more <= spare:
                self._lay(here, there, load + size, more)
                path.append(there)
                yield from [None] if there == target else self._extended(flow)
                path.pop()
                self._lay(here, there, load, -more)

    def _lay(self, here: int, there: int, load: float, more: int) -> None:
        self._loads[here][there] = load
        self._needed[here][there] += more
        self._leaving[here] += more
        self._entering[there] += more
