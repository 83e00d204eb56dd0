"""What the consolidating kernels read and write: nodes that may be overloaded for a while, and the tasks on them."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from placement.problem import Problem
from placement.problem.arrays import Bits, Bools, Floats, Ints, classes, floats, ints, starts
from placement.problem.assignment import NONE
from placement.solvers.kernel.sharing import share

Singles = NDArray[np.float32]


@dataclass(frozen=True)
class Movable:
    """Tasks that may change nodes one by one, and the limits within which that keeps their gangs' rules."""

    task: Ints
    part: Ints
    role: Ints
    """Equal for the tasks of one role of one job, and rising."""
    node: Ints
    first: Ints
    end: Ints
    """The range of nodes that it must stay in."""


class Bins:
    """Nodes are renumbered, in order, to those in play. An *item* is a task, or a node's *vacancy*, which has no size
    and stays where it is: a move is a swap with a vacancy. Items are numbered in the order of their first nodes."""

    node_number: Ints
    """In the problem."""
    node_price: Floats
    """What emptying it saves."""
    node_free: Ints
    """By node and resource; negative if overloaded. This alone decides what fits: the floats only steer."""
    node_room: Floats
    node_weight: Floats
    """By node and resource: what it has for the items, times `scale`, and how much overload counts there."""
    node_load: Floats
    node_tasks: Ints
    node_shut: Bools
    node_stale: Bools
    node_tries: Ints
    """How often it has been chosen to be emptied."""
    node_vacancy: Ints
    node_head: Ints
    faulty: Ints
    faulty_place: Ints
    faulty_count: int
    """The nodes that are overloaded, or shut and not yet empty."""

    task_item: Ints
    item_node: Ints
    item_next: Ints
    item_previous: Ints
    item_part: Ints
    item_role: Ints
    item_first: Ints
    item_end: Ints
    item_kind: NDArray[np.int32]
    """Swapping items of one kind changes nothing."""
    item_demand: Ints
    item_weight: Singles
    item_left: Ints
    item_barred_until: Ints
    """The node that it last left, and the step from which it may return."""
    part_most: Ints
    """On one node."""
    part_eligible: Ints
    eligible: Bits

    # By resource and item, or by item, so that one pass of vector instructions prices every swap.
    size: Singles
    gap: Singles
    """What its node would have free without it."""
    host_weight: Singles
    mates_weight: Singles
    """Of the other items on its node."""
    host_penalty: Singles
    change: Singles

    scale: Floats
    slack: Floats
    """By resource: 1 / the most room on a node, and what the open nodes have over the tasks' demand in that unit."""
    persistence: float
    """Where nodes or the tasks' ranges differ, another choice of nodes promises more than a longer attempt."""
    random_state: NDArray[np.uint64]
    step: int
    work: int
    attempt_end: int
    best_step: int
    best_cost: float
    best_node: Ints


def create_bins(problem: Problem, movable: Movable, nodes: Ints, free: Ints, price: Floats, seed: int) -> Bins:
    """`free` and `price` are by node of the problem, with the tasks in place; `nodes` are those in play, in order."""
    shapes, count = problem.shapes, len(nodes)
    node, first, end = (np.searchsorted(nodes, each) for each in (movable.node, movable.first, movable.end))
    order = np.argsort(np.append(np.arange(count), node), kind="stable")
    vacancy, items = starts(np.bincount(node, minlength=count) + 1), len(order)

    def by_item(of_task: Ints, of_vacancy: int = NONE) -> Ints:
        return np.concatenate([np.full((count, *of_task.shape[1:]), of_vacancy), of_task])[order]

    demand = shapes.part_demand[movable.part]
    wanted = np.flatnonzero(demand.any(axis=0))
    demand, room = demand[:, wanted], ints(free[nodes][:, wanted])
    np.add.at(room, node, demand)
    scale = 1 / room.max(axis=0, initial=1)
    kind = classes([*demand.T, shapes.part_eligible[movable.part], first, end])[1]
    variety = len(classes([price[nodes], *room.T])[0]) * len(classes([first, end])[0])
    values = {
        "node_number": nodes,
        "node_price": price[nodes],
        "node_free": room,
        "node_room": room * scale,
        "node_weight": np.ones(room.shape),
        "node_load": np.zeros(count),
        **{name: np.zeros(count, np.bool_) for name in ("node_shut", "node_stale")},
        "node_vacancy": vacancy,
        **{name: np.zeros(count, np.int64) for name in ("node_tasks", "node_tries", "faulty")},
        **{name: np.full(count, NONE) for name in ("node_head", "faulty_place")},
        "task_item": np.argsort(order)[count:],
        **{name: np.full(items, NONE) for name in ("item_node", "item_next", "item_previous", "item_left")},
        "item_part": by_item(movable.part),
        "item_role": by_item(movable.role),
        "item_first": by_item(first),
        "item_end": by_item(end),
        "item_kind": by_item(kind).astype(np.int32),
        "item_demand": ints(by_item(demand, 0)),
        "item_weight": by_item(np.ones_like(node), 0).astype(np.float32),
        "item_barred_until": np.zeros(items, np.int64),
        "part_most": ints(shapes.part_most[:, -1]),
        "part_eligible": shapes.part_eligible,
        "eligible": shapes.eligible,
        "size": np.ascontiguousarray((by_item(demand, 0) * scale).T, np.float32),
        **{name: np.zeros((len(wanted), items), np.float32) for name in ("gap", "host_weight")},
        **{name: np.zeros(items, np.float32) for name in ("mates_weight", "host_penalty", "change")},
        "scale": scale,
        "slack": (floats(room).sum(axis=0) * (1 + 1e-9) - floats(demand).sum(axis=0)) * scale,
        "persistence": 1 / variety**2,
        "random_state": np.random.default_rng(seed % 2**64).integers(2**63, size=1, dtype=np.uint64),
        **dict.fromkeys(("faulty_count", "step", "work", "attempt_end", "best_step"), 0),
        "best_cost": float(price[np.unique(movable.node)].sum()),
        "best_node": np.repeat(np.arange(count), np.diff(vacancy)),
    }
    return cast(Bins, share(values))
