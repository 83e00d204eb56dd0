"""Our record of a job. It is kept in the job's AdminComment, which outlives the loop and which users cannot write."""

import re
from typing import Literal, NamedTuple, cast

from placement.formats.slurm.readiness import held_for_us
from placement.formats.slurm.records import SlurmJob

Stage = Literal["pinned", "released", "returned"]
_RECORD = re.compile(r" ?placement:(pinned|released|returned):(\d{1,18}):ranks=(\S*)")


class Record(NamedTuple):
    stage: Stage
    """A hold is still ours while the job is only `pinned`. Any hold after that is someone else's."""
    time: int
    nodes: list[str]
    """In rank order."""


def record_in(admin_comment: str) -> Record | None:
    if not (found := _RECORD.search(admin_comment)):
        return None
    return Record(cast(Stage, found[1]), int(found[2]), found[3].split(",") if found[3] else [])


def with_record(admin_comment: str, record: Record | None) -> str:
    """Keeps whatever the site wrote there."""
    ours = f" placement:{record.stage}:{record.time}:ranks={','.join(record.nodes)}" if record else ""
    return (_RECORD.sub("", admin_comment) + ours).strip()


def is_ours_to_release(job: SlurmJob) -> bool:
    """Whether its hold is ours to lift: it was submitted so, and has not been released since."""
    record = record_in(job.admin_comment)
    return held_for_us(job) and (record is None or record.stage == "pinned")


def is_pinned(job: SlurmJob) -> bool:
    """Whether it waits for nodes that we chose, and that its owner has not changed since."""
    record = record_in(job.admin_comment)
    return bool(job.pending and record and record.nodes and set(record.nodes) == set(job.required))
