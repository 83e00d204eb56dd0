"""From a finished plan to its answer."""

import math

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from placement import engine
from placement.engine.scoring import gap_between, tidy
from placement.models.answer import FIGURE_OF, OPTIMAL_GAP, Allocation, Answer, Phase, Score, Span, Task, Unplaced
from placement.models.request import Options
from placement.models.variants import as_jobs
from placement.problem.arrays import Bools, Ints, starts, stretches
from placement.scheduling.numbering import number_devices
from placement.scheduling.plan import Plan
from placement.scheduling.timetable import Stakes, Timetable
from placement.solvers.budget import Budget


def build_answer(plan: Plan, budget: Budget) -> Answer:
    assert plan.best is not None
    score, bound, gap = _scores(plan, plan.best)
    return Answer(
        status="optimal" if gap <= OPTIMAL_GAP else "feasible",
        stopped_by=budget.limit_met or ("proof" if plan.is_proved else "stall"),
        allocations=describe_allocations(plan.best, with_devices=plan.ledger is None),
        unplaced=_unplaced(plan, plan.best),
        preempted=[],
        reserved=[],
        score=score,
        bound=bound,
        gap=gap,
        warnings=plan.warnings,
        elapsed_s=0.0,
        ledger=plan.ledger or UNSET,
    )


def describe_allocations(table: Timetable, *, with_devices: bool = True) -> list[Allocation]:
    """In the request's order. Beside a ledger devices go unnamed, since a later call's jobs may take them first."""
    phases, problem, jobs = table.phases, table.run.problem, table.stakes.timed.request.jobs
    names = np.array(problem.resolved.fleet.names, object)[problem.tree.listed_as[table.tasks[:, 0]]].tolist()
    described = []
    for form, start_s, finish_s, first, devices in zip(
        *(column.tolist() for column in (problem.jobs.job_form[phases.variant], phases.start_s, phases.finish_s)),
        phases.first_task.tolist(),
        number_devices(table),
        strict=True,
    ):
        ranks = [(role.name, rank) for role in problem.shapes.gangs[form].roles for rank in range(role.count)]
        tasks = [
            Task(*ranks[task], names[first + task], devices[task] if with_devices else []) for task in range(len(ranks))
        ]
        described.append(Phase(start_s, finish_s, tasks))

    served, opening, counts = np.unique(phases.job, return_index=True, return_counts=True)
    columns = (
        served.tolist(),
        opening.tolist(),
        counts.tolist(),
        phases.step_s[opening].tolist(),
        _spans(table, opening),
    )
    return [
        Allocation(
            job=jobs[job].name,
            tasks=described[first].tasks,
            after=[],
            spans=spans,
            step_s=step_s if jobs[job].training else None,
            start_s=described[first].start_s,
            finish_s=described[first + count - 1].finish_s,
            estimate_s=None if table.estimates_s is None else table.estimates_s.item(job),
            phases=described[first : first + count] if count > 1 else [],
        )
        for job, first, count, step_s, spans in zip(*columns, strict=True)
    ]


def _spans(table: Timetable, opening: Ints) -> list[dict[str, Span]]:
    problem, variant = table.run.problem, table.phases.variant[opening]
    if not len(variant):
        return []
    tasks = np.diff(problem.jobs.task_start)[variant]
    domains = problem.tree.domain_of[table.tasks[stretches(table.phases.first_task[opening], tasks), 0], 1:]
    keys = np.sort(np.repeat(np.arange(len(variant)), tasks)[:, None] * len(problem.tree.parent) + domains, axis=0)
    spanned = np.add.reduceat(np.diff(keys, axis=0, prepend=-1) > 0, starts(tasks)[:-1])
    fewest = np.maximum(
        problem.fewest_by_size[problem.jobs.job_form[variant]], table.run.empty_prospects.fewest(variant)
    )
    levels = problem.resolved.fleet.levels
    # A running job may sit where no rule would put it.
    pairs = zip(spanned.tolist(), np.minimum(fewest[:, 1:], spanned).tolist(), strict=True)
    return [dict(zip(levels, map(Span, *pair), strict=True)) for pair in pairs]


def _unplaced(plan: Plan, table: Timetable) -> list[Unplaced]:
    timed, menu, jobs = plan.timed, plan.floor.menu, plan.timed.request.jobs
    left = np.flatnonzero(~table.served & ~table.stakes.permanent).tolist()
    # Only for utility is a job left out by choice. `solve` may prove of the others what counting could not.
    by_choice = plan.relaxation.possible & (timed.objective == "utility")
    hopeless = [job for job in left if not by_choice[job] and menu.of_job(job)]
    reasons = {}
    if hopeless:
        alone = as_jobs(timed, [menu.variants[menu.size_variants[menu.job_sizes[job]]] for job in hopeless])
        alone = replace(alone, request=replace(alone.request, options=Options(solver="best_fit")))
        reasons = {each.job: each for each in engine.solve(alone).unplaced if each.reason != "outranked"}

    def reason(job: int) -> Unplaced:
        name = jobs[job].name
        if not menu.of_job(job) and not plan.relaxation.possible[job]:
            return Unplaced(name, "never_fits", "None of its sizes obeys its max_resources and workers_per_server.")
        if timed.objective == "utility":
            return Unplaced(name, "outranked", "It could earn nothing in time, or other jobs earn more in the room.")
        if (training := jobs[job].training) and training.reserved_gbps:
            return Unplaced(
                name, "undecided", f"No place was found whose uplinks have {training.reserved_gbps:g} Gb/s to reserve."
            )
        return Unplaced(name, "undecided", "No place was found for it at any time, and none was ruled out.")

    return [reasons.get(jobs[job].name) or reason(job) for job in left]


def _scores(plan: Plan, table: Timetable) -> tuple[Score, Score, float]:
    stakes, relaxation, objective = table.stakes, plan.relaxation, plan.timed.objective
    score = Score(
        _admitted(stakes, table.served),
        makespan_s=tidy(table.makespan_s),
        mean_completion_s=tidy(table.mean_completion_s),
        utility=tidy(table.utility) if objective == "utility" else None,
    )
    # The bounds on time are for schedules that finish every job which could.
    whole = objective != "utility" and plan.is_complete
    bound = Score(
        _admitted(stakes, relaxation.possible),
        makespan_s=min(tidy(relaxation.makespan_s), score.makespan_s or 0.0) if whole else 0.0,
        mean_completion_s=min(tidy(relaxation.mean_completion_s), score.mean_completion_s or 0.0) if whole else 0.0,
    )
    if objective == "utility" or whole:
        loss = table.loss[1]
        least = loss if math.isclose(loss, plan.least_loss, rel_tol=1e-9) else plan.least_loss
        bound = replace(bound, **{FIGURE_OF[objective]: tidy(abs(least))})
    pairs = [(getattr(score, FIGURE_OF[objective]), getattr(bound, FIGURE_OF[objective]))]
    if objective != "utility":
        pairs += zip(score.admitted.values(), bound.admitted.values(), strict=True)
    return score, bound, max(gap_between(*pair) for pair in pairs)


def _admitted(stakes: Stakes, jobs: Bools) -> dict[str, float]:
    ranks, rank_of = np.unique(stakes.rank, return_inverse=True)
    sums = np.bincount(rank_of, stakes.admitted * (jobs | stakes.permanent), len(ranks))
    return {str(rank): tidy(total) for rank, total in zip(ranks[::-1].tolist(), sums[::-1].tolist(), strict=True)}
