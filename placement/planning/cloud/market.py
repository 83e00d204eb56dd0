"""What each task costs and takes at each site, as arrays. A site is a region of a cloud."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from placement.problem.arrays import Bools, Floats, Ints

LEEWAY = 1 + 1e-9
"""A deadline is met to within the rounding of sums."""


class Choices(NamedTuple):
    """For each task a site and an option there, with what follows from them."""

    site: Ints
    option: Ints
    cost: float
    time: float


@dataclass(frozen=True)
class Market:
    """Tasks are numbered so that each comes after its predecessors."""

    cost: Floats
    """By task, site and option, with fetching its input. Infinite where there is no such option."""
    time: Floats
    """Likewise, but always finite."""
    release: Floats
    """By task and site: when its input has arrived."""
    source: Ints
    """By edge. Edges are in the order of their targets."""
    target: Ints
    inward: list[list[int]]
    """By task: the edges that end at it."""
    gigabytes: Floats
    """By edge."""
    price: Floats
    """Of a gigabyte, from each site to each."""
    delay: Floats

    def at(self, sites: Ints) -> "Market":
        """With only these sites, numbered anew."""
        pairs = np.ix_(sites, sites)
        return replace(
            self,
            cost=self.cost[:, sites],
            time=self.time[:, sites],
            release=self.release[:, sites],
            price=self.price[pairs],
            delay=self.delay[pairs],
        )

    def keeping(self, options: Bools) -> "Market":
        return replace(self, cost=np.where(options, self.cost, np.inf))

    def is_open(self) -> bool:
        """Whether every task has an option."""
        return bool(np.isfinite(self.cost).any(axis=(1, 2)).all())

    def score(self, site: Ints, option: Ints) -> Choices:
        chosen = np.arange(len(site)), site, option
        cost = self.cost[chosen].sum() + self.egress(site).sum()
        return Choices(site, option, float(cost), float((self.starts(site, option) + self.time[chosen]).max()))

    def egress(self, site: Ints) -> Floats:
        """By edge."""
        return self.gigabytes * self.price[site[self.source], site[self.target]]

    def starts(self, site: Ints, option: Ints) -> Floats:
        tasks = np.arange(len(site))
        lags = self.time[tasks, site, option][self.source]
        lags = lags + self.gigabytes * self.delay[site[self.source], site[self.target]]
        starts = self.release[tasks, site].tolist()
        for source, target, lag in zip(self.source.tolist(), self.target.tolist(), lags.tolist(), strict=True):
            starts[target] = max(starts[target], starts[source] + lag)
        return np.array(starts)

    def horizons(self) -> tuple[Floats, Floats]:
        """By task and site: the least time that must pass before its start, and after its finish."""
        quickest = np.where(np.isfinite(self.cost), self.time, np.inf).min(axis=2)
        before, after = self.release.copy(), np.zeros_like(self.release)
        edges = list(zip(self.source.tolist(), self.target.tolist(), self.gigabytes.tolist(), strict=True))
        for source, target, size in edges:
            arrival = ((before[source] + quickest[source])[:, None] + size * self.delay).min(axis=0)
            np.maximum(before[target], arrival, out=before[target])
        for source, target, size in reversed(edges):
            rest = (size * self.delay + quickest[target] + after[target]).min(axis=1)
            np.maximum(after[source], rest, out=after[source])
        return before, after

    def least_times(self) -> Floats:
        """By task, site and option: no plan that has it finishes sooner."""
        before, after = self.horizons()
        return np.where(np.isfinite(self.cost), (before + after)[:, :, None] + self.time, np.inf)

    def within(self, deadline: float, rounds: int = 3) -> "Market":
        """Without options that cannot be in a plan that meets the deadline. Dropping some may rule out more."""
        market = self
        for _ in range(rounds if deadline < np.inf else 0):
            possible = market.least_times() <= deadline * LEEWAY
            if possible.sum() == np.isfinite(market.cost).sum():
                break
            market = market.keeping(possible)
            if not market.is_open():
                break
        return market
