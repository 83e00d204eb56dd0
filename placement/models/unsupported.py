"""Refuses requests that need what this release does not do, so that none is half obeyed."""

from typing import NoReturn

from placement.models.errors import UnsupportedError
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


def refuse_changes_beside(what: str, path: str) -> NoReturn:
    """For a request in which jobs might be evicted or moved."""
    problem = f"evicting or moving jobs is not supported beside {what}"
    raise UnsupportedError(path, problem, "Set preemptible and movable to false on running jobs", None)
