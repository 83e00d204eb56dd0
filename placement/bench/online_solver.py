"""Our solver as an online policy."""

import numpy as np

from placement.bench.pods import Pod
from placement.models.resolved import Resolved
from placement.problem import compile_problem
from placement.problem.arrays import ints
from placement.problem.assignment import NONE
from placement.solvers.board import Board
from placement.solvers.prices import learn_prices, price_room


class SolverPolicy:
    """Does what `solve` does with a request that lists the placed pods as running and one pod as waiting.

    Reading and checking such a request anew for every pod would take most of the time, so the cluster is compiled
    once and only its load changes. The prices know only the pods that such a request would list.
    """

    def __init__(self, trace: Resolved) -> None:
        self._problem = compile_problem(trace)
        self._board = Board(self._problem, learn_prices(self._problem))
        self._example = dict(zip(trace.gang_of, range(len(trace.gang_of)), strict=True))
        self._placed = np.zeros(len(self._problem.shapes.form_gang), np.int64)

    def place(self, pod: Pod) -> tuple[int, list[int]] | None:
        problem, board, state = self._problem, self._board, self._board.state
        job = self._example[pod.gang]
        waiting = np.zeros_like(self._placed)
        waiting[problem.jobs.job_form[job]] = 1
        board.set_prices(price_room(problem, state, self._placed + waiting, waiting))
        board.load(problem.start, pricing=False)
        board.fill(ints([job]))
        if state.job_shape[job] == NONE:
            return None
        task = problem.jobs.task_start[job : job + 1]
        node, part = (
            state.task_node[task[0]],
            problem.shapes.role_part[problem.shapes.shape_roles[state.job_shape[job]]],
        )
        devices = board.device_numbers(task, problem.shapes.part_devices[[part]])

        # The pod becomes part of the load, and its job is free to stand for the next one like it.
        free, device_free = state.free[node].copy(), state.device_free.copy()
        if not problem.shapes.part_share[part]:
            device_free[problem.nodes.device_start[node] + devices] = 0
        board.load(problem.start, pricing=False)
        state.free[node], state.device_free[:], state.hosting[node] = free, device_free, True
        self._placed += waiting
        return problem.tree.listed_as.item(node), devices.tolist()
