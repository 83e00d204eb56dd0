"""The state of shared devices that the kernels keep beside the room."""

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Floats, Ints
from placement.problem.assignment import NONE, device_of


class Tenancy:
    """The lists are empty unless `slowing`."""

    seat_loss: float
    job_slowdown: Floats
    """1 for a job that waits."""
    tenant_device: Ints
    """By task that has a workload and a seat, else `NONE`."""
    tenant_head: Ints
    tenant_next: Ints
    tenant_previous: Ints
    """Lists of those tasks, by device."""


def tenancy(problem: Problem) -> dict[str, object]:
    """With the tasks listed that no move touches."""
    seats, jobs = problem.seats, problem.jobs
    device = head = following = previous = seats.task_sharing[:0]
    if seats.slowing:
        seat = seats.of(problem.start, np.ones(len(jobs.job_form), np.bool_), jobs.task_start)
        fixed = np.repeat(jobs.job_fixed, np.diff(jobs.task_start)) | (seats.standing_seat != NONE)
        task = np.flatnonzero(fixed & (seat != NONE) & (seats.sharing_workload[seats.task_sharing] > 0))
        device, following, previous = (np.full(len(seat), NONE) for _ in range(3))
        device[task] = device_of(seat[task])
        task = task[np.argsort(device[task], kind="stable")]
        joined = np.flatnonzero(np.diff(device[task]) == 0)
        following[task[joined]], previous[task[joined + 1]] = task[joined + 1], task[joined]
        head, first = np.full(problem.nodes.device_start[-1], NONE), task[previous[task] == NONE]
        head[device[first]] = first
    return {
        "seat_loss": 0.0,
        "job_slowdown": np.ones(len(jobs.job_form)),
        "tenant_device": device,
        "tenant_head": head,
        "tenant_next": following,
        "tenant_previous": previous,
    }
