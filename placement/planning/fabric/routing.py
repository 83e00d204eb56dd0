"""One route for each flow over given links, so that the busiest link has little to carry."""

from typing import NamedTuple

import numpy as np

from placement.planning.fabric.traffic import Flows, Rings
from placement.problem.arrays import Floats, Ints, floats, ints
from placement.solvers.budget import Budget

_BATCHES = 8
_DETOUR = 2
"""Hops beyond the fewest that the search for a route is sure to consider."""
_STEEPNESS = 12


class Design(NamedTuple):
    links: Ints
    """The count from each server to each."""
    rings: Rings
    flows: Flows
    hops: Ints
    """By flow: the links of its route, as positions among the nonzero entries of `links`, and then one past those."""

    def paths(self) -> list[list[int]]:
        ends = np.nonzero(self.links)[1]
        servers = np.column_stack([self.flows.source, np.append(ends, 0)[self.hops]]).tolist()
        return [
            path[: length + 1]
            for path, length in zip(servers, (self.hops < len(ends)).sum(axis=1).tolist(), strict=True)
        ]

    def busy(self) -> Floats:
        """By bundle and link: the seconds for which it keeps that link busy."""
        counts, bundles = self.links[self.links > 0], int(self.flows.bundle[-1]) + 1
        cells = (self.flows.bundle[:, None] * (len(counts) + 1) + self.hops).ravel()
        carried = np.bincount(cells, self.flows.size.repeat(self.hops.shape[1]), bundles * (len(counts) + 1))
        return floats(carried.reshape(bundles, -1)[:, :-1] / counts)


class Network:
    def __init__(self, links: Ints) -> None:
        sources, targets = np.nonzero(links)
        self.counts, servers = links[sources, targets], len(links)
        port = np.arange(len(sources)) - np.searchsorted(sources, sources)
        # A port without a link leads nowhere new, over a link past the last one.
        self._neighbour = np.repeat(np.arange(servers)[:, None], port.max(initial=0) + 1, axis=1)
        self._link = np.full(self._neighbour.shape, len(sources))
        self._neighbour[sources, port], self._link[sources, port] = targets, np.arange(len(sources))

    def distances(self, farthest: int | None = None) -> Floats:
        """In hops, from each server to each. Those beyond `farthest` may be overstated."""
        distance = np.where(np.eye(len(self._link), dtype=bool), 0.0, np.inf)
        for _ in range(farthest or len(distance)):
            known = distance.copy()
            self._relax(distance, np.ones(self._link.shape))
            if (known == distance).all():
                break
        return distance

    def shortest(self, source: Ints, target: Ints, weights: Floats) -> Ints | None:
        """The hops of a light route for each flow. None if some flow has no route."""
        weight = np.append(weights, np.inf)[self._link]
        targets, column = np.unique(target, return_inverse=True)
        distance = np.full((len(weight), len(targets)), np.inf)
        distance[targets, np.arange(len(targets))] = reached = 0
        while np.isinf(distance[source, column]).any():
            self._relax(distance, weight)
            if reached == (reached := np.isfinite(distance).sum()):
                return None
        for _ in range(_DETOUR):
            self._relax(distance, weight)

        hops, flows, at = [], np.arange(len(source)), source
        while len(flows):
            port = (weight[at] + distance[self._neighbour[at], column[flows, None]]).argmin(axis=1)
            hops.append(np.full(len(source), len(self.counts)))
            hops[-1][flows], at = self._link[at, port], self._neighbour[at, port]
            flows, at = flows[at != target[flows]], at[at != target[flows]]
        return np.column_stack(hops)

    def _relax(self, distance: Floats, weight: Floats) -> None:
        for port in range(weight.shape[1]):
            np.minimum(distance, distance[self._neighbour[:, port]] + weight[:, port, None], out=distance)

    def carried(self, hops: Ints, sizes: Floats) -> Floats:
        """By link, in seconds."""
        return floats(np.bincount(hops.ravel(), sizes.repeat(hops.shape[1]), len(self.counts) + 1)[:-1] / self.counts)

    def tolls(self, loads: Floats, size: float, steepness: int) -> Floats:
        """What a flow of this size adds on each link to the sum of the loads' powers. Every hop costs a little."""
        added = np.maximum(loads, 0) + size / self.counts
        top = added.max()
        tolls = self.counts * ((added / top) ** (steepness - 1)) * np.maximum(1 - (loads / added) ** steepness, 1e-6)
        return floats(tolls * (added / top) + 1e-6 * tolls.max())

    def rerouted(self, hops: Ints, flows: Ints, routes: Ints) -> Ints:
        """`hops` with new routes for some flows. It is changed in place if it is wide enough."""
        if (lacking := routes.shape[1] - hops.shape[1]) > 0:
            hops = np.pad(hops, ((0, 0), (0, lacking)), constant_values=len(self.counts))
        hops[flows] = len(self.counts)
        hops[flows, : routes.shape[1]] = routes
        return hops


def route(links: Ints, rings: Rings, flows: Flows, dice: np.random.Generator) -> Design | None:
    """Flows between neighbours go straight. The others go round the load so far, largest first."""
    network, is_direct = Network(links), links[flows.source, flows.target] > 0
    position = (links.ravel() > 0).cumsum() - 1
    hops = ints(np.where(is_direct, position[flows.source * len(links) + flows.target], len(network.counts))[:, None])
    loads, others = network.carried(hops, flows.size), dice.permutation(np.flatnonzero(~is_direct))
    for batch in np.array_split(others[np.argsort(-flows.size[others], kind="stable")], _BATCHES)[: len(others)]:
        tolls = network.tolls(loads, float(flows.size[batch].mean()), steepness=3)
        if (routes := network.shortest(flows.source[batch], flows.target[batch], tolls + tolls.mean())) is None:
            return None
        hops, loads = network.rerouted(hops, batch, routes), loads + network.carried(routes, flows.size[batch])
    return Design(links, rings, flows, hops)


def balance(design: Design, patience: int, enough: float, dice: np.random.Generator, budget: Budget) -> Design:
    """Moves flows off the busiest links, more at a time while that works. Stops after so many tries without gain."""
    network, flows, hops = Network(design.links), design.flows, design.hops.copy()
    loads, count = network.carried(hops, flows.size), 1.0 + len(hops) / 200
    least, failures = loads.max(), 0
    while failures < patience and least > enough and not budget.exhausted():
        top = loads.max()
        is_hot = np.append(loads >= top * (1 - 0.1 * dice.random() ** 3), False)
        crossing = np.flatnonzero(is_hot[hops].any(axis=1))
        batch = dice.choice(crossing, min(int(count), len(crossing)), replace=False)
        sizes = flows.size[batch]
        without = np.maximum(loads - network.carried(hops[batch], sizes), 0)
        tolls = network.tolls(without, float(sizes.mean()), _STEEPNESS)
        routes = network.shortest(flows.source[batch], flows.target[batch], tolls)
        assert routes is not None, "they have routes now"
        moved, failures = without + network.carried(routes, sizes), failures + 1
        if network.counts @ (np.minimum(moved / top, 10) ** _STEEPNESS - (loads / top) ** _STEEPNESS) >= -1e-9:
            count = max(count / 2, 1)
            continue
        hops, loads, count = network.rerouted(hops, batch, routes), moved, min(count * 1.2, len(hops))
        if loads.max() < least * (1 - 1e-9):
            design, least, failures = design._replace(hops=hops.copy()), loads.max(), 0
    return design
