"""Views of the cluster as bins that must hold whole items. Each view leaves some rules out, never adds one."""

from dataclasses import dataclass

import numpy as np

from placement.models.resolved import WHOLE
from placement.problem.arrays import Bools, Floats, Ints, classes, floats, ints, starts
from placement.problem.nodes import GPUS
from placement.solvers.relaxation.options import Options

_MOST_SETS = 64
_MOST_ITEMS = 600
_MOST_CELLS = 2_000_000
_MOST_PAIRS = 30_000
"""Of an item and a class of bins."""


@dataclass(frozen=True)
class Packing:
    """Equal bins form a class, and equal pieces of jobs an item."""

    usage: Floats
    """By option and item."""
    size: Ints
    """By item and dimension."""
    supply: Ints
    most: Ints
    """By item: how many all jobs could bring, and put in one bin."""
    bin_class: Ints
    room: Ints
    """By class and dimension."""
    cost: Floats
    allowed: Bools
    """By class and item."""


@dataclass(frozen=True)
class _Pieces:
    """By role of an option. One whose size is all 0 is left out."""

    size: Ints
    count: Ints
    together: Ints
    """How many may share a bin."""


def device_packing(options: Options) -> Packing | None:
    """Fractions and whole GPUs on devices."""
    problem, shapes, part = options.problem, options.problem.shapes, options.roles[1]
    if not shapes.part_share[part].any():
        return None
    size = np.where(shapes.part_demand[part, GPUS] > 0, WHOLE, shapes.part_share[part])
    count = shapes.part_count[part] * shapes.part_devices[part]
    node = np.repeat(np.arange(problem.tree.node_count), problem.nodes.capacity[:, GPUS])
    return _pack(options, _Pieces(size[:, None], count, count), problem.room.device_free[:, None], node, node + 1)


def node_packing(options: Options, *, gpus_only: bool = False, paying: bool = False) -> Packing | None:
    """Tasks on nodes, with fractions at face value."""
    problem, shapes, part = options.problem, options.problem.shapes, options.roles[1]
    size, room = shapes.part_demand[part], problem.room.free.copy()
    if gpus_only:
        size, room = size[:, [GPUS]], room[:, [GPUS]]
        if size.max() < 2:
            return None
    else:
        size[:, GPUS] = size[:, GPUS] * WHOLE + shapes.part_share[part]
        room[:, GPUS] = np.diff(starts(problem.room.device_free)[problem.nodes.device_start])
    count, node = shapes.part_count[part], np.arange(len(room))
    pieces = _Pieces(size, count, np.minimum(count, shapes.part_most[part, -1]))
    return _pack(options, pieces, room, node, node + 1, problem.nodes.node_cost * ~problem.room.hosting * paying)


def domain_packing(options: Options, level: int) -> Packing | None:
    """The gangs that stay within a domain of a level, measured in slots for the task size that most GPUs come in."""
    problem, shapes, (option, part) = options.problem, options.problem.shapes, options.roles
    gpus, count = shapes.part_demand[part, GPUS], shapes.part_count[part]
    confined = (options.home[option] >= level) & (count > 1) & (gpus > 0)
    if not (confined & (options.home[option] == level)).any():
        return None
    sizes, size_of = np.unique(gpus[confined], return_inverse=True)
    slot = sizes[
        np.bincount(size_of, (floats(gpus) * count * options.kind_count[options.kind[option]])[confined]).argmax()
    ]
    domains = problem.tree.domains(level)
    first, end = problem.tree.domain_first[domains], problem.tree.domain_end[domains]
    room = np.add.reduceat(problem.room.free[:, GPUS] // slot, first)
    one = np.ones(len(part), np.int64)
    return _pack(options, _Pieces((confined * count * (gpus // slot))[:, None], one, one), room[:, None], first, end)


def _pack(
    options: Options, pieces: _Pieces, room: Ints, first: Ints, end: Ints, cost: Floats | None = None
) -> Packing | None:
    """Each bin lies on the nodes from `first` to `end`. None if there is nothing to pack, or too much variety."""
    problem, kept = options.problem, pieces.size.any(axis=1)
    if not kept.any() or not len(room):
        return None
    option, part = (each[kept] for each in options.roles)
    size, cost = pieces.size[kept], np.zeros(len(room)) if cost is None else cost
    sets, set_of = np.unique(problem.shapes.part_eligible[part], return_inverse=True)
    if len(sets) > _MOST_SETS:
        set_of, admits = np.zeros_like(set_of), np.ones((1, len(room)), np.bool_)
    else:
        before = np.array([starts(problem.shapes.allowed(row, problem.tree.node_count)) for row in sets])
        admits = before[:, end] > before[:, first]
    example, item = classes([*size.T, set_of])
    example_bin, bin_class = classes([*room.T, cost, *np.packbits(admits, axis=0)])
    items = len(example)
    if items > _MOST_ITEMS or items * len(options.kind) > _MOST_CELLS or items * len(example_bin) > _MOST_PAIRS:
        return None

    def by_option(amounts: Ints) -> Floats:
        return floats(np.bincount(option * items + item, amounts[kept], len(options.kind) * items)).reshape(-1, items)

    usage = by_option(pieces.count)
    return Packing(
        usage=usage,
        size=ints(size[example]),
        supply=ints(options.most(usage)),
        most=ints(options.most(by_option(pieces.together))),
        bin_class=bin_class,
        room=ints(room[example_bin]),
        cost=cost[example_bin],
        allowed=np.ascontiguousarray(admits[:, example_bin][set_of[example]].T),
    )
