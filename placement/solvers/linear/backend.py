"""What an integer programming solver is asked, and what it reports."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from placement.models.request import Options
from placement.solvers.budget import Budget
from placement.solvers.linear.rows import Program

FLOAT_RESOLUTION = 2**20
"""The `resolution` of solvers that work in floating point."""


@dataclass(frozen=True)
class Outcome:
    values: list[int] | None
    """The best solution found. Rounding may have let it break a row by a little."""
    bound: float
    """No solution has a greater objective. Infinite if nothing was proved; minus infinity if there is no solution."""
    finished: bool
    """Whether more time would change nothing."""


class Solver(Protocol):
    """Solves programs whose variables are all whole and bounded."""

    resolution: int
    """The largest coefficient that it handles reliably beside coefficients of 1."""

    def solve(self, program: Program, hint: Mapping[int, int], budget: Budget) -> Outcome: ...


def chosen_solver(options: Options) -> Solver:
    """Raises `InputError` if it is not installed. Each is imported only when chosen, to keep start-up short."""
    if options.backend == "cp_sat":
        return built_in_solver(options.seed, options.threads)
    from placement.solvers.linear.outside import OutsideSolver

    return OutsideSolver(options.backend, options.threads)


def built_in_solver(seed: int, threads: int = 1) -> Solver:
    from placement.solvers.linear.cp_sat import CpSat

    return CpSat(seed, threads)
