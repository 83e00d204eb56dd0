"""Our own scheduler: a search over the price of each job's work, which settles the order and the sizes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from placement.problem.arrays import Bools, Floats, Ints
from placement.scheduling.floor import Floor
from placement.scheduling.plan import Plan
from placement.scheduling.timetable import Timetable
from placement.solvers.budget import Budget

_IDLE_TRIES_PER_JOB = 60


@dataclass(frozen=True)
class Policy:
    """As the fields of `kernel.clock.Policy`."""

    price: Floats
    haste: float
    insists: Bools
    top: Ints
    seed: int

    def play(self, floor: Floor) -> Timetable:
        clock = floor.clock
        clock.job_price[:], clock.job_insists[:], clock.job_top[:] = self.price, self.insists, self.top
        clock.haste = self.haste
        while True:
            floor.rewind(self.seed)
            table = floor.play()
            # A paused job may never find a place again, as when its nodes are cordoned. It is then left to run.
            stranded = clock.job_begun & clock.job_pausable & (table.done < 1)
            if floor.timed.objective == "utility" or not stranded.any():
                return table
            clock.job_pausable[stranded] = False


def first_policies(plan: Plan) -> Iterator[Policy]:
    """The classic rules for the objective, the most promising first."""
    floor, relaxation = plan.floor, plan.relaxation
    stakes, work, nobody = (
        floor.stakes,
        np.where(floor.stakes.permanent, 1, floor.clock.job_work),
        np.zeros_like(floor.stakes.permanent),
    )
    time_s = np.where(relaxation.possible, relaxation.time_s, 1)
    area = np.where(relaxation.possible, np.maximum(relaxation.area[:, 0], 0.1 * time_s), 1)
    policy = Policy(stakes.weight, 1.0, nobody, floor.menu.job_sizes[1:] - 1, plan.options.seed)
    if plan.timed.objective == "makespan":
        for urgency in time_s, area:
            by_urgency = replace(policy, price=urgency * area / work, haste=0.0)
            yield replace(by_urgency, insists=~nobody)
            yield by_urgency
        yield replace(policy, price=time_s * area / work**2, haste=-1.0)
        return
    if plan.timed.objective == "utility":
        worth = stakes.utilities(stakes.arrival_s + time_s, np.ones(len(work)))
        policy = replace(policy, price=np.maximum(worth, 1e-200))
    yield policy
    yield replace(policy, insists=~nobody)
    yield replace(policy, price=policy.price / np.sqrt(work), haste=0.5)


def best_fit(plan: Plan, _: Budget) -> None:
    plan.offer(next(first_policies(plan)).play(plan.floor))


def search(plan: Plan, budget: Budget) -> None:
    """A move is one job's start or end, so a schedule of n jobs costs 2n."""
    floor, random = plan.floor, np.random.default_rng(plan.options.seed)
    jobs = np.flatnonzero(plan.relaxation.possible)

    def tried(policy: Policy) -> tuple[tuple[float, ...], Policy]:
        table = policy.play(floor)
        budget.spend(len(table.rows))
        plan.offer(table)
        return table.loss, policy

    policies = first_policies(plan)
    loss, policy = tried(next(policies))
    idle = 0
    while len(jobs) and not plan.is_proved and idle < _IDLE_TRIES_PER_JOB * len(jobs) and not budget.exhausted():
        other_loss, other = tried(next(policies, None) or _changed(policy, floor, jobs, random))
        idle = 0 if other_loss < loss else idle + 1
        if other_loss <= loss:
            loss, policy = other_loss, other


def _changed(policy: Policy, floor: Floor, jobs: Ints, random: np.random.Generator) -> Policy:
    chosen = random.choice(jobs, min(int(random.geometric(0.4)), len(jobs)), replace=False)
    kind = random.random()
    if kind < 0.1:
        insists = policy.insists.copy()
        insists[chosen] ^= True
        return replace(policy, insists=insists)
    if kind < 0.25 and len(floor.menu.sizes) > len(jobs):
        top = policy.top.copy()
        top[chosen] = random.integers(floor.menu.job_sizes[chosen], floor.menu.job_sizes[chosen + 1])
        return replace(policy, top=top)
    price = policy.price.copy()
    price[chosen] *= np.exp(random.normal(0, math.exp(random.uniform(-2, 1.5)), len(chosen)))
    return replace(policy, price=np.clip(price, 1e-200, 1e200))
