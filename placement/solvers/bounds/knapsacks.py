"""The fractional knapsack, both ways round, and the rounding of its value."""

import math

import numpy as np

from placement.problem.arrays import Floats


def most_value(values: Floats, weights: Floats, capacity: float) -> float:
    """The most that any fractional choice within `capacity` is worth."""
    heavy = weights > 0
    order = np.argsort(-values[heavy] / weights[heavy])
    taken = np.append(0, np.cumsum(weights[heavy][order])), np.append(0, np.cumsum(values[heavy][order]))
    return float(values[~heavy].sum() + np.interp(capacity, *taken))


def least_weight(values: Floats, weights: Floats, target: float) -> float:
    """The least weight of any fractional choice that is worth `target`."""
    return max(float(weights.sum()) * (1 - 1e-12) - most_value(weights, values, values.sum() - target), 0.0)


def round_down(bound: float, values: Floats) -> float:
    """A sum of some of `values` is a multiple of their common step, where they have one."""
    scaled = values * 1e6
    whole = np.round(scaled)
    if not 0 < scaled.max(initial=0) < 2**53 or not np.allclose(scaled, whole, rtol=1e-13, atol=0):
        return bound
    step = int(np.gcd.reduce(whole.astype(np.int64)))
    return math.floor((bound * 1e6 + abs(bound) * 1e-3) / step) * step / 1e6
