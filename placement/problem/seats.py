"""Where a task sits on a shared device, and what it claims there beside its share.

A *seat* is a device's number with the first slot of a MIG instance in its high bits, so any other task's is just its
device. A device's *marks* are a bit for each slot in use, and one for its guaranteed task.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from placement.models.limits import MAX_PAIR_TABLE, require_at_most
from placement.models.request import Slowdown
from placement.models.resolved import WHOLE, Resolved, Sharing
from placement.models.sharing import Gpu, gpu_kinds
from placement.models.tenancy import running_tenants
from placement.problem.arrays import Bools, Floats, Ints, floats, ints, starts
from placement.problem.assignment import NONE, SLOT_SHIFT, Assignment, device_of
from placement.problem.nodes import Nodes

SLOTS = 8
ALL_SLOTS = 255
GUARANTEED = 256
EXCESS, MARKS = range(2)
"""The columns of `Room.device_claims`. The excess is the thousandths of a byte taken beyond the tasks' shares."""

_UNASKED_WEIGHT = 0.1


@dataclass(frozen=True)
class Seats:
    """A `sharing` is a position in `Shapes.sharings`, and a `kind` one of `Nodes.node_kind`. Empty unless `seating`."""

    seating: bool
    slowing: bool
    """Whether some pair of workloads slows one of them."""
    sharing_share: Ints
    sharing_memory: Ints
    """In thousandths of a byte; 0 where it follows the share."""
    sharing_mig: Bools
    sharing_workload: Ints
    """0 for one that is in no pair."""
    kind_memory: Ints
    """In bytes; 0 if unknown."""
    seat_starts: Ints
    seat_marks: Ints
    """By sharing and kind: a bit for each slot at which it may start, and the marks that it leaves at slot 0."""
    slots_value: Floats
    """By kind and slots in use: the share of a device that the profiles in demand could still take."""
    pair_excess: Floats
    """By kind × workloads + workload, and the workload beside it: the slowdown less 1."""
    task_sharing: Ints
    standing_seat: Ints
    """By task: its seat if it runs and no answer changes that, else `NONE`."""

    def of(self, assignment: Assignment, jobs: Bools, task_start: Ints) -> Ints:
        """By task of these jobs: its seat, standing or assigned, if it has `sharing`. `NONE` for any other task."""
        among, placed = (np.repeat(each, np.diff(task_start)) for each in (jobs, assignment.placed))
        assigned = np.where(placed & (self.task_sharing > 0), assignment.task_device, NONE)
        return np.where(among, np.where(self.standing_seat == NONE, assigned, self.standing_seat), NONE)

    def claims(self, nodes: Nodes, seat: Ints) -> Ints:
        """`Room.device_claims`, from each task's seat or `NONE`."""
        claims, task = np.zeros((nodes.device_start[-1], 2), np.int64), np.flatnonzero(seat != NONE)
        sharing, device = self.task_sharing[task], device_of(seat[task])
        kind = nodes.node_kind[np.searchsorted(nodes.device_start, device, side="right") - 1]
        np.add.at(claims[:, EXCESS], device, self.excess(sharing, kind))
        np.bitwise_or.at(claims[:, MARKS], device, self.seat_marks[sharing, kind] << (seat[task] >> SLOT_SHIFT))
        return claims

    def excess(self, sharing: Ints | int, kind: Ints | int) -> Ints:
        stated = self.sharing_memory[sharing]
        return np.where(stated > 0, stated - self.sharing_share[sharing] * self.kind_memory[kind], 0)


def running_seats(resolved: Resolved, nodes: Nodes, position: Ints, task_start: Ints) -> Ints:
    """By task: the seat of a running one that has `sharing`, else `NONE`."""
    seat = np.full(task_start[-1], NONE, np.int64)
    for tenant in running_tenants(resolved, resolved.load.hosts):
        task = task_start.item(tenant.job) + tenant.rank
        for role in resolved.gangs[resolved.gang_of[tenant.job]].roles:
            if role.name == tenant.role:
                break
            task += role.count
        seat[task] = nodes.device_start[position[tenant.node]] + tenant.device + ((tenant.start or 0) << SLOT_SHIFT)
    return seat


@cache
def no_seats() -> Seats:
    none, table, values = np.zeros(0, np.int64), np.zeros((0, 0), np.int64), np.zeros((0, 0))
    return Seats(False, False, none, none, none > 0, none, none, table, table, values, values, none, none)


def compile_seats(resolved: Resolved, sharings: list[Sharing | None], task_start: Ints, standing: Ints) -> Seats:
    gpus, needs = gpu_kinds(resolved.fleet)[0], [each or Sharing() for each in sharings]
    workloads, pair_excess = _pairs(resolved.request.slowdowns, {each.workload for each in needs}, gpus)
    geometry = ints([[_geometry(need, gpu) for gpu in gpus] for need in needs]).reshape(len(needs), len(gpus), 2)
    asked = {each.mig for each in needs}

    number = {each: at for at, each in enumerate(sharings) if each and each.share}
    task_sharing = np.zeros(task_start[-1], np.int64)
    for first, gang in zip(task_start.tolist(), resolved.gang_of, strict=False):
        roles = resolved.gangs[gang].roles
        for role, offset in zip(roles, starts([role.count for role in roles]) if len(roles) > 1 else [0], strict=False):
            if role.sharing in number:
                task_sharing[first + offset : first + offset + role.count] = number[role.sharing]
    return Seats(
        seating=True,
        slowing=bool(pair_excess.any()),
        sharing_share=ints([each.share for each in needs]),
        sharing_memory=ints([WHOLE * each.memory for each in needs]),
        sharing_mig=np.array([bool(each.mig) for each in needs], np.bool_),
        sharing_workload=ints([workloads.get(each.workload, 0) for each in needs]),
        kind_memory=ints([gpu.memory for gpu in gpus]),
        seat_starts=geometry[:, :, 0].copy(),
        seat_marks=geometry[:, :, 1].copy(),
        slots_value=floats([_slots_value(gpu, asked) for gpu in gpus]),
        pair_excess=pair_excess,
        task_sharing=task_sharing,
        standing_seat=standing,
    )


def _geometry(need: Sharing, gpu: Gpu) -> tuple[int, int]:
    if not need.mig:
        return 1, GUARANTEED * need.guaranteed
    profile = gpu.mig.get(need.mig)
    return (sum(1 << start for start in profile.starts), 2**profile.slots - 1) if profile else (0, 0)


def _slots_value(gpu: Gpu, asked: set[str]) -> Floats:
    in_use, value, weights = np.arange(ALL_SLOTS + 1), np.zeros(ALL_SLOTS + 1), 0.0
    for profile in () if asked.isdisjoint(gpu.mig) else gpu.mig.values():
        weights += (weight := 1.0 if profile.name in asked else _UNASKED_WEIGHT)
        for start in profile.starts:
            value += weight / len(profile.starts) * (in_use >> start & 2**profile.slots - 1 == 0)
    return value / (weights or 1)


def _pairs(slowdowns: list[Slowdown], in_use: set[str], gpus: list[Gpu]) -> tuple[dict[str, int], Floats]:
    """Numbers the workloads that matter from 1, and gives `pair_excess`."""
    pairs = [each for each in slowdowns if each.workload in in_use and each.beside in in_use]
    names = dict.fromkeys(name for each in pairs for name in (each.workload, each.beside))
    number = {name: at for at, name in enumerate(names, start=1)}
    size = len(number) + 1
    require_at_most(MAX_PAIR_TABLE, len(gpus) * size**2, "pairs of workloads, over all kinds of GPU,", "slowdowns")
    kinds: dict[str, list[int]] = {}
    for kind, gpu in enumerate(gpus):
        kinds.setdefault(gpu.model, []).append(kind)
    table = np.zeros((len(gpus), size, size))
    for each in sorted(pairs, key=lambda each: bool(each.gpu_model)):  # a model's own figure wins
        where = kinds.get(each.gpu_model.casefold(), []) if each.gpu_model else slice(None)
        table[where, number[each.workload], number[each.beside]] = each.factor - 1
    return number, table.reshape(-1, size)
