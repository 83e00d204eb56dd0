"""Fit, take and release on a shared device, where memory, MIG slots or guaranteed tasks matter beside the shares."""

from placement.models.resolved import WHOLE
from placement.problem.assignment import DEVICE_BITS, NONE, SLOT_SHIFT
from placement.problem.nodes import GPUS
from placement.problem.seats import ALL_SLOTS, EXCESS, MARKS, SLOTS
from placement.solvers.kernel.basics import link, uniform, unlink
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.pricing import outdate
from placement.solvers.kernel.state import State
from placement.solvers.kernel.tenants import harm


@leaf
def _excess(s: State, part: int, kind: int) -> int:
    stated = s.sharing_memory[s.part_sharing[part]]
    return int(stated - s.part_share[part] * s.kind_memory[kind]) if stated > 0 else 0


@kernel
def _room(s: State, part: int, kind: int, device: int, start: int) -> int:
    """How many of the part's tasks a device holds at one start. No two starts of a profile overlap."""
    sharing, share = s.part_sharing[part], s.part_share[part]
    left, marks, own = s.device_free[device], s.device_claims[device, MARKS], s.seat_marks[sharing, kind] << start
    if left < share or marks & own or not s.seat_starts[sharing, kind] >> start & 1:
        return 0
    if left < WHOLE and (marks & ALL_SLOTS > 0) != s.sharing_mig[sharing]:
        return 0
    count, memory = 1 if own else left // share, s.kind_memory[kind]
    if memory > 0:
        free = max(left * memory - s.device_claims[device, EXCESS], 0)
        count = min(count, free // (share * memory + _excess(s, part, kind)))
    return int(count)


@leaf
def _starts(s: State, part: int) -> int:
    return SLOTS if s.sharing_mig[s.part_sharing[part]] else 1


@kernel
def count_seats(s: State, part: int, node: int, enough: int) -> int:
    """How many of the part's tasks a node's devices hold, counting no further than `enough`."""
    count, untouched = 0, s.free[node, GPUS]
    for device in range(s.device_start[node], s.device_start[node + 1]):
        untouched -= s.device_free[device] == WHOLE
        if count < enough and (untouched >= 0 or s.device_free[device] < WHOLE):
            for start in range(_starts(s, part)):
                count += _room(s, part, s.node_kind[node], device, start)
    return min(count, enough)


@leaf
def has_seat(s: State, part: int, node: int, seat: int) -> bool:
    return _room(s, part, s.node_kind[node], seat & DEVICE_BITS, seat >> SLOT_SHIFT) > 0


@leaf
def _usable(s: State, kind: int, left: int, excess: int) -> float:
    """What a device's share is worth, as far as its memory can back it."""
    memory = s.kind_memory[kind]
    return float(s.remainder_value[left - min(excess // memory, left) if memory > 0 and excess > 0 else left])


@kernel
def best_seat(s: State, part: int, node: int) -> int:
    """The one that destroys the least value. Sets `seat_loss` to the part of that which the share does not explain."""
    sharing, share, kind = s.part_sharing[part], s.part_share[part], s.node_kind[node]
    best, least, may_open = NONE, 1e300, s.free[node, GPUS] > 0
    for device in range(s.device_start[node], s.device_start[node + 1]):
        left, excess = s.device_free[device], s.device_claims[device, EXCESS]
        if left < share or (left == WHOLE and not may_open):
            continue
        may_open &= left < WHOLE  # untouched devices are alike
        by_share = s.remainder_value[left] - s.remainder_value[left - share]
        loss = _usable(s, kind, left, excess) - _usable(s, kind, left - share, excess + _excess(s, part, kind))
        loss = max(loss, by_share)
        if s.slowing and s.pricing:
            loss += harm(s, sharing, kind, device)
        slots = s.device_claims[device, MARKS] & ALL_SLOTS
        for start in range(_starts(s, part)):
            if _room(s, part, kind, device, start) > 0:
                after = (slots | s.seat_marks[sharing, kind] << start) & ALL_SLOTS
                own = loss + s.slots_value[kind, slots] - s.slots_value[kind, after]
                key = own + s.noise * uniform(s) if s.noise > 0 else own
                if key < least:
                    best, least, s.seat_loss = device + (start << SLOT_SHIFT), key, own - by_share
    return best


@kernel
def change_claims(s: State, part: int, task: int, sign: int) -> None:
    """For a task that takes its seat, or with a `sign` of -1 leaves it."""
    sharing, kind, seat = s.part_sharing[part], s.node_kind[s.task_node[task]], s.task_device[task]
    device = seat & DEVICE_BITS
    s.device_claims[device, EXCESS] += sign * _excess(s, part, kind)
    s.device_claims[device, MARKS] ^= s.seat_marks[sharing, kind] << (seat >> SLOT_SHIFT)
    if not s.slowing or s.sharing_workload[sharing] == 0:
        return
    if sign > 0:
        link(s.tenant_head, s.tenant_next, s.tenant_previous, device, task)
    other = s.tenant_head[device] if s.pricing else NONE
    while other != NONE:
        outdate(s, s.task_job[other])
        other = s.tenant_next[other]
    if sign < 0:
        unlink(s.tenant_head, s.tenant_next, s.tenant_previous, device, task)
    s.tenant_device[task] = device if sign > 0 else NONE
