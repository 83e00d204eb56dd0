"""Explains one job by solving its request with one change after another."""

import time
from typing import Literal, get_args

from placement.engine.explaining.clearing import clearing_ladders
from placement.engine.explaining.climbing import Climb, climb_to_top, descend
from placement.engine.explaining.ladders import Ladders
from placement.engine.explaining.quotas import quota_ladders
from placement.engine.explaining.trials import Trials
from placement.engine.warming import warm_up
from placement.models.answer import Answer, Reason
from placement.models.applying import not_among, running_tasks
from placement.models.explanation import ChangeKind, Explanation, job_index
from placement.models.resolved import Resolved
from placement.models.wording import counted

_MOST_NAMES = 5


def explain(resolved: Resolved, job: str, *, started: float | None = None) -> Explanation:
    """For a request that arrived at `started`, as in `solve`. Raises `InputError` if it has no such job."""
    index = job_index(resolved.request, job)
    started = (time.monotonic() if started is None else started) + warm_up()
    trials = Trials(resolved, index, started)
    outcome, reason, message = _fate(trials, trials.unchanged())
    climbs = _ways_to_start(trials) if outcome == "waits" else []
    # Every way is found before any is made milder, in case time runs out.
    for climb in climbs:
        descend(trials, climb)
    return Explanation(
        job=job,
        outcome=outcome,
        reason=reason,
        message=message,
        blocked_by=list(dict.fromkeys(ladder.rule for climb in climbs for ladder, _ in climb.heights if ladder.rule)),
        changes=sorted((climb.change() for climb in climbs), key=lambda each: get_args(ChangeKind).index(each.kind)),
        complete=trials.complete,
        solves=trials.solves,
        warnings=resolved.warnings,
        elapsed_s=round(time.monotonic() - started, 6),
    )


def _fate(trials: Trials, answer: Answer) -> tuple[Literal["runs", "starts", "evicted", "waits"], Reason | None, str]:
    name = trials.job.name
    for unplaced in answer.unplaced:
        if unplaced.job == name:
            return "waits", unplaced.reason, unplaced.message
    for eviction in answer.preempted:
        if eviction["job"] == name:
            return "evicted", None, f"It is evicted for {eviction['for']}."
    if trials.job.running:
        return "runs", None, "It runs already."
    return "starts", None, f"It starts on {counted(len(trials.nodes_in(answer)), 'node')}{_upheaval(trials, answer)}."


def _upheaval(trials: Trials, answer: Answer) -> str:
    """What must happen to running jobs before the job starts."""
    name, resolved = trials.job.name, trials.resolved
    allocations = {each.job: each for each in answer.allocations}
    evicted = {entry["job"]: entry["for"] for entry in answer.preempted}
    fates: dict[str, list[str]] = {"evicting": [], "moving": [], "shrinking": []}
    awaited = set(allocations[name].after)
    for index, job in enumerate(resolved.request.jobs):
        if job.name in evicted:
            if job.name in awaited or evicted[job.name] == name:
                fates["evicting"].append(job.name)
        elif job.name in awaited:
            gang = resolved.gangs[resolved.gang_of[index]]
            core = running_tasks(resolved, index)[: sum(role.count for role in gang.least.roles)]
            stays = gang.counts and not not_among(core, allocations[job.name].tasks)
            fates["shrinking" if stays else "moving"].append(job.name)
    clauses = [f"{verb} {_some(names)}" for verb, names in fates.items() if names]
    return f", after {' and '.join(clauses)}" if clauses else ""


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def _ways_to_start(trials: Trials) -> list[Climb]:
    """Each ladder that is enough by itself. If none is, those that leave the running jobs alone, all together."""
    ladders = [*Ladders(trials.resolved, trials.index), *quota_ladders(trials.resolved, trials.index)]
    climbs = [climb_to_top(trials, [ladder]) for ladder in ladders]
    precedence = [ladder for ladder in ladders if ladder.kind == "priority"]
    for ladder in clearing_ladders(trials):
        climbs.append(climb_to_top(trials, [ladder]))
        # Other waiting jobs may take the room that was cleared.
        if climbs[-1] is None and precedence:
            climbs.append(climb_to_top(trials, [ladder, *precedence]))
    # One change that the request cannot take would spoil them all.
    ladders = [ladder for ladder in ladders if ladder.step(ladder.values[-1])[1] not in trials.refused]
    if not any(climbs) and len(ladders) > 1:
        climbs.append(climb_to_top(trials, ladders))
    return [climb for climb in climbs if climb is not None]
