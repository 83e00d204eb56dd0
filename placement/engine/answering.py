"""From a finished run to its answer."""

import numpy as np
from msgspec.structs import replace

from placement.engine.allocations import describe_allocations
from placement.engine.reasons import explain_waiting
from placement.models.answer import OPTIMAL_GAP, Answer, Score, Unplaced
from placement.models.resolved import Resolved
from placement.models.unsupported import refuse_if_needed
from placement.problem import Problem
from placement.problem.arrays import stretches
from placement.problem.assignment import NONE, Assignment
from placement.solvers.budget import Budget
from placement.solvers.run import Run


def build_answer(run: Run, budget: Budget) -> Answer:
    problem = run.problem
    final = _earliest_first(problem, run.best)
    waiting = np.flatnonzero(~final.placed)
    unplaced = explain_waiting(run, waiting)
    could_run = (job for job, why in zip(waiting.tolist(), unplaced, strict=True) if why.reason != "never_fits")
    refuse_if_needed(problem.resolved, could_run)

    values = [run.value(term) for term in range(len(run.bounds))]
    bounds = [v if run.is_met(term) else float(run.bounds[term]) for term, v in enumerate(values)]
    gap = max(map(_gap, _reported(problem, values), _reported(problem, bounds)))
    proved = all(run.is_proved(term) for term in range(len(values)))
    waited = _tidy(run.worth.waited) if problem.jobs.job_waited.any() else None
    return Answer(
        status="optimal" if gap <= OPTIMAL_GAP else "feasible",
        stopped_by=budget.limit_met or ("proof" if proved else "stall"),
        allocations=describe_allocations(run, final),
        unplaced=unplaced,
        preempted=[],
        reserved=[],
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


def _earliest_first(problem: Problem, assignment: Assignment) -> Assignment:
    """Among jobs that differ only in name, hands the places to those listed first."""
    jobs, placed = problem.jobs, assignment.placed
    order = np.argsort(jobs.job_kind, kind="stable")
    kind = jobs.job_kind[order]
    deserves = np.arange(len(order)) - np.searchsorted(kind, kind) < np.bincount(jobs.job_kind, placed)[kind]
    takers, givers = order[deserves & ~placed[order]], order[~deserves & placed[order]]

    result = assignment.copy()
    result.job_shape[takers], result.job_shape[givers] = assignment.job_shape[givers], NONE
    tasks = problem.shapes.form_tasks[jobs.job_form[takers]]
    taking, giving = stretches(jobs.task_start[takers], tasks), stretches(jobs.task_start[givers], tasks)
    result.task_node[taking], result.task_device[taking] = assignment.task_node[giving], assignment.task_device[giving]
    return result
