"""The ways to lay a job's ranks along its nodes, when those are in tree order.

The ranks form a grid, and a layout walks it with its axes nested in some order, so that the inner ones stay under one
switch. The innermost may be cut into strips, which gives each switch a tile of the grid instead of whole rows.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import permutations

import numpy as np

from placement.problem.arrays import Ints, ints

_MOST_STRIPS = 4


@lru_cache(maxsize=32)
def layouts_of(sizes: tuple[int, ...], devices: int, segment: int) -> Ints:
    """By layout: the tasks in its innermost row, then the rank at each place.

    The stated order comes first, and no layout cuts a task or a segment.
    """
    grid = _grid(sizes, devices * segment)
    blocks = np.arange(math.prod(grid)).reshape(grid[::-1])
    walks = {(walk.shape[-1], walk.tobytes()): walk for walk in _walks(blocks)}.values()
    return ints(
        [[walk.shape[-1] * segment, *(walk[..., None] * segment + np.arange(segment)).ravel()] for walk in walks]
    )


def _grid(sizes: tuple[int, ...], block: int) -> list[int]:
    """In blocks of GPUs, innermost first. Axes that a block straddles become one."""
    product = 1
    for position, size in enumerate(sizes):
        product *= size
        if product % block == 0:
            return [each for each in (product // block, *sizes[position + 1 :]) if each > 1] or [1]
    raise AssertionError("the axes multiply to a whole number of blocks")


def _walks(blocks: Ints) -> Iterator[Ints]:
    for order in permutations(range(blocks.ndim)):
        nested = blocks.transpose(order)
        yield nested
        row = nested.shape[-1]
        widths = [width for width in range(2, row // 2 + 1) if row % width == 0] if blocks.ndim > 1 else []
        for width in widths[:: max(-(-len(widths) // _MOST_STRIPS), 1)]:
            yield np.moveaxis(nested.reshape(*nested.shape[:-1], -1, width), -2, 0)
