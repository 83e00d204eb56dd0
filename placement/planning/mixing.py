"""Puts prices on limits by column generation, for a planner that can find the cheapest plan at any prices."""

import math

import numpy as np

from placement.planning.layers import ROUNDING
from placement.problem.arrays import Floats, floats, ints
from placement.solvers.linear.glop import GrowingProgram

_PENALTY = 1000.0
"""For passing a limit by 1. Costs and uses should be scaled to about 1."""


class Mixture:
    """The blend of the plans so far whose greatest cost is least, and whose uses are each at most `limit`."""

    def __init__(self, costs: int, uses: int, limit: float = 1.0) -> None:
        self._costs, self._rows = costs, costs + uses
        self._program = GrowingProgram(floats([0] * costs + [limit] * uses + [1]), equal=ints([self._rows]))
        rows = ints(np.arange(self._rows))
        self._program.add(floats([-1, -_PENALTY]), ints(rows >= costs), rows, -np.ones(self._rows))

    def add(self, costs: Floats, uses: Floats) -> bool:
        """Adds a plan. Returns whether the rest may be read."""
        column = np.concatenate([costs, uses, [1.0]])
        self._program.add(floats([0]), ints([0] * len(column)), ints(np.arange(len(column))), column)
        return self._program.solve(math.inf)

    @property
    def value(self) -> float:
        """No prices prove more than this."""
        return -self._program.value()

    @property
    def keeps_limits(self) -> bool:
        return bool(self._program.solution()[1] <= ROUNDING)

    def prices(self) -> tuple[Floats, Floats]:
        """Weights for the costs, which sum to at most 1, and a price for each use."""
        duals = self._program.duals().clip(min=0)
        weights = duals[: self._costs]
        return weights / max(weights.sum(), 1), duals[self._costs : self._rows]
