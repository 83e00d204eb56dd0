"""Pieces of messages: values, numbers and remedies as people read them."""

import reprlib
from collections.abc import Collection
from difflib import get_close_matches
from itertools import islice

from placement.models.errors import InputError

_MOST_COMPARED = 500
_MOST_LISTED = 16

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80
_brief.maxlevel = 2


def show(value: object) -> str:
    """`value` as it should appear in a message: quoted, and cut short if long."""
    return _brief.repr(value)


def suggest(name: str, known: Collection[str], otherwise: str = "") -> str:
    """A remedy that offers the known name nearest to `name`, failing that `otherwise` or the known names."""
    by_folded = {candidate.casefold(): candidate for candidate in islice(known, _MOST_COMPARED)}
    folded = name[:100].casefold()
    near = get_close_matches(folded, by_folded, n=1) or [other for other in by_folded if folded and folded in other]
    if near:
        return f"Write {show(by_folded[near[0]])} if that is what you meant"
    listed = ", ".join(islice(known, _MOST_LISTED))
    return otherwise or f"Use one of: {listed}{', ...' if len(known) > _MOST_LISTED else ''}"


def placed_under(prefix: str, error: InputError) -> InputError:
    """The same error, for a path that was relative to `prefix`."""
    path = f"{prefix}.{error.path}" if error.path else prefix
    return type(error)(path, error.problem, error.remedy, error.value)


def number(value: float | None, decimals: int = 3) -> str:
    """With separators, and without trailing zeros."""
    return "-" if value is None else f"{value:,.{decimals}f}".rstrip("0").rstrip(".")


def counted(value: float, noun: str) -> str:
    return f"{number(value)} {noun}{'' if 0 < value <= 1 else 's'}"
