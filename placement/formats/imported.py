"""What an importer returns."""

from typing import NamedTuple

from placement.models.request import Request


class Imported(NamedTuple):
    request: Request
    notes: list[str]
    """One sentence for each kind of thing in the files that the request does not represent, or only assumes."""
