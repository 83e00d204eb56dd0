"""Our rewrites of the baselines in the PD-ORS and GADGET papers. Each decides once a slot, and places by best fit."""

import heapq
from collections.abc import Callable

import numpy as np

from placement.models.request import Request
from placement.models.timed import resolve_timed
from placement.problem.assignment import NONE
from placement.scheduling.floor import Floor
from placement.scheduling.methods.pd_ors import worker_ladder
from placement.scheduling.slotted.slots import Slots, run_until

Rule = Callable[[Floor], None]


def fifo(floor: Floor) -> None:
    """In order of arrival, without preemption. A job that does not fit is passed."""
    floor.start(floor.active, floor.menu.job_sizes[floor.active + 1] - 1)


def tiresias(floor: Floor) -> None:
    """Least attained service first. With one size and one speed for each job, that is the least work done."""
    clock, jobs = floor.clock, floor.active
    jobs = jobs[np.argsort((clock.job_work - clock.job_left)[jobs], kind="stable")]
    floor.stop(jobs)
    floor.start(jobs, floor.menu.job_sizes[jobs + 1] - 1)


def drf(floor: Floor) -> None:
    """The job with the least dominant share takes its next size, while the pooled resources last."""
    problem, menu, jobs = floor.problem, floor.menu, floor.active.tolist()
    pool = problem.room.free.sum(axis=0)
    shares = problem.shapes.form_demand[problem.jobs.job_form[menu.size_variants[:-1]]] / pool
    left, sizes = np.ones(len(pool)), dict.fromkeys(jobs, NONE)
    queue = [(0.0, place, job, menu.job_sizes[job]) for place, job in enumerate(jobs)]
    while queue:
        _, place, job, size = heapq.heappop(queue)
        extra = shares[size] - (shares[size - 1] if sizes[job] != NONE else 0)
        if (extra <= left + 1e-9).all():
            left, sizes[job] = left - extra, size
            if size + 1 in menu.of_job(job):
                heapq.heappush(queue, (shares[size].max(), place, job, size + 1))
    floor.stop(jobs)
    for job, size in sizes.items():
        while size in menu.of_job(job) and not floor.start([job], [size]).item():
            size -= 1


def utility_under(rule: Rule, request: Request, most_workers: int | None = None) -> float:
    """With `most_workers`, each job is cut to a number of workers drawn from 1 to that."""
    timed = resolve_timed(request)
    sizes = [worker_ladder(timed, job, np.inf) for job in timed.jobs]
    if most_workers:
        drawn = np.random.default_rng(0).integers(1, most_workers + 1, len(sizes))
        sizes = [[size for size in ladder if size[0] <= most] for ladder, most in zip(sizes, drawn, strict=True)]
    floor, slots, slot = Floor(timed, sizes), Slots(request.options.slot_s), 0
    while run_until(floor, slots.start_s(slot)):
        rule(floor)
        slot += 1
    return floor.timetable().utility
