"""The queues' limits as they will be when some jobs have ended."""

from dataclasses import dataclass

import numpy as np

from placement.models.usage import limited_usage
from placement.problem import Problem
from placement.problem.arrays import Bools, Ints, ints, stretches
from placement.problem.assignment import Assignment
from placement.problem.queues import limits_of


@dataclass(frozen=True)
class Spending:
    """What some jobs take of the budgets."""

    limits: Ints
    """By budget."""
    charges: Ints
    """Rows of job, budget and amount."""

    def of(self, jobs: Bools) -> "Spending":
        return Spending(self.limits, self.charges[jobs[self.charges[:, 0]]])

    def with_started(self, problem: Problem, assignment: Assignment, started: Bools) -> "Spending":
        budgets, jobs = problem.budgets, np.flatnonzero(started)
        shapes = assignment.job_shape[jobs]
        counts = np.diff(budgets.shape_charges)[shapes]
        own = stretches(budgets.shape_charges[shapes], counts)
        new = np.column_stack((np.repeat(jobs, counts), budgets.charge_budget[own], budgets.charge_amount[own]))
        return Spending(self.limits, np.vstack((self.charges, new)))

    def left(self) -> Ints:
        left = self.limits.copy()
        np.subtract.at(left, self.charges[:, 1], self.charges[:, 2])
        return ints(np.maximum(left, 0))

    def spenders(self, budgets: list[int]) -> Ints:
        return self.charges[np.isin(self.charges[:, 1], budgets) & (self.charges[:, 2] > 0), 0]


def running_spending(problem: Problem) -> Spending:
    """Of the running jobs, and the ranks that the damaged and the elastic keep."""
    resolved = problem.resolved
    number = {limit: budget for budget, limit in enumerate(limits_of(resolved))}
    charges = [
        (job, number[limit], amount)
        for job, nodes in (resolved.load.hosts.items() if number else ())
        for limit, amount in limited_usage(resolved, [(job, nodes)]).items()
    ]
    limits = [resolved.queues.shares[queue].limit[key] for queue, key in number]
    return Spending(ints(limits), ints(charges).reshape(-1, 3))
