"""From a finished run to its answer."""

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from placement.engine.allocations import describe_allocations
from placement.engine.changes import describe_evictions
from placement.engine.reasons import explain_waiting
from placement.engine.reservations import describe_reservation
from placement.engine.scoring import describe_scores
from placement.models.answer import OPTIMAL_GAP, Answer, Score, Unplaced
from placement.models.resolved import Resolved
from placement.solvers.budget import Budget
from placement.solvers.reserving import Reserved
from placement.solvers.run import Run
from placement.solvers.twins import earliest_first


def build_answer(run: Run, budget: Budget, reserved: Reserved | None = None) -> Answer:
    problem = run.problem
    # A reservation tells apart jobs that are otherwise alike, and its solve has put them in order.
    final = run.best if reserved else earliest_first(problem, run.best)
    unplaced = explain_waiting(run, np.flatnonzero(~final.placed & ~problem.changeable.either), reserved)
    score, bound, gap = describe_scores(run)
    return Answer(
        status="optimal" if gap <= OPTIMAL_GAP else "feasible",
        stopped_by=budget.limit_met or ("stall" if len(run.unproved()) else "proof"),
        allocations=describe_allocations(run, final),
        unplaced=unplaced,
        preempted=describe_evictions(problem, final),
        reserved=[describe_reservation(problem, reserved.hold)] if reserved else [],
        score=score,
        bound=bound,
        gap=gap,
        warnings=problem.resolved.warnings,
        elapsed_s=0.0,
    )


def answer_without_nodes(resolved: Resolved) -> Answer:
    jobs, nothing = resolved.request.jobs, {resolved.objective: 0.0}
    admitted = {str(priority): 0.0 for priority in sorted(set(resolved.rank_of), reverse=True)}
    waited = 0.0 if any(job.waited_s for job in jobs) else None
    return Answer(
        status="optimal",
        stopped_by="proof",
        allocations=[],
        unplaced=[Unplaced(job.name, "never_fits", "The cluster has 0 nodes.") for job in jobs],
        preempted=[],
        reserved=[],
        score=replace(Score(admitted, waited, goodput=0.0, power_w=0.0 if resolved.power else None), **nothing),
        bound=replace(Score(admitted), **nothing),
        gap=0.0,
        warnings=resolved.warnings,
        elapsed_s=0.0,
        retuned=[] if resolved.power else UNSET,
    )
