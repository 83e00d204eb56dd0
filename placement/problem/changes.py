"""The running jobs that an answer may evict or move, and where they are now.

Such a job is in play like a waiting one. Its resources are part of the room, and its first shape *stays*: it takes them
back, on the very nodes and devices that it has now, its *home*.
"""

from dataclasses import dataclass

import numpy as np

from placement.models.changes import loses_nothing, may_evict, may_move
from placement.models.resolved import GPU, WHOLE, Resolved
from placement.problem.arrays import Bools, Floats, Ints, floats, ints, starts, stretches
from placement.problem.assignment import NONE, Assignment, device_of
from placement.problem.nodes import GPUS, Nodes, Room
from placement.problem.shapes import Shapes


@dataclass(frozen=True)
class Changeable:
    """By job."""

    job_evictable: Bools
    job_movable: Bools

    @property
    def either(self) -> Bools:
        return self.job_evictable | self.job_movable


def nothing_changeable(resolved: Resolved) -> Changeable:
    return Changeable(*np.zeros((2, len(resolved.gang_of)), np.bool_))


def find_changeable(resolved: Resolved, blocked: list[int]) -> Changeable:
    """Those worth disturbing, given the jobs that some answer without changes leaves waiting."""
    jobs, rank_of, found = resolved.request.jobs, resolved.rank_of, nothing_changeable(resolved)
    # A job that has a place may still evict, to leave that place to a blocked job that may not.
    preempting = [rank for job, rank in enumerate(rank_of) if jobs[job].may_preempt and job not in resolved.load.nodes]
    highest_blocked, highest_cause = (
        max((rank_of[index] for index in blocked), default=None),
        max(preempting, default=None),
    )
    moves_pay = bool(blocked) or resolved.request.options.move_price is not None
    for index in resolved.load.nodes:
        if highest_blocked is not None and highest_cause is not None and rank_of[index] < highest_cause:
            # An eviction that loses nothing can pay by what it admits at the victim's own rank.
            pays = rank_of[index] < highest_blocked + loses_nothing(jobs[index])
            found.job_evictable[index] = pays and may_evict(resolved, index)
        found.job_movable[index] = moves_pay and may_move(resolved, index)
    return found


@dataclass(frozen=True)
class Homes:
    """Where the changeable jobs are. Arrays by task mean nothing for other jobs."""

    home_node: Ints
    home_device: Ints
    """By task: the device of its fraction, else `NONE`."""
    held_start: Ints
    held_devices: Ints
    """The whole devices of each job."""
    resident_start: Ints
    residents: Ints
    """The changeable jobs at home on each node."""
    job_rank: Ints
    job_size: Floats
    job_may_evict: Floats
    """The sizes that a waiting job's victims may sum to; 0 if it may not preempt."""


def compile_homes(resolved: Resolved, changeable: Bools, nodes: Nodes, task_start: Ints, present: Assignment) -> Homes:
    """Also gives `present` the devices of the changeable jobs' fractions."""
    listed, count = resolved.request.jobs, len(changeable)
    if not changeable.any():
        nobody, zeros = np.zeros(0, np.int64), np.zeros(count + 1, np.int64)
        residents = np.zeros(len(nodes.capacity) + 1, np.int64)
        unused = zeros[:count], np.zeros(count), np.zeros(count)
        return Homes(present.task_node, present.task_device, zeros, nobody, residents, nobody, *unused)
    held: list[int] = []
    held_count = np.zeros(count, np.int64)
    for job in np.flatnonzero(changeable).tolist():
        first, before = task_start.item(job), len(held)
        roles = {}
        for role in resolved.gangs[resolved.gang_of[job]].roles:
            roles[role.name] = first, role.amounts.get(GPU, 0) % WHOLE
            first += role.count
        for position, running in enumerate(listed[job].running):
            role_first, share = roles[running.role]
            base = nodes.device_start.item(present.task_node[role_first + running.rank])
            devices = [base + device for device in running.gpus or resolved.load.assumed.get((job, position), [])]
            if share:
                present.task_device[role_first + running.rank] = devices[0]
            else:
                held += devices
        held_count[job] = len(held) - before

    jobs = np.flatnonzero(changeable)
    tasks = np.diff(task_start)[jobs]
    pairs = np.unique(present.task_node[stretches(task_start[jobs], tasks)] * count + np.repeat(jobs, tasks))
    size = floats([gang.size for gang in resolved.gangs])[ints(resolved.gang_of)]
    preempts = floats([job.may_preempt and not job.running for job in listed])
    return Homes(
        home_node=present.task_node,
        home_device=present.task_device,
        held_start=starts(held_count),
        held_devices=ints(held),
        resident_start=starts(np.bincount(pairs // count, minlength=len(nodes.capacity))),
        residents=pairs % count,
        job_rank=ints(resolved.rank_of),
        job_size=size,
        job_may_evict=preempts * size * resolved.request.options.max_evicted_ratio * (1 + 1e-12),
    )


def release(room: Room, nodes: Nodes, shapes: Shapes, homes: Homes, jobs: Ints, shape: Ints, task_start: Ints) -> None:
    """Adds to the room what some jobs, each in its staying shape, hold."""
    role_counts = np.diff(shapes.shape_roles)[shape]
    roles = stretches(shapes.shape_roles[shape], role_counts)
    count = shapes.part_count[shapes.role_part[roles]]
    task = stretches(np.repeat(task_start[jobs], role_counts) + shapes.role_offset[roles], count)
    part = np.repeat(shapes.role_part[roles], count)
    np.add.at(room.free, homes.home_node[task], shapes.part_demand[part])
    shared = homes.home_device[task] != NONE
    np.add.at(room.device_free, device_of(homes.home_device[task[shared]]), shapes.part_share[part[shared]])
    room.device_free[homes.held_devices] = WHOLE
    room.free[:, GPUS] = np.diff(starts(room.device_free == WHOLE)[nodes.device_start])
