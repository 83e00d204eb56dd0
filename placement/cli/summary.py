"""Answers and verdicts, written for people."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeVar

from placement.cli.streams import printable, shows_colour
from placement.cli.tables import line_width, paragraph, table
from placement.formats.hostlist import compress
from placement.models.answer import Allocation, Answer, Phase, Reservation, Score, Task, Verdict
from placement.models.request import Request
from placement.models.resolved import Resolved
from placement.models.wording import counted, number
from placement.viewing.seating import Seating
from placement.viewing.terminal import cluster_map
from placement.viewing.wording import score_rows

Item = TypeVar("Item")

BRIEF_ROWS = 20
_BRIEF_LETTERS = 100
_BRIEF_PHASES = 4
_NAMED_JOBS = 3
_STOPS = {
    "proof": "ended with a proof",
    "stall": "stopped when it found nothing better",
    "time": "reached its time limit",
    "iterations": "reached its iteration limit",
}


def describe_answer(resolved: Resolved, answer: Answer, *, full: bool) -> str:
    """Who runs where, who waits and why, and how good that is. Unless `full`, long lists are cut short."""
    jobs = zip(resolved.request.jobs, resolved.gang_of, strict=True)
    gpus = {job.name: resolved.gangs[gang].gpus for job, gang in jobs}
    running = {resolved.request.jobs[index].name for index in resolved.load.nodes}
    started = [allocation.job for allocation in answer.allocations if allocation.job not in running]
    placed, waiting, placed_gpus = (
        len(started),
        len(started) + len(answer.unplaced),
        sum(map(gpus.__getitem__, started)),
    )
    changes = {"Evicted": len(answer.preempted), "Changed": len(answer.allocations) - placed}
    outcome = (
        f"Placed {placed:,} of {counted(waiting, 'waiting job')} on {counted(placed_gpus, 'GPU')}. "
        + "".join(f"{verb} {counted(count, 'running job')}. " for verb, count in changes.items() if count)
        + _standing(answer)
    )
    return _join(
        _allocations(answer, gpus, full),
        _preempted(answer, gpus, full),
        _retuned(answer, full),
        _vacated(resolved, answer),
        _unplaced(answer, full),
        *map(_reservation, answer.reserved),
        _warnings(answer.warnings, full),
        _map(Seating(resolved, answer)),
        _scores({"Score": answer.score, "Bound": answer.bound}, full, resolved.request),
        paragraph(outcome, indent=""),
    )


def _map(seating: Seating) -> list[str]:
    return cluster_map(seating, line_width(), colour=shows_colour(), encoding=sys.stdout.encoding, printable=printable)


def describe_schedule(request: Request, answer: Answer, *, full: bool) -> str:
    """Who runs when and where, in order of start, and how good that is."""
    shown, more = _cut(sorted(answer.allocations, key=lambda each: (each.start_s, each.finish_s)), full)
    rows = [row for allocation in shown for row in _phase_rows(allocation, full)]
    outcome = (
        f"Scheduled {len(answer.allocations):,} of {counted(len(answer.allocations) + len(answer.unplaced), 'job')}, "
        f"at modelled speeds. {_standing(answer)}"
    )
    return _join(
        table(["Job", "Start", "Finish", "Tasks", "Nodes"], rows, "<>>><") + more,
        _unplaced(answer, full),
        _warnings(answer.warnings, full),
        _scores({"Score": answer.score, "Bound": answer.bound}, full, request),
        paragraph(outcome, indent=""),
    )


def _phase_rows(allocation: Allocation, full: bool) -> list[list[str]]:
    phases = allocation.phases or [Phase(allocation.start_s or 0, allocation.finish_s or 0, allocation.tasks)]
    rows = [
        ["", f"{each.start_s:,.1f} s", f"{each.finish_s:,.1f} s", f"{len(each.tasks):,}", _nodes(each.tasks, full)]
        for each in phases
    ]
    rows[0][0] = allocation.job
    if not full and len(rows) > _BRIEF_PHASES:
        rows[_BRIEF_PHASES - 2 : -1] = [["", "", "", "", f"... {len(rows) - _BRIEF_PHASES + 1:,} more phases"]]
    return rows


def _standing(answer: Answer) -> str:
    return (
        f"The answer is {answer.status}, with a gap of {answer.gap:.2%} to the proved bound. "
        f"The solver {_STOPS[answer.stopped_by]} after {answer.elapsed_s:.3f} s."
    )


def describe_verdict(request: Request, verdict: Verdict, *, full: bool) -> str:
    """The rules that an answer breaks, or its score if it breaks none."""
    if not verdict.valid:
        shown, more = _cut(verdict.violations, full)
        rows = [[violation.rule, violation.job or "-", violation.message] for violation in shown]
        outcome = f"The answer is not valid: {counted(len(verdict.violations), 'violation')}."
        return _join(table(["Rule", "Job", "Violation"], rows, "<<<") + more, [outcome])
    steps, more = _cut(list(verdict.step_s.items()), full)
    return _join(
        table(["Job", "Modelled step"], [[job, _seconds(step_s)] for job, step_s in steps], "<>") + more,
        _scores({"Score": verdict.score}, full, request),
        ["The answer is valid."],
    )


def _reservation(reservation: Reservation) -> list[str]:
    start = "" if reservation.start_in_s is None else f", with room for it in {reservation.start_in_s:g} s"
    released = f" Released by max_idle_gpus: {compress(reservation.released)}." if reservation.released else ""
    return paragraph(f"Reserved for {reservation.job}: {compress(reservation.nodes)}{start}.{released}", indent="")


def _allocations(answer: Answer, gpus: dict[str, float], full: bool) -> list[str]:
    shown, more = _cut(sorted(answer.allocations, key=lambda allocation: -gpus[allocation.job]), full)
    rows: list[list[str | list[str]]] = [
        [each.job, f"{len(each.tasks):,}", number(gpus[each.job]), _seconds(each.step_s), _whereabouts(each, full)]
        for each in shown
    ]
    return table(["Job", "Tasks", "GPUs", "Modelled step", "Nodes"], rows, "<>>><") + more


def _nodes(tasks: list[Task], full: bool) -> str:
    nodes = compress(task.node for task in tasks)
    if full or len(nodes) <= _BRIEF_LETTERS:
        return nodes
    return f"{nodes[:_BRIEF_LETTERS]}... ({counted(len({task.node for task in tasks}), 'node')})"


def _whereabouts(allocation: Allocation, full: bool) -> list[str]:
    lines = [_nodes(allocation.tasks, full)]
    lines += [
        f"spans {span.domains} at {level} level, fewest {span.fewest}"
        for level, span in allocation.spans.items()
        if span.domains > span.fewest
    ]
    if (link := allocation.bottleneck) and link.shared_with:
        lines.append(f"shares uplink {'/'.join(link.path)} with {_some_jobs(link.shared_with)}")
    if allocation.setting:
        lines.append(f"setting {allocation.setting}, limit {number(allocation.power_limit_w)} W")
    if allocation.after:
        lines.append(f"after {', '.join(allocation.after) if full else _some_jobs(allocation.after)}")
    return lines


def _some_jobs(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= _NAMED_JOBS else counted(len(names), "job")


def _preempted(answer: Answer, gpus: dict[str, float], full: bool) -> list[str]:
    shown, more = _cut(sorted(answer.preempted, key=lambda entry: -gpus[entry["job"]]), full)
    rows = [[entry["job"], number(gpus[entry["job"]]), entry["for"]] for entry in shown]
    return table(["Evicted", "GPUs", "For"], rows, "<><") + more


def _retuned(answer: Answer, full: bool) -> list[str]:
    shown, more = _cut(answer.retuned or [], full)
    rows = [[each.job, each.setting or "-", f"{number(each.power_limit_w)} W"] for each in shown]
    return table(["Retuned", "Setting", "Limit"], rows, "<<>") + more


def _vacated(resolved: Resolved, answer: Answer) -> list[str]:
    if resolved.vacating is None:
        return []
    tally = f"Vacated {len(answer.vacated):,} of {counted(sum(resolved.vacating.placeholders.values()), 'node')}"
    return paragraph(f"{tally}: {compress(answer.vacated)}" if answer.vacated else f"{tally}.")


def _unplaced(answer: Answer, full: bool) -> list[str]:
    # The first job of each reason, then the second of each: a list that is cut short still shows every reason.
    tally: Counter[str] = Counter()
    turns = []
    for each in answer.unplaced:
        turns.append((tally[each.reason], each))
        tally[each.reason] += 1
    shown, more = _cut([each for _, each in sorted(turns, key=lambda turn: turn[0])], full)
    rows = [[each.job, each.reason, each.message] for each in sorted(shown, key=lambda each: each.reason)]
    if more:
        more += paragraph("By reason: " + ", ".join(f"{count:,} {reason}" for reason, count in tally.most_common()))
    return table(["Not placed", "Reason", "Why"], rows, "<<<") + more


def _warnings(warnings: list[str], full: bool) -> list[str]:
    shown, more = _cut(warnings, full)
    return [line for warning in shown for line in paragraph(f"Warning: {warning}")] + more


def _scores(columns: dict[str, Score], full: bool, request: Request) -> list[str]:
    scores = list(columns.values())
    priorities, more = _cut(sorted(scores[0].admitted, key=int, reverse=True), full)
    rows = score_rows(scores, priorities, request)
    return table(["", *columns], rows, "<" + ">" * len(columns)) + more


def _cut(items: Sequence[Item], full: bool) -> tuple[Sequence[Item], list[str]]:
    """The items to show, and a line about the rest."""
    if full or len(items) <= BRIEF_ROWS:
        return items, []
    return items[:BRIEF_ROWS], [f"... and {len(items) - BRIEF_ROWS:,} more; --all lists them."]


def _join(*sections: Iterable[str]) -> str:
    return "\n\n".join(filter(None, map("\n".join, sections)))


def _seconds(value: float | None) -> str:
    return "-" if value is None else f"{value:#.4g} s"
