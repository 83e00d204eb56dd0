"""The errors that callers can catch."""

from typing import Any


class PlacementError(Exception):
    """The base of every error that this package raises on purpose."""


class InputError(PlacementError, ValueError):
    """Input that cannot be used: `path` says where, `value` what stood there and `remedy` what to do."""

    def __init__(self, path: str, problem: str, remedy: str, value: Any = None) -> None:
        super().__init__(path, problem, remedy, value)
        self.path = path
        self.problem = problem
        self.remedy = remedy
        self.value = value

    def __str__(self) -> str:
        place = f"{self.path}: " if self.path else ""
        return f"{place}{self.problem}. {self.remedy}."


class MalformedError(InputError):
    """Text that is not JSON or YAML."""


class TooLargeError(InputError):
    """Input past a documented limit."""


class UnsupportedError(InputError):
    """A well-formed request that needs something this release does not do."""


class InternalError(PlacementError):
    """A solver's answer failed the checker, and was withheld."""
