"""Fit, take and release inside one node."""

from placement.models.resolved import WHOLE
from placement.problem.assignment import DEVICE_BITS, NONE
from placement.problem.nodes import GPUS
from placement.problem.shapes import UNLIMITED
from placement.solvers.kernel.basics import link, unlink
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.powering import draw_power, lacks_power
from placement.solvers.kernel.seats import best_seat, change_claims, count_seats, has_seat
from placement.solvers.kernel.state import State


@leaf
def is_eligible(s: State, part: int, node: int) -> bool:
    return bool(s.eligible[s.part_eligible[part], node >> 3] >> (node & 7) & 1)


@leaf
def slots(s: State, part: int, node: int, enough: int) -> int:
    """How many of the part's tasks the node's free resources hold, counting no further than `enough`."""
    count = min(enough, UNLIMITED)
    for resource in range(s.free.shape[1]):
        demand, free = s.part_demand[part, resource], s.free[node, resource]
        if demand > free:
            return 0
        if count > 1 and demand > 0:
            count = min(count, free // demand)
    share = s.part_share[part]
    if share == 0:
        return count
    if s.seating:
        return count_seats(s, part, node, count)
    shares = s.free[node, GPUS] * (WHOLE // share)
    if shares < count:
        for device in range(s.device_start[node], s.device_start[node + 1]):
            if share <= s.device_free[device] < WHOLE:
                shares += s.device_free[device] // share
    return int(min(count, shares))


@leaf
def best_device(s: State, part: int, node: int) -> int:
    """The device on which a fraction destroys the least value. Whole tasks are only counted, so any untouched one may
    be opened while the count is positive."""
    if s.seating:
        return best_seat(s, part, node)
    share, best, least = s.part_share[part], NONE, 1e300
    may_open = s.free[node, GPUS] > 0
    for device in range(s.device_start[node], s.device_start[node + 1]):
        left = s.device_free[device]
        if left >= share and (may_open or left < WHOLE):
            loss = s.remainder_value[left] - s.remainder_value[left - share]
            if loss < least:
                best, least = device, loss
    return best


@leaf
def settle_device(s: State, part: int, task: int) -> bool:
    """Whether a task's node has room for it. A fraction keeps the device that it names, or is given the best."""
    node, device, share = s.task_node[task], s.task_device[task], s.part_share[part]
    if slots(s, part, node, 1) == 0 or (s.part_draw[part] > 0 and lacks_power(s, part, node, 1)):
        return False
    if share > 0 and device == NONE:
        s.task_device[task] = best_device(s, part, node)
    elif share > 0:
        left = s.device_free[device & DEVICE_BITS]
        fits = has_seat(s, part, node, device) if s.seating else left >= share
        return bool(fits and (left < WHOLE or s.free[node, GPUS] > 0))
    return True


@leaf
def _change_share(s: State, part: int, task: int, sign: int) -> None:
    if s.part_sharing[part] > 0:
        change_claims(s, part, task, sign)
    node, device = s.task_node[task], s.task_device[task] & DEVICE_BITS
    before = s.device_free[device]
    after = s.device_free[device] = before - sign * s.part_share[part]
    opened = int(before == WHOLE) - int(after == WHOLE)
    s.free[node, GPUS] -= opened
    s.node_remainders[node] += s.remainder_value[after] - s.remainder_value[before] + opened * s.remainder_value[WHOLE]


@leaf
def _change_crowd(s: State, part: int, node: int, change: int) -> None:
    if s.part_crowd[part] != NONE:
        for level in range(s.node_level + 1):
            s.crowd[s.part_crowd[part], s.domain_of[node, level]] += change


@leaf
def most_in(s: State, part: int, domain: int, level: int) -> int:
    """What `max_per` leaves the part in a domain, beside the other runs of its group."""
    if s.part_crowd[part] == NONE:
        return int(s.part_most[part, level])
    return int(max(s.part_most[part, level] - s.crowd[s.part_crowd[part], domain], 0))


@kernel
def take(s: State, part: int, task: int) -> None:
    """Takes the resources for a task whose node and device are set."""
    node = s.task_node[task]
    for resource in range(s.free.shape[1]):
        s.free[node, resource] -= s.part_demand[part, resource]
    if s.part_share[part] > 0:
        _change_share(s, part, task, 1)
    if s.part_draw[part] > 0:
        draw_power(s, node, s.part_draw[part])
    _change_crowd(s, part, node, 1)
    s.task_part[task] = part
    link(s.node_head, s.task_next, s.task_previous, node, task)


@kernel
def release(s: State, part: int, task: int) -> None:
    node = s.task_node[task]
    for resource in range(s.free.shape[1]):
        s.free[node, resource] += s.part_demand[part, resource]
    if s.part_share[part] > 0:
        _change_share(s, part, task, -1)
    if s.part_draw[part] > 0:
        draw_power(s, node, -s.part_draw[part])
    _change_crowd(s, part, node, -1)
    unlink(s.node_head, s.task_next, s.task_previous, node, task)
