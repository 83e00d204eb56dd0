"""The most valuable ways to fill a bin: a bounded knapsack in several dimensions, by branch and bound."""

from typing import cast

import numpy as np

from placement.problem.arrays import Bools, Floats, Ints
from placement.solvers.kernel.basics import sort_by
from placement.solvers.kernel.compiling import entry, kernel, leaf
from placement.solvers.kernel.sharing import share

_DEEPEST = 64
_ROUNDING = 1 + 1e-12
_LENGTH, _POSITION, _COPIES = range(3)


class Knapsack:
    """Items, classes of bins, and the search's scratch."""

    size: Ints
    """By item and dimension. No item is 0 in all."""
    supply: Ints
    most: Ints
    """By item: how many there are, and how many one bin may take."""
    room: Ints
    """By class and dimension."""
    allowed: Bools
    """By class and item."""
    value: Floats
    fillings: Ints
    """By class and round, then item: the result."""
    ceiling: Floats
    """By class: no filling is worth more."""

    left: Ints
    free: Ints
    emphasis: Floats
    """By dimension. The bound adds the dimensions up with these factors, into one."""
    weight: Floats
    key: Floats
    candidates: Ints
    """By depth: the items that still fit, densest first."""
    stack: Ints
    work: int


def create_knapsack(size: Ints, supply: Ints, most: Ints, room: Ints, allowed: Bools, rounds: int) -> Knapsack:
    items, dimensions = size.shape
    fields = {
        **{"size": size, "supply": supply, "most": most, "room": room, "allowed": allowed, "work": 0},
        **{name: np.zeros(items) for name in ("value", "weight", "key")},
        "fillings": np.zeros((len(room) * rounds, items), np.int64),
        "ceiling": np.zeros(len(room)),
        "left": np.zeros(items, np.int64),
        "free": np.zeros(dimensions, np.int64),
        "emphasis": np.zeros(dimensions),
        "candidates": np.zeros((_DEEPEST + 1, items), np.int64),
        "stack": np.zeros((_DEEPEST + 1, 3), np.int64),
    }
    return cast(Knapsack, share(fields))


@leaf
def _fits(k: Knapsack, item: int) -> bool:
    dimension = 0
    while dimension < len(k.free) and k.size[item, dimension] <= k.free[dimension]:
        dimension += 1
    return dimension == len(k.free)


@leaf
def _take(k: Knapsack, item: int, copies: int) -> float:
    for dimension in range(len(k.free)):
        k.free[dimension] -= copies * k.size[item, dimension]
    return float(copies * k.value[item])


@kernel
def _copies(k: Knapsack, item: int) -> int:
    copies = min(k.left[item], k.most[item])
    for dimension in range(len(k.free) if copies > 1 else 0):
        if k.size[item, dimension] > 0:
            copies = min(copies, k.free[dimension] // k.size[item, dimension])
    return int(copies)


@kernel
def _promise(k: Knapsack, depth: int) -> float:
    """The fractional knapsack over a depth's remaining candidates."""
    room = value = 0.0
    for dimension in range(len(k.free)):
        room += k.emphasis[dimension] * k.free[dimension]
    for position in range(k.stack[depth, _POSITION], k.stack[depth, _LENGTH]):
        item = k.candidates[depth, position]
        copies = _copies(k, item)
        k.work += 2
        if copies * k.weight[item] >= room:
            return float(value + k.value[item] * room / k.weight[item])
        value, room = value + copies * k.value[item], room - copies * k.weight[item]
    return value


@kernel
def _list_candidates(k: Knapsack, bin_class: int) -> None:
    found = 0
    for dimension in range(len(k.free)):
        k.free[dimension], k.emphasis[dimension] = k.room[bin_class, dimension], 0.0
    for item in range(len(k.value)):
        if k.value[item] > 0 and k.left[item] > 0 and k.allowed[bin_class, item] and _fits(k, item):
            k.candidates[0, found] = item
            found += 1
            for dimension in range(len(k.free)):
                k.emphasis[dimension] += k.size[item, dimension] * k.value[item] * k.left[item]
    # The dimensions that valuable items crowd count most.
    for dimension in range(len(k.free)):
        room = float(max(k.free[dimension], 1))
        k.emphasis[dimension] = (k.emphasis[dimension] / room + 1e-30) ** 2 / room
    for position in range(found):
        item = k.candidates[0, position]
        k.weight[item] = 0.0
        for dimension in range(len(k.free)):
            k.weight[item] += k.emphasis[dimension] * k.size[item, dimension]
        k.key[position] = -k.value[item] / k.weight[item]
    sort_by(k.key, k.candidates[0], found)
    k.stack[0, _LENGTH], k.stack[0, _POSITION], k.stack[0, _COPIES] = found, 0, 0
    k.work += len(k.value) + 8 * found


@kernel
def _search(k: Knapsack, bin_class: int, filling: int, work: int) -> float:
    """Writes the best filling that `work` finds, and returns a value that none exceeds."""
    _list_candidates(k, bin_class)
    depth, value, best, last_work = 0, 0.0, 0.0, k.work + work
    ceiling = _promise(k, 0)
    while depth >= 0:
        position = k.stack[depth, _POSITION]
        if k.stack[depth, _COPIES] > 0:
            if k.work > last_work:
                return max(best, ceiling)
            value += _take(k, k.candidates[depth, position], -1)
            k.stack[depth, _COPIES] -= 1
            if k.stack[depth, _COPIES] == 0:
                k.stack[depth, _POSITION] += 1
                continue
        else:
            promise = value + _promise(k, depth)
            if depth == 0:
                ceiling = promise
            if position == k.stack[depth, _LENGTH] or promise <= best * _ROUNDING:
                depth -= 1
                continue
            if depth == _DEEPEST:
                return max(best, ceiling)
            k.stack[depth, _COPIES] = _copies(k, k.candidates[depth, position])
            value += _take(k, k.candidates[depth, position], k.stack[depth, _COPIES])
        if value > best:
            best = value
            for item in range(len(k.value)):
                k.fillings[filling, item] = 0
            for above in range(depth + 1):
                k.fillings[filling, k.candidates[above, k.stack[above, _POSITION]]] = k.stack[above, _COPIES]
        found = 0
        for later in range(position + 1, k.stack[depth, _LENGTH]):
            k.candidates[depth + 1, found] = k.candidates[depth, later]
            found += _fits(k, k.candidates[depth, later])
        k.work += 4 + k.stack[depth, _LENGTH] - position
        depth += 1
        k.stack[depth, _LENGTH], k.stack[depth, _POSITION], k.stack[depth, _COPIES] = found, 0, 0
    return best


@entry
def fill_bins(k: Knapsack, work: int) -> None:
    """Spends about `work` on each class. Each later round fills a bin from what many copies of the earlier ones leave:
    fillings that complement one another let column generation end in far fewer steps."""
    rounds = len(k.fillings) // len(k.room)
    for bin_class in range(len(k.room)):
        for item in range(len(k.value)):
            k.left[item] = k.supply[item]
        for filling in range(bin_class * rounds, (bin_class + 1) * rounds):
            first = filling == bin_class * rounds
            ceiling = _search(k, bin_class, filling, work if first else work // (2 * rounds))
            if first:
                k.ceiling[bin_class] = ceiling * _ROUNDING**2
            bins = 1 << 40
            for item in range(len(k.value)):
                if k.fillings[filling, item] > 0:
                    bins = min(bins, k.left[item] // k.fillings[filling, item])
            for item in range(len(k.value)):
                k.left[item] -= bins * k.fillings[filling, item]
