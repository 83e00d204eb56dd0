"""Collapsing equal things, so that each is worked on once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import count
from typing import TypeVar

import msgspec

from placement.models.errors import InputError
from placement.models.wording import placed_under, show

Item = TypeVar("Item")
Built = TypeVar("Built")

fingerprint = msgspec.json.Encoder().encode
"""A hashable stand-in for structs, lists and dicts, several times cheaper than nested tuples."""


def number_equals(keys: Iterable[Hashable]) -> list[int]:
    """For each key a number, from 0 in order of first appearance, that equal keys share."""
    numbers: defaultdict[Hashable, int] = defaultdict(count().__next__)
    return list(map(numbers.__getitem__, keys))


def first_positions(numbers: Sequence[int]) -> list[int]:
    """Where each number from `number_equals` first appears."""
    position = 0
    return [position := numbers.index(number, position) for number in range(max(numbers, default=-1) + 1)]


def build_distinct(
    items: Sequence[Item], keys: Iterable[Hashable], build: Callable[[Item], Built], path: str
) -> tuple[list[Built], list[int]]:
    """Build the first item of each key; return the results and each item's index into them.

    An input error is placed under `path`, in which `{}` stands for the item's position.
    """
    numbers = number_equals(keys)
    built = []
    for position in first_positions(numbers):
        try:
            built.append(build(items[position]))
        except InputError as error:
            raise placed_under(path.format(position), error) from None
    return built, numbers


def require_unique(names: Sequence[str], what: str, path: Callable[[int], str]) -> None:
    """Raise `InputError` at the second use of a name; `path` says where a position is."""
    if len(set(names)) == len(names):
        return
    seen: dict[str, int] = {}
    for position, name in enumerate(names):
        if seen.setdefault(name, position) != position:
            problem = f"duplicate {what} name {show(name)}, first used at {path(seen[name])}"
            raise InputError(path(position), problem, f"Give each {what} its own name", name)
