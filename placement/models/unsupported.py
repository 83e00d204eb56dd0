"""Refuses requests that need what this release does not do, so that none is half obeyed."""

from typing import NoReturn

from placement.models.errors import UnsupportedError


def refuse_changes_beside(what: str, path: str) -> NoReturn:
    """For a request in which jobs might be evicted or moved."""
    problem = f"evicting or moving jobs is not supported beside {what}"
    raise UnsupportedError(path, problem, "Set preemptible and movable to false on running jobs", None)
