"""No starvation: finds the job that is owed room, and solves for those below it with that room withheld."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from placement.models.unsupported import refuse_changes_beside
from placement.problem.arrays import ints
from placement.problem.assignment import NONE, Assignment
from placement.problem.withholding import carried_over, close_nodes, keep_way_clear
from placement.solvers.bounds.pooled import prove_pooled
from placement.solvers.budget import Budget
from placement.solvers.deciding import find_place, settle_reasons
from placement.solvers.kernel.surveying import RULED_OUT
from placement.solvers.prospects import Prospects
from placement.solvers.reserving.choosing import Hold, choose_hold, permanent_jobs
from placement.solvers.reserving.outlook import Holdings, Outlook, Place, Trial, place_of, running_holdings
from placement.solvers.run import Run
from placement.solvers.twins import earliest_first
from placement.solvers.warm_start import eligible_only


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
    tier = run.problem.jobs.job_tier
    if not len(run.problem.jobs.starving):
        solver(run, budget)
        return None
    if run.problem.changes_running:
        solver(run, budget)
        starving = run.problem.jobs.starving
        if (run.empty_prospects.outcomes(starving[~run.best.placed[starving]]) != RULED_OUT).any():
            refuse_changes_beside("a job that is owed a reservation", "jobs")
        return None
    running, best = running_holdings(run.problem), run.best
    owed = _first_owed(run, running, best, budget)
    if owed is None or (tier[run.hopeful()] <= tier[owed.job]).any():
        solver(run, budget.share(0.9 if owed is None else 0.5))
        best = earliest_first(run.problem, run.best)
        owed = _first_owed(run, running, best, budget)

    while owed is not None:
        above, settled = tier <= tier[owed.job], owed.outlook.problem.start
        run.board.load(settled, pricing=False)
        run.board.fill(run.queue[above[run.queue]])
        result = run.board.assignment()
        if not (result.placed > settled.placed).any():
            hold = choose_hold(owed.outlook, owed.job, owed.place)
            below = Run(close_nodes(keep_way_clear(owed.outlook.problem, *hold.place), hold.closed, hold.barred))
            below.offer(eligible_only(below.problem, carried_over(best, run.problem, below.problem)))
            solver(below, budget)
            result = carried_over(earliest_first(below.problem, below.best), below.problem, run.problem)
            if not (result.placed > settled.placed)[above].any():
                _take_over(run, below, result, tier.item(hold.job), budget)
                return Reserved(hold, below)
        # Without the jobs below it there was room for one more above, so another job may be the one that is owed.
        run.board.load(result)
        run.board.fill(run.queue)
        run.impose(best := earliest_first(run.problem, run.board.assignment()))
        prove_pooled(run)
        owed = _first_owed(run, running, best, budget)
    return None


def _first_owed(run: Run, running: Holdings, best: Assignment, budget: Budget) -> _Owed | None:
    """The first starving job that waits and could start in the end."""
    jobs, permanent, eventually = run.problem.jobs, permanent_jobs(run.problem), None
    waiting = jobs.starving[~best.placed[jobs.starving]]
    # Each later job faces more permanent ones and less of each budget, so what fails once always does.
    waiting = waiting[np.sort(np.unique(jobs.job_form[waiting], return_index=True)[1])]
    for job in waiting.tolist():
        if eventually is not None and eventually.outcomes(ints([job]))[0] == RULED_OUT:
            continue
        above = jobs.job_fixed | (jobs.job_tier <= jobs.job_tier[job])
        outlook = Outlook(run, running, replace(best, job_shape=np.where(above, best.job_shape, NONE)))
        later = outlook.when_only(permanent, job)
        if (place := Trial(later, run.prices, job).place()) is None:
            own = Prospects(later, run.prices, later.start)
            if own.outcomes(ints([job]))[0] != RULED_OUT:
                place = place_of(later, find_place(run, own, ints([job]), budget)[1], job)
            eventually = Prospects(outlook.when_only(permanent), run.prices, later.start)
        if place is not None:
            return _Owed(job, outlook, place)
    return None


def _take_over(run: Run, below: Run, result: Assignment, tier: int, budget: Budget) -> None:
    """The bounds down to the holder's tier hold for any answer, and the later ones for those under this reservation."""
    prove_pooled(run)
    run.impose(result, below.record)
    run.bounds[tier + 1 :] = below.bounds[tier + 1 :]
    settle_reasons(run, budget)
