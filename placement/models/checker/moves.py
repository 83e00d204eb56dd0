"""A job moves only to make room, or at a price, and the changes can be carried out in the order stated."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from placement.models.answer import Allocation, Answer, Proposal, ProposedAllocation, Violation
from placement.models.checker.layout import Layout
from placement.models.checker.leavers import Leavers
from placement.models.checker.turnover import Turnover
from placement.models.resolved import Resolved
from placement.models.wording import show

_MOST_MOMENTS = 256
"""On one node. Past this, each `after` list is tried alone and not in every combination."""


def needless_moves(before: Resolved, layout: Layout, leavers: Leavers, turnover: Turnover) -> Iterator[Violation]:
    """Moved jobs that could have stayed."""
    placed = frozenset(layout.jobs[: layout.new_jobs])
    priced = before.request.options.move_price is not None
    for job, index in enumerate(layout.jobs[: layout.new_jobs]):
        if index not in leavers.held:
            continue
        first, old = layout.job_of_task.searchsorted(job), before.load.nodes[index]
        unchanged = layout.node_of_task[first : first + len(old)].tolist() == old
        if (unchanged or not priced) and turnover.fits_back(leavers.held[index], placed, index):
            problem = "its tasks are on the same nodes" if unchanged else "it still fits where it was"
            yield layout.violation("moved", job, f"it is listed as moving, but {problem}")


def impossible_order(
    layout: Layout, answer: Answer | Proposal, leavers: Leavers, turnover: Turnover
) -> Iterator[Violation]:
    """`after` lists that name the wrong jobs or too few, and rings of moves. Every allocation is in `layout`."""
    allocations: Sequence[Allocation | ProposedAllocation] = answer.allocations
    waits_for: dict[int, set[int]] = {}
    for job, allocation in enumerate(allocations):
        index = layout.jobs[job]
        waits_for[index] = {index}
        for name in allocation.after:
            leaver = leavers.index_of.get(name)
            if leaver is None or leaver == index or leaver not in leavers.held:
                yield layout.violation("after", job, f"{show(name)} is not another job that is evicted or moved")
            else:
                waits_for[index].add(leaver)
    for node in turnover.leaving:
        yield from _early_starts(layout.resolved, turnover, node, waits_for)
    jobs = layout.resolved.request.jobs
    for leaver, barring in turnover.barring.items():
        for index in sorted(index for index in barring if leaver not in waits_for[index]):
            yield Violation("after", jobs[index].name, f"it may start while {show(jobs[leaver].name)} still bars it")
    yield from turnover.accounts.early_starts(waits_for)
    yield from _ring(layout.resolved, leavers, turnover, waits_for)


def _early_starts(
    resolved: Resolved, turnover: Turnover, node: int, waits_for: dict[int, set[int]]
) -> Iterator[Violation]:
    """Whichever jobs have left so far, the node must hold those that are then free to start."""
    leaving, arriving = turnover.leaving[node], turnover.arriving[node]
    if all(waits_for[index].issuperset(leaving) for index in arriving):
        return
    awaited = {index: frozenset(waits_for[index].intersection(leaving)) for index in arriving}
    moments: list[frozenset[int]] = []
    for gone in dict.fromkeys(awaited.values()):
        combined = [gone | other for other in moments] if len(moments) < _MOST_MOMENTS else []
        moments = list(dict.fromkeys([*moments, gone, *combined]))
    for gone in moments:
        starters = [index for index in arriving if awaited[index] <= gone]
        lingering = [index for index in leaving if index not in gone]
        present = [*map(arriving.__getitem__, starters), *map(leaving.__getitem__, lingering)]
        state = turnover.state(node, present)
        if turnover.overflows(node, state) or turnover.clashes(node, state[1], starters, lingering):
            jobs = resolved.request.jobs
            names = show([jobs[index].name for index in lingering])
            message = f"it may start on {show(resolved.fleet.names[node])} while {names} still hold the room"
            yield Violation("after", jobs[starters[-1]].name, message)
            return


def _ring(
    resolved: Resolved, leavers: Leavers, turnover: Turnover, waits_for: dict[int, set[int]]
) -> Iterator[Violation]:
    follows = {index: set(waits_for[index]) for index in leavers.moved}
    for index in leavers.moved:
        for node in leavers.held[index]:
            for other in follows.keys() & turnover.arriving[node].keys():
                follows[other].add(index)
    try:
        TopologicalSorter({index: earlier - {index} for index, earlier in follows.items()}).prepare()
    except CycleError as error:
        names = [resolved.request.jobs[index].name for index in error.args[1][1:]]
        yield Violation("moved", names[0], f"the moves of {show(names)} form a ring, so none can go first")
