"""Python's handle on the compiled state."""

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Bools, Ints, starts
from placement.problem.assignment import Assignment
from placement.problem.nodes import Room
from placement.solvers.kernel import entries, marking, numbering
from placement.solvers.kernel.compiling import interpreted
from placement.solvers.kernel.state import GOODPUT, MOVED, WAITED, create_state
from placement.solvers.kernel.terms import objective_of, tidiness_of
from placement.solvers.prices import Prices
from placement.solvers.scores import Worth

_NO_JOBS, _NO_TABLE = np.zeros(0, np.int64), np.zeros((0, 0), np.int64)
_NOWHERE = Assignment(_NO_JOBS, _NO_JOBS, _NO_JOBS)


class Board:
    """A cluster on which jobs are tried out."""

    def __init__(self, problem: Problem, prices: Prices, room: Room | None = None) -> None:
        self.problem = problem
        self.state = create_state(problem, room or problem.room, prices)

    def set_prices(self, prices: Prices) -> None:
        """They take effect at the next `load`."""
        for name, values in vars(prices).items():
            getattr(self.state, name)[:] = values

    def load(self, assignment: Assignment, *, pricing: bool = True) -> None:
        """Without `pricing`, links are ignored, and only admission and cost are right."""
        self._act(entries.LOAD if pricing else entries.LOAD_UNPRICED, towards=assignment)

    def fill(self, order: Ints, shapes: Ints | None = None) -> None:
        """Starts each waiting job of `order` that has a place. `shapes`, by job, leaves it no choice of shape."""
        self._act(entries.FILL, order, _NOWHERE if shapes is None else Assignment(shapes, _NO_JOBS, _NO_JOBS))

    def complete(self, queue: Ints, *, displacing: bool = True) -> bool:
        """Starts whatever else it can, and undoes needless evictions and moves. False if the result is unlawful.

        `queue` has every job in play, in order of tier.
        """
        if self.problem.changes_running:
            return bool(self._act(entries.DISPLACE_AND_VET if displacing else entries.VET, queue))
        self.fill(queue)
        return True

    def refutes(self, assignment: Assignment, queue: Ints) -> bool:
        """Whether it certainly has an eviction or a move that is not needed."""
        self.load(assignment, pricing=False)
        self.complete(queue, displacing=False)
        return bool(self.state.refuted)

    def grow(self, jobs: Ints, towards: Assignment) -> None:
        """Gives elastic jobs the extra workers that they have in `towards`, and more."""
        self._act(entries.GROW, jobs, towards)

    def anneal(self, moves: int, work: int, temperature: float, target: float) -> int:
        """After `annealing.begin_stage`. Returns how many moves it made."""
        state = self.state
        state.batch_moves, state.batch_work, state.temperature, state.target = moves, work, temperature, target
        return self._act(entries.ANNEAL)

    def _act(self, action: int, jobs: Ints = _NO_JOBS, towards: Assignment = _NOWHERE, table: Ints = _NO_TABLE) -> int:
        return entries.act(self.state, action, jobs, towards.job_shape, towards.task_node, towards.task_device, table)

    def assignment(self) -> Assignment:
        state = self.state
        job_for = state.job_for.copy() if state.changing else None
        return Assignment(state.job_shape, state.task_node, state.task_device, job_for).copy()

    def worth(self) -> Worth:
        state = self.state
        later = state.totals[WAITED], interpreted(objective_of)(state), interpreted(tidiness_of)(state)
        return Worth(np.append(state.admitted, later), state.totals.item(GOODPUT), state.totals.item(MOVED))

    def survey(self, jobs: Ints, table: Ints) -> None:
        self._act(entries.SURVEY, jobs, table=table)

    def bars(self, part: int) -> Ints:
        """By node: a marker by which the jobs on the board keep the part off it, or `NONE`."""
        bars = np.empty(self.problem.tree.node_count, np.int64)
        marking.list_bars(self.state, part, bars)
        return bars

    def device_numbers(self, tasks: Ints, wanted: Ints, last: Bools | None = None) -> Ints:
        """The `wanted` devices of each of some placed tasks, one after another. Those marked `last` are avoided."""
        numbers = np.empty(starts(wanted)[-1], np.int64)
        last = np.zeros(len(self.state.device_free), np.bool_) if last is None else last
        numbering.number_devices(
            self.state, tasks, wanted, last, np.zeros(self.problem.tree.node_count, np.int64), numbers
        )
        return numbers
