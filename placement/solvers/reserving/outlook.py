"""The cluster as it will be when some jobs have started, and later when some have ended."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from placement.models.draws import on_model
from placement.models.releasing import held_by
from placement.models.resolved import GPU, WHOLE
from placement.problem import Problem
from placement.problem.arrays import Bools, Floats, Ints, classes, floats, ints, starts
from placement.problem.assignment import NONE, Assignment
from placement.problem.markers import standing_marks
from placement.problem.nodes import GPUS, Room, amounts_table
from placement.problem.power import summed_by_domain
from placement.solvers.board import Board
from placement.solvers.prices import Prices
from placement.solvers.reserving.spending import Spending
from placement.solvers.run import Run


@dataclass(frozen=True)
class Holdings:
    """What some tasks hold, as arrays, so that any set of jobs is quickly taken away."""

    job: Ints
    node: Ints
    amounts: Ints
    share: Ints
    """The thousandths of each of its devices."""
    draw: Ints
    device_count: Ints
    devices: Ints
    """Their numbers on the node, task after task."""

    def of(self, jobs: Bools) -> "Holdings":
        kept = jobs[self.job]
        by_task = {name: column[kept] for name, column in vars(self).items() if name != "devices"}
        return Holdings(**by_task, devices=self.devices[np.repeat(kept, self.device_count)])

    def joined(self, other: "Holdings") -> "Holdings":
        return Holdings(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


def running_holdings(problem: Problem) -> Holdings:
    """Of the running jobs, and the ranks that the damaged and the elastic keep."""
    held = list(held_by(problem.resolved, problem.resolved.load.hosts))
    draws = [on_model(gang.draws or {"": 0}, "") for gang in problem.resolved.gangs]
    return Holdings(
        job=ints([job for job, _, _, _ in held]),
        node=problem.tree.position[ints([node for _, node, _, _ in held])],
        amounts=amounts_table([amounts for _, _, amounts, _ in held], problem.nodes.resources),
        share=np.minimum(ints([amounts.get(GPU, 0) for _, _, amounts, _ in held]), WHOLE),
        draw=ints([draws[problem.resolved.gang_of[job]] * amounts.get(GPU, 0) for job, _, amounts, _ in held]),
        device_count=ints([len(devices) for _, _, _, devices in held]),
        devices=ints([device for _, _, _, devices in held for device in devices]),
    )


class Outlook:
    """`problem` is the run's once `settled` is carried out, with every job that then runs fixed."""

    def __init__(self, run: Run, running: Holdings, spent: Spending, settled: Assignment) -> None:
        problem, board, shapes, jobs = run.problem, run.board, run.problem.shapes, run.problem.jobs
        self._run, self.prices = run, run.prices
        self._at_home = problem.changeable.either & settled.placed & shapes.shape_stays[settled.job_shape]
        board.load(settled, pricing=False)
        task, part = shapes.tasks_of(settled.job_shape, jobs.task_start, ~jobs.job_fixed & ~self._at_home)
        started = Holdings(
            job=board.state.task_job[task],
            node=settled.task_node[task],
            amounts=shapes.part_demand[part],
            share=np.where(shapes.part_share[part] > 0, shapes.part_share[part], WHOLE),
            draw=shapes.part_draw[part],
            device_count=shapes.part_devices[part],
            devices=board.device_numbers(task, shapes.part_devices[part]),
        )
        unmoved = ~problem.changeable.either | self._at_home
        self._held = running.of(unmoved).joined(started)
        self._spent = spent.of(unmoved).with_started(
            problem, settled, settled.placed & ~jobs.job_fixed & ~self._at_home
        )
        device_free, hosting = board.state.device_free.copy(), problem.room.hosting | (board.state.node_head != NONE)
        # The board only counts the whole GPUs of a job that starts, and a room says which they are.
        self._give_back(device_free, started, -WHOLE * (started.share == WHOLE))
        self._seated, everyone = board.assignment(), np.ones(len(jobs.job_form), np.bool_)
        marked = self._marks(everyone)
        room = replace(
            problem.room,
            free=board.state.free.copy(),
            device_free=device_free,
            device_claims=self._claims(everyone),
            hosting=hosting,
            marked=marked,
            power_left=board.state.power_left.copy(),
        )
        self.problem = self._fixing(settled, room)

    def with_changes(self) -> Problem:
        """As `problem`, but the running jobs that `settled` leaves at home may still be evicted or moved."""
        if not self._at_home.any():
            return self.problem
        settled, run = self.problem.present, self._run
        start = replace(settled, job_shape=np.where(self._at_home, NONE, settled.job_shape))
        run.board.load(start, pricing=False)
        hosting = run.problem.room.hosting | (run.board.state.node_head != NONE)
        room = replace(self.when_only(~self._at_home).room, hosting=hosting)
        return replace(self._fixing(start, room), present=settled)

    def _fixing(self, start: Assignment, room: Room) -> Problem:
        """The run's board must hold `start`."""
        problem, jobs = self._run.problem, self._run.problem.jobs
        # The search brings back the residents of a node, so those that are fixed or have left are none.
        homes, still = problem.homes, (self._at_home & ~start.placed)[problem.homes.residents]
        return replace(
            problem,
            homes=replace(homes, residents=homes.residents[still], resident_start=starts(still)[homes.resident_start]),
            jobs=replace(
                jobs,
                job_fixed=start.placed,
                job_most=np.where(start.placed, jobs.job_least, jobs.job_most),
                job_kind=classes([jobs.job_kind, start.placed])[1],
            ),
            budgets=replace(problem.budgets, budget_left=self._run.board.state.budget_left.copy()),
            room=room,
            # With `job_for` the state would have another layout, for which every kernel is compiled again.
            start=replace(start, job_for=None),
            present=start,
        )

    def when_only(self, staying: Bools, waiting: int | None = None) -> Problem:
        """With the room and the budgets that are free once all other jobs but a `waiting` one have ended."""
        staying = staying | (np.arange(len(staying)) == waiting)
        now, held, ended = self.problem.room, self._held, ~staying[self._held.job]
        free, device_free = now.free.copy(), now.device_free.copy()
        np.add.at(free, held.node[ended], held.amounts[ended])
        self._give_back(device_free, held, held.share * ended)
        free[:, GPUS] = np.diff(starts(device_free == WHOLE)[self.problem.nodes.device_start])
        room = replace(
            now,
            free=free,
            device_free=device_free,
            device_claims=self._claims(staying),
            marked=self._marks(staying),
            power_left=now.power_left + _drawn(self.problem, held.node[ended], held.draw[ended]),
        )
        budgets = replace(self.problem.budgets, budget_left=self._spent.of(staying).left())
        return replace(self.problem, room=room, budgets=budgets)

    def rivals(self, shape: int) -> Ints:
        """The jobs that spend a budget of which too little is left for a shape."""
        budgets = self.problem.budgets
        return self._spent.spenders([each for each, need in budgets.charges(shape) if need > budgets.budget_left[each]])

    def burden(self, weight: Floats, resources: Bools) -> Floats:
        """By node: the shares of these resources that each job takes there, times the job's `weight`."""
        held, capacity = self._held, self.problem.nodes.capacity
        amounts = floats(held.amounts)
        amounts[:, GPUS] = held.share * held.device_count / WHOLE
        taken = (amounts / np.maximum(capacity[held.node], 1))[:, resources].sum(axis=1)
        # Equal loads must compare equal in whatever order they were added up.
        return floats(np.round(np.bincount(held.node, taken * weight[held.job], len(capacity)), 6))

    def _give_back(self, device_free: Ints, held: Holdings, share: Ints) -> None:
        first = np.repeat(self._run.problem.nodes.device_start[held.node], held.device_count)
        np.add.at(device_free, first + held.devices, np.repeat(share, held.device_count))

    def _claims(self, jobs: Bools) -> Ints:
        problem = self._run.problem
        if not problem.seats.seating:
            return problem.room.device_claims
        return problem.seats.claims(problem.nodes, problem.seats.of(self._seated, jobs, problem.jobs.task_start))

    def _marks(self, jobs: Bools) -> Ints:
        problem = self._run.problem
        if not problem.markers.marking:
            return problem.room.marked
        tasks = jobs[self._held.job]
        forms, nodes = problem.jobs.job_form[self._held.job[tasks]], self._held.node[tasks]
        return standing_marks(problem.resolved, problem.tree, problem.markers, forms, nodes)


def _drawn(problem: Problem, nodes: Ints, draws: Ints) -> Ints:
    """Shaped like `Room.power_left`."""
    return summed_by_domain(problem.tree, nodes, draws) if problem.resolved.power else ints([])


class Place(NamedTuple):
    shape: int
    nodes: Ints
    """Those of the ranks that are not held."""
    drawn: Ints
    """The power that they need, by domain."""


def place_of(problem: Problem, assignment: Assignment | None, job: int) -> Place | None:
    if assignment is None or assignment.job_shape[job] == NONE:
        return None
    alone = np.arange(len(assignment.job_shape)) == job
    tasks, parts = problem.shapes.tasks_of(assignment.job_shape, problem.jobs.task_start, alone)
    nodes = assignment.task_node[tasks]
    return Place(
        assignment.job_shape.item(job), np.unique(nodes), _drawn(problem, nodes, problem.shapes.part_draw[parts])
    )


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
