"""Works off overload by moves and swaps, under weights that grow where it persists.

A node's penalty is the weight of its tasks times its weighted overload. Node weights push the overload elsewhere; task
weights learn which tasks are hard to place, so that those get the nodes that fit.
"""

import numpy as np

from placement.models.limits import MAX_INTEGER
from placement.problem.assignment import NONE
from placement.solvers.kernel.basics import link, uniform, unlink
from placement.solvers.kernel.bins import Bins
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.devices import is_eligible

_ZERO, _NEVER = np.float32(0), np.float32(np.inf)
_ANY_OVERLOAD = np.float32(0.08)
"""Added to an overload, as a share of a node: one large overload is nearer to a packing than several small ones."""
_NODE_WEIGHT_STEP, _TASK_WEIGHT_STEP = 0.2, 0.07
_BARRED_STEPS = 4
_MOST_PARTNERS = 1024
_MOST_LEAVERS = 8
"""One step looks at no more than these, whatever the size of the cluster or the node."""


@leaf
def draw(b: Bins, limit: float) -> float:
    """In [0, `limit`)."""
    return limit * uniform(b)  # type: ignore[arg-type]


@leaf
def window(b: Bins, first: int, end: int, most: int) -> tuple[int, int]:
    """A range, or a random stretch of it if it is longer than `most`."""
    if end - first <= most:
        return first, end
    middle = first + int(draw(b, end - first))
    return max(first, middle - most // 2), min(end, middle + most // 2)


@leaf
def _penalty(overload: np.float32) -> np.float32:
    return overload + _ANY_OVERLOAD if overload > _ZERO else _ZERO


@kernel
def refresh(b: Bins, node: int) -> None:
    """Brings up to date all that follows from a node's items, weights and being shut."""
    weight, overload, load = 0.0, 0.0, 0.0
    faulty = b.node_shut[node] and b.node_tasks[node] > 0
    for resource in range(len(b.scale)):
        free = b.node_free[node, resource] * b.scale[resource]
        overload += b.node_weight[node, resource] * _penalty(np.float32(-free))
        load += b.node_room[node, resource] - free
        faulty |= b.node_free[node, resource] < 0
    b.node_load[node], b.node_stale[node] = load, False
    item = b.node_head[node]
    while item != NONE:
        weight += b.item_weight[item]
        item = b.item_next[item]
    item = b.node_head[node]
    while item != NONE:
        b.mates_weight[item] = weight - b.item_weight[item]
        b.host_penalty[item] = -_NEVER if b.node_shut[node] else weight * overload
        for resource in range(len(b.scale)):
            # Rounded like the sizes, and only once, so that an exact fit never looks like an overload.
            b.gap[resource, item] = (b.node_free[node, resource] + b.item_demand[item, resource]) * b.scale[resource]
            b.host_weight[resource, item] = b.node_weight[node, resource]
        item = b.item_next[item]
    b.work += 8 * (1 + b.node_tasks[node]) * (1 + len(b.scale))

    place = b.faulty_place[node]
    if faulty and place == NONE:
        b.faulty[b.faulty_count], b.faulty_place[node] = node, b.faulty_count
        b.faulty_count += 1
    elif not faulty and place != NONE:
        b.faulty_count -= 1
        last = b.faulty[b.faulty_count]
        b.faulty[place], b.faulty_place[last] = last, place
        b.faulty_place[node] = NONE


@kernel
def relocate(b: Bins, item: int, node: int) -> None:
    """Leaves both nodes stale, until their `refresh`."""
    left, tasks = b.item_node[item], int(b.item_part[item] != NONE)
    if left != NONE:
        unlink(b.node_head, b.item_next, b.item_previous, left, item)
        b.node_tasks[left] -= tasks
        b.node_stale[left] = True
        for resource in range(len(b.scale)):
            b.node_free[left, resource] += b.item_demand[item, resource]
    link(b.node_head, b.item_next, b.item_previous, node, item)
    b.node_tasks[node] += tasks
    b.node_stale[node] = True
    for resource in range(len(b.scale)):
        b.node_free[node, resource] -= b.item_demand[item, resource]
    b.item_node[item], b.item_left[item] = node, left
    b.item_barred_until[item] = b.step + _BARRED_STEPS + int(draw(b, _BARRED_STEPS))


@leaf
def may_use(b: Bins, item: int, node: int) -> bool:
    in_range = bool(b.item_first[item] <= node < b.item_end[item])
    return in_range and is_eligible(b, b.item_part[item], b.node_number[node])  # type: ignore[arg-type]


@kernel
def _may_replace(b: Bins, item: int, other: int) -> bool:
    """Whether `item` may take the place of `other`, capacity apart."""
    node = b.item_node[other]
    if b.item_part[item] == NONE:
        return True
    if b.node_shut[node] or not may_use(b, item, node):
        return False
    if b.item_left[item] == node and b.step < b.item_barred_until[item]:
        return False
    for resource in range(len(b.scale)):
        # The largest quantities fit in 64 bits, but an overload of several would wrap round and look like room.
        if b.node_free[node, resource] < b.item_demand[item, resource] - MAX_INTEGER:
            return False
    places = b.part_most[b.item_part[item]]
    mate = b.node_head[node] if places <= b.node_tasks[node] else NONE
    while mate != NONE:
        places -= mate != other and b.item_role[mate] == b.item_role[item]
        mate = b.item_next[mate]
    return bool(places > 0)


@leaf
def _price_swaps(b: Bins, item: int, first: int, end: int) -> None:
    """Sets `change` to what each swap adds to the penalty of the other node, plus the new penalty of the item's."""
    change, kind, penalty = b.change[first:end], b.item_kind[first:end], b.host_penalty[first:end]
    own_kind = b.item_kind[item]
    for other in range(len(change)):
        before = penalty[other]  # Read whatever the kind, or the loop would not be vectorised.
        change[other] = _NEVER if kind[other] == own_kind else -before
    weight, mates = b.item_weight[first:end], b.mates_weight[first:end]
    own_weight, own_mates = b.item_weight[item], b.mates_weight[item]
    for resource in range(len(b.scale)):
        size, gap, host = b.size[resource][first:end], b.gap[resource][first:end], b.host_weight[resource][first:end]
        own_size, own_gap, own_host = b.size[resource, item], b.gap[resource, item], b.host_weight[resource, item]
        for other in range(len(change)):
            here = (own_mates + weight[other]) * own_host * _penalty(size[other] - own_gap)
            there = (mates[other] + own_weight) * host[other] * _penalty(own_size - gap[other])
            change[other] += here + there
    b.work += (64 + len(change)) * (4 + len(b.scale)) // 4


@leaf
def _best_swap(b: Bins, node: int) -> tuple[int, int, float]:
    """A task of the node, its partner elsewhere, and their `change`."""
    leaver, partner, least = NONE, NONE, _NEVER
    item = b.node_head[node]
    while item != NONE:
        if b.item_part[item] != NONE and draw(b, b.node_tasks[node]) < _MOST_LEAVERS:
            first, end = b.node_vacancy[b.item_first[item]], b.node_vacancy[b.item_end[item]]
            first, end = window(b, first, end, _MOST_PARTNERS)
            _price_swaps(b, item, first, end)
            change = b.change[first:end]
            for index in range(len(change)):
                if change[index] < least:
                    other = first + index
                    if b.item_node[other] != node and _may_replace(b, other, item) and _may_replace(b, item, other):
                        leaver, partner, least = item, other, change[index]
        item = b.item_next[item]
    return leaver, partner, float(least)


@leaf
def relieve(b: Bins) -> None:
    """Makes the best swap of one faulty node, even if that is for the worse."""
    node = b.faulty[int(draw(b, b.faulty_count))]
    leaver, partner, change = _best_swap(b, node)
    stuck = not b.node_shut[node] and change >= b.host_penalty[b.node_vacancy[node]]
    if leaver != NONE:
        target = b.item_node[partner]
        relocate(b, leaver, target)
        if b.item_part[partner] != NONE:
            relocate(b, partner, node)
        refresh(b, target)
    if stuck:
        for resource in range(len(b.scale)):
            if b.node_free[node, resource] < 0:
                b.node_weight[node, resource] += draw(b, _NODE_WEIGHT_STEP)
        item = b.node_head[node]
        while item != NONE:
            if b.item_part[item] != NONE:
                b.item_weight[item] += draw(b, _TASK_WEIGHT_STEP)
            item = b.item_next[item]
    refresh(b, node)
