"""Why one job waits, and what would start it."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from placement.models.answer import Reason
from placement.models.errors import InputError
from placement.models.request import Request
from placement.models.wording import show, suggest

ChangeKind = Literal["move", "relax", "shrink", "quota", "priority", "evict", "several"]


class ExplainRequest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A request, and the job to explain."""

    request: Request
    job: Annotated[str, Meta(description="The name of one of the request's jobs.")]


class Edit(Struct, frozen=True):
    """Sets the field or item of the request at `path`. Null removes it, and an index past the end appends."""

    path: list[str | int]
    value: Any


class Change(Struct, frozen=True, kw_only=True):
    """Edits with which a solve started the job, and the nodes that it got. Indexes are the unchanged request's."""

    kind: ChangeKind
    message: str
    edits: list[Edit]
    nodes: list[str]


class Explanation(Struct, frozen=True, kw_only=True):
    """What becomes of one job. If it waits: the rules that block it, and changes of which any one would start it."""

    job: str
    outcome: Literal["runs", "starts", "evicted", "waits"]
    reason: Reason | None
    message: str
    blocked_by: list[str]
    changes: list[Change]
    complete: bool
    solves: int
    warnings: list[str]
    elapsed_s: float


def job_index(request: Request, name: str) -> int:
    """Raises `InputError` if the request has no such job."""
    names = [job.name for job in request.jobs]
    if name not in names:
        remedy = suggest(name, names) if names else "Add it to the request"
        raise InputError("job", f"the request has no job named {show(name)}", remedy, name)
    return names.index(name)
