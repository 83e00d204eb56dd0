"""Array types, and the few constructions that every table uses."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Bits = NDArray[np.uint8]

_Item = TypeVar("_Item", bound=Hashable)


def ints(values: ArrayLike) -> Ints:
    return np.ascontiguousarray(values, dtype=np.int64)


def floats(values: ArrayLike) -> Floats:
    return np.ascontiguousarray(values, dtype=np.float64)


def starts(lengths: ArrayLike) -> Ints:
    """Where each of several consecutive stretches begins, and where the last one ends."""
    lengths = ints(lengths)
    result = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=result[1:])
    return result


def stretches(first: Ints, lengths: Ints) -> Ints:
    """The indexes of several stretches, one after another."""
    offsets = starts(lengths)
    return ints(np.arange(offsets[-1]) + (first - offsets[:-1]).repeat(lengths))


def numbered(items: Sequence[_Item]) -> tuple[list[_Item], Ints]:
    """The distinct items in order of first appearance, and each item's place among them."""
    numbers = {item: number for number, item in enumerate(dict.fromkeys(items))}
    return list(numbers), np.fromiter(map(numbers.__getitem__, items), np.int64, len(items))


def classes(columns: Iterable[ArrayLike]) -> tuple[Ints, Ints]:
    """Groups equal rows of a table given by columns: the first row of each class, and each row's class."""
    table = [np.asarray(column) for column in columns]
    order = np.lexsort(table[::-1])
    opens = np.zeros(len(order), np.bool_)
    opens[:1] = True
    for column in table:
        ordered = column[order]
        opens[1:] |= ordered[1:] != ordered[:-1]
    class_of = np.empty(len(order), np.int64)
    class_of[order] = np.cumsum(opens) - 1
    return order[opens], class_of
