"""Matches a schedule's jobs, phases and tasks to the request's, and holds each job to what may be done to it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from placement.models.answer import Allocation, Answer, Proposal, ProposedAllocation, Violation
from placement.models.checker.roster import AnyTask, gang_fault
from placement.models.holding import running_devices
from placement.models.timed import Size, Timed
from placement.models.wording import show

SLACK = 1e-9
"""Times may be out by this share."""


class Spell(NamedTuple):
    """One phase of one job."""

    job: int
    start_s: float
    finish_s: float
    size: Size
    tasks: list[AnyTask]
    """Role by role, in rank order."""
    nodes: list[int]
    goes_on: bool
    """Whether the job runs just so at time 0, in which case no rule judges its place."""
    restarts: bool


class Itinerary:
    """The spells of the allocations that are sound, job by job and in order of time."""

    def __init__(self, timed: Timed, answer: Answer | Proposal) -> None:
        self._timed, self._jobs = timed, timed.request.jobs
        self.spells: list[Spell] = []
        self.violations: list[Violation] = []
        unmentioned = {self._jobs[job].name: job for job in timed.jobs}
        for allocation in answer.allocations:
            if (job := self._mention(unmentioned, allocation.job)) is not None:
                self._add(job, allocation)
        left = [self._mention(unmentioned, each.job) for each in answer.unplaced or ()] + list(unmentioned.values())
        for job in left:
            if job is not None and self._jobs[job].running and not self._jobs[job].preemptible:
                self._report("phases", job, "it runs and is not preemptible, so the schedule must let it finish")
        for job in unmentioned.values() if answer.unplaced is not None else ():
            self._report("job", job, "it is in neither `allocations` nor `unplaced`")
        if answer.preempted or answer.reserved or answer.vacated:
            self.violations.append(
                Violation("phases", None, "a schedule states what it stops or holds by its times alone")
            )

    def _mention(self, unmentioned: dict[str, int], name: str) -> int | None:
        if name not in unmentioned:
            message = "it is permanent, or not a job of the request, or the answer lists it twice"
            self.violations.append(Violation("job", name, message))
        return unmentioned.pop(name, None)

    def _report(self, rule: str, job: int, message: str) -> None:
        self.violations.append(Violation(rule, self._jobs[job].name, message))

    def _add(self, job: int, allocation: Allocation | ProposedAllocation) -> None:
        start_s, finish_s, phases = allocation.start_s, allocation.finish_s, allocation.phases
        if start_s is None or finish_s is None:
            return self._report("times", job, "an allocation of a schedule needs `start_s` and `finish_s`")
        if phases and (phases[0].start_s, phases[-1].finish_s, phases[0].tasks) != (
            start_s,
            finish_s,
            allocation.tasks,
        ):
            return self._report("phases", job, "its tasks and times are not those of its first and last phases")
        spells: list[Spell] = []
        for stated in [(each.start_s, each.finish_s, each.tasks) for each in phases] or [
            (start_s, finish_s, allocation.tasks)
        ]:
            spell = self._spell(job, *stated, first=not spells)
            if spell is None:
                return None
            spells.append(spell)
        for rule, message in self._breaches(job, spells):
            return self._report(rule, job, message)
        self.spells += spells
        return None

    def _spell(
        self, job: int, start_s: float, finish_s: float, tasks: Sequence[AnyTask], *, first: bool
    ) -> Spell | None:
        timed, written = self._timed, self._jobs[job]
        counts = Counter([task.role for task in tasks])
        size = tuple(counts[role.name] for role in written.roles)
        ran_so = first and start_s == 0 and bool(written.running) and size == timed.size_now(job)
        if not (ran_so or timed.allows(job, size)):
            self._report("gang", job, f"it may not run with {show(dict(counts))} tasks")
            return None
        if fault := gang_fault(timed.gang_at(job, size), tasks, timed.present.fleet):
            self._report(fault[0], job, fault[1])
            return None
        order = {role.name: position for position, role in enumerate(written.roles)}
        ordered = sorted(tasks, key=lambda task: (order[task.role], task.rank))
        nodes = [timed.present.fleet.index[task.node] for task in ordered]
        if goes_on := ran_so and nodes == timed.present.load.nodes[job]:
            held = running_devices(timed.present, job)
            goes_on = all(sorted(task.gpus) in ([], sorted(held[task.role, task.rank])) for task in ordered)
        return Spell(
            job, start_s, finish_s, size, ordered, nodes, goes_on, not goes_on and (bool(written.running) or not first)
        )

    def _breaches(self, job: int, spells: list[Spell]) -> Iterator[tuple[str, str]]:
        written, timed = self._jobs[job], self._timed
        # Since when, until when and at what size it last ran.
        before: tuple[float, float, Size] | None = None
        if written.running:
            before = -(math.inf if written.running_s is None else written.running_s), 0.0, timed.size_now(job)
        for spell in spells:
            start_s, finish_s = spell.start_s, spell.finish_s
            if not (before[1] if before else written.arrival_s) <= start_s < finish_s < math.inf:
                yield (
                    "times",
                    f"it cannot run from {start_s:g} s to {finish_s:g} s, given its arrival and earlier phases",
                )
            if finish_s > timed.horizon_s:
                yield "times", f"it runs until {finish_s:g} s, past the horizon"
            if before and not spell.goes_on:
                since_s, until_s, size = before
                if start_s > until_s and not written.preemptible:
                    yield "preemptible", f"it is paused at {until_s:g} s, and is not preemptible"
                if spell.size == size and not (written.preemptible or written.movable):
                    yield "movable", f"it is placed anew at {start_s:g} s, and is not movable"
                if until_s * (1 + SLACK) - since_s < timed.request.options.protected_s:
                    yield "protected_s", f"it is disturbed at {until_s:g} s, while it is protected"
            before = before[0] if before and spell.goes_on else start_s, finish_s, spell.size
