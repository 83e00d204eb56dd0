"""A linear program that gains columns between solves, on GLOP."""

import math

import numpy as np
from ortools.linear_solver import pywraplp

from placement.problem.arrays import Floats, Ints, floats

# Presolving would change the program from one solve to the next, and so lose the basis.
_PARAMETERS = "use_preprocessing: false use_scaling: false"


class GrowingProgram:
    """Maximises over non-negative columns, with each row at most its limit. Each solve starts from the last basis."""

    def __init__(self, limits: Floats, equal: Ints) -> None:
        """The rows of `equal` must meet their limits exactly."""
        self._solver = pywraplp.Solver("", pywraplp.Solver.GLOP_LINEAR_PROGRAMMING)
        self._solver.SetSolverSpecificParametersAsString(_PARAMETERS)
        self._parameters = pywraplp.MPSolverParameters()
        self._parameters.SetIntegerParam(self._parameters.PRESOLVE, self._parameters.PRESOLVE_OFF)
        lower = np.full(len(limits), -math.inf)
        lower[equal] = limits[equal]
        self._rows = [self._solver.Constraint(*ends) for ends in zip(lower.tolist(), limits.tolist(), strict=True)]
        self._objective = self._solver.Objective()
        self._objective.SetMaximization()
        self._columns: list[pywraplp.Variable] = []
        self._closed: set[int] = set()
        self._entries = 0
        self.work = 0.0
        """Roughly the microseconds spent, worked out from counts so that it is the same in every run."""

    @property
    def column_count(self) -> int:
        return len(self._columns)

    def add(self, values: Floats, columns: Ints, rows: Ints, coefficients: Floats) -> None:
        """A column for each of `values`. The other three list their entries, with the new columns counted from 0."""
        added = [self._solver.NumVar(0, math.inf, "") for _ in values]
        for variable, value in zip(added, values.tolist(), strict=True):
            self._objective.SetCoefficient(variable, value)
        for column, row, coefficient in zip(columns.tolist(), rows.tolist(), coefficients.tolist(), strict=True):
            self._rows[row].SetCoefficient(added[column], coefficient)
        self._columns += added
        self._entries += len(rows)
        self.work += 4 * len(values) + len(rows)

    def close(self, columns: Ints) -> None:
        """Holds these columns at 0, and frees any others."""
        closed = set(columns.tolist())
        for column in closed ^ self._closed:
            self._columns[column].SetUb(0 if column in closed else math.inf)
        self._closed = closed

    def solve(self, seconds: float) -> bool:
        """Whether it reached the optimum. Only then may the results be read."""
        self._solver.SetTimeLimit(math.ceil(min(seconds, 1e6) * 1000) or 1)
        solved = self._solver.Solve(self._parameters) == self._solver.OPTIMAL
        self.work += 300 + 0.3 * self._entries + self._solver.iterations() * (5 + 0.005 * self._entries)
        return bool(solved)

    def value(self) -> float:
        return float(self._objective.Value())

    def duals(self) -> Floats:
        return floats([row.dual_value() for row in self._rows])

    def solution(self) -> Floats:
        return floats([column.solution_value() for column in self._columns])
