"""Whose turn it is among the jobs that have waited long, and how long jobs are known to run."""

import math

from placement.models.changes import may_evict
from placement.models.errors import InputError
from placement.models.request import Job, Options, Request
from placement.models.resolved import Resolved
from placement.models.wording import show


def is_starving(job: Job, options: Options) -> bool:
    return not job.running and (job.waited_s >= options.starvation_s or options.strict_order)


def starving_in_turn(resolved: Resolved) -> list[int]:
    """The jobs that may be owed room: by rank, then repairs, then oldest first, then as listed."""
    jobs, options = resolved.request.jobs, resolved.request.options
    starving = [index for index, job in enumerate(jobs) if is_starving(job, options)]
    if resolved.vacating:
        starving = [index for index in starving if jobs[index].name not in resolved.vacating.placeholders]
    rank, damaged = resolved.rank_of, resolved.load.damaged
    return sorted([*damaged, *starving], key=lambda job: (-rank[job], job not in damaged, -jobs[job].waited_s))


def time_left_s(job: Job) -> float:
    """Infinite where its end is not known, as for a job that has overrun its `duration_s`."""
    if job.duration_s is None:
        return math.inf
    left_s = job.duration_s - (job.running_s or 0) if job.running else job.duration_s
    return left_s if left_s > 0 else math.inf


def gives_way(resolved: Resolved, index: int, holder: int) -> bool:
    """Whether `holder` could evict this job at any moment, once it runs."""
    jobs, options = resolved.request.jobs, resolved.request.options
    job, size, holder_size = jobs[index], *(resolved.gangs[resolved.gang_of[each]].size for each in (index, holder))
    return (
        (may_evict(resolved, index) if index in resolved.load.nodes else job.preemptible and not options.protected_s)
        and not job.permanent
        and index not in resolved.load.damaged
        and jobs[holder].may_preempt
        and resolved.rank_of[index] < resolved.rank_of[holder]
        and size <= options.max_evicted_ratio * holder_size
    )


def require_consistent_times(request: Request) -> None:
    """Raise `InputError` for fields about time and turns that contradict each other."""
    options = request.options
    if options.strict_order and options.max_idle_gpus is not None:
        problem = f"a cap of {options.max_idle_gpus:g} idle GPUs cannot hold when no job may pass the first in line"
        raise InputError("options.max_idle_gpus", problem, "Leave out this or strict_order", options.max_idle_gpus)
    for index, job in enumerate(request.jobs):
        if job.permanent and job.duration_s is not None:
            problem = f"job {show(job.name)} is permanent, so it cannot end after {job.duration_s:g} s"
            raise InputError(f"jobs[{index}].duration_s", problem, "Leave out this or permanent", job.duration_s)
