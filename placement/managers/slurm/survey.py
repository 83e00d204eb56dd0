"""Sorts a snapshot's jobs by what the loop owes each, and makes the round's request. It changes nothing."""

from dataclasses import replace

import msgspec

from placement.formats.slurm.demands import unrepresented
from placement.formats.slurm.readiness import Readiness, opted_in
from placement.formats.slurm.records import SlurmJob, Snapshot
from placement.formats.slurm.translating import Priorities, Translation
from placement.managers.slurm.pins import Record, is_ours_to_release, is_pinned, record_in
from placement.models.errors import InputError
from placement.models.request import Job, Options, Request


class Survey:
    def __init__(self, snapshot: Snapshot, priorities: Priorities, options: Options, patience_s: float) -> None:
        self.ours: dict[str, SlurmJob] = {}
        """The held jobs that this round may start, by name."""
        self.deferred: dict[int, str] = {}
        """Held jobs of ours that are not ready, with what each waits for."""
        self.returned: list[tuple[SlurmJob, str]] = []
        """Jobs to hand back, each with the reason."""
        self.unrecorded: list[tuple[SlurmJob, Record]] = []
        """Jobs whose release is not yet in their record, each with the record that it should have."""
        self._snapshot, self._patience_s = snapshot, patience_s
        self._translation, self._readiness = Translation(snapshot, priorities), Readiness(snapshot)
        self._jobs: list[Job] = []
        self._rivals: list[SlurmJob] = []
        for _, job in sorted(snapshot.jobs.items()):
            if job.holds_nodes:
                self._jobs.append(self._translation.running(job))
            elif is_ours_to_release(job):
                self._sort_held(job)
            elif job.pending and not job.held:
                self._sort_released(job)
        self._add_rivals(options.starvation_s)
        self.request = Request(cluster=self._translation.cluster(), jobs=self._jobs, options=options)

    def _sort_held(self, job: SlurmJob) -> None:
        # A pin on a held job is left from a crash, and its nodes may have gone since. It is decided afresh.
        asked = replace(job, required=[]) if is_pinned(job) else job
        # An array's id names all its tasks, so a pin meant for one could reach those that run.
        unpinnable = {"nodes by name": asked.required, "a job array": job.array_id}
        if oddities := unrepresented(asked) + [oddity for oddity, present in unpinnable.items() if present]:
            self.returned.append((job, f"it asks for {oddities[0]}"))
        elif obstacle := self._readiness.obstacle(job):
            self.deferred[job.id] = obstacle
        else:
            try:
                self._jobs.append(self._translation.waiting(asked))
                self.ours[str(job.id)] = job
            except InputError as error:
                # Slurm would ignore the rule that its owner meant to state, so it stays held until that is mended.
                self.deferred[job.id] = f"its comment to be mended: {error.problem}. {error.remedy}"

    def _sort_released(self, job: SlurmJob) -> None:
        record = record_in(job.admin_comment)
        if record and is_pinned(job):
            if self._snapshot.now - record.time > self._patience_s:
                self.returned.append((job, f"it did not start on its nodes ({job.reason or 'no reason given'})"))
            elif record.stage == "pinned":
                self.unrecorded.append((job, record._replace(stage="released")))
            if self._snapshot.nodes.keys() & record.nodes:
                self._jobs.append(self._translation.promised(job, record.nodes))
            return
        if opted_in(job) and (record is None or record.stage != "returned"):
            self.unrecorded.append((job, Record("returned", int(self._snapshot.now), [])))
        if not self._readiness.obstacle(job):
            self._rivals.append(job)

    def _add_rivals(self, starvation_s: float) -> None:
        """Slurm's own waiting jobs take part if they rank above one of ours. They count as starving, so that they get
        room first, and the first that cannot start has room kept for it, as Slurm would."""
        if not self.ours:
            return
        last = max(map(self._rank, self.ours.values()))
        for job in self._rivals:
            if self._rank(job) < last:
                rival = self._translation.waiting(replace(job, comment=""))
                waited_s = max(rival.waited_s, starvation_s)
                self._jobs.append(msgspec.structs.replace(rival, waited_s=waited_s, mix_gpu_models=True))

    def _rank(self, job: SlurmJob) -> tuple[int, float, int]:
        return -self._translation.priority(job), job.submitted, job.id
