"""Solves a program with CP-SAT, in integers. Whatever must be rounded is rounded so that no solution is lost."""

import math
from collections.abc import Mapping, Sequence

# `cp_model`, the usual way in, imports pandas, which takes longer than a whole small solve.
from ortools.sat.python import cp_model_helper as sat

from placement.models.errors import InternalError
from placement.solvers.budget import Budget
from placement.solvers.linear.backend import Outcome
from placement.solvers.linear.rows import Program

_MOVES_PER_SECOND = 1_000_000
"""What a second of CP-SAT's deterministic time counts for in a budget."""
_OVERRUN_S_PER_ENTRY = 2e-6
"""CP-SAT reads its clock only between passes over the model."""
_LARGEST_SUM = 2**50
_UNBOUNDED = 2**60
_DECIMAL = 10**6
_FLOAT_NOISE = 1e-14


class CpSat:
    """With one thread, the same program and seed give the same outcome unless the clock cuts the solve."""

    resolution = 2**40

    def __init__(self, seed: int, threads: int) -> None:
        self._seed, self._threads = seed % 2**31, threads

    def solve(self, program: Program, hint: Mapping[int, int], budget: Budget) -> Outcome:
        model = sat.CpModelProto()
        scale = _write(program, model, budget)
        seconds = budget.seconds - _OVERRUN_S_PER_ENTRY * len(program.entry_variable)
        if seconds <= 0:
            budget.note_hurried()
            return Outcome(None, math.inf, finished=False)
        model.solution_hint.vars.extend(list(hint))
        model.solution_hint.values.extend(list(hint.values()))

        effort = budget.moves / _MOVES_PER_SECOND
        solver = sat.SolveWrapper()
        solver.set_parameters(self._parameters(seconds, effort))
        response = solver.solve(model)
        budget.spend(1 + int(response.deterministic_time * _MOVES_PER_SECOND) + len(program.entry_variable))

        status = response.status
        if status == sat.CpSolverStatus.MODEL_INVALID:
            raise InternalError(f"CP-SAT refused the program: {response.solution_info}")
        if status == sat.CpSolverStatus.INFEASIBLE:
            return Outcome(None, -math.inf, finished=True)
        finished = status == sat.CpSolverStatus.OPTIMAL
        if not finished and response.deterministic_time < effort:
            budget.note_hurried()
        if status == sat.CpSolverStatus.UNKNOWN:
            # Its bound field then holds 0 if it stopped before it had one.
            return Outcome(None, math.inf, finished=False)
        return Outcome(list(response.solution), program.offset - response.best_objective_bound / scale, finished)

    def _parameters(self, seconds: float, effort: float) -> "sat.SatParameters":
        parameters = sat.SatParameters()
        parameters.num_workers = self._threads
        parameters.random_seed = self._seed
        parameters.catch_sigint_signal = False
        parameters.max_time_in_seconds = seconds
        parameters.max_deterministic_time = max(effort, 0.0)
        # Given large coefficients, presolve in OR-Tools 9.15 now and then drops the optimum and "proves" a worse one.
        # These programs also solve sooner without it. Its own neighbourhood search would bring presolve back.
        parameters.cp_model_presolve = parameters.use_lns = False
        parameters.linearization_level = 2
        return parameters


def _write(program: Program, model: "sat.CpModelProto", budget: Budget) -> float:
    """Returns what the objective was multiplied by. Stops part-way when the time is up."""
    reach = [max(-lower, upper, 1) for lower, upper in zip(program.lower, program.upper, strict=True)]
    add_variable, add_constraint = model.variables.add, model.constraints.add
    for variable, domain in enumerate(zip(program.lower, program.upper, strict=True)):
        add_variable().domain.extend(domain)
        if variable % 1024 == 0 and budget.seconds == 0:
            return 1.0
    for row, (lower, upper) in enumerate(zip(program.row_lower, program.row_upper, strict=True)):
        variables, coefficients = program.entries(row)
        whole, scale, error = _scaled(coefficients, [reach[variable] for variable in variables])
        linear = add_constraint().linear
        linear.vars.extend(variables)
        linear.coeffs.extend(whole)
        linear.domain.extend((-_at_most(-lower, scale, error), _at_most(upper, scale, error)))
        if budget.seconds == 0:
            return 1.0

    variables, coefficients = list(program.objective), list(program.objective.values())
    whole, scale, error = _scaled(coefficients, [reach[variable] for variable in variables])
    model.objective.vars.extend(variables)
    model.objective.coeffs.extend([-coefficient for coefficient in whole])  # it minimises
    model.objective.offset = -error
    return scale


def _at_most(limit: float, scale: float, error: float) -> int:
    scaled = limit if scale == 1 and not error else limit * scale + error
    return math.floor(max(-_UNBOUNDED, min(scaled, _UNBOUNDED)))


def _scaled(coefficients: Sequence[float], reach: Sequence[float]) -> tuple[Sequence[float], float, float]:
    """Whole coefficients, what they were multiplied by, and the most by which rounding them changes their sum."""
    largest = sum(abs(coefficient) * most for coefficient, most in zip(coefficients, reach, strict=True))
    if largest < _UNBOUNDED and set(map(type, coefficients)) <= {int}:
        return coefficients, 1, 0.0
    if largest == 0:
        return [0] * len(coefficients), 1, 0.0

    # Weights and prices are mostly short decimals, and small exact coefficients make for quick proofs.
    scale = _LARGEST_SUM / largest
    if scale > _DECIMAL and all(
        abs(c * _DECIMAL - round(c * _DECIMAL)) <= _FLOAT_NOISE * abs(c) * _DECIMAL for c in coefficients
    ):
        scale = _DECIMAL / math.gcd(*(round(coefficient * _DECIMAL) for coefficient in coefficients))
    whole = [round(coefficient * scale) for coefficient in coefficients]
    rounding = sum(abs(c * scale - w) * most for c, w, most in zip(coefficients, whole, reach, strict=True))
    return whole, scale, rounding + _FLOAT_NOISE * largest * scale
