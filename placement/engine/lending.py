"""Puts the sizes of running elastic jobs in play, and describes what became of them."""

import numpy as np
from msgspec.structs import replace

from placement.models.answer import Allocation
from placement.models.holding import running_devices
from placement.models.lending import lenders
from placement.models.resolved import Resolved
from placement.problem import Problem, compile_problem
from placement.problem.arrays import Ints, ints
from placement.problem.sizes import lending
from placement.solvers.board import Board
from placement.solvers.run import Run


def run_with_sizes(resolved: Resolved) -> Run:
    """Growth is part of this run only if nothing is given back, repaired or reserved. Else it is a step of its own."""
    if not any(gang.counts for gang in resolved.gangs):
        return Run(compile_problem(resolved))
    repairs = any(resolved.gangs[resolved.gang_of[index]].counts for index in resolved.load.damaged)
    run = Run(compile_problem(lending(replace(resolved, growing=not repairs), ())))
    if run.best.placed.all():
        return run
    starving = len(run.problem.jobs.starving) > 0
    lent = lending(replace(resolved, growing=False), lenders(resolved))
    if not (lent.load.resizing or starving):
        return run
    giving = Run(compile_problem(lent))
    return run if run.best.placed[giving.hopeful()].all() and not starving else giving


def without_unchanged(problem: Problem, started: list[int], allocations: list[Allocation]) -> list[Allocation]:
    """Leaves out the running jobs that keep their size."""
    resizing, jobs = problem.resolved.load.resizing, problem.resolved.request.jobs
    return [
        each
        for job, each in zip(started, allocations, strict=True)
        if job not in resizing or len(jobs[job].running) != len(each.tasks)
    ]


def keep_own_devices(board: Board, task: Ints, wanted: Ints, numbers: Ints) -> Ints:
    """Renumbers devices that nothing fixed uses, so that the extra workers which stay have the ones that they have now.

    `numbers` has the `wanted` devices of each task, one after another.
    """
    problem, state = board.problem, board.state
    own: dict[int, list[int]] = {}
    for job in problem.resolved.load.resizing:
        gang, devices = problem.shapes.gangs[state.job_form[job]], running_devices(problem.resolved, job)
        role = gang.roles[-1]
        first = problem.jobs.task_start.item(job) + problem.shapes.form_tasks.item(state.job_form[job]) - role.count
        own |= {first + rank: devices[role.name, rank] for rank in gang.lent or () if rank < role.count}
    if not own:
        return numbers
    base = problem.nodes.device_start[np.repeat(state.task_node[task], wanted)]
    given = base + numbers
    stays = np.repeat(np.isin(task, list(own)), wanted)
    right = base[stays] + ints([device for each in task.tolist() for device in own.get(each, ())])
    renamed = np.arange(len(state.device_free))
    renamed[given[stays]] = right
    # Both differences ascend node by node, and have as many devices on each.
    renamed[np.setdiff1d(right, given[stays])] = np.setdiff1d(given[stays], right)
    return ints(renamed[given] - base)
