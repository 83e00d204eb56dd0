"""Python's handle on the compiled state."""

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Ints, starts
from placement.problem.assignment import Assignment
from placement.problem.nodes import Room
from placement.solvers.kernel import filling, marking, numbering, surveying
from placement.solvers.kernel.compiling import interpreted
from placement.solvers.kernel.state import GOODPUT, WAITED, create_state
from placement.solvers.kernel.terms import objective_of, tidiness_of
from placement.solvers.prices import Prices
from placement.solvers.scores import Worth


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
        filling.load(self.state, assignment.job_shape, assignment.task_node, assignment.task_device, pricing)

    def fill(self, order: Ints, shapes: Ints | None = None) -> None:
        """Starts each waiting job of `order` that has a place. `shapes`, by job, leaves it no choice of shape."""
        thrifty = self.problem.minimises_cost and bool(self.problem.nodes.node_cost.any())
        filling.fill(self.state, order, order[:0] if shapes is None else shapes, thrifty)

    def assignment(self) -> Assignment:
        return Assignment(self.state.job_shape, self.state.task_node, self.state.task_device).copy()

    def worth(self) -> Worth:
        state = self.state
        later = state.totals[WAITED], interpreted(objective_of)(state), interpreted(tidiness_of)(state)
        return Worth(np.append(state.admitted, later), state.totals.item(GOODPUT))

    def survey(self, jobs: Ints, table: Ints) -> None:
        surveying.survey_jobs(self.state, jobs, table)

    def bars(self, part: int) -> Ints:
        """By node: a marker by which the jobs on the board keep the part off it, or `NONE`."""
        bars = np.empty(self.problem.tree.node_count, np.int64)
        marking.list_bars(self.state, part, bars)
        return bars

    def device_numbers(self, tasks: Ints, wanted: Ints) -> Ints:
        """The `wanted` devices of each of some placed tasks, one after another."""
        numbers = np.empty(starts(wanted)[-1], np.int64)
        numbering.number_devices(self.state, tasks, wanted, np.zeros(self.problem.tree.node_count, np.int64), numbers)
        return numbers
