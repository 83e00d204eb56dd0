"""One step of improving a run with a program: the flat one and the neighbourhoods take the same step."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from placement.problem.arrays import Ints
from placement.problem.assignment import NONE, Assignment
from placement.solvers.budget import Budget
from placement.solvers.linear.backend import Outcome, Solver
from placement.solvers.linear.formulation import Formulation
from placement.solvers.linear.goodput import SeenDelays
from placement.solvers.linear.scope import Allowance, Scope
from placement.solvers.run import Run
from placement.solvers.scores import lowered


@contextmanager
def capped(budget: Budget, moves: float) -> Iterator[Budget]:
    """At most `moves` of a budget. Using them up is no limit of the request's, so the answer does not report it."""
    granted = min(moves, budget.moves)
    own = Budget(budget.deadline, granted)
    try:
        yield own
    finally:
        budget.spend(round(granted - own.moves))
        if own.limit_met == "time":
            budget.note_hurried()


def in_play(run: Run, term: int) -> Ints:
    """The jobs that matter to a term, or to one before it. Any job may be the cause of a change that another uses."""
    jobs = run.hopeful()
    return jobs if run.problem.changes_running else jobs[run.problem.jobs.job_tier[jobs] <= term]


def formulate(
    run: Run,
    term: int,
    fixed: Assignment,
    jobs: Ints,
    nodes: Ints,
    seen: SeenDelays,
    resolution: int,
    allowance: Allowance,
) -> Formulation:
    """The program that maximises a term by adding `jobs` to `fixed`, and matches `run.best` on the earlier ones."""
    problem, on_objective = run.problem, term == run.objective_term
    pricing = on_objective and not problem.minimises_cost
    run.board.load(fixed, pricing=pricing)
    # Equal jobs start in this order, so the best answer's must come first.
    jobs = jobs[np.argsort(run.best.job_shape[jobs] == NONE, kind="stable")]
    formulation = Formulation(
        Scope(run.board, jobs, nodes, growing=on_objective), allowance, paying=on_objective and problem.minimises_cost
    )
    formulation.hold(run.worth.terms[:term])
    if on_objective:
        formulation.maximise_objective(seen, resolution)
    else:
        formulation.maximise(term)
    return formulation


def solve_and_offer(
    run: Run, term: int, formulation: Formulation, solver: Solver, seen: SeenDelays, budget: Budget
) -> tuple[Outcome, bool]:
    """Also says whether the program overrated its solution. `seen` then has what the next one needs to do better."""
    program = formulation.program
    if not formulation.candidates:
        return Outcome(None, program.offset, finished=True), False
    if formulation.staircase is None and program.objective:
        # A known bound lets the solver stop as soon as it gets there.
        least, most = lowered(run.value(term)), -lowered(-float(run.bounds[term]))
        program.row("known_range", program.objective, lower=least - program.offset, upper=most - program.offset)
    outcome = solver.solve(
        program, formulation.hint(run.best if term == run.objective_term else run.problem.lean(run.best)), budget
    )
    assignment = None if outcome.values is None else formulation.assignment(outcome.values)
    if assignment is None:
        return outcome, False
    overrated = []
    if formulation.staircase is not None:
        run.board.load(assignment)
        overrated = formulation.staircase.overrated(run.board)
        seen.note(run.board, overrated)
    run.offer(assignment)
    return outcome, bool(overrated)
