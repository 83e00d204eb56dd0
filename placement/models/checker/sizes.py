"""Elastic jobs. An answer is judged as if its jobs were rigid: at the sizes that it gives, and again at their least."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from placement.models.answer import Allocation, Answer, Proposal, ProposedAllocation, Violation
from placement.models.holding import running_devices
from placement.models.leaving import without
from placement.models.lending import lenders
from placement.models.resizing import present_count, resized, shed_by, stated_counts, with_counts
from placement.models.resolved import Resolved
from placement.models.wording import show

JUDGED_LEAN = frozenset({"left_waiting", "reserved", "strict_order"})
"""The rules for which room that extra workers hold counts as free."""


class Sizes:
    def __init__(self, resolved: Resolved, answer: Answer | Proposal) -> None:
        self._resolved, self._answer, self._jobs = resolved, answer, resolved.request.jobs
        self._allocations: Sequence[Allocation | ProposedAllocation] = answer.allocations
        self._counts, self._lenders = stated_counts(resolved, answer), lenders(resolved)
        self._index_of = {job.name: index for index, job in enumerate(self._jobs)}
        self._shed = {
            self._jobs[index].name: shed_by(resolved, index, count)
            for index, count in self._counts.items()
            if index in resolved.load.nodes and count < present_count(resolved, index)
        }

    def as_stated(self) -> tuple[Resolved, Answer | Proposal]:
        """With what is given back gone already."""
        allocations = [self._not_waiting(each) for each in self._allocations]
        return resized(self._resolved, self._counts), replace(self._answer, allocations=allocations)

    def lean(self) -> tuple[Resolved, Answer | Proposal]:
        """Without any extra worker that could be given back. For an answer that is valid as stated."""
        resolved, allocations, moved = self._resolved, [], set()
        for each in self._allocations:
            index = self._index_of[each.job]
            if index in resolved.load.nodes and index in self._counts:
                continue
            moved.add(index)
            role = resolved.gangs[resolved.gang_of[index]].roles[-1]
            tasks = [task for task in each.tasks if task.role != role.name or task.rank < role.count]
            allocations.append(replace(self._not_waiting(each), tasks=tasks))
        return _at_count(resolved, self._lenders - moved), replace(self._answer, allocations=allocations)

    def violations(self) -> Iterator[Violation]:
        """For an answer whose placement is valid."""
        resolved, givers = self._resolved, dict[str, list[str]]()
        starts = any(self._index_of[each.job] not in resolved.load.nodes for each in self._allocations)
        for name, shed in self._shed.items():
            if not starts:
                yield Violation("shrunk", name, "it gives back workers, though no job starts or is repaired")
            elif self._index_of[name] not in self._lenders:
                yield Violation("shrunk", name, "it breaks a limit or a rule about neighbours, so it is left as it is")
            for node in shed:
                givers.setdefault(resolved.fleet.names[node], []).append(name)
        for each in self._allocations if givers else ():
            running = {(task.role, task.rank, task.node) for task in self._jobs[self._index_of[each.job]].running}
            nodes = {task.node for task in each.tasks if (task.role, task.rank, task.node) not in running}
            for name in sorted({name for node in nodes for name in givers.get(node, ())}.difference(each.after)):
                yield Violation("after", each.job, f"it does not wait for {show(name)}, which shrinks on its nodes")

    def _not_waiting(self, allocation: Allocation | ProposedAllocation) -> Allocation | ProposedAllocation:
        return replace(allocation, after=[name for name in allocation.after if name not in self._shed])


def _at_count(resolved: Resolved, jobs: set[int]) -> Resolved:
    """As if these running jobs had never grown."""
    counts = {index: resolved.gangs[resolved.gang_of[index]].counts[0] for index in jobs}
    lean = without(with_counts(resolved, counts), {job: shed_by(resolved, job, count) for job, count in counts.items()})
    listed, nodes = list(resolved.request.jobs), dict(resolved.load.nodes)
    for index in jobs:
        kept = {role.name: role.count for role in lean.gangs[lean.gang_of[index]].roles}
        devices = running_devices(resolved, index)
        running = [
            replace(task, gpus=devices[task.role, task.rank])
            for task in listed[index].running
            if task.rank < kept[task.role]
        ]
        listed[index], nodes[index] = replace(listed[index], running=running), nodes[index][: len(running)]
    return replace(lean, request=replace(resolved.request, jobs=listed), load=replace(lean.load, nodes=nodes))
