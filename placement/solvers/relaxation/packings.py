"""Views of the cluster as bins that must hold whole items. Each view leaves some rules out, never adds one."""

from dataclasses import dataclass, replace

import numpy as np

from placement.models.resolved import WHOLE
from placement.problem import Problem
from placement.problem.arrays import Bools, Floats, Ints, classes, floats, ints, numbered, starts
from placement.problem.nodes import GPUS
from placement.solvers.relaxation.options import Options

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
    of_devices: bool
    bin_node: Ints
    bin_class: Ints
    """By bin: its first node, and its class."""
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
    packing = _pack(options, _Pieces(size[:, None], count, count), problem.room.device_free[:, None], node)
    return packing and replace(packing, of_devices=True)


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
    return _pack(options, pieces, room, node, problem.nodes.node_cost * ~problem.room.hosting * paying)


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
    first = problem.tree.domain_first[problem.tree.domains(level)]
    room = np.add.reduceat(problem.room.free[:, GPUS] // slot, first)
    one = np.ones(len(part), np.int64)
    return _pack(options, _Pieces((confined * count * (gpus // slot))[:, None], one, one), room[:, None], first)


def _admission(problem: Problem, part: Ints, first: Ints) -> tuple[Ints, Bools]:
    """Numbers the sets of bins that parts may use, and gives each set by bin. With too many, all may use any.

    A task of several GPUs is held to the nodes that have room for it, since it often fits few of them.
    """
    shapes, free = problem.shapes, problem.room.free
    demand = shapes.part_demand[part] * (shapes.part_demand[part, GPUS] > 1)[:, None]
    example, need_of = classes([shapes.part_eligible[part], *demand.T])
    if len(example) * len(free) > _MOST_CELLS or len(example) > _MOST_ITEMS:
        return np.zeros_like(part), np.ones((1, len(first)), np.bool_)
    usable = np.unpackbits(shapes.eligible[shapes.part_eligible[part[example]]], 1, len(free), "little").view(np.bool_)
    for needed, left in zip(demand[example].T, free.T, strict=True):
        usable &= needed[:, None] <= left
    admits = usable[:, first] if len(first) >= len(free) else np.logical_or.reduceat(usable, first, axis=1)
    distinct, set_of = numbered([row.tobytes() for row in admits])
    return set_of[need_of], np.frombuffer(b"".join(distinct), np.bool_).reshape(len(distinct), -1)


def _pack(options: Options, pieces: _Pieces, room: Ints, first: Ints, cost: Floats | None = None) -> Packing | None:
    """Each bin lies on its `first` node, and any up to the next bin's. None if nothing to pack, or too varied."""
    problem, kept = options.problem, pieces.size.any(axis=1)
    if not kept.any() or not len(room):
        return None
    option, part = (each[kept] for each in options.roles)
    size, cost = pieces.size[kept], np.zeros(len(room)) if cost is None else cost
    set_of, admits = _admission(problem, part, first)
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
        of_devices=False,
        bin_node=first,
        bin_class=bin_class,
        room=ints(room[example_bin]),
        cost=cost[example_bin],
        allowed=np.ascontiguousarray(admits[:, example_bin][set_of[example]].T),
    )
