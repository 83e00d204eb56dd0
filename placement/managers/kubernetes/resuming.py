"""Finishes a gang that a crash left half placed, as it was planned. A repair would not keep the order of ranks."""

from msgspec.structs import replace

import placement
from placement.formats.kubernetes.translating import Translation
from placement.managers.kubernetes import marks
from placement.models.answer import Proposal, ProposedAllocation, ProposedTask
from placement.models.errors import InputError
from placement.models.request import Job


def interrupted(found: Translation) -> tuple[str, list[ProposedTask]] | None:
    """A half-placed gang whose plan still passes the checker, with that plan."""
    for job in found.request.jobs:
        if job.running and (tasks := _plan(found, job)) and _still_fits(found, job, tasks):
            return job.name, tasks
    return None


def _plan(found: Translation, job: Job) -> list[ProposedTask]:
    if len(job.running) == sum(role.count for role in job.roles):
        return []
    ranks = [(role.name, rank) for role in job.roles for rank in range(role.count)]
    nodes = found.pods_of(job.name)[0].metadata.annotations.get(marks.PLAN, "").split(",")
    if len(nodes) != len(ranks):
        return []
    return [ProposedTask(role=role, rank=rank, node=node) for (role, rank), node in zip(ranks, nodes, strict=True)]


def _still_fits(found: Translation, job: Job, tasks: list[ProposedTask]) -> bool:
    request = replace(found.request, jobs=[other for other in found.request.jobs if other.running])
    try:
        verdict = placement.check(request, Proposal(allocations=[ProposedAllocation(job=job.name, tasks=tasks)]))
    except InputError:
        return False
    # These two are about the other gangs that wait for a repair.
    return all(violation.rule in ("left_waiting", "reserved") for violation in verdict.violations)
