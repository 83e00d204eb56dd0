"""The cluster as it will be when some jobs have started, and later when some have ended."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from placement.models.releasing import held_by
from placement.models.resolved import GPU, WHOLE
from placement.problem import Problem
from placement.problem.arrays import Bools, Floats, Ints, classes, floats, ints, starts
from placement.problem.assignment import NONE, Assignment
from placement.problem.markers import standing_marks
from placement.problem.nodes import GPUS, amounts_table
from placement.solvers.board import Board
from placement.solvers.prices import Prices
from placement.solvers.run import Run


@dataclass(frozen=True)
class Holdings:
    """What some tasks hold, as arrays, so that any set of jobs is quickly taken away."""

    job: Ints
    node: Ints
    amounts: Ints
    share: Ints
    """The thousandths of each of its devices."""
    device_count: Ints
    devices: Ints
    """Their numbers on the node, task after task."""


def running_holdings(problem: Problem) -> Holdings:
    """Of the fixed jobs, and the held ranks of the damaged."""
    held = list(
        held_by(problem.resolved, [*np.flatnonzero(problem.jobs.job_fixed).tolist(), *problem.resolved.load.damaged])
    )
    return Holdings(
        job=ints([job for job, _, _, _ in held]),
        node=problem.tree.position[ints([node for _, node, _, _ in held])],
        amounts=amounts_table([amounts for _, _, amounts, _ in held], problem.nodes.resources),
        share=np.minimum(ints([amounts.get(GPU, 0) for _, _, amounts, _ in held]), WHOLE),
        device_count=ints([len(devices) for _, _, _, devices in held]),
        devices=ints([device for _, _, _, devices in held for device in devices]),
    )


class Outlook:
    """`problem` is the run's, with the jobs that `settled` places fixed as if they ran."""

    def __init__(self, run: Run, running: Holdings, settled: Assignment) -> None:
        problem, board, shapes, jobs = run.problem, run.board, run.problem.shapes, run.problem.jobs
        self.prices = run.prices
        board.load(settled, pricing=False)
        task, part = shapes.tasks_of(settled.job_shape, jobs.task_start, ~jobs.job_fixed)
        started = Holdings(
            job=board.state.task_job[task],
            node=settled.task_node[task],
            amounts=shapes.part_demand[part],
            share=np.where(shapes.part_share[part] > 0, shapes.part_share[part], WHOLE),
            device_count=shapes.part_devices[part],
            devices=board.device_numbers(task, shapes.part_devices[part]),
        )
        self._held = Holdings(*map(np.concatenate, zip(vars(running).values(), vars(started).values(), strict=True)))
        self.problem = replace(
            problem,
            jobs=replace(jobs, job_fixed=settled.placed, job_kind=classes([jobs.job_kind, settled.placed])[1]),
            budgets=replace(problem.budgets, budget_left=board.state.budget_left.copy()),
            start=settled,
        )
        device_free, hosting = problem.room.device_free.copy(), problem.room.hosting.copy()
        self._give_back(device_free, started, -started.share)
        hosting[started.node] = True
        room = replace(problem.room, free=board.state.free.copy(), device_free=device_free, hosting=hosting)
        self.problem = replace(
            self.problem, room=replace(room, marked=self._marks(np.ones(len(jobs.job_form), np.bool_)))
        )

    def when_only(self, staying: Bools, waiting: int | None = None) -> Problem:
        """With the room that is free once all other jobs but a `waiting` one have ended. Budgets stay as they are."""
        staying = staying | (np.arange(len(staying)) == waiting)
        now, held, ended = self.problem.room, self._held, ~staying[self._held.job]
        free, device_free = now.free.copy(), now.device_free.copy()
        np.add.at(free, held.node[ended], held.amounts[ended])
        self._give_back(device_free, held, held.share * ended)
        free[:, GPUS] = np.diff(starts(device_free == WHOLE)[self.problem.nodes.device_start])
        return replace(self.problem, room=replace(now, free=free, device_free=device_free, marked=self._marks(staying)))

    def burden(self, weight: Floats, resources: Bools) -> Floats:
        """By node: the shares of these resources that each job takes there, times the job's `weight`."""
        held, capacity = self._held, self.problem.nodes.capacity
        amounts = floats(held.amounts)
        amounts[:, GPUS] = held.share * held.device_count / WHOLE
        taken = (amounts / np.maximum(capacity[held.node], 1))[:, resources].sum(axis=1)
        # Equal loads must compare equal in whatever order they were added up.
        return floats(np.round(np.bincount(held.node, taken * weight[held.job], len(capacity)), 6))

    def _give_back(self, device_free: Ints, held: Holdings, share: Ints) -> None:
        first = np.repeat(self.problem.nodes.device_start[held.node], held.device_count)
        np.add.at(device_free, first + held.devices, np.repeat(share, held.device_count))

    def _marks(self, jobs: Bools) -> Ints:
        problem = self.problem
        if not problem.markers.marking:
            return problem.room.marked
        tasks = jobs[self._held.job]
        forms, nodes = problem.jobs.job_form[self._held.job[tasks]], self._held.node[tasks]
        return standing_marks(problem.resolved, problem.tree, problem.markers, forms, nodes)


class Place(NamedTuple):
    shape: int
    nodes: Ints
    """Those of the ranks that are not held."""


def place_of(problem: Problem, assignment: Assignment | None, job: int) -> Place | None:
    if assignment is None or assignment.job_shape[job] == NONE:
        return None
    alone = np.arange(len(assignment.job_shape)) == job
    tasks, _ = problem.shapes.tasks_of(assignment.job_shape, problem.jobs.task_start, alone)
    return Place(assignment.job_shape.item(job), np.unique(assignment.task_node[tasks]))


class Trial:
    """Tries one waiting job on chosen nodes."""

    def __init__(self, problem: Problem, prices: Prices, job: int) -> None:
        self._problem, self._job = problem, job
        own = replace(problem.shapes, eligible=problem.shapes.eligible.copy())
        self._board = Board(replace(problem, shapes=own), prices)
        offered = own.of_form(problem.jobs.job_form.item(job))
        parts = own.role_part[own.shape_roles[offered.start] : own.shape_roles[offered.stop]]
        self._rows = np.unique(own.part_eligible[parts])

    def place(self, allowed: Bools | None = None) -> Place | None:
        board, eligible = self._board, self._problem.shapes.eligible[self._rows]
        board.state.eligible[self._rows] = (
            eligible if allowed is None else eligible & np.packbits(allowed, bitorder="little")
        )
        board.load(self._problem.start, pricing=False)
        board.fill(ints([self._job]))
        return place_of(self._problem, board.assignment(), self._job)
