import math
import subprocess
import sys

import numpy as np
import pytest

from placement.models.request import Options
from placement.solvers.budget import Budget
from placement.solvers.linear.backend import built_in_solver, chosen_solver
from placement.solvers.linear.formulation import Formulation
from placement.solvers.linear.goodput import SeenDelays
from placement.solvers.linear.improving import capped, formulate
from placement.solvers.linear.rows import Program
from placement.solvers.linear.scope import Allowance, OutOfReachError, Scope
from placement.solvers.run import Run
from tests.solvers.programs import awkward_sizes, begin, needs_cbc, unhurried
from tests.support.random_requests import random_request


def everything(run: Run, allowance: Allowance) -> Formulation:
    run.board.load(run.problem.start)
    return Formulation(Scope(run.board, run.queue, np.arange(run.problem.tree.node_count)), allowance)


def test_rows_added_in_bulk_equal_those_added_singly() -> None:
    bulk, single = Program(), Program()
    bulk.variables("x", [3, 4])
    bulk.rows("r", ([2, 0, 0], [1, 0, 1], [7, 5, 6]), upper=[10, 11, 12])
    x, y = single.variable("x", 3), single.variable("x", 4)
    for terms, upper in (({x: 5, y: 6}, 10), ({}, 11), ({y: 7}, 12)):
        single.row("r", terms, upper=upper)
    assert bulk == single


@pytest.mark.parametrize("backend", ["cp_sat", pytest.param("cbc", marks=needs_cbc)])
def test_rounding_irrational_coefficients_loses_no_solution(backend: str) -> None:
    program = Program()
    x, y = program.variables("x", [5, 5])
    # Only x = 2, y = 1 makes the row tight, and it is the optimum.
    program.row("tight", {x: math.pi, y: math.e}, upper=2 * math.pi + math.e)
    program.objective, program.offset = {x: math.sqrt(2), y: 1.0}, 10
    outcome = chosen_solver(Options(backend=backend)).solve(program, {}, Budget(sys.maxsize))
    assert (outcome.values, outcome.finished) == ([2, 1], True)
    assert 0 <= outcome.bound - (11 + 2 * math.sqrt(2)) < 1e-4


def test_no_solution_differs_from_no_time() -> None:
    program = Program()
    program.row("odd", {program.variable("x", 5): 2}, lower=3, upper=3)
    assert built_in_solver(0).solve(program, {}, unhurried()).bound == -math.inf
    outcome = built_in_solver(0).solve(program, {}, late := Budget(0))
    assert (outcome.bound, outcome.finished, late.limit_met) == (math.inf, False, "time")


def test_building_stops_at_its_size_and_at_its_deadline() -> None:
    run = begin(awkward_sizes())
    with pytest.raises(OutOfReachError):
        everything(run, Allowance(10, budget := unhurried()))
    assert budget.limit_met is None
    with pytest.raises(OutOfReachError):
        everything(run, Allowance(math.inf, budget := Budget(0)))
    assert budget.limit_met == "time"


def test_values_that_break_a_rule_are_refused() -> None:
    run = begin(awkward_sizes())
    formulation = everything(run, Allowance(math.inf, unhurried()))
    crowded = run.best.copy()
    crowded.task_node[:] = 0

    def read_back(assignment):
        values = formulation.hint(assignment)
        return formulation.assignment([values[variable] for variable in range(formulation.program.variable_count)])

    assert read_back(run.best).job_shape.tolist() == run.best.job_shape.tolist()
    assert read_back(crowded) is None


@pytest.mark.parametrize("seed", range(40))
def test_the_staircase_meets_goodput_at_the_delays_that_it_has_seen(seed: int) -> None:
    run = begin(random_request(seed, nodes=8, jobs=8, training=1, rules=0.05, objective="goodput"))
    solver, seen, nodes = built_in_solver(0), SeenDelays(), np.arange(8)
    run.board.load(run.best)
    seen.note(run.board, range(len(run.best.job_shape)))
    allowance = Allowance(math.inf, unhurried())
    formulation = formulate(
        run, run.objective_term, run.problem.start, run.queue, nodes, seen, solver.resolution, allowance
    )
    for variable, value in formulation.hint(run.best).items():
        formulation.program.lower[variable] = formulation.program.upper[variable] = value
    assert solver.solve(formulation.program, {}, unhurried()).bound == pytest.approx(run.worth.goodput, rel=1e-9)


def test_a_cap_spends_from_its_budget_and_passes_on_only_the_clock() -> None:
    budget = unhurried(100)
    with capped(budget, 10) as own:
        own.spend(12)
        assert own.exhausted()
    assert (budget.moves, budget.limit_met) == (88, None)
    with capped(budget, 10) as own:
        own.note_hurried()
    assert budget.limit_met == "time"


def test_solving_loads_neither_pandas_nor_pulp() -> None:
    script = (
        "import sys, placement\n"
        f"placement.solve({awkward_sizes(solver='ilp')})\n"
        "print([name for name in ('ortools', 'pandas', 'pulp') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "['ortools']"
