"""Solves a program with CBC, Gurobi or CPLEX, through PuLP."""

import math
import time
import warnings
from collections.abc import Mapping
from typing import Any

import pulp

from placement.models.errors import InputError, InternalError
from placement.solvers.budget import Budget
from placement.solvers.linear.backend import FLOAT_RESOLUTION, Outcome
from placement.solvers.linear.rows import Program

_INTERFACES = {
    "cbc": (("COIN_CMD", "PULP_CBC_CMD"), "Put the `cbc` program on the PATH"),
    "gurobi": (("GUROBI", "GUROBI_CMD"), "Install `gurobipy` with a licence"),
    "cplex": (("CPLEX_PY", "CPLEX_CMD"), "Install `cplex` with a licence"),
}
_TOLERANCE = 2e-7
"""Of the objective's whole range: more than these solvers' tolerances can hide."""
_OBJECTIVE_RANGE = 1e4
"""Large enough that their absolute tolerances do not matter."""
_MOVES_PER_NODE = 100
_TRANSFER_S_PER_ENTRY = 5e-6


class OutsideSolver:
    """These work in floating point, and PuLP reports no bound, so only a finished solve proves anything."""

    resolution = FLOAT_RESOLUTION

    def __init__(self, name: str, threads: int) -> None:
        self._name, self._threads = name, threads
        interfaces, remedy = _INTERFACES[name]
        for self._interface in interfaces:
            if hasattr(pulp, self._interface) and self._configured().available():
                return
        raise InputError("options.backend", f"{name} is not installed", f"{remedy}, or use cp_sat", name)

    def solve(self, program: Program, hint: Mapping[int, int], budget: Budget) -> Outcome:
        """The hint goes unused: these solvers want a value for every variable."""
        extent = sum(abs(each) * program.upper[variable] for variable, each in program.objective.items())
        model, variables = _model(program, _OBJECTIVE_RANGE / (extent or 1), budget)
        seconds = 0.9 * budget.seconds - _TRANSFER_S_PER_ENTRY * len(program.entry_variable)
        if seconds <= 0:
            budget.note_hurried()
            return Outcome(None, math.inf, finished=False)

        limits: dict[str, float] = {"timeLimit": seconds}
        if self._name == "cbc" and math.isfinite(budget.moves):
            limits["maxNodes"] = min(int(budget.moves / _MOVES_PER_NODE), 2**31 - 1)
        began = time.monotonic()
        try:
            result = model.solve(self._configured(**limits))
        except pulp.PulpSolverError as error:
            raise InternalError(f"The {self._name} back end failed: {error}") from error
        budget.spend(1 + len(program.entry_variable))
        # Some interfaces call any solution optimal, so the clock has a say.
        in_time = time.monotonic() - began < 0.9 * seconds
        if not in_time:
            budget.note_hurried()

        found, optimal = _status(model, result)
        if not optimal and in_time and "maxNodes" in limits:
            budget.spend(math.ceil(budget.moves))
        if not found:
            return Outcome(None, math.inf, finished=False)
        nearly = [variable.value() or lower for variable, lower in zip(variables, program.lower, strict=True)]
        values = list(map(round, nearly))
        if not (optimal and in_time):
            return Outcome(values, math.inf, finished=False)
        # What it proved best is its own nearly whole solution, which may be worth more than the rounded one.
        reached = max(sum(each * own[n] for n, each in program.objective.items()) for own in (nearly, values))
        return Outcome(values, program.offset + reached + _TOLERANCE * extent, finished=True)

    def _configured(self, **limits: float) -> Any:
        # CBC starts a pool for any count that it is given, even 1.
        threads = {} if self._name == "cbc" and self._threads == 1 else {"threads": self._threads}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # PuLP 3 announces that version 4 bundles no CBC
            return getattr(pulp, self._interface)(msg=False, gapRel=0, **threads, **limits)


def _status(model: Any, result: Any) -> tuple[bool, bool]:
    """Whether there is a solution, and whether it is optimal."""
    if hasattr(result, "has_solution"):  # from PuLP 4
        return result.has_solution, result.status == pulp.LpSolveStatus.Optimal
    optimal = model.sol_status == pulp.LpSolutionOptimal
    return optimal or model.sol_status == pulp.LpSolutionIntegerFeasible, optimal


def _model(program: Program, scale: float, budget: Budget) -> tuple[Any, list[Any]]:
    """Stops part-way when the time is up."""
    model = pulp.LpProblem("placement", pulp.LpMinimize)
    variables = [
        model.add_variable(f"x{number}", lower, upper, "Integer")
        for number, (lower, upper) in enumerate(zip(program.lower, program.upper, strict=True))
    ]
    model += pulp.lpSum(variables[variable] * (-each * scale) for variable, each in program.objective.items())
    for row, (lower, upper) in enumerate(zip(program.row_lower, program.row_upper, strict=True)):
        if budget.seconds == 0:
            break
        numbers, coefficients = program.entries(row)
        unit = max(1.0, max(map(abs, coefficients)) / FLOAT_RESOLUTION)
        total = pulp.lpSum(variables[n] * (each / unit) for n, each in zip(numbers, coefficients, strict=True))
        if lower == upper:
            model += total == upper / unit
            continue
        if lower > -math.inf:
            model += total >= lower / unit
        if upper < math.inf:
            model += total <= upper / unit
    return model, variables
