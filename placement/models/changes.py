"""What a request allows to be done to its running jobs."""

from placement.models.request import Job
from placement.models.resolved import Resolved

_HOUR_S = 3600


def may_evict(resolved: Resolved, index: int) -> bool:
    return resolved.request.jobs[index].preemptible and _may_disturb(resolved, index)


def may_move(resolved: Resolved, index: int) -> bool:
    """A move gives back every extra worker, whoever it is for."""
    return resolved.request.jobs[index].movable and _may_disturb(resolved, index) and not resolved.guards_extras(index)


def _may_disturb(resolved: Resolved, index: int) -> bool:
    """What leaving a node that is over capacity would free is unknown, so its jobs are left alone."""
    running_s, load = resolved.request.jobs[index].running_s, resolved.load
    protected = running_s is not None and running_s < resolved.request.options.protected_s
    return not protected and load.overfull.isdisjoint(load.nodes[index])


def eviction_cost(job: Job, size: float) -> float:
    """As stated, or the weighted GPU-hours since its checkpoint. A job that states neither counts one hour."""
    if job.eviction_cost is not None:
        return job.eviction_cost
    return job.weight * size * (1 if job.since_checkpoint_s is None else job.since_checkpoint_s / _HOUR_S)


def loses_nothing(job: Job) -> bool:
    return eviction_cost(job, 1) == 0
