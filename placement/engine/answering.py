"""From a finished run to its answer."""

import numpy as np
from msgspec.structs import replace

from placement.engine.allocations import describe_allocations
from placement.engine.reasons import explain_waiting
from placement.engine.reservations import describe_reservation
from placement.models.answer import OPTIMAL_GAP, Answer, Score, Unplaced
from placement.models.resolved import Resolved
from placement.models.unsupported import refuse_if_needed
from placement.problem import Problem
from placement.solvers.budget import Budget
from placement.solvers.reserving import Reserved
from placement.solvers.run import Run
from placement.solvers.twins import earliest_first


def build_answer(run: Run, budget: Budget, reserved: Reserved | None = None) -> Answer:
    problem = run.problem
    # A reservation tells apart jobs that are otherwise alike, and its solve has put them in order.
    final = run.best if reserved else earliest_first(problem, run.best)
    waiting = np.flatnonzero(~final.placed)
    unplaced = explain_waiting(run, waiting, reserved)
    could_run = (job for job, why in zip(waiting.tolist(), unplaced, strict=True) if why.reason != "never_fits")
    refuse_if_needed(problem.resolved, could_run)

    values = run.worth.terms[:-1].tolist()
    bounds = np.where(run.met(), values, run.bounds).tolist()
    gap = max(map(_gap, _reported(problem, values), _reported(problem, bounds)))
    waited = _tidy(run.worth.waited) if problem.jobs.job_waited.any() else None
    return Answer(
        status="optimal" if gap <= OPTIMAL_GAP else "feasible",
        stopped_by=budget.limit_met or ("stall" if len(run.unproved()) else "proof"),
        allocations=describe_allocations(run, final),
        unplaced=unplaced,
        preempted=[],
        reserved=[describe_reservation(problem, reserved.hold)] if reserved else [],
        score=_score(problem, values, waited, _tidy(run.worth.goodput)),
        bound=_score(problem, bounds, None, None),
        gap=gap,
        warnings=problem.resolved.warnings,
        elapsed_s=0.0,
    )


def answer_without_nodes(resolved: Resolved) -> Answer:
    jobs, nothing = resolved.request.jobs, {resolved.request.options.objective: 0.0}
    admitted = {str(priority): 0.0 for priority in sorted(set(resolved.rank_of), reverse=True)}
    waited = 0.0 if any(job.waited_s for job in jobs) else None
    return Answer(
        status="optimal",
        stopped_by="proof",
        allocations=[],
        unplaced=[Unplaced(job.name, "never_fits", "The cluster has 0 nodes.") for job in jobs],
        preempted=[],
        reserved=[],
        score=replace(Score(admitted, waited, goodput=0.0), **nothing),
        bound=replace(Score(admitted), **nothing),
        gap=0.0,
        warnings=resolved.warnings,
        elapsed_s=0.0,
    )


def _tidy(value: float) -> float:
    """Without the noise that sums leave in the last digits."""
    return float(f"{value:.12g}") + 0.0


def _gap(value: float, bound: float) -> float:
    return 0.0 if value == bound else abs(bound - value) / max(abs(bound), abs(value))


def _admitted(problem: Problem, terms: list[float]) -> dict[str, float]:
    admitted: dict[str, float] = {}
    for tier, value in zip(problem.jobs.tiers, terms, strict=False):
        admitted[tier.reported_as] = admitted.get(tier.reported_as, 0.0) + value
    return {key: _tidy(value) for key, value in admitted.items()}


def _reported(problem: Problem, terms: list[float]) -> list[float]:
    return [*_admitted(problem, terms).values(), _tidy(terms[-1])]


def _score(problem: Problem, terms: list[float], waited: float | None, goodput: float | None) -> Score:
    objective = {problem.resolved.request.options.objective: _tidy(-terms[-1] if problem.minimises_cost else terms[-1])}
    return replace(Score(_admitted(problem, terms), waited, goodput), **objective)
