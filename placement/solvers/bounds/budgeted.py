"""Bounds from budgets. Each job is held only to its tightest, so that each budget is a knapsack of its own."""

from collections.abc import Iterator

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Bools, Floats, Ints, floats
from placement.solvers.bounds.knapsacks import least_weight, most_whole, round_down


class Budgeted:
    """Goes through the tiers in order, as `prove_pooled` does."""

    def __init__(self, problem: Problem, waiting: Ints) -> None:
        shapes, form_of = problem.shapes, problem.jobs.job_form
        budgets = problem.budgets.binding(shapes.form_shapes[form_of[waiting[problem.changeable.either[waiting]]]])
        # The last entry serves the jobs that no budget is sure to be charged for.
        self._left = np.append(floats(budgets.budget_left), 0)
        self._budget, self._charge = np.full(len(shapes.form_gang), -1), np.zeros(len(shapes.form_gang))
        self._form_of = form_of

        usable = ~budgets.unaffordable()
        kept = usable[budgets.charge_shape]
        keys = shapes.shape_form[budgets.charge_shape[kept]] * len(self._left) + budgets.charge_budget[kept]
        pairs, pair_of, charged = np.unique(keys, return_inverse=True, return_counts=True)
        form, budget = np.divmod(pairs, len(self._left))
        least = np.full(len(pairs), np.inf)
        np.minimum.at(least, pair_of, floats(budgets.charge_amount[kept]))
        least *= charged == np.bincount(shapes.shape_form, usable)[form]
        asked = np.bincount(budget, least * np.bincount(form_of[waiting], minlength=len(self._charge))[form])
        pressure = asked[budget] / np.maximum(self._left[budget], 1) * (least > 0)
        for pair in np.argsort(pressure)[np.count_nonzero(pressure <= 1) :].tolist():
            self._budget[form[pair]], self._charge[form[pair]] = budget[pair], least[pair]

    def most(self, jobs: Ints, values: Floats) -> float:
        """The greatest total of `values` over a choice among these jobs."""
        return sum(most for *_, most in self._knapsacks(jobs, values))

    def affords(self, jobs: Ints) -> Bools:
        """Whether each could still be paid for, if it were the only one."""
        forms = self._form_of[jobs]
        return np.asarray(self._charge[forms] <= self._left[self._budget[forms]] * (1 + 1e-9) + 0.5)

    def commit(self, jobs: Ints, values: Floats, reached: float) -> None:
        """Takes off what any choice among these jobs must spend to reach this total."""
        knapsacks = list(self._knapsacks(jobs, values))
        slack = sum(most for *_, most in knapsacks) * (1 + 1e-12) - reached
        for budget, own, need, most in knapsacks:
            self._left[budget] -= least_weight(own, need, own.sum() - most + slack)

    def _knapsacks(self, jobs: Ints, values: Floats) -> Iterator[tuple[int, Floats, Floats, float]]:
        """Each budget, the values and charges of the jobs that it could still pay for, and the most they are worth."""
        budget_of, charge = self._budget[self._form_of[jobs]], self._charge[self._form_of[jobs]]
        order = np.argsort(budget_of, kind="stable")
        order = order[self.affords(jobs)[order]]
        budgets, first = np.unique(budget_of[order], return_index=True)
        for budget, own in zip(budgets.tolist(), np.split(order, first[1:]), strict=False):
            most = round_down(most_whole(values[own], charge[own], self._left[budget]), values[own])
            yield budget, values[own], charge[own], float(most)
