"""What each job could get if it were the only one waiting."""

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Ints, ints
from placement.problem.assignment import Assignment
from placement.problem.nodes import Room
from placement.solvers.board import Board
from placement.solvers.kernel.surveying import FEWEST, OUTCOME, RULED_OUT
from placement.solvers.prices import Prices


class Prospects:
    """Surveys each form once, when first asked, in one state of the cluster."""

    def __init__(self, problem: Problem, prices: Prices, assignment: Assignment, room: Room | None = None) -> None:
        self.problem, self.assignment, self.room = problem, assignment, room or problem.room
        self._prices = prices
        self._board: Board | None = None
        self._surveyed = np.zeros(len(problem.shapes.form_gang), np.bool_)
        self.table = np.zeros((len(problem.shapes.shape_form), FEWEST + problem.tree.node_level + 1), np.int64)

    @property
    def board(self) -> Board:
        if self._board is None:
            self._board = Board(self.problem, self._prices, self.room)
            self._board.load(self.assignment, pricing=False)
        return self._board

    def survey(self, jobs: Ints) -> Ints:
        """The table by shape, whose columns `kernel.surveying` names. Only these jobs' rows are sure to be filled."""
        new = jobs[~self._surveyed[self.problem.jobs.job_form[jobs]]]
        if len(new):
            forms, example = np.unique(self.problem.jobs.job_form[new], return_index=True)
            self.board.survey(new[example], self.table)
            self._surveyed[forms] = True
        return self.table

    def outcomes(self, jobs: Ints) -> Ints:
        """For each job, the best outcome of any shape."""
        return self._by_job(np.maximum, self.survey(jobs)[:, OUTCOME], jobs)

    def outcome(self, job: int) -> int:
        """As `outcomes`, without a pass over every form."""
        shapes = self.problem.shapes.of_form(self.problem.jobs.job_form.item(job))
        return int(self.survey(ints([job]))[shapes.start : shapes.stop, OUTCOME].max())

    def fewest(self, jobs: Ints) -> Ints:
        """By job and level: no placement spans fewer domains."""
        table = self.survey(jobs)
        spans = np.where(
            (table[:, OUTCOME] == RULED_OUT)[:, None] | self.problem.shapes.shape_stays[:, None],
            np.iinfo(np.int64).max,
            table[:, FEWEST:],
        )
        return self._by_job(np.minimum, spans, jobs)

    def settle(self, form: int, outcome: int) -> None:
        """Records what an exact method found for a form that the survey left undecided."""
        shapes = self.problem.shapes.of_form(form)
        outcomes = self.table[shapes.start : shapes.stop, OUTCOME]
        outcomes[outcomes != RULED_OUT] = outcome

    def _by_job(self, reduction: np.ufunc, by_shape: Ints, jobs: Ints) -> Ints:
        by_form: Ints = reduction.reduceat(by_shape, self.problem.shapes.form_shapes[:-1]) if len(jobs) else by_shape
        return by_form[self.problem.jobs.job_form[jobs]]
