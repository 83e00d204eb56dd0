"""Makes and improves choices one task at a time, from first to last."""

import numpy as np

from placement.planning.cloud.market import LEEWAY, Choices, Market
from placement.problem.arrays import Floats

_MOST_PASSES = 4


def sweep(market: Market, prices: Floats, after: Floats, deadline: float, fine: float | None = None) -> Choices:
    """Each task takes its cheapest option among those that miss the deadline by least.

    `prices` is by task, site and option, and allows for later tasks. `after` is the time allowed for those.
    With a `fine` for each second, lateness is only one more cost.
    """
    count = len(prices)
    site, option, finish = np.zeros(count, np.int64), np.zeros(count, np.int64), [0.0] * count
    rest = np.where(np.isfinite(market.cost), market.time + after[:, :, None], np.inf)
    sources, sizes = market.source.tolist(), market.gigabytes.tolist()
    for task, edges in enumerate(market.inward):
        start, price = market.release[task], prices[task]
        for edge in edges:
            there = site[sources[edge]]
            start = np.maximum(start, finish[sources[edge]] + sizes[edge] * market.delay[there])
            price = price + sizes[edge] * market.price[there, :, None]
        ends = start[:, None] + rest[task]
        if fine is None:
            price = np.where(ends <= max(deadline, ends.min()) * LEEWAY, price, np.inf)
        else:
            price = price + fine * np.maximum(ends - deadline, 0)
        here, chosen = site[task], option[task] = divmod(int(price.argmin()), price.shape[1])
        finish[task] = start[here] + market.time[task, here, chosen]
    return market.score(site, option)


def revise(market: Market, choices: Choices, deadline: float, prices: Floats, fine: float | None = None) -> Choices:
    """A sweep that takes the later tasks as they are. Without a fine, a plan that meets the deadline still does."""
    onward, after = np.zeros_like(market.release), np.zeros_like(market.release)
    np.add.at(onward, market.source, market.gigabytes[:, None] * market.price.T[choices.site[market.target]])
    delays = market.gigabytes[:, None] * market.delay.T[choices.site[market.target]]
    sites = choices.site.tolist()
    times = market.time[np.arange(len(sites)), choices.site, choices.option].tolist()
    for source, target, delay in reversed(
        list(zip(market.source.tolist(), market.target.tolist(), delays, strict=True))
    ):
        np.maximum(after[source], delay + (times[target] + after[target, sites[target]]), out=after[source])
    return sweep(market, prices + onward[:, :, None], after, deadline, fine)


def polish(market: Market, choices: Choices, deadline: float) -> Choices:
    for _ in range(_MOST_PASSES):
        revised = revise(market, choices, deadline, market.cost)
        if rank(revised, deadline) >= rank(choices, deadline):
            break
        choices = revised
    return choices


def rank(choices: Choices, deadline: float) -> tuple[float, float]:
    """Less is better: first in lateness, and then in cost."""
    return max(choices.time, deadline * LEEWAY), choices.cost
