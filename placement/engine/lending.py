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
    """Extra workers are lent only if some job might start, or be owed room."""
    lent = lenders(resolved) if len(resolved.load.nodes) < len(resolved.gang_of) else set()
    run = Run(compile_problem(lending(resolved, lent)))
    resizing = run.problem.resolved.load.resizing
    if (
        run.problem.shapes.form_shed.any()
        and not len(run.problem.jobs.starving)
        and resizing.keys() >= set(run.hopeful().tolist())
    ):
        return Run(compile_problem(lending(resolved, ())))
    return run


def describe_resizes(problem: Problem, started: list[int], allocations: list[Allocation]) -> list[Allocation]:
    """Leaves out the running jobs that keep their size, and makes new tasks wait for what is given back."""
    resolved = problem.resolved
    if not resolved.load.resizing:
        return allocations
    givers: dict[str, dict[str, None]] = {}
    unchanged = set()
    for job, allocation in zip(started, allocations, strict=True):
        if job in resolved.load.resizing:
            running = resolved.request.jobs[job].running
            if len(running) == len(allocation.tasks):
                unchanged.add(job)
            kept = {(task.role, task.rank) for task in allocation.tasks}
            for task in running:
                if (task.role, task.rank) not in kept:
                    givers.setdefault(task.node, {})[allocation.job] = None

    def waiting(job: int, allocation: Allocation) -> Allocation:
        running = {(task.role, task.rank, task.node) for task in resolved.request.jobs[job].running}
        nodes = (task.node for task in allocation.tasks if (task.role, task.rank, task.node) not in running)
        names = [*allocation.after, *(name for node in nodes for name in givers.get(node, ()))]
        return replace(allocation, after=list(dict.fromkeys(names)))

    return [waiting(job, each) for job, each in zip(started, allocations, strict=True) if job not in unchanged]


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
