"""Describes a reservation, and tells which jobs it keeps out."""

import math

import numpy as np

from placement.models.answer import Reservation
from placement.models.wording import counted, number, show
from placement.problem import Problem
from placement.problem.arrays import Bools, Ints
from placement.problem.withholding import close_nodes
from placement.solvers.kernel.surveying import RULED_OUT
from placement.solvers.prospects import Prospects
from placement.solvers.reserving import Reserved
from placement.solvers.reserving.choosing import Hold
from placement.solvers.run import Run


def describe_reservation(problem: Problem, hold: Hold) -> Reservation:
    def names(nodes: Ints) -> list[str]:
        return [problem.resolved.fleet.names[index] for index in np.sort(problem.tree.listed_as[nodes]).tolist()]

    return Reservation(
        job=problem.resolved.request.jobs[hold.job].name,
        nodes=names(hold.place.nodes),
        start_in_s=hold.start_in_s if math.isfinite(hold.start_in_s) else None,
        released=names(hold.place.nodes[~hold.closed[hold.place.nodes]]),
    )


def has_no_place(reserved: Reserved, jobs: Ints) -> Bools:
    """Whether each of some waiting jobs is ruled out in the room that is left to it."""
    below, form = reserved.below, reserved.below.problem.jobs.job_form
    # That solve may leave a twin waiting in a job's stead.
    example = np.zeros(len(reserved.below.problem.shapes.form_gang), np.int64)
    example[form[~below.best.placed]] = np.flatnonzero(~below.best.placed)
    ruled_out: Bools = below.remaining_prospects.outcomes(example[form[jobs]]) == RULED_OUT
    return ruled_out


def kept_out(run: Run, reserved: Reserved, jobs: Ints) -> Bools:
    """For jobs that fitted and have no place left: whether reserved room is all that they had, or is there still."""
    problem, hold = run.problem, reserved.hold
    kept: Bools = problem.jobs.job_tier[jobs] > problem.jobs.job_tier[hold.job]
    kept[kept] = run.remaining_prospects.outcomes(jobs[kept]) != RULED_OUT
    if (others := hold.barred[jobs] & ~kept).any():
        closed = close_nodes(problem, hold.closed, hold.barred)
        kept[others] = Prospects(closed, run.prices, closed.present).outcomes(jobs[others]) == RULED_OUT
    return kept


def why_kept_out(problem: Problem, hold: Hold) -> str:
    holder = problem.resolved.request.jobs[hold.job]
    why = "awaits repair" if holder.running else f"has waited {number(holder.waited_s)} s"
    who = f"{show(holder.name)}, which {why}"
    if problem.resolved.request.options.strict_order:
        return f"it fitted, but under strict_order it may not pass {who}"
    way_in = "when that can start is not known, so only a job that it can preempt may go there"
    if math.isfinite(hold.start_in_s):
        way_in = (
            f"only a job that it can preempt, or whose duration_s is at most {number(hold.start_in_s)}, may go there"
        )
    if problem.markers.marking or problem.budgets.charges(hold.place.shape):
        way_in += ", and no job may stand in its way by a queue's limit or a rule about neighbours"
    if hold.place.drawn.any():
        way_in += ", and no job may take the power that it needs"
    return f"it fits only with room on the {counted(int(hold.closed.sum()), 'node')} reserved for {who}; {way_in}"
