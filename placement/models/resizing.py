"""A request restated with its elastic jobs at other sizes, so that the rules for rigid jobs apply."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from placement.models.answer import Allocation, Answer, Proposal, ProposedAllocation
from placement.models.holding import holding, running_devices
from placement.models.leaving import Footprint, without
from placement.models.profiles import at_size
from placement.models.resolved import Resolved


def with_counts(resolved: Resolved, counts: Mapping[int, int]) -> Resolved:
    """`counts` has the count of the elastic role by job. The load is left as it is."""
    if not counts:
        return resolved
    gangs, gang_of = resolved.gangs.copy(), resolved.gang_of.copy()
    profiles, profile_of = resolved.profiles.copy(), resolved.profile_of.copy()
    for index, count in counts.items():
        gangs.append(gangs[gang_of[index]].resized(count))
        gang_of[index] = len(gangs) - 1
        if profile_of[index] >= 0 and profiles[profile_of[index]].sized:
            profiles.append(at_size(profiles[profile_of[index]], gangs[-1]))
            profile_of[index] = len(profiles) - 1
    return replace(resolved, gangs=gangs, gang_of=gang_of, profiles=profiles, profile_of=profile_of)


def present_count(resolved: Resolved, index: int) -> int:
    return resolved.gangs[resolved.gang_of[index]].roles[-1].count


def shed_by(resolved: Resolved, index: int, count: int) -> Footprint:
    """What a running job would give back, to run with `count` tasks of its elastic role."""
    role, shed = resolved.gangs[resolved.gang_of[index]].roles[-1], Footprint()
    devices, nodes = running_devices(resolved, index), resolved.load.nodes[index][-role.count :]
    for rank in range(count, role.count):
        shed.setdefault(nodes[rank], []).append((role.amounts, devices[role.name, rank]))
    return shed


def resized(resolved: Resolved, counts: Mapping[int, int]) -> Resolved:
    """As `with_counts`. Each running job among them gives back its ranks beyond the count, and holds the others."""
    restated = with_counts(resolved, counts)
    running = {index: count for index, count in counts.items() if index in resolved.load.nodes}
    if not running:
        return restated
    kept = {}
    for index, count in running.items():
        gang, nodes = resolved.gangs[resolved.gang_of[index]], resolved.load.nodes[index]
        held = holding(resolved.fleet, gang, resolved.request.jobs[index].within, nodes)
        lent = range(count, max(count, gang.roles[-1].count))
        restated.gangs[restated.gang_of[index]] = replace(held.resized(count), lent=lent)
        kept[index] = nodes[: len(nodes) - len(lent)]
    restated = without(restated, {index: shed_by(resolved, index, count) for index, count in running.items()})
    return replace(restated, load=replace(restated.load, resizing=kept))


def elastic_jobs(resolved: Resolved) -> list[int]:
    """Those that an answer may size. A damaged job is repaired to the size that it had, and one on a node that is
    over capacity is left alone."""
    if not any(gang.counts for gang in resolved.gangs):
        return []
    gangs, load = resolved.gangs, resolved.load
    return [
        index
        for index, gang in enumerate(resolved.gang_of)
        if gangs[gang].counts and index not in load.damaged and load.overfull.isdisjoint(load.nodes.get(index, ()))
    ]


def stated_counts(resolved: Resolved, answer: Answer | Proposal) -> dict[int, int]:
    """By elastic job that an answer allocates: the size that it means to give, unless the job has that now."""
    index_of, counts = {resolved.request.jobs[index].name: index for index in elastic_jobs(resolved)}, {}
    allocations: Sequence[Allocation | ProposedAllocation] = answer.allocations if index_of else ()
    for allocation in allocations:
        if (index := index_of.pop(allocation.job, None)) is not None:
            gang = resolved.gangs[resolved.gang_of[index]]
            counts[index] = gang.covering(sum(task.role == gang.roles[-1].name for task in allocation.tasks))
            if index in resolved.load.nodes and counts[index] == gang.roles[-1].count:
                del counts[index]
    return counts
