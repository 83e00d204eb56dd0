"""Elastic jobs. An answer is judged as if its jobs were rigid: at the sizes that it gives, and again at their least."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from placement.models.answer import Allocation, Answer, Proposal, ProposedAllocation, Task, Violation
from placement.models.applying import cut_to, lean, running_tasks
from placement.models.changes import may_move
from placement.models.checker.roster import AnyTask
from placement.models.lending import lenders
from placement.models.resizing import elastic_jobs, present_count, resized, with_counts
from placement.models.resolved import GPU, LOST, WHOLE, Amounts, Gang, Resolved
from placement.models.wording import show

JUDGED_LEAN = frozenset(
    {"left_waiting", "reserved", "strict_order", "contiguous", "preempted", "max_evicted_ratio", "moved"}
)
"""The rules for which room that extra workers hold counts as free."""

_AnyAllocation = Allocation | ProposedAllocation


class Sizes:
    def __init__(self, resolved: Resolved, answer: Answer | Proposal) -> None:
        self._resolved, self._answer, self._jobs = resolved, answer, resolved.request.jobs
        self._allocations: Sequence[_AnyAllocation] = answer.allocations
        self._lenders, load = lenders(resolved), resolved.load
        self._index_of = {job.name: index for index, job in enumerate(self._jobs)}
        self._counts: dict[int, int] = {}
        """By elastic job that starts or changes: the count that it is to have."""
        self._kept: dict[int, int] = {}
        """By running job that stays and changes its extra workers: the count that it has throughout."""
        evicted = {self._index_of.get(entry.get("job", "")) for entry in answer.preempted}
        self._leavers = self._lenders & evicted
        """The lenders that are evicted or moved, which give back every extra worker first."""
        sized = {*elastic_jobs(resolved), *(job for job, on in load.damaged.items() if load.overfull.isdisjoint(on))}
        for each in self._allocations:
            if (index := self._index_of.get(each.job, LOST)) in sized and self._gang(index).counts:
                sized.remove(index)
                self._take(index, each)
        self._floors = {index: self._gang(index).counts[0] for index in self._leavers} | self._kept
        self._shed = {
            index: running_tasks(resolved, index)[count - present_count(resolved, index) :]
            for index, count in self._floors.items()
            if count < present_count(resolved, index)
        }

    def _gang(self, index: int) -> Gang:
        return self._resolved.gangs[self._resolved.gang_of[index]]

    def _take(self, index: int, allocation: _AnyAllocation) -> None:
        resolved, gang = self._resolved, self._gang(index)
        role = gang.roles[-1]
        count = gang.covering(len({task.rank for task in allocation.tasks if task.role == role.name}))
        if index not in resolved.load.nodes:
            self._counts[index] = max(count, role.count)
            return
        same = unchanged_count(resolved, index, allocation)
        least = gang.counts[0] if index in self._lenders else role.count
        if same < min(least, count) and may_move(resolved, index):
            self._counts[index] = max(count, least)
            self._leavers |= {index} & self._lenders
        elif not same == count == role.count:
            self._counts[index] = count
            self._kept[index] = max(size for size in gang.counts if size <= max(same, min(least, count)))

    def as_stated(self) -> tuple[Resolved, Answer | Proposal]:
        """With what is given back gone already."""
        restated = cut_to(self._resolved, self._floors)
        staying = {index: count for index, count in self._counts.items() if index in self._kept}
        others = {index: count for index, count in self._counts.items() if index not in staying}
        allocations = [self._not_waiting(each) for each in self._allocations]
        return with_counts(resized(restated, staying), others), replace(self._answer, allocations=allocations)

    def lean(self) -> tuple[Resolved, Answer | Proposal]:
        """Without any extra worker that could be given back. For an answer that is valid as stated."""
        resolved, allocations = lean(self._resolved, self._lenders), []
        for each in self._allocations:
            if (index := self._index_of[each.job]) not in self._kept:
                role = resolved.gangs[resolved.gang_of[index]].roles[-1]
                tasks = [task for task in each.tasks if task.role != role.name or task.rank < role.count]
                allocations.append(replace(self._not_waiting(each), tasks=tasks))
        return resolved, replace(self._answer, allocations=allocations)

    def violations(self) -> Iterator[Violation]:
        """For an answer whose placement is valid."""
        if not self._shed:
            return
        givers, needs = defaultdict[str, set[int]](set), Needs(*self.lean(), self._floors, self._resolved)
        for index, shed in self._shed.items():
            name = self._jobs[index].name
            if index not in self._lenders:
                yield Violation("shrunk", name, "it breaks a limit or a rule about neighbours, so it is left as it is")
            elif index in self._kept and needs.spare(index, self._kept[index], shed):
                yield Violation("shrunk", name, "it gives back workers whose room no job needs")
            for task in shed:
                givers[task.node].add(index)
        for each in self._allocations:
            index = self._index_of[each.job]
            moves = index in self._resolved.load.nodes and index not in self._kept
            stay = [] if moves else running_tasks(self._resolved, index)
            stay = stay[: len(stay) - len(self._shed.get(index, ()))]
            nodes = {task.node for task in _new(each, stay)}
            # Between two moves, waiting for extra workers could close a ring.
            awaited = {giver for node in nodes for giver in givers[node] if not (moves and giver in self._leavers)}
            for name in sorted({self._jobs[giver].name for giver in awaited - {index}}.difference(each.after)):
                yield Violation("after", each.job, f"it does not wait for {show(name)}, which shrinks on its nodes")

    def _not_waiting(self, allocation: _AnyAllocation) -> _AnyAllocation:
        after = [name for name in allocation.after if self._index_of.get(name) not in self._kept]
        return replace(allocation, after=after)


def unchanged_count(resolved: Resolved, index: int, allocation: _AnyAllocation) -> int:
    """The first rank of a running job's elastic role that it changes; below 0 if it changes another role."""
    old, tasks = running_tasks(resolved, index), {(task.role, task.rank): task for task in allocation.tasks}
    same = next((at for at, task in enumerate(old) if not _stays(task, tasks)), len(old))
    return same - len(old) + present_count(resolved, index)


def _stays(task: Task, tasks: dict[tuple[str, int], AnyTask]) -> bool:
    stated = tasks.get((task.role, task.rank))
    if stated is None or stated.mig_start not in (None, task.mig_start):
        return False
    return stated.node == task.node and sorted(stated.gpus or task.gpus) == sorted(task.gpus)


def _new(allocation: _AnyAllocation, staying: list[Task]) -> list[AnyTask]:
    ranks = {(task.role, task.rank) for task in staying}
    return [task for task in allocation.tasks if (task.role, task.rank) not in ranks]


class Needs:
    """The room that the jobs which start or move take at their least sizes. What leavers free is not counted."""

    def __init__(self, least: Resolved, answer: Answer | Proposal, floors: dict[int, int], present: Resolved) -> None:
        self._resolved = resolved = cut_to(present, floors)
        self._arriving = defaultdict[str, list[Amounts]](list)
        self._queues, self._ruled = set[int](), False
        self._anyone = bool(answer.allocations)
        index_of = {job.name: index for index, job in enumerate(resolved.request.jobs)}
        for each in answer.allocations:
            index = index_of[each.job]
            gang = least.gangs[least.gang_of[index]]
            amounts = {role.name: role.amounts for role in gang.roles}
            for task in _new(each, running_tasks(least, index) if index in least.load.damaged else []):
                self._arriving[task.node].append(amounts[task.role])
            self._queues.update(resolved.queues.limiting(index))
            self._ruled |= gang.neighbours.binds

    def spare(self, index: int, kept: int, shed: list[Task]) -> bool:
        """Whether a job could certainly have kept its next larger size."""
        resolved, gang = self._resolved, self._resolved.gangs[self._resolved.gang_of[index]]
        ruled = self._ruled or (self._anyone and gang.neighbours.binds)
        if ruled or not self._queues.isdisjoint(resolved.queues.limiting(index)):
            return False
        step = [task.node for task in shed[: gang.covering(kept + 1) - kept]]
        for name in set(step):
            node, guests = (
                resolved.fleet.index[name],
                self._arriving[name] + [gang.roles[-1].amounts] * step.count(name),
            )
            capacity, taken = resolved.fleet.capacity[node], resolved.load.taken.get(node, {})
            devices = sum(map(bool, resolved.load.devices.get(node, ())))
            devices += sum(-(-each.get(GPU, 0) // WHOLE) for each in guests)
            if (GPU in gang.roles[-1].amounts and devices * WHOLE > capacity[GPU]) or any(
                taken.get(key, 0) + sum(each.get(key, 0) for each in guests) > capacity[key]
                for key in gang.roles[-1].amounts
            ):
                return False
        return True
