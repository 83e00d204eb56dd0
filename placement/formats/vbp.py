"""Vector bin packing files: dimensions, a bin's capacities, the number of item lines, then sizes and a count a line."""

import math
import re

import numpy as np

from placement.formats.files import File
from placement.formats.table import read_table
from placement.models.errors import InputError, TooLargeError
from placement.models.request import Cluster, Job, Node, Options, Quantity, Request, Role

MOST_ITEMS = 20_000
# Over first-fit-decreasing's count, so that a weaker rule pays in bins, and not in items left out.
_SPARE_BINS = 0.25


def read_vbp(file: File) -> Request:
    """Items as one-task jobs and bins as nodes that cost 1, so that the least `cost` is the fewest bins."""
    numbers = _Numbers(file)
    dimensions = numbers.next("the number of dimensions", least=1)
    capacity = [numbers.next("a capacity", least=1) for _ in range(dimensions)]
    items: list[list[int]] = []
    for _ in range(numbers.next("the number of item lines", least=1)):
        sizes = [numbers.next("a size", most=most) for most in capacity]
        count = numbers.next("an item's count")
        if len(items) + count > MOST_ITEMS:
            raise TooLargeError(file.name, f"has more than {MOST_ITEMS:,} items", "Use a smaller instance")
        items += [sizes] * count
    numbers.expect_end()
    bins = max(1, min(len(items), math.ceil(_first_fit_decreasing(items, capacity) * (1 + _SPARE_BINS))))
    return Request(
        cluster=Cluster(nodes=[Node(name=f"bin[1-{bins}]", resources=_resources(capacity), cost_per_hour=1)]),
        jobs=[Job(name=f"item{n}", roles=[Role(resources=_resources(sizes))]) for n, sizes in enumerate(items, 1)],
        options=Options(objective="cost"),
    )


def read_optima(summary: File) -> dict[str, int]:
    """The fewest bins by instance name, from a summary whose `OPT` is -1 where that is unknown."""
    rows = read_table(summary, ("instance_name", "opt"), key="instance_name")
    return {row.text("instance_name"): bins for row in rows if (bins := row.whole("opt", least=-1)) >= 0}


def _resources(sizes: list[int]) -> dict[str, Quantity]:
    return {f"d{dimension}": size for dimension, size in enumerate(sizes, 1)}


def _first_fit_decreasing(items: list[list[int]], capacity: list[int]) -> int:
    free = np.tile(capacity, (len(items), 1))
    used = 0
    for sizes in sorted(items, key=lambda sizes: -np.divide(sizes, capacity).sum()):
        first = int((free[: used + 1] >= sizes).all(axis=1).argmax())
        free[first] -= sizes
        used = max(used, first + 1)
    return used


class _Numbers:
    """The file's whole numbers, one by one. Line breaks matter only to messages and comments."""

    def __init__(self, file: File) -> None:
        self._name = file.name
        lines = enumerate(file.text().splitlines(), 1)
        self._words = ((number, word) for number, line in lines for word in line.partition("#")[0].split())

    def next(self, meaning: str, least: int = 0, most: int = 10**12) -> int:
        line, word = next(self._words, (0, ""))
        if not word:
            raise InputError(self._name, f"ends where {meaning} should be", "Check the counts on its first three lines")
        if not re.fullmatch(r"[0-9]{1,13}", word) or not least <= int(word) <= most:
            remedy = f"Write a whole number from {least} to {most:,}, with spaces around it"
            raise InputError(f"{self._name}, line {line}", f"{word[:40]!r} cannot be {meaning}", remedy, word[:40])
        return int(word)

    def expect_end(self) -> None:
        for line, _ in self._words:
            raise InputError(f"{self._name}, line {line}", "is past the last item", "Check the number of item lines")
