"""Our own scheduler: a search over the price of each job's work, which settles the order and the sizes."""

import math
import time
from dataclasses import replace

import numpy as np

from placement.problem.arrays import Ints
from placement.scheduling.kernel.clock import NEVER
from placement.scheduling.methods.online import Curves
from placement.scheduling.plan import Plan
from placement.scheduling.policy import Policy, Rules
from placement.scheduling.timetable import Timetable
from placement.solvers.budget import Budget

_IDLE_TRIES_PER_JOB = 100
_FORGETTING = 0.97
_SHARPNESS = 30


class Search:
    """Keeps a change to its policy unless the schedule gets worse. Kinds of change are drawn by their recent success.

    A move is one job's start or end, so a schedule of n jobs costs 2n or more.
    """

    def __init__(self, plan: Plan, budget: Budget) -> None:
        """Offers the first schedule."""
        self._plan, self._rules, self._curves = plan, Rules(plan), Curves(plan.floor)
        self._random = np.random.default_rng(plan.options.seed)
        self._jobs = np.flatnonzero(plan.relaxation.possible)
        self._untried = self._rules.policies()
        self._policy, self._loss, self._try_s = next(self._untried), (math.inf, math.inf), 0.0
        self._try(self._policy, budget)

    def try_the_rules(self, budget: Budget) -> None:
        while self._may_go_on(budget) and (policy := next(self._untried, None)):
            self._try(policy, budget)

    def improve(self, budget: Budget) -> None:
        plan = self._plan
        self.try_the_rules(budget)
        if plan.best and self._may_go_on(budget):
            self._try(self._rules.like(plan.best), budget)
        changes = [self._tilt, self._reprice, self._promote, self._swap, self._insist]
        changes += [self._cap_all, self._cap] if len(plan.floor.menu.sizes) > len(self._jobs) else []
        changes += [self._give_up] if plan.timed.objective == "utility" else []
        changes += [self._settle_for_less] if self._rules.may_stop.any() else []
        promise, idle = np.ones(len(changes)), 0
        while idle < _IDLE_TRIES_PER_JOB * len(self._jobs) and self._may_go_on(budget):
            kind = self._random.choice(len(changes), p=(promise + 0.05) / (promise + 0.05).sum())
            gained = self._try(changes[kind](self._policy), budget)
            promise[kind] = _FORGETTING * promise[kind] + (1 - _FORGETTING) * gained
            idle = 0 if gained else idle + 1

    def _may_go_on(self, budget: Budget) -> bool:
        if self._plan.is_proved or budget.exhausted():
            return False
        if budget.seconds < self._try_s:
            budget.note_hurried()
            return False
        return True

    def _try(self, policy: Policy, budget: Budget) -> bool:
        began = time.monotonic()
        table = policy.play(self._plan.floor)
        self._try_s = time.monotonic() - began
        budget.spend(max(len(table.rows), 1))
        self._plan.offer(table)
        loss = self._smoothed(table)
        gained = loss < self._loss
        if loss <= self._loss:
            self._policy, self._loss, self._table = policy, loss, table
        return gained

    def _smoothed(self, table: Timetable) -> tuple[float, float]:
        """Most changes leave the makespan as it is, so the jobs that end near it count too."""
        undone, loss = table.loss[:2]
        if self._plan.timed.objective == "makespan" and loss > 0:
            ends = table.finish_s[np.isfinite(table.finish_s)] / loss
            loss *= float((ends**_SHARPNESS).sum() ** (1 / _SHARPNESS))
        return undone, loss

    def _some_jobs(self) -> Ints:
        return self._jobs[self._random.integers(len(self._jobs), size=self._random.geometric(0.4))]

    def _step(self) -> float:
        """Small or large, either way."""
        return float(self._random.normal(0, math.exp(self._random.uniform(-2, 1.5))))

    def _tilt(self, policy: Policy) -> Policy:
        """Changes the rule for all jobs at once."""
        rules, step = self._rules, self._step() / 4
        match self._random.integers(5):
            case 0:
                return replace(policy, price=policy.price * (rules.area / rules.area.mean()) ** step)
            case 1:
                return replace(policy, price=policy.price * (rules.area / rules.time_s) ** step)
            case 2 if abs(policy.haste + step) < 2:
                return replace(policy, price=policy.price * rules.work**step, haste=policy.haste + step)
            case 3:
                return replace(policy, patience_s=min(policy.patience_s * math.exp(4 * step), 1e18) + 1e-6)
        return replace(policy, seed=int(self._random.integers(2**62)))

    def _reprice(self, policy: Policy) -> Policy:
        price = policy.price.copy()
        for job in self._some_jobs().tolist():
            price[job] *= math.exp(self._step())
        return replace(policy, price=price)

    def _promote(self, policy: Policy) -> Policy:
        """Raises the price of a job that has fared badly."""
        table, stakes, jobs = self._table, self._table.stakes, self._jobs
        if stakes.timed.objective == "utility":
            regret = -stakes.utilities(table.finish_s, table.done)
        elif stakes.timed.objective == "makespan":
            regret = table.finish_s
        else:
            regret = stakes.weight * (table.finish_s - stakes.arrival_s - self._rules.time_s) / self._rules.area
        worst_first = jobs[np.argsort(-regret[jobs], kind="stable")]
        job, price = worst_first[int(len(jobs) ** self._random.random()) - 1], policy.price.copy()
        price[job] *= math.exp(abs(self._step()))
        return replace(policy, price=price)

    def _swap(self, policy: Policy) -> Policy:
        """Exchanges what a GPU earns on two jobs."""
        pair, price = self._random.choice(self._jobs, 2), policy.price.copy()
        earning = self._rules.work[pair] ** (1 - policy.haste) / self._rules.area[pair]
        price[pair] = (price[pair] * earning)[::-1] / earning
        return replace(policy, price=price)

    def _insist(self, policy: Policy) -> Policy:
        insists = policy.insists.copy()
        insists[self._some_jobs()] ^= True
        return replace(policy, insists=insists)

    def _cap_all(self, policy: Policy) -> Policy:
        return replace(policy, top=self._curves.caps(self._random.random()))

    def _cap(self, policy: Policy) -> Policy:
        jobs, top = self._some_jobs(), policy.top.copy()
        top[jobs] = self._random.integers(self._curves.least[jobs], self._plan.floor.menu.job_sizes[jobs + 1])
        return replace(policy, top=top)

    def _settle_for_less(self, policy: Policy) -> Policy:
        """Changes how much of their utility all jobs, or a few, do without."""
        aim, jobs = policy.aim.copy(), self._some_jobs() if self._random.random() < 0.7 else self._jobs
        aim[jobs] = self._rules.aims(10 ** self._random.uniform(-6, -0.1))[jobs]
        return replace(policy, aim=aim)

    def _give_up(self, policy: Policy) -> Policy:
        """Leaves jobs out, or lets them start however late."""
        jobs, expires_s = self._some_jobs(), policy.expires_s.copy()
        expires_s[jobs] = np.where(self._table.served[jobs], 0, NEVER)
        return replace(policy, expires_s=expires_s)
