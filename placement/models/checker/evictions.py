"""A job is evicted only for one that outranks it, needs its room and could not start otherwise."""

from collections.abc import Iterator

import numpy as np

from placement.models.answer import Violation
from placement.models.checker.arrays import Array, integers
from placement.models.checker.layout import Layout
from placement.models.checker.leavers import Leavers
from placement.models.checker.left_waiting import Remainder
from placement.models.checker.neighbours import Neighbourhood
from placement.models.checker.turnover import Turnover
from placement.models.wording import show

_ROUNDING = 1e-9


def wrongful_evictions(
    layout: Layout, leavers: Leavers, turnover: Turnover, remainder: Remainder, reserved: list[int]
) -> Iterator[Violation]:
    """`layout` must cover the whole cluster. Room on the `reserved` nodes is no reason not to evict."""
    resolved = layout.resolved
    jobs, rank_of = resolved.request.jobs, resolved.rank_of
    started = {jobs[index].name: job for job, index in enumerate(layout.jobs[: layout.new_jobs])}
    for index in leavers.moved:
        del started[jobs[index].name]
    preemptors = [layout.jobs[job] for job in started.values() if jobs[layout.jobs[job]].may_preempt]
    entitled = {
        rank: frozenset([*leavers.moved, *(index for index in preemptors if rank_of[index] > rank)])
        for rank in {rank_of[victim] for victim in leavers.evicted}
    }
    arrivals = frozenset(layout.jobs[: layout.new_jobs])
    victims_of: dict[int, list[int]] = {}
    for victim, name in leavers.evicted.items():
        held, beside = leavers.held[victim], entitled[rank_of[victim]]
        if name not in started:
            fault = "which is not a waiting job that starts"
        elif (index := layout.jobs[started[name]]) not in beside:
            fault = "which does not outrank it" if jobs[index].may_preempt else "which may not preempt"
        elif not (
            any(index in turnover.arriving[node] for node in held)
            or index in turnover.barring[victim]
            or turnover.accounts.takes_any(index, turnover.accounts.keeps_out(victim, arrivals))
        ):
            fault = "which uses none of its nodes, and is kept from it by no limit or rule about neighbours"
        elif turnover.fits_back(held, beside, victim):
            fault = "but still fits beside the jobs that may evict it"
        else:
            victims_of.setdefault(started[name], []).append(victim)
            continue
        yield Violation("preempted", jobs[victim].name, f"it is evicted for {show(name)}, {fault}")
    barred = integers([*reserved, *(node for victim in leavers.evicted for node in leavers.held[victim])])
    if not victims_of:
        return
    unevicted = Neighbourhood(
        layout, {**resolved.load.hosts, **{each: leavers.nodes[each] for each in leavers.evicted}}
    )
    overdrawn = turnover.accounts.over_if_staying(leavers.evicted)
    for job, victims in victims_of.items():
        yield from _too_disruptive(layout, job, victims)
        needs_limit = turnover.accounts.takes_any(layout.jobs[job], overdrawn)
        if not needs_limit and fits_elsewhere(layout, remainder, unevicted, job, barred):
            yield layout.violation("preempted", job, "it evicts jobs, but fits in what remains on other nodes")


def _too_disruptive(layout: Layout, job: int, victims: list[int]) -> Iterator[Violation]:
    resolved = layout.resolved
    lost = sum([resolved.gangs[resolved.gang_of[victim]].size for victim in victims])
    most = resolved.request.options.max_evicted_ratio * layout.gangs[layout.gang_of_job[job]].size
    if lost > most * (1 + _ROUNDING):
        yield layout.violation("max_evicted_ratio", job, f"it evicts jobs of size {lost:g}, and may evict {most:g}")


def fits_elsewhere(layout: Layout, remainder: Remainder, unevicted: Neighbourhood, job: int, barred: Array) -> bool:
    """Decided for gangs of one role, each of whose tasks gives back exactly one slot."""
    gang = layout.gangs[layout.gang_of_job[job]]
    if len(gang.roles) > 1 or gang.holds or layout.resolved.queues.limits_models(layout.jobs[job]):
        return False
    first, count = layout.job_of_task.searchsorted(job), gang.roles[0].count
    slots = np.bincount(layout.node_of_task[first : first + count], minlength=len(layout.hosts))
    nodes, free = remainder.slots(gang.roles[0])
    slots[nodes] += free
    slots[barred] = 0
    nodes = slots.nonzero()[0]
    slots = slots[nodes] * unevicted.open_to(gang, nodes, layout.jobs[job])
    return bool(slots.sum() >= count) and remainder.has_room(gang, nodes, slots)
