"""What the rest of a shared GPU is worth, from the duals of the cutting-stock program of the fractions to come."""

from math import exp, log

from placement.problem.arrays import Floats
from placement.solvers.kernel.compiling import entry

STEPS = 100
"""Devices are priced in hundredths."""
SCRATCH_ROWS = 5
_SMOOTHING = 0.015
_ROUNDS = 60


@entry
def value_remainders(demand: Floats, stock: Floats, scratch: Floats, value: Floats) -> None:
    """From the tasks expected and the part-used devices in `stock`, both by size, fills in `value` by size.

    The program cuts the tasks from the stock and from as few new devices, at a price of 1, as it can. Its exact duals
    are degenerate and jump as the mix shifts, so it is smoothed: every filling of a device is used in proportion to
    exp(the duals in it / smoothing), and the duals are adjusted until the tasks that this yields meet the demand.
    """
    dual, weight, fillings, flow, supplied = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    tasks = 0.0
    for size in range(STEPS + 1):
        dual[size] = size / STEPS
        tasks += demand[size]
    for _ in range(_ROUNDS):
        for size in range(STEPS + 1):
            fillings[size], flow[size], supplied[size] = 1.0, stock[size], 1e-300
            weight[size] = exp(dual[size] / _SMOOTHING) if demand[size] > 0 else 0.0
        for left in range(STEPS + 1):
            for size in range(1, STEPS + 1 - left):
                fillings[left + size] += weight[size] * fillings[left]
        flow[STEPS] = tasks * fillings[STEPS] * exp(-1 / _SMOOTHING)
        for left in range(STEPS, 0, -1):
            share = flow[left] / fillings[left]
            for size in range(1, left + 1):
                cut = share * weight[size] * fillings[left - size]
                supplied[size] += cut
                flow[left - size] += cut
        for size in range(1, STEPS):
            if demand[size] > 0:
                # A small task occurs many times in one filling, so its dual takes smaller steps.
                step = 0.7 * min(1.0, 0.3 + size / 150)
                dual[size] += step * _SMOOTHING * log(demand[size] / supplied[size])
    for left in range(STEPS + 1):
        value[left] = 0.0
        for size in range(1, left + 1):
            if demand[size] > 0:
                value[left] = max(value[left], dual[size] + value[left - size])
