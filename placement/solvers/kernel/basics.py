"""Random numbers, sorting and linked lists, none of which may allocate."""

import numpy as np

from placement.problem.arrays import Floats, Ints
from placement.problem.assignment import NONE
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.state import State

# Knuth's 64-bit linear congruential generator. Only its high bits are used.
_MULTIPLIER = np.uint64(6364136223846793005)
_INCREMENT = np.uint64(1442695040888963407)
_LOW_BITS = np.uint64(11)


@leaf
def uniform(s: State) -> float:
    """In [0, 1)."""
    s.random_state[0] = s.random_state[0] * _MULTIPLIER + _INCREMENT
    return float(np.int64(s.random_state[0] >> _LOW_BITS) * 2.0**-53)


@leaf
def chance(s: State, probability: float) -> bool:
    return uniform(s) < probability


@leaf
def random_below(s: State, limit: int) -> int:
    return int(uniform(s) * limit)


@kernel
def sort_by(keys: Floats | Ints, items: Ints, count: int) -> None:
    """Shell-sorts the first `count` of both arrays by key, then item."""
    gap = 1
    while gap < count // 9:
        gap = 3 * gap + 1
    while gap > 0:
        for index in range(gap, count):
            key, item, hole = keys[index], items[index], index
            while hole >= gap and (keys[hole - gap] > key or (keys[hole - gap] == key and items[hole - gap] > item)):
                keys[hole], items[hole] = keys[hole - gap], items[hole - gap]
                hole -= gap
            keys[hole], items[hole] = key, item
        gap //= 3


@leaf
def link(heads: Ints, following: Ints, previous: Ints, owner: int, item: int) -> None:
    following[item], previous[item] = heads[owner], NONE
    if heads[owner] != NONE:
        previous[heads[owner]] = item
    heads[owner] = item


@leaf
def unlink(heads: Ints, following: Ints, previous: Ints, owner: int, item: int) -> None:
    if previous[item] == NONE:
        heads[owner] = following[item]
    else:
        following[previous[item]] = following[item]
    if following[item] != NONE:
        previous[following[item]] = previous[item]
