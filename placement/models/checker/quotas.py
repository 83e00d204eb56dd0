"""No queue may be taken past a limit."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from placement.models.answer import Violation
from placement.models.checker.layout import Layout
from placement.models.quantities import show_amount
from placement.models.usage import limited_usage
from placement.models.wording import show

Limit = tuple[int, str]
"""A queue, and a key of its `limit`."""


def _started(layout: Layout) -> dict[int, list[int]]:
    nodes, ends = layout.node_of_task.tolist(), np.bincount(layout.job_of_task).cumsum().tolist()
    started = zip(layout.jobs[: layout.new_jobs], [0, *ends], ends, strict=False)
    return {job: nodes[first:end] for job, first, end in started}


def exceeded_limits(layout: Layout) -> Iterator[Violation]:
    """A queue that is past a limit already is no violation, as long as it gets no more."""
    resolved = layout.resolved
    shares = resolved.queues.shares
    if not any(share.limit for share in shares):
        return
    running = resolved.load.hosts
    before = limited_usage(resolved, running.items())
    after = limited_usage(resolved, (running | _started(layout)).items())
    for (queue, key), taken in after.items():
        if taken > max(limit := shares[queue].limit[key], before[queue, key]):
            name = show(shares[queue].name)
            yield Violation("quota", None, f"queue {name} has {show_amount(taken)} {key}, over {show_amount(limit)}")


class Accounts:
    """What the jobs that leave had of the queues' limits, and what those that arrive take. Jobs are indexes."""

    def __init__(self, layout: Layout, left: Mapping[int, list[int]]) -> None:
        """`left` has the old nodes of the jobs that are evicted or moved."""
        self._resolved = resolved = layout.resolved
        limited = any(share.limit for share in resolved.queues.shares)
        running, started = (resolved.load.hosts, _started(layout)) if limited else ({}, {})
        self._staying = limited_usage(resolved, running.items())
        self._had = {job: self._usage(job, nodes) for job, nodes in left.items()} if limited else {}
        self._takes = {
            job: self._usage(job, on) - self._usage(job, running.get(job, [])) for job, on in started.items()
        }
        self._totals: dict[frozenset[int], Counter[Limit]] = {}

    def keeps_out(self, leaver: int, beside: frozenset[int]) -> set[Limit]:
        """The limits that these arrivals leave too little of for a job to have stayed."""
        if not self._had.get(leaver):
            return set()
        if beside not in self._totals:
            self._totals[beside] = _total(self._takes[job] for job in beside)
        own = self._takes[leaver] if leaver in beside else Counter()
        others = {limit: self._totals[beside][limit] - own[limit] for limit in self._had[leaver]}
        return {limit for limit, had in self._had[leaver].items() if others[limit] > max(self._spare(limit) - had, 0)}

    def takes_any(self, job: int, limits: set[Limit]) -> bool:
        return bool(limits) and not limits.isdisjoint(self._takes[job])

    def over_if_staying(self, jobs: Iterable[int]) -> set[Limit]:
        """The limits that the answer would pass, had it not evicted these jobs."""
        taken = _total([*self._takes.values(), *(self._had.get(job, Counter()) for job in jobs)])
        return {limit for limit, amount in taken.items() if amount > self._spare(limit)}

    def early_starts(self, waits_for: Mapping[int, set[int]]) -> Iterator[Violation]:
        """A job that starts must wait for what it needs of a limit. One that moves carries its own."""
        changed = {job: self._takes.get(job, Counter()) for job in self._had}
        carried = _total(had & changed[job] for job, had in self._had.items())
        gives, takes = (dict[Limit, dict[int, int]]() for _ in range(2))
        for job in self._had | self._takes:
            table, amounts = (gives, self._had[job] - changed[job]) if job in self._had else (takes, self._takes[job])
            for limit, amount in amounts.items():
                table.setdefault(limit, {})[job] = amount
        for limit in (limit for limit in takes if limit in gives):
            given, taken, spare = gives[limit], takes[limit], self._spare(limit) - carried[limit]
            if sum(given.values()) + sum(taken.values()) <= spare:
                continue
            awaited = {job: frozenset(given.keys() & waits_for[job]) for job in taken}
            for gone in dict.fromkeys(awaited.values()):
                starters = [job for job in taken if awaited[job] <= gone]
                if sum(map(taken.__getitem__, starters)) + sum(given[job] for job in given.keys() - gone) > spare:
                    queue, last = self._resolved.queues.shares[limit[0]], self._resolved.request.jobs[starters[-1]]
                    yield Violation("after", last.name, f"it may start before queue {show(queue.name)} has room for it")
                    break

    def _usage(self, job: int, nodes: list[int]) -> Counter[Limit]:
        return +limited_usage(self._resolved, [(job, nodes)])

    def _spare(self, limit: Limit) -> int:
        return self._resolved.queues.shares[limit[0]].limit[limit[1]] - self._staying[limit]


def _total(usages: Iterable[Counter[Limit]]) -> Counter[Limit]:
    total = Counter[Limit]()
    for usage in usages:
        total.update(usage)
    return total
