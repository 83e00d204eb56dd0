"""Takes off a solver's bound what its rounding added, where no solution can be worth that little more.

A hair too much would leave a term unproved, and above a score of 0 it would be a gap of 100%.
"""

import numpy as np

from placement.problem.arrays import Floats, floats
from placement.solvers.bounds.knapsacks import round_down
from placement.solvers.linear.formulation import Formulation

_MOST_SUMS = 20_000
_FLOAT_NOISE = 1e-12


def sharpened(formulation: Formulation, bound: float) -> float:
    program, staircase = formulation.program, formulation.staircase
    from_nothing = not program.offset and not formulation.charges_for_moves
    if staircase is not None and from_nothing and bound < staircase.least_worth / 2:
        return 0.0
    values, room = floats(list(program.objective.values())), bound - program.offset
    limit = room + _FLOAT_NOISE * (abs(bound) + abs(program.offset))
    sums = _sums(values[values <= limit] if (values >= 0).all() else values) if staircase is None else None
    if sums is None:
        return program.offset + float(round_down(room, np.abs(values)))
    return program.offset + float(sums[sums <= limit].max(initial=sums[0]))


def _sums(values: Floats) -> Floats | None:
    """Every sum of some of the values, ascending. None if there are too many."""
    sums = np.zeros(1)
    for value, count in zip(*np.unique(values, return_counts=True), strict=True):
        if len(sums) * (count + 1) > _MOST_SUMS:
            return None
        sums = np.unique(np.add.outer(sums, value * np.arange(count + 1)))
    return sums
