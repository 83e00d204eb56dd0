"""Starts a run from an earlier answer, or from as much of it as is still valid."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from placement.models.answer import Proposal
from placement.models.checker.eligibility import Eligibility, ineligible_tasks
from placement.models.checker.layout import Layout
from placement.models.checker.leavers import Leavers
from placement.models.checker.roster import AnyTask, Roster
from placement.models.checker.topology import misplaced_ranks
from placement.models.devices import device_count, take_lowest, take_named
from placement.models.leaving import without
from placement.models.resizing import stated_counts, with_counts
from placement.models.resolved import GPU, WHOLE, Resolved, RoleNeeds
from placement.problem import Problem
from placement.problem.assignment import NONE, SLOT_SHIFT, Assignment
from placement.solvers.run import Run


def adopt(run: Run) -> None:
    """Offers `request.warm_start`. Allocations that are stale, break a rule or no longer have room are dropped."""
    earlier = run.problem.resolved.request.warm_start
    if earlier is None or run.offer(eligible_only(run.problem, _still_valid(run.problem, earlier))):
        return
    # The board holds the offer. On a tie it wins, so that a cluster manager sees no needless change.
    if run.problem.changes_running and not run.board.complete(run.queue):
        return
    worth = run.board.worth()
    if worth.compare(run.worth, len(worth.terms)) == 0:
        run.best, run.worth = run.board.assignment(), worth


def eligible_only(problem: Problem, assignment: Assignment) -> Assignment:
    """Without the jobs that are on nodes closed to them, as by a reservation."""
    shapes, first = problem.shapes, problem.jobs.task_start
    task, part = shapes.tasks_of(
        assignment.job_shape, first, ~problem.jobs.job_fixed & ~shapes.shape_stays[assignment.job_shape]
    )
    task, part = task[free := shapes.part_pinned[part] == NONE], part[free]
    node, job_shape = assignment.task_node[task], assignment.job_shape.copy()
    refused = task[shapes.eligible[shapes.part_eligible[part], node >> 3] >> (node & 7) & 1 == 0]
    job_shape[np.searchsorted(first, refused, side="right") - 1] = NONE
    return replace(assignment, job_shape=job_shape)


def _still_valid(problem: Problem, earlier: Proposal) -> Assignment:
    leavers, changeable = Leavers(problem.resolved, earlier), problem.changeable
    leaving = [job for job in leavers.evicted if changeable.job_evictable[job]]
    leaving += [job for job in leavers.moved if changeable.job_movable[job]]
    resolved = without(problem.resolved, {job: leavers.held[job] for job in leaving})
    # A job that stays where it runs keeps its size here, since the load has just those ranks.
    counts = {job: count for job, count in stated_counts(resolved, earlier).items() if job not in resolved.load.nodes}
    resolved = with_counts(resolved, counts)
    assignment = (problem.present if problem.changes_running else problem.present_sizes).copy()
    assignment.job_shape[leaving] = NONE
    position = problem.tree.position
    room = _Room(resolved)
    # As in the checker, tasks that name their devices get them first.
    for job, tasks in sorted(_lawful(resolved, earlier), key=lambda entry: not any(task.gpus for task in entry[1])):
        form = problem.jobs.job_least.item(job)
        form += resolved.gangs[resolved.gang_of[job]].counts.index(counts[job]) if job in counts else 0
        if form > problem.jobs.job_most[job]:
            continue
        roles = [role for role in resolved.gangs[resolved.gang_of[job]].roles for _ in range(role.count)]
        listed = [resolved.fleet.index[task.node] for task in tasks]
        if (devices := room.take(roles, listed, tasks)) is None:
            continue
        first = problem.jobs.task_start.item(job)
        if resolved.sharing:
            devices = list(map(_stated_seat, roles, tasks, devices))
        for task, (node, device) in enumerate(zip(position[listed].tolist(), devices, strict=True), start=first):
            assignment.task_node[task] = node
            assignment.task_device[task] = NONE if device == NONE else problem.nodes.device_start[node] + device
        models = {resolved.fleet.models[node] for role, node in zip(roles, listed, strict=True) if GPU in role.amounts}
        assignment.job_shape[job] = _shape(problem, form, models)
    return assignment


def _stated_seat(role: RoleNeeds, task: AnyTask, device: int) -> int:
    """The kernel judges a seat that is stated in full, and chooses any other."""
    is_instance = bool(role.sharing and role.sharing.mig)
    if task.gpus != [device] or is_instance != (task.mig_start is not None):
        return NONE
    return device + ((task.mig_start or 0) << SLOT_SHIFT)


def _lawful(resolved: Resolved, earlier: Proposal) -> Iterator[tuple[int, list[AnyTask]]]:
    """The waiting jobs that the answer places whole and by their own rules, with their tasks in order."""
    roster = Roster(resolved, earlier)
    layout = Layout(resolved, roster.started, roster.nodes, whole_cluster=False)
    broken = {each.job for each in chain(ineligible_tasks(layout, Eligibility(layout)), misplaced_ranks(layout))}
    remaining = iter(roster.tasks)
    for job in roster.started:
        tasks = list(islice(remaining, sum(role.count for role in resolved.gangs[resolved.gang_of[job]].roles)))
        if resolved.request.jobs[job].name not in broken and not resolved.gangs[resolved.gang_of[job]].holds:
            yield job, tasks


def _shape(problem: Problem, form: int, models: set[str]) -> int:
    """The one held to the only model in use, if there is such a shape. Otherwise the first, which takes any model."""
    offered = problem.shapes.of_form(form)
    offered = offered[int(problem.shapes.shape_stays[offered[0]]) :]
    held = (shape for shape in offered[1:] if models == {problem.nodes.models[problem.shapes.shape_model[shape]]})
    return next(held, offered[0])


class _Room:
    """What is taken of each node, by its index in the fleet, as the earlier allocations are put back one by one."""

    def __init__(self, resolved: Resolved) -> None:
        self._capacity = resolved.fleet.capacity
        self._taken, self._shares = dict(resolved.load.taken), dict(resolved.load.devices)

    def take(self, roles: Sequence[RoleNeeds], nodes: Sequence[int], tasks: Sequence[AnyTask]) -> list[int] | None:
        """Takes all or nothing. For each task: the device of its fraction, or `NONE`."""
        taken = {node: dict(self._taken.get(node, ())) for node in set(nodes)}
        shares = {
            node: list(self._shares.get(node) or [0] * (self._capacity[node].get(GPU, 0) // WHOLE)) for node in taken
        }
        devices = []
        for role, node, task in zip(roles, nodes, tasks, strict=True):
            for name, amount in role.amounts.items():
                taken[node][name] = taken[node].get(name, 0) + amount
                if taken[node][name] > self._capacity[node].get(name, 0):
                    return None
            if (device := _take_devices(shares[node], role.amounts.get(GPU, 0), task.gpus)) is None:
                return None
            devices.append(device)
        self._taken |= taken
        self._shares |= shares
        return devices


def _take_devices(shares: list[int], amount: int, named: list[int]) -> int | None:
    """The named devices if they still have room, else any others: the node matters more than the number."""
    before = shares.copy()
    if len(named) != device_count(amount) or not take_named(shares, named, amount):
        shares[:] = before
        if not take_lowest(shares, amount):
            return None
    return next(device for device, share in enumerate(shares) if share != before[device]) if amount % WHOLE else NONE
