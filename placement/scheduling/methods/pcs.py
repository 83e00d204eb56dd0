"""PCS (Faisal et al., OSDI 2024): searches its queues' knobs for the quickest setting that is predictable enough."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from placement.problem.arrays import Floats, floats
from placement.scheduling.floor import Floor
from placement.scheduling.methods.fair_queues import FIFO, Knobs, Pcs
from placement.scheduling.methods.online import ONLINE, run_online
from placement.scheduling.methods.scope import refuse_outside
from placement.scheduling.plan import Plan
from placement.scheduling.timetable import Timetable
from placement.solvers.budget import Budget

__all__ = ["FIFO", "Knobs", "Pcs", "Trial", "estimate_errors", "pcs", "search_front"]

_DEFAULT_ERROR = 0.1
_ROUNDING = 1e-9
_IDLE_TRIES = 40
_FIRST_KNOBS = Knobs(), FIFO, Knobs(0.1, 3.0, 0.9), Knobs(3.0, 0.3, 0.4), Knobs(1.0, 0.1, 0.7), Knobs(math.inf, 0, 0.7)
_LEAST_KNOBS, _MOST_KNOBS = Knobs(0.01, 0.01, 0.0), Knobs(100.0, 10.0, 1.0)


@dataclass(frozen=True)
class Trial:
    knobs: Knobs
    table: Timetable
    error: float
    """The mean of its `estimate_errors`."""

    def covers(self, other: "Trial") -> bool:
        return self.error <= other.error and self.table.loss[:2] <= other.table.loss[:2]


def pcs(plan: Plan, budget: Budget) -> None:
    refuse_outside(plan.timed, "pcs", *ONLINE)
    limit = _DEFAULT_ERROR if plan.options.max_estimate_error is None else plan.options.max_estimate_error
    if not (front := search_front(plan.floor, budget, limit, plan.best is None)):
        return
    chosen = _choose(front, limit)
    if plan.options.solver != "pcs":
        plan.offer(replace(chosen.table, estimates_s=None))
        return
    plan.offer(chosen.table)
    if chosen.error > limit + _ROUNDING:
        plan.warnings.append(
            f"options.max_estimate_error: no setting that pcs tried keeps within {limit:g}. "
            f"This is the most predictable, with a mean error of {chosen.error:.3g}."
        )


def search_front(floor: Floor, budget: Budget, limit: float, needed: bool = True) -> list[Trial]:
    """The trials that no other beats on both counts, by rising error. Most are made near the `limit` on error.

    Where a result is `needed`, the first trial is always completed, and so is FIFO if the first is past the limit.
    """
    front: list[Trial] = []
    idle = 0
    for number, knobs in enumerate(_proposals(front, limit, np.random.default_rng(floor.timed.request.options.seed))):
        before = _choose(front, limit) if front else None
        owed = needed and (before is None or (number == 1 and before.error > limit + _ROUNDING))
        if idle == _IDLE_TRIES or (trial := _try(floor, knobs, budget, owed)) is None:
            break
        if not any(other.covers(trial) for other in front):
            front[:] = sorted([trial, *(other for other in front if not trial.covers(other))], key=lambda t: t.error)
        idle = idle + 1 if _choose(front, limit) is before else 0
    return front


def estimate_errors(arrival_s: Floats, finish_s: Floats, estimates_s: Floats) -> Floats:
    """Each as a share of the estimated completion time."""
    return floats(abs(finish_s - estimates_s) / np.maximum(estimates_s - arrival_s, _ROUNDING))


def _try(floor: Floor, knobs: Knobs, budget: Budget, to_the_end: bool) -> Trial | None:
    policy = Pcs(floor, knobs)
    if (table := run_online(floor, policy.decide, budget, to_the_end)) is None:
        return None
    ends = np.isfinite(table.finish_s)
    errors = estimate_errors(floor.stakes.arrival_s[ends], table.finish_s[ends], policy.estimates_s[ends])
    error = round(float(errors.mean()), 9) if len(errors) else 0.0
    return Trial(knobs, replace(table, estimates_s=policy.estimates_s), error)


def _choose(front: list[Trial], limit: float) -> Trial:
    """The quickest within the limit, or else the most predictable."""
    return next((trial for trial in reversed(front) if trial.error <= limit + _ROUNDING), front[0])


def _proposals(front: list[Trial], limit: float, random: np.random.Generator) -> Iterator[Knobs]:
    """Some that lie far apart, and then changes to members of the `front` as it stands."""
    yield from _FIRST_KNOBS
    while True:
        parent = _choose(front, limit) if random.random() < 0.5 else front[random.integers(len(front))]
        variation, decay, efficiency = np.clip(parent.knobs, _LEAST_KNOBS, _MOST_KNOBS)
        steps = random.normal(0, random.uniform(0.2, 1.5), 3)
        changed = variation * math.exp(steps[0]), decay * math.exp(steps[1]), efficiency + 0.2 * steps[2]
        yield Knobs(*np.clip(changed, _LEAST_KNOBS, _MOST_KNOBS).tolist())
