"""One round: read Slurm, solve, then pin and release."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from placement.formats.slurm.readiness import OPT_IN
from placement.formats.slurm.records import SlurmJob
from placement.formats.slurm.translating import Priorities
from placement.managers.plans import News, plan_lines
from placement.managers.rounds import ManagerError
from placement.managers.shadow import Tally
from placement.managers.slurm import commands
from placement.managers.slurm.pins import is_ours_to_release, is_pinned, record_in
from placement.managers.slurm.survey import Survey
from placement.managers.solving import Decision, Solver
from placement.models.errors import PlacementError
from placement.models.request import Options


@dataclass(kw_only=True)
class SlurmLoop:
    solver: Solver
    news: News
    apply: bool
    hand_back_after_s: float
    priorities: Priorities = field(default_factory=dict)
    options: Options = field(default_factory=Options)
    tally: Tally | None = None
    refusals: int = 0
    """How many of the last round's changes were not made."""

    def play(self) -> None:
        self._tell(self._round())

    def release_all(self) -> None:
        jobs = [job for job in commands.read_cluster().jobs.values() if is_ours_to_release(job) or is_pinned(job)]
        self._tell(line for job in jobs for line in self._hand_back(job, "all jobs are being released"))

    def _tell(self, steps: Iterator[str]) -> None:
        """What was done is told even if the round then fails."""
        self.refusals, lines = 0, []
        try:
            for line in steps:
                lines.append(line)
        finally:
            self.news.tell(lines)

    def _round(self) -> Iterator[str]:
        snapshot = commands.read_cluster()
        survey = Survey(snapshot, self.priorities, self.options, self.hand_back_after_s)
        yield from (f"note  {sentence}" for sentence in snapshot.notes.sentences())
        yield from (f"skip  {job}: {problem}" for job, problem in snapshot.unreadable_jobs.items())
        yield from (f"wait  {job} for {obstacle}" for job, obstacle in survey.deferred.items())
        for job, record in survey.unrecorded:
            yield from self._change(job, partial(commands.note, job, record))
        for job, reason in survey.returned:
            yield from self._hand_back(job, reason)
        if survey.ours:
            yield from self._place(survey)
        else:
            yield "No held job with --comment=placement is ready to start."
        if self.tally:
            placed = {str(job.id) for job in snapshot.jobs.values() if _was_placed(job)}
            yield from self.tally.observe(survey.request, placed)

    def _place(self, survey: Survey) -> Iterator[str]:
        ours = survey.ours
        try:
            decision = self.solver.decide(survey.request)
        except PlacementError:
            if self.solver.down_s >= self.hand_back_after_s:
                for job in ours.values():
                    yield from self._hand_back(job, "the solver is down")
            raise
        answer = decision.answer
        starts = [allocation for allocation in answer.allocations if allocation.job in ours]
        waits = [job for job in answer.unplaced if job.job in ours]
        yield from plan_lines(Decision(decision.request, replace(answer, allocations=starts, unplaced=waits), {}))
        kept = [allocation.job for allocation in answer.allocations] + [kept.job for kept in answer.reserved]
        yield from (f"leave room for {name}, which ranks higher" for name in kept if name not in ours)
        for allocation in starts:
            nodes = [task.node for task in sorted(allocation.tasks, key=lambda task: task.rank)]
            yield from self._change(ours[allocation.job], partial(commands.start, ours[allocation.job], nodes))
        for job in (ours[waiting.job] for waiting in waits if waiting.reason == "never_fits"):
            if job.comment.split() == [OPT_IN]:  # it has no rule of ours to lose, and Slurm may find a way
                yield from self._hand_back(job, "we have no place for it, even on the empty cluster")
        for name, problem in decision.rejected.items():
            yield from self._hand_back(ours[name], problem) if name in ours else [f"skip  {name}: {problem}"]

    def _hand_back(self, job: SlurmJob, reason: str) -> Iterator[str]:
        yield f"hand back {job.id}: {reason}"
        yield from self._change(job, partial(commands.hand_back, job, release=is_ours_to_release(job)))

    def _change(self, job: SlurmJob, change: Callable[[], None]) -> Iterator[str]:
        """Every change passes here. One that Slurm refuses does not stop the others."""
        if not self.apply:
            return
        try:
            change()
        except ManagerError as error:
            self.refusals += 1
            yield f"fail  {job.id}: {error}"


def _was_placed(job: SlurmJob) -> bool:
    record = record_in(job.admin_comment)
    return bool(record and record.nodes)
