"""A request as it would be once some changes have been carried out."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from placement.models.answer import Task
from placement.models.holding import running_devices
from placement.models.leaving import add_holdings
from placement.models.request import RunningTask
from placement.models.resizing import with_counts
from placement.models.resolved import GPU, WHOLE, Resolved
from placement.models.tenancy import running_starts


def running_tasks(resolved: Resolved, index: int) -> list[Task]:
    """A job's tasks on listed nodes, with their devices, role by role in rank order."""
    devices, starts = running_devices(resolved, index), running_starts(resolved, index)
    order = {role.name: position for position, role in enumerate(resolved.gangs[resolved.gang_of[index]].roles)}
    return [
        Task(task.role, task.rank, task.node, devices[task.role, task.rank], starts.get((task.role, task.rank)))
        for task in sorted(resolved.request.jobs[index].running, key=lambda task: (order[task.role], task.rank))
        if task.node in resolved.fleet.index
    ]


def as_running(task: Task) -> RunningTask:
    return RunningTask(role=task.role, rank=task.rank, node=task.node, gpus=task.gpus, mig_start=task.mig_start)


def not_among(tasks: Iterable[Task], others: Iterable[Task]) -> list[Task]:
    known = {(task.role, task.rank, task.node, task.mig_start, *task.gpus) for task in others}
    return [task for task in tasks if (task.role, task.rank, task.node, task.mig_start, *task.gpus) not in known]


def applied(resolved: Resolved, tasks_of: Mapping[int, Sequence[Task]]) -> Resolved:
    """Each of these jobs runs with just these tasks, which are a whole size in order. One without any waits."""
    if not tasks_of:
        return resolved
    fleet, load, jobs = resolved.fleet, resolved.load, list(resolved.request.jobs)
    taken, devices, nodes, counts = dict(load.taken), dict(load.devices), dict(load.nodes), {}
    gangs = resolved.gangs.copy()
    for index, tasks in tasks_of.items():
        gang, before = gangs[resolved.gang_of[index]], running_tasks(resolved, index)
        amounts = {role.name: role.amounts for role in gang.roles}
        for sign, changed in ((-1, not_among(before, tasks)), (1, not_among(tasks, before))):
            for task in changed:
                node = fleet.index[task.node]
                taken[node] = dict(taken.get(node, ()))
                shares = list(devices.get(node) or [0] * (fleet.capacity[node].get(GPU, 0) // WHOLE))
                add_holdings(taken[node], shares, [(amounts[task.role], task.gpus)], sign)
                if shares:
                    devices[node] = shares
        running = list(map(as_running, tasks))
        jobs[index], nodes[index] = replace(jobs[index], running=running), [fleet.index[task.node] for task in tasks]
        if not tasks:
            del nodes[index]
        elif gang.counts:
            counts[index] = tasks[-1].rank + 1
        if gang.holds:  # such a gang is this job's alone
            gangs[resolved.gang_of[index]] = replace(
                gang, roles=[replace(role, held=()) for role in gang.roles], holds=False
            )
    damaged = {index: on for index, on in load.damaged.items() if index not in tasks_of}
    assumed = {task: numbers for task, numbers in load.assumed.items() if task[0] not in tasks_of}
    load = replace(load, taken=taken, devices=devices, nodes=nodes, damaged=damaged, assumed=assumed)
    return with_counts(replace(resolved, request=replace(resolved.request, jobs=jobs), load=load, gangs=gangs), counts)


def cut_to(resolved: Resolved, counts: Mapping[int, int]) -> Resolved:
    """As if these running jobs had never grown past these counts of their elastic roles."""
    kept = {}
    for index, count in counts.items():
        if shed := resolved.gangs[resolved.gang_of[index]].roles[-1].count - count:
            kept[index] = running_tasks(resolved, index)[:-shed]
    return applied(resolved, kept)


def lean(resolved: Resolved, lenders: Iterable[int]) -> Resolved:
    """Without the extra workers of these running jobs."""
    return cut_to(resolved, {index: resolved.gangs[resolved.gang_of[index]].counts[0] for index in lenders})


def benched(resolved: Resolved, jobs: Collection[int]) -> Resolved:
    """No node may take a new task of these jobs."""
    gangs, gang_of, numbers = resolved.gangs.copy(), resolved.gang_of.copy(), dict[int, int]()
    nowhere = (("", frozenset[str]()),)
    for index in jobs:
        if (own := gang_of[index]) not in numbers:
            numbers[own] = len(gangs)
            gangs.append(replace(gangs[own], roles=[replace(role, selector=nowhere) for role in gangs[own].roles]))
        gang_of[index] = numbers[own]
    return replace(resolved, gangs=gangs, gang_of=gang_of)
