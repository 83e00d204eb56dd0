"""One solve in progress: the best assignment so far, and what has been proved about the rest."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from placement.models.answer import OPTIMAL_GAP
from placement.problem import Problem
from placement.problem.arrays import Bools, Ints, ints
from placement.problem.assignment import NONE, Assignment
from placement.problem.nodes import empty_room
from placement.solvers.board import Board
from placement.solvers.kernel.surveying import RULED_OUT
from placement.solvers.peeling import peel
from placement.solvers.prices import learn_prices
from placement.solvers.prospects import Prospects
from placement.solvers.scores import Worth, lowered, reaches

UNBOUNDED = 1e300
_CHEAP_SURVEY = 1_000_000
_CLOSE_ENOUGH = 0.4 * OPTIMAL_GAP
"""With the default `tolerance` spent as well, the answer is still optimal."""


class Run:
    """Solvers `offer` assignments and `prove` bounds. It starts with the best-fit answer.

    The *terms* are admission at each tier, then seniority (Σ size × `waited_s`), then the objective; greater is better.
    `bounds[term]` holds for every valid answer that is at least as good as `best` on the terms before it. As `best`
    only improves, a bound once proved stays true.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.options = problem.resolved.request.options
        self.after_offer: Callable[[Assignment], None] | None = None
        """Is given `best`."""
        self.seniority_term = len(problem.jobs.tiers)
        self.objective_term = self.seniority_term + 1
        self.bounds = np.full(self.objective_term + 1, UNBOUNDED)
        self.prices = learn_prices(problem)
        self.board = Board(problem, self.prices)
        self.prospects = Prospects(problem, self.prices, problem.present if problem.changes_running else problem.start)
        """Each job's chances before this answer's changes."""
        self.best_prospects = self.prospects
        """Each job's chances if every job that may be evicted or moved were gone."""
        self.board.load(problem.start)
        self.start_worth = self.board.worth()
        """Of the fixed jobs alone."""
        if problem.changes_running:
            self.best_prospects = Prospects(problem, self.prices, problem.start)
            self.board.load(problem.present)
        if len(problem.elastic):
            self.complete(peel(self.board, self.queue) if problem.resolved.load.resizing else problem.start)
        elif not self.board.complete(self.queue):
            self.board.load(problem.present)
            self.board.complete(self.queue, displacing=False)
        self.best, self.worth = self.board.assignment(), self.board.worth()
        self.record = self.worth.objective
        self._remaining: tuple[Assignment, Prospects] | None = None
        if problem.shapes.form_shed.any() and not self.best.placed.all():
            self.offer(problem.present_sizes)  # peeling lets a small job take room before a higher one has enough

    @cached_property
    def empty_prospects(self) -> Prospects:
        """Each job's chances on the empty cluster, whatever the budgets."""
        unlimited = replace(self.problem, budgets=self.problem.budgets.waived())
        return Prospects(unlimited, self.prices, self.problem.start, empty_room(self.problem.nodes))

    @property
    def remaining_prospects(self) -> Prospects:
        """The chances of the jobs that `best` leaves waiting, in the room that it leaves or lends."""
        if self._remaining is None or self._remaining[0] is not self.best:
            self._remaining = self.best, Prospects(self.problem, self.prices, self.problem.lean(self.best))
        return self._remaining[1]

    def hopeful(self) -> Ints:
        """The queue, less the jobs that could not start even alone."""
        left = self.queue[~self.best.placed[self.queue]]
        hopeless = left[self.best_prospects.outcomes(left) == RULED_OUT]
        return self.queue[~np.isin(self.queue, hopeless)] if len(hopeless) else self.queue

    @cached_property
    def queue(self) -> Ints:
        """The jobs in play: by tier, then worth for their size, then largest first, then as listed."""
        jobs, shapes = self.problem.jobs, self.problem.shapes
        size = np.maximum(shapes.form_gpus, 1e-4)[jobs.job_form]
        density = np.rint(jobs.job_admitted / size * 1e9) * (size > 1e-4)
        bulk = (shapes.part_demand / np.maximum(self.problem.nodes.capacity.max(axis=0), 1)).sum(axis=1)
        task_bulk = bulk[shapes.role_part[shapes.shape_roles[shapes.form_shapes[:-1]]]][jobs.job_form]
        within = shapes.form_within[jobs.job_form]
        keys = [-jobs.job_waited, -task_bulk, -within, -size]
        if (markers := self.problem.markers).marking:
            # A group that is kept together goes as one large job.
            company = markers.form_company[jobs.job_form]
            keys += company, -np.where(company == NONE, size, markers.marker_gpus[company])
        order = np.lexsort((*keys, -density, jobs.job_tier))
        evicted = self.problem.changeable.either & ~self.problem.present.placed  # for jobs above a reservation
        return order[~(jobs.job_fixed | evicted)[order]]

    @property
    def objective_floor(self) -> float:
        """The least objective that the small terms may leave."""
        return self.record - self.options.tolerance * abs(self.record)

    @cached_property
    def home_levels(self) -> Ints:
        """By form: the narrowest level at which it might fit in one domain."""
        problem, forms = self.problem, self.problem.jobs.job_form[self.queue]
        fewest = problem.fewest_by_size.copy()
        if len(fewest) * problem.tree.node_count < _CHEAP_SURVEY:
            fewest[forms] = np.maximum(fewest[forms], self.best_prospects.fewest(self.queue))
        return ints(np.maximum(np.count_nonzero(fewest == 1, axis=1) - 1, problem.shapes.form_within))

    def value(self, term: int) -> float:
        return float(self.worth.terms[term])

    def met(self) -> Bools:
        """By term: whether the best answer reaches its bound."""
        return self.worth.terms[:-1] >= lowered(self.bounds)

    def unproved(self) -> Ints:
        """The terms that are not `is_proved`, all at once: there may be thousands."""
        proved = self.met()
        proved[-1] = self.is_proved(self.objective_term)
        return np.flatnonzero(~proved)

    def target(self, term: int) -> float:
        """The value at which nothing worth having is left to gain."""
        bound = float(self.bounds[term])
        return lowered(bound - _CLOSE_ENOUGH * abs(bound) if term == self.objective_term else bound)

    def is_proved(self, term: int) -> bool:
        """Whether the target was reached. The small terms may since have spent some of the objective."""
        return (self.record if term == self.objective_term else self.value(term)) >= self.target(term)

    def prove(self, term: int, bound: float) -> None:
        self.bounds[term] = min(self.bounds[term], bound)

    def offer(self, assignment: Assignment) -> bool:
        """Starts whatever else fits, then adds extra workers, and keeps the result if it is the best so far."""
        self.board.set_prices(self.prices)
        if not self.complete(assignment):
            return False
        worth = self.board.worth()
        if better := self._improves(worth):
            self.best, self.worth = self.board.assignment(), worth
        if self.after_offer:
            self.after_offer(self.best)
        return better

    def branch(self) -> "Run":
        """A copy that can be finished while this run goes on."""
        other = copy.copy(self)
        other.board, other.bounds, other.after_offer = Board(self.problem, self.prices), self.bounds.copy(), None
        other._remaining = None
        return other

    def impose(self, assignment: Assignment, record: float = -math.inf) -> None:
        """Makes it the best answer, whatever it is worth. `record` is its objective before the small terms took any."""
        self.board.set_prices(self.prices)
        self.board.load(assignment)
        self.best, self.worth = replace(self.board.assignment(), job_for=assignment.job_for), self.board.worth()
        self.record = max(record, self.worth.objective)

    def complete(self, assignment: Assignment) -> bool:
        """Leaves on the board the assignment with whatever else can start, and its extra workers. False if unlawful."""
        problem, board = self.problem, self.board
        board.load(problem.lean(assignment))
        lawful = board.complete(self.queue)
        if len(problem.elastic):
            present = problem.present_sizes
            if np.array_equal(board.state.job_shape != NONE, present.placed):
                board.load(present)  # nobody starts, so nobody gives anything back
                board.fill(self.queue)
            board.grow(problem.elastic, assignment)
        return lawful

    def _improves(self, worth: Worth) -> bool:
        if admission := worth.compare(self.worth, self.objective_term):
            if admission > 0:
                self.record = worth.objective
            return admission > 0
        self.record = max(self.record, worth.objective)
        if not reaches(self.worth.objective, self.objective_floor):
            return True
        if not reaches(worth.objective, self.objective_floor):
            return False
        if reaches(self.worth.tidiness, worth.tidiness) and reaches(worth.tidiness, self.worth.tidiness):
            return not reaches(self.worth.objective, worth.objective)
        return worth.tidiness > self.worth.tidiness
