"""Extra workers with a priority of their own. The rest of an answer is judged with those that it gives back gone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from placement.models.answer import Allocation, Answer, Proposal, ProposedAllocation, Violation
from placement.models.applying import running_tasks
from placement.models.changes import may_evict
from placement.models.checker.arrays import integers
from placement.models.checker.eligibility import Eligibility
from placement.models.checker.evictions import fits_elsewhere
from placement.models.checker.layout import Layout
from placement.models.checker.leavers import Leavers
from placement.models.checker.left_waiting import Remainder
from placement.models.checker.neighbours import Neighbourhood
from placement.models.checker.reservation import closed_nodes
from placement.models.checker.room import Room
from placement.models.checker.roster import Roster
from placement.models.checker.sizes import Needs, Sizes, unchanged_count
from placement.models.leaving import footprint, without
from placement.models.lending import guards, having_yielded, kept_from_growing, may_take
from placement.models.neighbours import has_neighbour_rules
from placement.models.resizing import present_count
from placement.models.resolved import Resolved
from placement.models.wording import show

_Allocations = Sequence[Allocation | ProposedAllocation]
_MOST_SEARCHES = 8
"""For another place, each of which looks at the whole cluster."""


class Yielding:
    def __init__(self, resolved: Resolved, answer: Answer | Proposal) -> None:
        self._jobs, self._index_of = resolved.request.jobs, {j.name: at for at, j in enumerate(resolved.request.jobs)}
        self._stated: _Allocations = answer.allocations
        self._kept: dict[int, int] = {}
        """By job that gives some back: the count that it has throughout."""
        able, others = guards(resolved) - {self._index_of.get(each.get("job", "")) for each in answer.preempted}, []
        for each in self._stated:
            if (index := self._index_of.get(each.job, -1)) in able:
                able.remove(index)
                counts, same = resolved.gangs[resolved.gang_of[index]].counts, unchanged_count(resolved, index, each)
                if counts[0] <= same < (present := present_count(resolved, index)):
                    self._kept[index] = max(count for count in counts if count <= same)
                    if len(each.tasks) == len(self._jobs[index].running) - present + self._kept[index]:
                        continue
            others.append(each)
        self._shed = {
            index: running_tasks(resolved, index)[count - present_count(resolved, index) :]
            for index, count in self._kept.items()
        }
        self.resolved = having_yielded(resolved, self._kept)
        names = {self._jobs[index].name for index in self._kept}
        rest = [replace(each, after=[name for name in each.after if name not in names]) for each in others]
        self.answer = replace(answer, allocations=rest)

    def violations(self) -> Iterator[Violation]:
        """For an answer whose rest is valid."""
        yield from self._forbidden_growth()
        if self._kept:
            yield from self._needless()
            yield from self._early_starts()

    def _forbidden_growth(self) -> Iterator[Violation]:
        resolved = self.resolved
        barred = kept_from_growing(resolved, self.answer.reserved)
        for each in self._stated:
            index = self._index_of[each.job]
            if index in barred and len(each.tasks) > sum(
                r.count for r in resolved.gangs[resolved.gang_of[index]].roles
            ):
                holder = show(self.answer.reserved[0].job)
                yield Violation("reserved", each.job, f"its new extra workers do not outrank {holder}, which waits")

    def _early_starts(self) -> Iterator[Violation]:
        givers = defaultdict[str, set[str]](set)
        for index, shed in self._shed.items():
            for task in shed:
                givers[task.node].add(self._jobs[index].name)
        for each in self._stated:
            awaited = {name for node in self._new_nodes(each) for name in givers[node]}
            for name in sorted(awaited.difference([each.job], each.after)):
                yield Violation("after", each.job, f"it does not wait for {show(name)}, which shrinks on its nodes")

    def _new_nodes(self, allocation: Allocation | ProposedAllocation) -> set[str]:
        old = {(t.role, t.rank, t.node) for t in self.resolved.request.jobs[self._index_of[allocation.job]].running}
        return {task.node for task in allocation.tasks if (task.role, task.rank, task.node) not in old}

    def _needless(self) -> Iterator[Violation]:
        least, answer = Sizes(self.resolved, self.answer).lean()
        allocations: _Allocations = answer.allocations
        searches = _MOST_SEARCHES
        for rank in sorted({least.extra_rank[index] for index in self._kept}):
            entitled = [each for each in allocations if may_take(least, self._index_of[each.job], rank)]
            entitled += [each for each in allocations if entitled and self._index_of[each.job] in least.load.nodes]
            needs = Needs(least, replace(answer, allocations=entitled), {}, least)
            for index in (index for index in self._kept if least.extra_rank[index] == rank):
                name, kept, shed = self._jobs[index].name, self._kept[index], self._shed[index]
                if needs.spare(index, kept, shed):
                    yield Violation("shrunk", name, "it gives back workers that no job which outranks them needs")
                    continue
                step = {task.node for task in shed[: least.gangs[least.gang_of[index]].covering(kept + 1) - kept]}
                takers = [each.job for each in entitled if not step.isdisjoint(self._new_nodes(each))]
                if len(takers) == 1 and searches:
                    searches -= 1
                    if self._could_start_otherwise(least, answer, self._index_of[takers[0]], index):
                        yield Violation("shrunk", name, f"{show(takers[0])} could start without its extra workers")

    def _could_start_otherwise(self, least: Resolved, answer: Answer | Proposal, taker: int, giver: int) -> bool:
        """Whether it certainly fits on other nodes, perhaps by evicting jobs that rank below the extra workers."""
        limits = set(least.queues.limiting(taker)).intersection(least.queues.limiting(giver))
        if limits or has_neighbour_rules(least.gangs) or taker in least.load.nodes:
            return False
        leavers = Leavers(least, answer)
        victims = _lesser_victims(least, leavers, taker, least.extra_rank[giver])
        cleared = without(least, leavers.held | {index: footprint(least, index) for index in victims})
        roster = Roster(without(least, leavers.held), answer, leavers.evicted)
        layout = Layout(cleared, roster.started, roster.nodes, whole_cluster=True)
        neighbourhood = Neighbourhood(layout)
        remainder = Remainder(layout, Room(layout, roster.tasks, False), Eligibility(layout), neighbourhood)
        given = [least.fleet.index[task.node] for shed in self._shed.values() for task in shed]
        barred = integers([*given, *closed_nodes(least, answer), *(n for on in leavers.nodes.values() for n in on)])
        return fits_elsewhere(layout, remainder, neighbourhood, roster.started.index(taker), barred)


def _lesser_victims(resolved: Resolved, leavers: Leavers, taker: int, rank: int) -> list[int]:
    """As many running jobs below `rank` as the cap lets `taker` evict as well, smallest first."""
    job = resolved.request.jobs[taker]
    if not job.may_preempt:
        return []
    size = [gang.size for gang in resolved.gangs]
    left = resolved.request.options.max_evicted_ratio * size[resolved.gang_of[taker]]
    left -= sum(size[resolved.gang_of[victim]] for victim, cause in leavers.evicted.items() if cause == job.name)
    victims = []
    for index in sorted(resolved.load.nodes.keys() - leavers.held, key=lambda job: size[resolved.gang_of[job]]):
        if resolved.rank_of[index] < rank and may_evict(resolved, index) and not resolved.guards_extras(index):
            if (left := left - size[resolved.gang_of[index]]) < 0:
                break
            victims.append(index)
    return victims
