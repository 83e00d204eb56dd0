"""The integer program, solved for one term of the score after another."""

import math
from contextlib import suppress

import numpy as np

from placement.problem.assignment import Assignment
from placement.solvers.bounds.pooled import unproved_terms
from placement.solvers.budget import Budget
from placement.solvers.linear.backend import Outcome, Solver, built_in_solver, chosen_solver
from placement.solvers.linear.changes import exclude
from placement.solvers.linear.formulation import Formulation
from placement.solvers.linear.goodput import SeenDelays
from placement.solvers.linear.improving import capped, formulate, in_play, solve_and_offer
from placement.solvers.linear.scope import Allowance, OutOfReachError
from placement.solvers.linear.sharpening import sharpened
from placement.solvers.run import Run
from placement.solvers.scores import reaches
from placement.solvers.search import Search

_LARGEST_PROGRAM = 1_000_000
"""CP-SAT needs about a gigabyte for one of this size."""
_SIZE_PER_SECOND = 100_000
"""A program larger than this for its time limit would not get past its first LP."""
_SMALL_PROGRAM = 4000
_LEAST_SIZE_PER_JOB = 10
_MOVES_FOR_SMALL = 30_000
_SHARE_FOR_BUILDING = 0.4
_MOST_CUTS = 100


def ilp(run: Run, budget: Budget) -> None:
    """The flat program: every waiting job on every node. Where that is too large, the best-fit answer stands."""
    solver = chosen_solver(run.options)
    size = min(_LARGEST_PROGRAM, _SMALL_PROGRAM + _SIZE_PER_SECOND * run.options.time_limit_s)
    exact = budget.share(0.95 if run.problem.counts_tell_speeds else 0.6)
    try:
        for term in unproved_terms(run):
            share = exact.share(0.7 if run.unproved()[-1] > term else 1.0)
            if share.exhausted():
                break
            if not _solve_term(run, term, solver, size, share):
                share.exhausted()  # notes which limit it was
    except OutOfReachError:
        # The later terms' programs are larger still.
        if size < _LARGEST_PROGRAM:
            budget.note_hurried()
    searcher = Search(run)
    if not run.problem.counts_tell_speeds:
        searcher.improve(run.objective_term, budget.share(0.9))
    searcher.tidy(budget)


def prove_exactly(run: Run, budget: Budget, *, scale: int = 1) -> None:
    """Solves the flat program if it is small, with an effort fixed by `scale`. Stops at a term that needs more."""
    if len(run.queue) * _LEAST_SIZE_PER_JOB > scale * _SMALL_PROGRAM:
        return
    with suppress(OutOfReachError), capped(budget, scale * _MOVES_FOR_SMALL) as effort:
        for term in unproved_terms(run):
            if budget.exhausted():
                return
            if not _solve_term(run, term, built_in_solver(run.options.seed), scale * _SMALL_PROGRAM, effort):
                return


def _solve_term(run: Run, term: int, solver: Solver, size: float, budget: Budget) -> bool:
    """Whether it finished. Goodput takes rounds: each makes the staircase exact where the last was too hopeful."""
    jobs, nodes, seen = in_play(run, term), np.arange(run.problem.tree.node_count), SeenDelays()
    refused: list[Assignment] = []
    cuts_are_sound = True
    while budget.moves >= 1:
        allowance = Allowance(size, budget.share(_SHARE_FOR_BUILDING))
        formulation = formulate(run, term, run.problem.start, jobs, nodes, seen, solver.resolution, allowance)
        for assignment in refused:
            exclude(formulation.program, formulation.candidates, formulation.hint(assignment))
        # An answer that is better on an unproved term may be worse on the next, and the program leaves those out.
        held = [earlier for earlier in formulation.terms_in_play if earlier < term]
        # Vetting may refuse a lawful solution, and a program without it proves nothing.
        covers_all = cuts_are_sound and all(run.is_proved(earlier) for earlier in held[:-1])
        outcome, overrated = solve_and_offer(run, term, formulation, solver, seen, budget)
        # The best answer solves the program, so a bound below it could only come from a solver's rounding.
        if covers_all and math.isfinite(outcome.bound) and reaches(outcome.bound, run.value(term)):
            run.prove(term, sharpened(formulation, outcome.bound))
        if run.is_proved(term):
            return True
        if not outcome.finished:
            return False
        if not overrated:
            if len(refused) == _MOST_CUTS or (unlawful := _refused(run, term, formulation, outcome)) is None:
                return True
            refused.append(unlawful)
            cuts_are_sound &= run.board.refutes(unlawful, run.queue)
    return False


def _refused(run: Run, term: int, formulation: Formulation, outcome: Outcome) -> Assignment | None:
    """The solution, if it is better than the run's best and so must have broken a rule that the rows only approach."""
    if not run.problem.changes_running or outcome.values is None:
        return None
    if (assignment := formulation.assignment(outcome.values)) is None:
        return None
    run.board.load(assignment)
    value = float(run.board.worth().terms[term])
    slack = run.options.tolerance * abs(value) * (term == run.objective_term)
    return None if reaches(run.value(term), value - slack) else assignment
