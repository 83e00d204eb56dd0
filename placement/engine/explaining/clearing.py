"""Finds running jobs whose eviction or move would start a job, by solving for it alone, without them."""

from bisect import bisect_left
from collections.abc import Iterator

from placement.engine.explaining.editing import Edits
from placement.engine.explaining.ladders import Ladder, one_step
from placement.engine.explaining.trials import Trials
from placement.models.applying import as_running

_MOST_NAMED = 8
_MOST_SPARED = 32
"""With more victims than this, none is tried for sparing: it would take the time of every other change."""


def clearing_ladders(trials: Trials) -> Iterator[Ladder]:
    """Moving the jobs in the way, or evicting them. Either is yet to be tried on the whole request."""
    clearing = _Clearing(trials)
    if victims := clearing.victims():
        names = [trials.resolved.request.jobs[index].name for index in victims]
        named = ", ".join(names[:_MOST_NAMED]) + (f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED))
        if moves := clearing.moves(victims):
            yield one_step("move", None, f"move {named}", moves)
        yield one_step("evict", None, f"evict {named}", _removing(victims))


def _removing(jobs: list[int]) -> Edits:
    return {("jobs", index): None for index in jobs}


class _Clearing:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._resolved, self._jobs = trials, trials.resolved, trials.resolved.request.jobs
        self._alone = _removing([at for at, job in enumerate(self._jobs) if not job.running and at != trials.index])

    def victims(self) -> list[int]:
        """Of the lowest ranks that will do, the smallest first. `permanent` jobs are spared."""
        resolved, load = self._resolved, self._resolved.load.nodes
        running = [index for index in load if not self._jobs[index].permanent]
        running.sort(key=lambda index: (resolved.rank_of[index], resolved.gangs[resolved.gang_of[index]].size))
        if not running or self._nodes_without([]) or not self._nodes_without(running):
            return []
        enough = bisect_left(range(len(running)), True, 1, key=lambda count: bool(self._nodes_without(running[:count])))
        victims = running[:enough]
        # Jobs elsewhere matter only through a queue's limit or a rule about neighbours.
        nodes = {resolved.fleet.index[name] for name in self._nodes_without(victims)}
        if self._nodes_without(near := [index for index in victims if not nodes.isdisjoint(load[index])]):
            victims = near
        for spared in victims[::-1] if 1 < len(victims) <= _MOST_SPARED else ():
            if self._nodes_without(rest := [index for index in victims if index != spared]):
                victims = rest
        return sorted(victims)

    def moves(self, victims: list[int]) -> Edits:
        """New places for the victims, if they all start again beside the job."""
        answer = self._trials.answer(self._alone | {("jobs", index, "running"): None for index in victims})
        placed = {each.job: each.tasks for each in answer.allocations} if answer else {}
        if any(self._jobs[index].name not in placed for index in (self._trials.index, *victims)):
            return {}
        return {("jobs", index, "running"): list(map(as_running, placed[self._jobs[index].name])) for index in victims}

    def _nodes_without(self, victims: list[int]) -> list[str]:
        return self._trials.nodes_with(self._alone | _removing(victims))
