"""Small array helpers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_HALF_BITS = 32


def integers(values: Iterable[int]) -> Array:
    """An array of 64-bit integers."""
    return np.fromiter(values, np.int64)


def floats(values: Iterable[float]) -> Array:
    """An array of 64-bit floats."""
    return np.fromiter(values, np.float64)


def blocks(sizes: Array) -> tuple[Array, Array]:
    """For consecutive blocks of these sizes: where each block starts, and the block of each item."""
    return sizes.cumsum() - sizes, np.arange(len(sizes)).repeat(sizes)


def totals(owners: Array, values: Array, length: int) -> Array:
    """The exact sum of `values` for each owner."""
    sums = np.zeros(length, values.dtype)
    np.add.at(sums, owners, values)
    return sums


def greatest(owners: Array, values: Array, length: int) -> Array:
    """The greatest of `values` for each owner, and 0 at least."""
    most = np.zeros(length, values.dtype)
    np.maximum.at(most, owners, values)
    return most


def distinct(values: Array) -> tuple[Array, Array]:
    """The distinct values in order, and each value's position among them.

    Several times faster than `np.unique` on few values, and on nearly sorted ones.
    """
    order = values.argsort(kind="stable")
    ordered = values[order]
    is_first = np.ones(len(values), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    positions = np.empty(len(values), np.int64)
    positions[order] = is_first.cumsum() - 1
    return ordered[is_first], positions


def where(mask: Array) -> list[int]:
    """The positions at which `mask` is true."""
    positions: list[int] = mask.nonzero()[0].tolist()
    return positions


def pairs(left: Array, right: Array) -> tuple[Array, Array, Array]:
    """The two halves of each distinct pair, and each pair's position among the distinct ones."""
    keys, positions = distinct(left << _HALF_BITS | right)
    return keys >> _HALF_BITS, keys & (2**_HALF_BITS - 1), positions
