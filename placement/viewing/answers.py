"""The view of any answer to a request."""

import msgspec
from msgspec.structs import replace

from placement.models.answer import Proposal, Score, Verdict
from placement.models.belonging import refuse_what_needs_time
from placement.models.checker import check, check_schedule, is_schedule
from placement.models.collector import collector_paused
from placement.models.errors import InputError, UnsupportedError
from placement.models.request import Request
from placement.models.resolved import GPU, WHOLE, Fleet
from placement.models.resolving import resolve
from placement.models.timed import resolve_timed
from placement.models.wording import counted, show
from placement.viewing.comparison import compare_with_kueue
from placement.viewing.outcomes import outcome_of
from placement.viewing.schedules import schedule_view
from placement.viewing.view import Placement, View


def needs_time(request: Request) -> bool:
    """Whether the request has something that only a schedule has, such as an arrival."""
    try:
        refuse_what_needs_time(request)
    except UnsupportedError:
        return True
    return False


@collector_paused()
def answer_view(title: str, request: Request, answer: Proposal, as_json: bytes | None = None) -> View:
    """`as_json` is the answer as it should be downloaded. Raises `InputError`, also if the answer breaks a rule."""

    def heading(fleet: Fleet) -> View:
        gpus = sum(capacity.get(GPU, 0) for capacity in fleet.capacity) // WHOLE
        sizes = counted(len(fleet.names), "node"), counted(gpus, "GPU"), counted(len(request.jobs), "job")
        download = (as_json or msgspec.json.encode(answer)).decode()
        return View(title=title, subtitle=", ".join(sizes), warnings=answer.warnings, answer=download)

    if is_schedule(request, answer):
        timed = resolve_timed(request)
        return schedule_view(timed, answer, valid_score(check_schedule(timed, answer)), heading(timed.present.fleet))
    resolved = resolve(request)
    score = valid_score(check(resolved, answer))
    seating, ours = outcome_of(resolved, answer, score, "This answer")
    theirs, comparison = compare_with_kueue(resolved, ours, score)
    outcomes = [ours, theirs] if theirs else [ours]
    return replace(heading(resolved.fleet), placement=Placement(seating.tree, outcomes, comparison))


def valid_score(verdict: Verdict) -> Score:
    """An answer that breaks a rule cannot be drawn: two jobs may hold one GPU, or a node may not exist."""
    if not verdict.valid:
        first = verdict.violations[0]
        where = "" if first.job is None else f" for job {show(first.job)}"
        problem = f"it breaks the rule `{first.rule}`{where}: {first.message}"
        raise InputError("answer", problem, "Give an answer to this request; `placement check` lists every violation")
    return verdict.score
