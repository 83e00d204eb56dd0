"""A linear program as plain lists, which every back end reads."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from placement.problem.arrays import ints

Terms = Mapping[int, float]
"""A coefficient for each of some variables."""


@dataclass
class Program:
    """Maximise `objective` + `offset`, with every variable and every row between its bounds.

    Variables and rows are numbered as they are added. A name says what one is for, and need not be unique. Python
    integers stay integers here, so a row of them is exact however large they are.
    """

    variable_names: list[str] = field(default_factory=list)
    lower: list[float] = field(default_factory=list)
    upper: list[float] = field(default_factory=list)
    integer: list[bool] = field(default_factory=list)

    row_names: list[str] = field(default_factory=list)
    row_lower: list[float] = field(default_factory=list)
    row_upper: list[float] = field(default_factory=list)
    row_start: list[int] = field(default_factory=lambda: [0])
    """Where each row's entries start in the two `entry_` lists, and where the last row's end."""
    entry_variable: list[int] = field(default_factory=list)
    entry_coefficient: list[float] = field(default_factory=list)

    objective: Terms = field(default_factory=dict)
    offset: float = 0.0

    @property
    def variable_count(self) -> int:
        return len(self.variable_names)

    @property
    def row_count(self) -> int:
        return len(self.row_names)

    def variable(self, name: str, upper: float = 1, *, lower: float = 0, integer: bool = True) -> int:
        self.variable_names.append(name)
        self.lower.append(lower)
        self.upper.append(upper)
        self.integer.append(integer)
        return len(self.upper) - 1

    def variables(self, name: str, upper: ArrayLike, *, integer: bool = True) -> range:
        """One variable from 0 to each of `upper`."""
        first, uppers = self.variable_count, np.asarray(upper).tolist()
        self.variable_names += [name] * len(uppers)
        self.lower += [0] * len(uppers)
        self.upper += uppers
        self.integer += [integer] * len(uppers)
        return range(first, self.variable_count)

    def row(self, name: str, terms: Terms, *, lower: float = -math.inf, upper: float = math.inf) -> int:
        self.row_names.append(name)
        self.row_lower.append(lower)
        self.row_upper.append(upper)
        self.entry_variable += terms
        self.entry_coefficient += terms.values()
        self.row_start.append(len(self.entry_variable))
        return len(self.row_names) - 1

    def rows(
        self,
        name: str,
        entries: tuple[ArrayLike, ArrayLike, ArrayLike],
        *,
        lower: ArrayLike = -math.inf,
        upper: ArrayLike = math.inf,
    ) -> range:
        """One row for each element of `lower` or `upper`, of which at least one must be an array.

        `entries` holds rows (counted from 0), variables and coefficients, in any order. No row has a variable twice.
        """
        first, (lowers, uppers) = self.row_count, np.broadcast_arrays(lower, upper)
        row, variable, coefficient = np.broadcast_arrays(*entries)
        order = np.argsort(row, kind="stable")
        ends = len(self.entry_variable) + np.cumsum(np.bincount(ints(row), minlength=len(lowers)))
        self.row_names += [name] * len(lowers)
        self.row_lower += lowers.tolist()
        self.row_upper += uppers.tolist()
        self.row_start += ends.tolist()
        self.entry_variable += ints(variable[order]).tolist()
        self.entry_coefficient += coefficient[order].tolist()
        return range(first, self.row_count)

    def entries(self, row: int) -> tuple[list[int], list[float]]:
        """A row's variables, and their coefficients."""
        begin, end = self.row_start[row], self.row_start[row + 1]
        return self.entry_variable[begin:end], self.entry_coefficient[begin:end]
