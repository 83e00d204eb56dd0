"""Knapsacks. The fractional ones take their items along the last axis, so one call can solve many."""

from collections.abc import Callable

import numpy as np

from placement.problem.arrays import Floats, Ints, starts

_MOST_ITEMS = 200
_MOST_STEPS = 4096
"""An exact knapsack of this size takes about a millisecond."""


def most_value(values: Floats, weights: Floats, capacity: Floats | float) -> Floats:
    """The most that any fractional choice within `capacity` is worth."""
    heavy = weights > 0
    order = np.argsort(np.divide(-values, weights, out=np.zeros(weights.shape), where=heavy))
    values, weights = np.take_along_axis(values, order, -1), np.take_along_axis(weights, order, -1)
    before = np.zeros(weights.shape)
    before[..., 1:] = np.cumsum(weights[..., :-1], axis=-1)
    taken = np.clip(np.asarray(capacity)[..., None] - before, 0, weights)
    return np.asarray((values * np.divide(taken, weights, out=np.ones(weights.shape), where=weights > 0)).sum(axis=-1))


def most_fitting(values: Floats, weights: Floats, capacity: Floats | float) -> Floats:
    """As `most_value`, without the items that are too heavy even alone."""
    fits = weights <= np.maximum(capacity, 0)[..., None] * (1 + 1e-9) + 1e-6
    return most_value(values * fits, weights * fits, capacity)


def most_whole(values: Floats, weights: Floats, capacity: float) -> float:
    """A bound on one choice of whole items, whose weights are whole numbers. It is exact for a small knapsack."""
    room = max(capacity, 0) * (1 + 1e-9) + 1e-3
    values, weights = values[weights <= room], weights[weights <= room]
    if weights.sum() <= room:
        return float(values.sum())
    step = int(np.gcd.reduce(weights.astype(np.int64))) if room < 2**53 else 1
    if len(values) > _MOST_ITEMS or room > _MOST_STEPS * step:
        return float(most_value(values, weights, room))
    best = np.zeros(int(room // step) + 1)
    for value, steps in zip(values.tolist(), (weights // step).astype(np.int64).tolist(), strict=True):
        best[steps:] = np.maximum(best[steps:], best[: len(best) - steps] + value)
    return float(best[-1])


def least_weight(values: Floats, weights: Floats, forgone: Floats | float) -> Floats:
    """The least weight of any fractional choice that leaves out no more than `forgone` of the items' value."""
    return np.asarray(np.maximum(weights.sum(axis=-1) * (1 - 1e-12) - most_value(weights, values, forgone), 0))


def round_down(bound: Floats | float, values: Floats) -> Floats:
    """A sum of some of `values` is a multiple of their common step, where they have one."""
    scaled = values * 1e6
    whole = np.round(scaled)
    exact = ((np.abs(scaled - whole) <= 1e-13 * whole) & (whole < 2**53)).all(axis=-1, keepdims=True)
    step = np.gcd.reduce((whole * exact).astype(np.int64), axis=-1)
    steps = np.floor((bound * 1e6 + np.abs(bound) * 1e-3) / np.maximum(step, 1))
    return np.where(step > 0, steps * step / 1e6, bound)


class Groups:
    """A knapsack for each group of items. Those of like length share a call, since there may be thousands."""

    def __init__(self, group: Ints, count: int) -> None:
        """`group` is by item, and ascends."""
        sizes = np.bincount(group, minlength=count)
        first, magnitude = starts(sizes), np.frexp(sizes)[1]
        self._blocks = []
        for each in np.unique(magnitude):
            groups = np.flatnonzero(magnitude == each)
            column = np.arange(sizes[groups].max())
            real = column < sizes[groups, None]
            self._blocks.append((groups, (first[groups, None] + column) * real, real))

    def each(self, function: Callable[..., Floats], *amounts: Floats) -> Floats:
        """Calls a function on each group's items. Of `amounts`, the last is by group and the others by item."""
        *by_item, by_group = amounts
        result = np.empty(len(by_group))
        for groups, items, real in self._blocks:
            # Items of no value and no weight pad the shorter groups.
            result[groups] = function(*(each[items] * real for each in by_item), by_group[groups])
        return result
