"""What one answer does to the cluster and to each job."""

from collections import Counter
from collections.abc import Iterable

from placement.models.answer import Answer, Proposal, Score, Task
from placement.models.resolved import Resolved
from placement.models.wording import counted
from placement.viewing.seating import Seating
from placement.viewing.uplinks import Pace, measure_uplinks
from placement.viewing.view import Figure, JobView, Outcome, Seat
from placement.viewing.wording import score_table, standing

_MOST_NAMED = 8


def outcome_of(resolved: Resolved, answer: Answer | Proposal, score: Score, label: str) -> tuple[Seating, Outcome]:
    """The answer must be valid, and `score` the checker's."""
    seating = Seating(resolved, answer)
    uplinks, paces = measure_uplinks(seating)
    notes = _notes(seating, answer)
    reasons = {each.job: each.reason for each in answer.unplaced or ()}

    def seats(tasks: Iterable[Task]) -> list[Seat]:
        return [Seat(task.role, task.rank, seating.position[task.node], task.gpus) for task in tasks]

    jobs = [
        JobView(
            job.name,
            seating.state(index),
            seating.gpus(index),
            job.priority,
            notes.get(job.name, ""),
            reasons.get(job.name),
            seats(seating.after.get(index, ())),
            seats(seating.left(index)),
            *paces.get(index, Pace()),
        )
        for index, job in enumerate(resolved.written.jobs)
    ]
    return seating, Outcome(
        label=label,
        figures=[_tally(jobs), *standing(score, answer, resolved.objective)],
        scores=score_table(score, answer.bound, resolved.request),
        jobs=jobs,
        holders=seating.holders,
        fractions=seating.fractions,
        closed=seating.closed,
        uplinks=uplinks,
    )


def gpus_started(jobs: list[JobView]) -> float:
    return sum(job.gpus for job in jobs if job.state == "started")


def _tally(jobs: list[JobView]) -> Figure:
    states = Counter(job.state for job in jobs)
    sentences = [f"{states['started']:,} of {counted(states['started'] + states['waiting'], 'waiting job')} placed."]
    if changes := [f"{states[each]:,} {each}" for each in ("evicted", "moved", "resized", "repaired") if states[each]]:
        sentences.append(f"Running jobs: {', '.join(changes)}.")
    return Figure("Started", counted(gpus_started(jobs), "GPU"), " ".join(sentences))


def _notes(seating: Seating, answer: Answer | Proposal) -> dict[str, str]:
    """By job's name: what the answer says of it."""
    jobs = seating.resolved.request.jobs
    notes = {each.job: each.message for each in answer.unplaced or ()}
    notes |= {jobs[job].name: f"Evicted for {winner}." for job, winner in seating.evicted.items()}
    for each in answer.allocations:
        sentences = [
            f"Spans {span.domains:,} domains at {level} level, where {span.fewest:,} could do."
            for level, span in each.spans.items()
            if span.domains > span.fewest
        ]
        if each.after:
            more = f" and {len(each.after) - _MOST_NAMED:,} more" if len(each.after) > _MOST_NAMED else ""
            sentences.append(f"Takes its place after {', '.join(each.after[:_MOST_NAMED])}{more}.")
        notes[each.job] = " ".join(sentences)
    for room in answer.reserved:
        notes[room.job] = f"{notes.get(room.job, '')} Reserved for it: {counted(len(room.nodes), 'node')}.".lstrip()
    return notes
