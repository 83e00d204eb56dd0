"""No starvation: finds the job that is owed room, and solves for those below it with that room withheld."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Bools, ints
from placement.problem.assignment import NONE, Assignment
from placement.problem.withholding import carried_over, close_nodes, keep_way_clear
from placement.solvers.board import Board
from placement.solvers.bounds.pooled import prove_pooled
from placement.solvers.budget import Budget
from placement.solvers.deciding import find_place, settle_reasons
from placement.solvers.kernel.surveying import RULED_OUT
from placement.solvers.prospects import Prospects
from placement.solvers.reserving.choosing import Hold, choose_hold, permanent_jobs
from placement.solvers.reserving.outlook import Outlook, Place, Trial, place_of, running_holdings
from placement.solvers.reserving.spending import running_spending
from placement.solvers.run import UNBOUNDED, Run
from placement.solvers.twins import earliest_first
from placement.solvers.warm_start import eligible_only

_ROUNDS = 8
"""After so many changes of holder no more jobs are tried above it, so that the changes end."""
_ROUNDS_WITH_CHANGES = 16
"""Evictions and moves can undo one another for ever, so after so many the search starts again without them."""


@dataclass(frozen=True)
class Reserved:
    """A reservation, and how the jobs fared under it."""

    hold: Hold
    below: Run
    """The solve in which the room is withheld, and the jobs ranked above the holder are fixed."""


@dataclass(frozen=True)
class _Owed:
    job: int
    outlook: Outlook
    """With the jobs ranked above it settled."""
    place: Place


def solve_in_turn(run: Run, solver: Callable[[Run, Budget], None], budget: Budget) -> Reserved | None:
    """Runs a solver, and leaves in `run` an answer that respects the reservation, if one is owed."""
    problem, tier = run.problem, run.problem.jobs.job_tier
    if not len(problem.jobs.starving):
        solver(run, budget)
        return None
    outlook_of, best = partial(Outlook, run, running_holdings(problem), running_spending(problem)), run.best
    owed = _first_owed(run, outlook_of, best, budget)
    hopeful = run.hopeful()[~problem.changeable.either[run.hopeful()]]
    if owed is None or (tier[hopeful] <= tier[owed.job]).any():
        solver(run, budget.share(0.9 if owed is None else 0.5))
        best = earliest_first(problem, run.best)
        owed = _first_owed(run, outlook_of, best, budget)

    rounds, everyone = 0, np.ones(len(tier), np.bool_)
    while owed is not None:
        rounds += 1
        changing = rounds < _ROUNDS_WITH_CHANGES
        if rounds == _ROUNDS_WITH_CHANGES and problem.changes_running:
            run.bounds[:] = UNBOUNDED
            run.impose(best := earliest_first(problem, _completed(run, problem.present, everyone, displacing=False)))
            prove_pooled(run)
            owed = _first_owed(run, outlook_of, best, budget)
            continue
        # Without the jobs below it, one above may find room, or lose what an eviction for one of those had left over.
        above = (tier <= tier[owed.job]) & ~problem.changeable.either
        settled = owed.outlook.problem.present
        filled = _completed(run, settled, above) if rounds < _ROUNDS else settled
        if (filled.placed > settled.placed)[above].any():
            settled = filled
        elif (settled.placed == best.placed)[above].all():
            hold = choose_hold(owed.outlook, owed.job, owed.place)
            below, result = _solve_below(run, owed.outlook, hold, best, solver, budget, changing=changing)
            if not (result.placed > settled.placed)[above].any():
                _take_over(run, below, result, tier.item(hold.job), budget)
                return Reserved(hold, below)
            settled = result
        if (best.placed > settled.placed)[above].any():
            run.bounds[:] = UNBOUNDED
        owed = _first_owed(run, outlook_of, best := earliest_first(problem, settled), budget)
        if owed is None or not above[owed.job]:
            if (best.placed > (filled := _completed(run, best, everyone, displacing=changing)).placed)[above].any():
                filled = _completed(run, best, everyone, displacing=False)
            best = earliest_first(problem, filled)
            owed = _first_owed(run, outlook_of, best, budget)
        run.impose(best)
        prove_pooled(run)
    return None


def _without_later(problem: Problem, assignment: Assignment, job: int) -> Assignment:
    """Less the jobs that it starts below `job`."""
    kept = problem.jobs.job_fixed | problem.changeable.either | (problem.jobs.job_tier <= problem.jobs.job_tier[job])
    return replace(assignment, job_shape=np.where(kept, assignment.job_shape, NONE))


def _completed(run: Run, assignment: Assignment, may_start: Bools, *, displacing: bool = True) -> Assignment:
    """With whatever else can start, and without needless evictions and moves."""
    if len(run.problem.elastic) and may_start.all():
        run.complete(assignment)
        return run.board.assignment()
    queue = run.queue[(may_start | run.problem.changeable.either)[run.queue]]
    run.board.load(assignment, pricing=False)
    if not run.board.complete(queue, displacing=displacing):
        run.board.load(run.problem.present, pricing=False)
        run.board.complete(queue, displacing=False)
    return run.board.assignment()


def _solve_below(
    run: Run,
    outlook: Outlook,
    hold: Hold,
    earlier: Assignment,
    solver: Callable[[Run, Budget], None],
    budget: Budget,
    *,
    changing: bool,
) -> tuple[Run, Assignment]:
    """That solve, and its result as an assignment of the whole problem."""

    def solve(problem: Problem, share: Budget) -> tuple[Run, Assignment]:
        cleared, left = keep_way_clear(problem, *hold.place), problem.budgets.budget_left
        # The holder may need more of a budget than is spare, and what the running jobs have of it stays theirs.
        left = np.maximum(cleared.budgets.budget_left, left - outlook.problem.budgets.budget_left.clip(0))
        cleared = replace(cleared, budgets=replace(cleared.budgets, budget_left=left))
        below = Run(close_nodes(cleared, hold.closed, hold.barred))
        if not run.problem.changes_running:
            below.offer(eligible_only(below.problem, carried_over(earlier, run.problem, below.problem)))
        solver(below, share)
        return below, carried_over(earliest_first(below.problem, below.best), below.problem, run.problem)

    if changing and (loose := outlook.with_changes()).changes_running:
        below, result = solve(loose, budget.share(0.9))
        above = run.problem.jobs.job_tier <= run.problem.jobs.job_tier[hold.job]
        overtaken = (result.placed > loose.present.placed)[above].any()
        if not overtaken and (vetted := _vetted(run, hold, result)) is not None:
            return below, vetted
    below, result = solve(outlook.problem, budget)
    return below, replace(result, job_for=outlook.problem.present.job_for)


def _vetted(run: Run, hold: Hold, result: Assignment) -> Assignment | None:
    """With every victim's cause, unless the later evictions and moves undo what was settled before them."""
    problem, closed = run.problem, close_nodes(run.problem, hold.closed, hold.barred)
    board, whole = Board(closed, run.prices), carried_over(result, problem, closed)
    board.load(whole, pricing=False)
    before = board.assignment()
    playing = result.placed | problem.changeable.either | (problem.jobs.job_tier <= problem.jobs.job_tier[hold.job])
    lawful, after = board.complete(run.queue[playing[run.queue]], displacing=False), board.assignment()
    tasks = np.repeat(after.placed, np.diff(problem.jobs.task_start))
    same = (after.job_shape == whole.job_shape).all() and (after.task_node == before.task_node)[tasks].all()
    return carried_over(after, closed, problem) if lawful and same else None


def _first_owed(
    run: Run, outlook_of: Callable[[Assignment], Outlook], best: Assignment, budget: Budget
) -> _Owed | None:
    """The first starving job that waits and could start in the end."""
    jobs, eventually = run.problem.jobs, None
    waiting = jobs.starving[~best.placed[jobs.starving]]
    # Each later job faces more permanent ones, so what fails once always does.
    waiting = waiting[np.sort(np.unique(jobs.job_form[waiting], return_index=True)[1])]
    for job in waiting.tolist():
        if eventually is not None and eventually.outcomes(ints([job]))[0] == RULED_OUT:
            continue
        settled = run.problem.lean(_without_later(run.problem, best, job))
        if run.problem.changes_running:
            settled = _completed(run, settled, settled.placed, displacing=False)
        outlook = outlook_of(settled)
        if place := _eventual_place(run, outlook, job, budget):
            return _Owed(job, outlook, place)
        later = outlook.when_only(permanent_jobs(run.problem))
        eventually = Prospects(later, run.prices, later.start)
    return None


def _eventual_place(run: Run, outlook: Outlook, job: int, budget: Budget) -> Place | None:
    """One that a job has once all others but the permanent have ended."""
    later = outlook.when_only(permanent_jobs(run.problem), job)
    if place := Trial(later, run.prices, job).place():
        return place
    own = Prospects(later, run.prices, later.start)
    if own.outcomes(ints([job]))[0] == RULED_OUT:
        return None
    return place_of(later, find_place(run, own, ints([job]), budget)[1], job)


def _take_over(run: Run, below: Run, result: Assignment, tier: int, budget: Budget) -> None:
    """The bounds down to the holder's tier hold for any answer, and the later ones for those under this reservation."""
    prove_pooled(run)
    run.impose(result, below.record)
    run.bounds[tier + 1 :] = below.bounds[tier + 1 :]
    if len(run.problem.elastic):
        # Extra workers may use the holder's room, which that solve's bound did not allow for. A job that starts is
        # placed anew when it grows, so only running ones grow here.
        run.board.grow(ints(list(run.problem.resolved.load.resizing)), result)
        run.impose(run.board.assignment())
        run.bounds[run.objective_term] = UNBOUNDED
        prove_pooled(run)
    settle_reasons(run, budget)
