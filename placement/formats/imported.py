"""What an importer returns."""

from collections.abc import Sequence
from typing import NamedTuple

from placement.models.request import Request


class Imported(NamedTuple):
    request: Request
    notes: list[str]
    """One sentence for each kind of thing in the files that the request does not represent, or only assumes."""


def some(names: Sequence[str], most: int = 4) -> str:
    """The first few names, for a note."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
