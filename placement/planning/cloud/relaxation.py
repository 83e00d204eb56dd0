"""A Lagrangian bound on the least cost, and prices that lead a sweep close to it.

The deadline becomes a price on time, which flows back from the last tasks along the edges. Each edge also pays the
tasks at its ends for their choice of site, so that tasks and edges can each be minimised alone. Any such flow and any
such payments give a bound. Minima are smoothed while they are adjusted, since hard ones get stuck.
"""

import numpy as np

from placement.planning.cloud.market import LEEWAY, Market
from placement.problem.arrays import Floats, Ints, floats

_LEAST_SHARE = -12.0
"""A logarithm. An arc that carries nothing must be able to recover."""


class Relaxation:
    def __init__(self, market: Market, deadline: float, known_cost: float) -> None:
        """`known_cost` is that of some plan, and is more than 0."""
        self._market, self._scale = market, known_cost
        self._clock = _PriceOfTime(market, deadline, 0.2 * known_cost / deadline) if deadline < np.inf else None
        # Lowering a cost keeps a bound true, and these sums need finite ones.
        self._cost = np.minimum(market.cost, 1e3 * known_cost)
        self._egress = market.gigabytes[:, None, None] * market.price
        self._delays = market.gigabytes[:, None, None] * market.delay
        self._ends = market.source, market.target
        self._payments = np.zeros((2, len(market.source), len(market.price)))
        self._shares = 1 + np.bincount(np.concatenate(self._ends), minlength=len(market.cost))
        self._batches = _independent_batches(market)
        self._reprice()

    def step(self, smoothing: float) -> None:
        """`smoothing` is a share of the mean cost of a task."""
        heat = smoothing * self._scale / len(self._cost)
        by_site = _soft_min(self._tasks, heat, axis=2)
        for leaving, entering in self._batches:
            asked = (
                _soft_min(self._edges[leaving] - self._payments[1, leaving, None, :], heat, axis=2),
                _soft_min(self._edges[entering] - self._payments[0, entering, :, None], heat, axis=1),
            )
            total = by_site.copy()
            for end, edges in enumerate((leaving, entering)):
                np.add.at(total, self._ends[end][edges], asked[end])
            total -= total.min(axis=1, keepdims=True)
            total /= self._shares[:, None]
            for end, edges in enumerate((leaving, entering)):
                payments = asked[end] - total[self._ends[end][edges]]
                self._payments[end, edges] = payments - payments.min(axis=1, keepdims=True)
        if self._clock:
            options, pairs = (_likelihoods(table, heat) for table in self._settled())
            self._clock.adjust(
                (options * self._market.time).sum(axis=(1, 2)),
                (options.sum(axis=2) * self._market.release).sum(axis=1),
                (pairs * self._delays).sum(axis=(1, 2)),
            )
            self._reprice()

    def timed_costs(self, weight: float) -> Floats:
        """The options' costs, with so much of the price of their time."""
        return floats(self._market.cost + weight * (self._tasks - self._cost))

    def look_ahead(self) -> tuple[float, Floats]:
        """A bound, and by task, site and option a price that allows for later tasks. Exact on a chain."""
        tasks, edges = self._settled()
        ahead, onward, bound = tasks.min(axis=2), np.zeros_like(self._market.release), -self._credit()
        for task, inward in reversed(list(enumerate(self._market.inward))):
            bound += 0.0 if inward else float(ahead[task].min())
            for edge in inward:
                source, least = self._market.source[edge], (edges[edge] + ahead[task] / len(inward)).min(axis=1)
                ahead[source] += least
                onward[source] += least + self._payments[0, edge]
        return bound, self.timed_costs(1) + onward[:, :, None]

    def least_costs(self) -> Floats:
        """By task, site and option: no plan that has it and meets the deadline costs less."""
        tasks, edges = self._settled()
        least_task, least_edge = tasks.min(axis=(1, 2), keepdims=True), edges.min(axis=(1, 2), keepdims=True)
        extra = np.zeros_like(self._market.release)
        for end, axis in enumerate((2, 1)):
            np.add.at(extra, self._ends[end], (edges - least_edge).min(axis=axis))
        return floats(tasks - least_task + extra[:, :, None] + (least_task.sum() + least_edge.sum() - self._credit()))

    def _reprice(self) -> None:
        self._tasks, self._edges = self._cost, self._egress
        if clock := self._clock:
            waiting = clock.of_release[:, None] * self._market.release
            self._tasks = self._cost + clock.of_task[:, None, None] * self._market.time + waiting[:, :, None]
            self._edges = self._egress + clock.of_edge[:, None, None] * self._delays

    def _settled(self) -> tuple[Floats, Floats]:
        """The costs of tasks and edges after the payments."""
        received = np.zeros_like(self._market.release)
        for ends, payments in zip(self._ends, self._payments, strict=True):
            np.add.at(received, ends, payments)
        edges = self._edges - self._payments[0, :, :, None] - self._payments[1, :, None, :]
        return self._tasks + received[:, :, None], edges

    def _credit(self) -> float:
        return self._clock.credit if self._clock else 0.0


class _PriceOfTime:
    """A flow over arcs: the edges, then each task's wait for its input, then each task's finish before the deadline.

    A weight's step grows while its gradient keeps its sign and shrinks when that turns, so no scale has to be known.
    """

    def __init__(self, market: Market, deadline: float, total: float) -> None:
        count, edges = len(market.cost), len(market.source)
        self._deadline, self._edges = deadline, edges
        self._pairs = list(zip(market.source.tolist(), market.target.tolist(), strict=True))
        self._source, self._head = market.source, np.concatenate([market.target, np.arange(count)])
        self._last = np.setdiff1d(np.arange(count), market.source)
        self._base = total / len(self._last)
        self._weights = np.zeros(edges + count + len(self._last))
        self._weights[edges + market.target] = -4
        self._steps, self._signs = np.full(len(self._weights), 0.3), np.zeros(len(self._weights))
        self._spread()

    def adjust(self, times: Floats, releases: Floats, delays: Floats) -> None:
        """Moves flow to the arcs that arrive latest, given what each task and edge is expected to take."""
        lags, shares = times[self._source] + delays, self._shares.tolist()
        expected = (self._shares[self._edges :] * releases).tolist()
        for (source, target), share, lag in zip(self._pairs, shares, lags.tolist(), strict=False):
            expected[target] += share * (expected[source] + lag)
        starts = floats(expected)
        arrivals = np.concatenate([starts[self._source] + lags, releases])
        signs = np.sign(np.concatenate([arrivals - starts[self._head], (starts + times)[self._last] - self._deadline]))
        self._steps = np.clip(self._steps * np.where(signs == self._signs, 1.2, 0.5), 0.002, 0.7)
        self._signs = signs
        self._weights = np.clip(self._weights + signs * self._steps, _LEAST_SHARE, -_LEAST_SHARE)
        self._spread()

    def _spread(self) -> None:
        inward, finishing = np.split(np.exp(self._weights), [len(self._head)])
        self._shares = inward / np.bincount(self._head, inward)[self._head]
        self._weights[: len(self._head)] = np.log(self._shares)
        through = np.zeros(len(self._head) - self._edges)
        through[self._last] = self._base * finishing
        self.credit = float(through.sum()) * self._deadline * LEEWAY
        flows = through.tolist()
        for (source, target), share in reversed(list(zip(self._pairs, self._shares.tolist(), strict=False))):
            flows[source] += share * flows[target]
        self.of_task = floats(flows)
        self.of_edge, self.of_release = np.split(self._shares * self.of_task[self._head], [self._edges])


def _independent_batches(market: Market) -> list[tuple[Ints, Ints]]:
    """The edges that leave and enter each of some sets of tasks. No edge joins two tasks of a set."""
    colours = np.zeros(len(market.cost), np.int64)
    for task, edges in enumerate(market.inward):
        colours[task] = min(set(range(len(edges) + 1)) - set(colours[market.source[edges]].tolist()))
    return [
        (np.flatnonzero(colours[market.source] == colour), np.flatnonzero(colours[market.target] == colour))
        for colour in range(colours.max() + 1)
    ]


def _odds(excess: Floats, heat: float) -> Floats:
    # Far below this, exp is many times slower.
    return floats(np.exp(np.maximum(excess * (-1 / heat), -40)))


def _soft_min(table: Floats, heat: float, axis: int) -> Floats:
    least = table.min(axis=axis, keepdims=True)
    return floats(least.squeeze(axis) - heat * np.log(_odds(table - least, heat).sum(axis=axis)))


def _likelihoods(table: Floats, heat: float) -> Floats:
    odds = _odds(table - table.min(axis=(1, 2), keepdims=True), heat)
    return floats(odds / odds.sum(axis=(1, 2), keepdims=True))
