"""Refuses requests that need what this release does not do, so that none is half obeyed."""

from collections.abc import Iterable

from placement.models.answer import Answer, Proposal
from placement.models.errors import UnsupportedError
from placement.models.resolved import Resolved
from placement.models.wording import show

_SCHEDULE_WORDS = {
    *("steps", "arrival_s", "start_s", "finish_s"),
    *("completion_time", "makespan", "utility"),
    *("sjf_bco", "pd_ors", "gadget", "smd", "afs", "pcs"),
}


def refuse_schedule_word(path: str, word: str) -> None:
    """Raise `UnsupportedError` if `word` is a field, objective or solver that only a schedule has."""
    if word in _SCHEDULE_WORDS:
        problem = f"{show(word)} belongs to schedules over time, which are not supported"
        raise UnsupportedError(path, problem, "Leave it out to place the jobs now", word)


def refuse_changes(resolved: Resolved, answer: Answer | Proposal) -> None:
    """Raise `UnsupportedError` for an answer that evicts or moves: it cannot be judged."""
    jobs = resolved.request.jobs
    movable = {jobs[index].name for index in resolved.load.nodes if jobs[index].movable}
    for path, what, stated in (
        ("preempted", "preemption", answer.preempted),
        ("allocations", "moves", movable and [each.job for each in answer.allocations if each.job in movable]),
        ("allocations", "an `after` list", [each.job for each in answer.allocations if each.after]),
    ):
        if stated:
            problem = f"checking an answer with {what} is not supported"
            raise UnsupportedError(path, problem, "Check one that only starts waiting jobs", show(stated))


def refuse_if_needed(resolved: Resolved, waiting: Iterable[int]) -> None:
    """Raise `UnsupportedError` if preemption or a move could be owed to a job that is left waiting.

    `waiting` holds the indexes of the jobs that an answer leaves waiting, other than those that never fit.
    """
    left = list(waiting)
    if not left:
        return
    jobs = resolved.request.jobs
    running = resolved.load.nodes
    movable = next((index for index in running if jobs[index].movable), None)
    if movable is not None:
        problem = f"job {show(jobs[left[0]].name)} cannot start as things stand, and moving jobs is not supported"
        raise UnsupportedError(f"jobs[{movable}].movable", problem, "Set movable to false on running jobs", True)
    victim = min(
        (index for index in running if jobs[index].preemptible), key=resolved.rank_of.__getitem__, default=None
    )
    for index in left:
        job = jobs[index]
        if victim is not None and job.may_preempt and resolved.rank_of[index] > resolved.rank_of[victim]:
            problem = (
                f"job {show(job.name)} cannot start as things stand and outranks the preemptible job "
                f"{show(jobs[victim].name)}, but preemption is not supported"
            )
            raise UnsupportedError(f"jobs[{index}].may_preempt", problem, "Set may_preempt to false", True)
