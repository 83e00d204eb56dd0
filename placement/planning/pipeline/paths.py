"""The cheapest sequence of stages within limits on GPUs and latency: a shortest path with resources.

A small linear program over whole paths puts a price on each limit. At those prices a plain shortest path is a bound,
and it prunes a search that keeps, at each cut, the partial paths that no other beats in every respect.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from placement.planning.layers import ROUNDING
from placement.planning.mixing import Mixture
from placement.planning.pipeline.stages import Chain, Demand, Stage
from placement.problem.arrays import Floats, Ints, floats, ints
from placement.solvers.budget import Budget

_NO_LIMIT = Budget(math.inf)
_FIRST_CUTS = 40
_FIRST_WIDTH = 4
_MOST_PRICINGS = 30


class _OutOfTimeError(Exception):
    pass


@dataclass(frozen=True)
class Goal:
    """`costs` and `limits` are over a path's usage: the GPUs of each model, and then the latency."""

    demand: Demand
    costs: Floats
    limits: Floats
    step: float = 0.0
    """Every path's cost is a multiple of it, if it is not 0."""
    any_will_do: bool = False

    def allows(self, usage: Floats) -> bool:
        return bool(usage[-1] < np.inf and (usage <= self.limits * (1 + 2 * ROUNDING)).all())


class _Network:
    """Every stage between two of some cuts."""

    def __init__(self, chain: Chain, cuts: Ints, demand: Demand, budget: Budget) -> None:
        self.cuts, self._budget = cuts, budget
        whole = len(cuts) > len(chain)
        self.into = {end: chain.needs(slice(end) if whole else cuts[:end], cuts[end], demand) for end in self.ends()}

    def ends(self, direction: int = 1) -> Iterator[int]:
        for end in range(1, len(self.cuts))[::direction]:
            if self._budget.exhausted():
                raise _OutOfTimeError
            yield end

    def priced(self, end: int, prices: Floats) -> Floats:
        replicas, delay_s = self.into[end]
        # Latency is never quite free, so that a stage which cannot be had stays infinite.
        return floats(replicas * prices[:-1, None] + delay_s * max(prices[-1], 1e-60))

    def remaining(self, prices: Floats) -> Floats:
        """The least price from each cut to the last."""
        least = np.append(np.full(len(self.cuts) - 1, np.inf), 0.0)
        for end in self.ends(-1):
            np.minimum(least[:end], self.priced(end, prices).min(axis=0) + least[end], out=least[:end])
        return least

    def cheapest(self, prices: Floats) -> list[Stage] | None:
        least, last = np.zeros(len(self.cuts)), {}
        for end in self.ends():
            totals = self.priced(end, prices) + least[:end]
            last[end] = divmod(int(totals.argmin()), end)
            least[end] = totals[last[end]]
        stages, end = [], len(self.cuts) - 1
        while end and least[-1] < np.inf:
            gpu, start = last[end]
            stages.append(Stage(int(self.cuts[start]), int(self.cuts[end]), gpu))
            end = start
        return stages[::-1] or None


class Search:
    """`best` is the cheapest path found, and no path costs less than `bound`, which is infinite if there is none."""

    def __init__(self, chain: Chain, goal: Goal) -> None:
        self._chain, self._goal = chain, goal
        self._limited = np.flatnonzero(goal.limits < np.inf)
        self.best: list[Stage] | None = None
        self.cost, self.bound = math.inf, 0.0
        self._prices = np.zeros(len(goal.limits))
        self._cost_weight = 1.0
        """0 if the prices aim only at keeping the limits."""

    def offer(self, stages: list[Stage]) -> Floats:
        usage = self._chain.usage(stages, self._goal.demand)
        if self._goal.allows(usage) and (cost := float(self._goal.costs @ usage)) <= self._wanted:
            self.best, self.cost = stages, cost
        return usage

    def run(self, budget: Budget | None) -> None:
        """A quick search among likely cuts is always completed. With a budget, the exact one follows."""
        chain, demand = self._chain, self._goal.demand
        network = _Network(chain, chain.likely_cuts(_FIRST_CUTS), demand, _NO_LIMIT)
        self._conclude(chain.floor(self._goal.costs, demand))
        self._set_prices(network)
        whole = len(network.cuts) > len(chain)
        self._conclude(chain.floor(self._weights, demand) - self._allowance)
        self._widen(network, whole, _FIRST_WIDTH)
        if budget is not None and not self._settled:
            try:
                self._widen(_Network(chain, ints(np.arange(len(chain) + 1)), demand, budget), True, math.inf)
            except _OutOfTimeError:
                return

    @property
    def _wanted(self) -> float:
        return min(self.cost * (1 - 1e-7), self.cost - 0.999 * self._goal.step)

    @property
    def _settled(self) -> bool:
        return self.bound >= self.cost or (self._goal.any_will_do and self.best is not None)

    @property
    def _weights(self) -> Floats:
        return self._cost_weight * self._goal.costs + self._prices

    @property
    def _allowance(self) -> float:
        """The price of using up every limit."""
        return float(self._prices[self._limited] @ self._goal.limits[self._limited]) * (1 + 4 * ROUNDING)

    @property
    def _ceiling(self) -> float:
        """The highest weighted usage, less the allowance, that a better path can have."""
        return min(self._wanted, 1e300) if self._cost_weight else 1e-20

    def _conclude(self, lowest: float) -> None:
        """From the knowledge that no better path has a weighted usage, less the allowance, below `lowest`."""
        if lowest > self._ceiling:
            self.bound = self.cost
        elif self._cost_weight:
            step = self._goal.step
            bound = step * math.ceil(lowest / step - 1e-6) if step else lowest
            self.bound = self.cost if bound > self._wanted else max(self.bound, bound)

    def _set_prices(self, network: _Network) -> None:
        goal, limited = self._goal, self._limited
        limits = goal.limits[limited].clip(min=ROUNDING)
        # Where any path will do, all usage counts as excess. The prices then lead to the path with most to spare.
        mixture = Mixture(1, len(limits), limit=float(not goal.any_will_do))
        seen: list[list[Stage]] = []
        costs, scale = goal.costs * (not goal.any_will_do), 0.0
        while len(seen) < _MOST_PRICINGS and not self._settled:
            if (stages := network.cheapest(costs + self._prices if seen else goal.costs)) is None or stages in seen:
                break
            seen.append(stages)
            usage = self.offer(stages)
            scale = scale or float(goal.costs @ usage) or 1.0
            if not len(limits) or not mixture.add(floats([costs @ usage / scale]), usage[limited] / limits):
                break
            self._prices[limited] = mixture.prices()[1] * scale / limits
            self._cost_weight = float(mixture.keeps_limits)

    def _widen(self, network: _Network, whole: bool, widest: float) -> None:
        """Searches with ever more paths kept at each cut. Only a network of all cuts proves anything."""
        if self._settled:
            return
        ahead = network.remaining(self._weights) - self._allowance
        lowest, width, ahead_s = float(ahead[0]), 1, None
        while True:
            if whole:
                self._conclude(lowest)
            if lowest > self._ceiling or self._settled or width > widest:
                return
            if ahead_s is None:
                limits = self._goal.limits
                ahead_s = network.remaining(np.eye(len(limits))[-1]) if limits[-1] < np.inf else np.zeros(len(ahead))
            lowest, width = max(lowest, self._extend(network, ahead, ahead_s, width)), width * 4

    def _extend(self, network: _Network, ahead: Floats, ahead_s: Floats, width: int) -> float:
        """Offers the best path that it finds. Returns the lowest priced total that it had no room for."""
        goal, limited, ceiling, prices = self._goal, self._limited, self._ceiling, self._weights
        # What a unit of each usage adds to the respects in which paths are compared: the cost, then each limit.
        adds = np.vstack([goal.costs, np.eye(len(prices))[limited]])
        most = np.append(self._wanted, goal.limits[limited] * (1 + ROUNDING))
        room = len(network.cuts) * min(width, 64)
        kept, total, at = np.zeros((len(adds), room)), np.zeros(room), np.zeros(room, np.int64)
        came_by: list[tuple[int, int]] = [(0, 0)]
        dropped = math.inf
        for end in network.ends():
            count = len(came_by)
            totals = network.priced(end, prices)[:, at[:count]] + total[:count]
            gpu, path = np.nonzero(totals <= ceiling - ahead[end])
            if not len(path):
                continue
            replicas, delay_s = (each[gpu, at[path]] for each in network.into[end])
            uses = kept[:, path] + adds[:, gpu] * replicas + adds[:, -1:] * delay_s
            fits = (uses <= (most - adds[:, -1] * ahead_s[end])[:, None]).all(axis=0)
            last = end == len(network.cuts) - 1
            rank = np.where(fits, uses[0] if last else totals[gpu, path], np.inf)
            if count + width > len(at):
                kept, total, at = np.tile(kept, 2), np.tile(total, 2), np.tile(at, 2)
            while rank[choice := rank.argmin()] < np.inf:
                if len(came_by) in (count + width, len(at)):
                    dropped = min(dropped, float(rank[choice] + ahead[end]))
                    break
                new = len(came_by)
                kept[:, new], total[new], at[new] = uses[:, choice], rank[choice], end
                came_by.append((int(path[choice]), int(gpu[choice])))
                if last:
                    self.offer(_traced(came_by, network.cuts[at[: new + 1]]))
                    break
                rank[(uses >= uses[:, choice, None] * (1 - 1e-12)).all(axis=0)] = np.inf
        return dropped


def _traced(came_by: list[tuple[int, int]], cut_of: Ints) -> list[Stage]:
    """The stages of the newest path."""
    stages, path = [], len(came_by) - 1
    while path:
        earlier, gpu = came_by[path]
        stages.append(Stage(int(cut_of[earlier]), int(cut_of[path]), gpu))
        path = earlier
    return stages[::-1]
