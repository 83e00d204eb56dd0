"""The part of a problem that a program decides, and how large the program may grow."""

from dataclasses import dataclass

import numpy as np

from placement.models.resolved import WHOLE
from placement.problem import Problem
from placement.problem.arrays import Ints, starts, stretches
from placement.problem.assignment import NONE
from placement.problem.eligibility import ANY_MODEL
from placement.problem.nodes import GPUS
from placement.solvers.board import Board
from placement.solvers.budget import Budget
from placement.solvers.linear.seats import Guest, most_seated


class OutOfReachError(Exception):
    """A program would be too large, or building it has used up its time."""


@dataclass
class Allowance:
    """Asked before each piece of a program is built. A program's *size* is about the number of its coefficients."""

    size: float
    budget: Budget

    def claim(self, size: float) -> None:
        self.size -= size
        if self.size < 0:
            raise OutOfReachError
        if self.budget.seconds == 0:
            self.budget.note_hurried()
            raise OutOfReachError


class Scope:
    """Some jobs, to be placed on some nodes. Every job that the board holds stays where it is."""

    def __init__(self, board: Board, jobs: Ints, nodes: Ints, *, growing: bool = False) -> None:
        """`jobs` are waiting on the board, and `nodes` ascend. The board must not change until a program is built."""
        self.board, self.jobs, self.nodes = board, jobs, nodes
        self.problem: Problem = board.problem
        self._growing = growing
        self._units: dict[int, Ints] = {}

    def forms(self, job: int) -> range:
        """Its sizes. Unless the scope is `growing` there is only the least, which fits wherever another does."""
        jobs = self.problem.jobs
        return range(jobs.job_least[job], (jobs.job_most if self._growing else jobs.job_least)[job] + 1)

    def shapes(self, form: int) -> range:
        """Those of a form that place it anew, and that no other covers."""
        shapes = self.problem.shapes
        offered = shapes.of_form(form)[int(shapes.shape_stays[shapes.form_shapes[form]]) :]
        return offered[:1] if offered and shapes.shape_model[offered[0]] == ANY_MODEL else offered

    def units(self, part: int) -> Ints:
        """By node of the scope: the most that it could take of a part, in runs of the tasks that must share a node."""
        if part not in self._units:
            self._units[part] = self._count_units(part)
        return self._units[part]

    def _count_units(self, part: int) -> Ints:
        shapes, tree = self.problem.shapes, self.problem.tree
        free, demand, share = self.board.state.free[self.nodes], shapes.part_demand[part], shapes.part_share[part]
        most = min(shapes.part_count[part], shapes.part_most[part, tree.node_level])
        tasks = (free[:, demand > 0] // demand[demand > 0]).min(axis=1, initial=most)
        if share:
            gpus = self.problem.nodes.capacity[self.nodes, GPUS]
            devices = stretches(self.problem.nodes.device_start[self.nodes], gpus)
            left = self.board.state.device_free[devices]
            held = left // share
            if self.problem.seats.seating:
                guest, kind = Guest(share, shapes.part_sharing[part]), self.problem.nodes.node_kind[self.nodes]
                held = most_seated(self.board, guest, np.repeat(kind, gpus), devices).sum(axis=1)
            on_shared, on_untouched, untouched = (
                np.diff(starts(each)[starts(gpus)])
                for each in (held * (left < WHOLE), held * (left == WHOLE), left == WHOLE)
            )
            tasks = np.minimum(tasks, on_shared + free[:, GPUS] * on_untouched // np.maximum(untouched, 1))
        if (row := shapes.part_crowd[part]) != NONE:
            left = shapes.part_most[part] - shapes.crowd[row, tree.domain_of[self.nodes]]
            tasks = np.minimum(tasks, left.min(axis=1).clip(0))
        if (first := shapes.part_pinned[part]) == NONE:
            tasks *= shapes.allowed(shapes.part_eligible[part], tree.node_count)[self.nodes]
        else:
            hosts = shapes.held_node[first:][: shapes.part_count[part]]
            tasks = np.minimum(tasks, np.bincount(hosts, minlength=tree.node_count)[self.nodes])
        if self.problem.markers.marking:
            tasks *= self.board.bars(part)[self.nodes] == NONE
        units: Ints = tasks // shapes.part_unit[part, tree.node_level]
        return units
