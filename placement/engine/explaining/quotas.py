"""The changes to a job's queues that are worth trying."""

from collections.abc import Iterator
from functools import partial

from placement.engine.explaining.ladders import Ladder, Step
from placement.models.quantities import resource_name, show_amount, thousandths
from placement.models.request import Queue
from placement.models.resolved import GPU, WHOLE, Resolved

_MOST_RAISES = 1024


def quota_ladders(resolved: Resolved, index: int) -> Iterator[Ladder]:
    """Each limit that the job counts against, and its own queue's quota of GPUs."""
    if index not in resolved.queues.queue_of:
        return
    queues, roles = resolved.request.queues, resolved.gangs[resolved.gang_of[index]].roles
    own, *above = resolved.queues.shares[resolved.queues.queue_of[index]].lineage
    for number in (own, *above):
        for key, written in queues[number].limit.items():
            resource = resource_name(key.partition(":")[0])
            if needed := sum(role.count * role.amounts.get(resource, 0) for role in roles):
                limit, cut = thousandths(written), max(needed // _MOST_RAISES // WHOLE, 1) * WHOLE
                step = partial(_raised, number, queues[number], "limit", key)
                yield Ladder("quota", f"limit.{key}", [*range(limit + cut, limit + needed + cut, cut), None], step)

    # A parent's stated quota would have to rise with its child's.
    if not any(queues[number].quota for number in above):
        share, cluster = resolved.queues.shares[own], sum(each.get(GPU, 0) for each in resolved.fleet.capacity)
        key = next((key for key in queues[own].quota if resource_name(key) == GPU), GPU)
        if raised := range(share.quota.get(GPU, 0) + WHOLE, min(share.limit.get(GPU, cluster), cluster) + 1, WHOLE):
            yield Ladder("quota", f"quota.{key}", raised, partial(_raised, own, queues[own], "quota", key))


def _raised(number: int, queue: Queue, field: str, key: str, to: int | None) -> Step:
    path, what = ("queues", number, field, key), f"queue {queue.name}'s {field} on {key}"
    if to is None:
        return f"drop {what}", {path: None}
    return f"raise {what} to {show_amount(to)}", {path: to / WHOLE}
