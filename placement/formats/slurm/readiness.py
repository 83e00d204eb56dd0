"""Whether anything but a lack of nodes keeps a pending job from starting."""

import re

from placement.formats.slurm.records import SlurmJob, Snapshot

OPT_IN = "placement"
_WANTS_NODES = ("Resources", "Priority", "ReqNodeNotAvail", "Nodes required", "Nodes_required")
_CONDITION = re.compile(r"(after\w*)((?::\d+[^:,?]*)+)")


def opted_in(job: SlurmJob) -> bool:
    return job.comment.split()[:1] == [OPT_IN]


def held_for_us(job: SlurmJob) -> bool:
    """`sbatch --hold` gives this reason. An administrator's hold, or Slurm's own after a failure, gives another."""
    return job.pending and job.held and job.reason == "JobHeldUser" and opted_in(job)


class Readiness:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        jobs = snapshot.jobs.values()
        self._unstarted = {number for job in jobs if job.pending for number in (job.id, job.array_id)}
        self._unfinished = self._unstarted | {n for job in jobs if job.holds_nodes for n in (job.id, job.array_id)}

    def obstacle(self, job: SlurmJob) -> str | None:
        """Completes "it waits for". Slurm does not say this of a held job, so it is worked out here."""
        if not job.held and job.reason and not job.reason.startswith(_WANTS_NODES):
            return f"Slurm ({job.reason})"
        if job.held and not held_for_us(job):
            return "a hold to be lifted"
        if job.start > self._snapshot.now + 1:
            return "its begin time"
        if self._depends(job):
            return "a dependency"
        reservation = self._snapshot.reservations.get(job.reservation)
        if reservation and reservation.start > self._snapshot.now:
            return "its reservation"
        if partition := self._snapshot.partitions.get(job.partition):
            if not partition.up:
                return "its partition to be up"
            too_long = partition.max_time_s and (job.time_limit_s or 0) > partition.max_time_s
            if too_long or (partition.max_nodes is not None and job.node_count > partition.max_nodes):
                return "its partition's limits to allow it"
        return None

    def _depends(self, job: SlurmJob) -> bool:
        """Whether the jobs that it names have yet to start or end. How they ended is for Slurm to judge."""
        open_conditions = [
            int(number) in (self._unstarted if kind == "after" else self._unfinished)
            for kind, named in _CONDITION.findall(job.dependency)
            for number in re.findall(r":(\d+)", named)
        ]
        return all(open_conditions) if "?" in job.dependency else any(open_conditions)
