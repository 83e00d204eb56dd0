"""What the engine's dispatcher goes by, and good settings to begin with."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from placement.problem.arrays import Bools, Floats, Ints, floats
from placement.problem.nodes import GPUS
from placement.scheduling.floor import Floor
from placement.scheduling.kernel.clock import NEVER
from placement.scheduling.kernel.sizing import LEAST_GPUS
from placement.scheduling.plan import Plan
from placement.scheduling.timetable import Timetable

_LEAST_PRICE = 1e-100
_WORTHLESS = 0.02
"""The share of its best utility below which a job is not worth starting."""
_FORGONE = 1e-7
_NEARLY_ALL = 0.999
_HALVINGS = 40


@dataclass(frozen=True)
class Policy:
    """As the fields of `kernel.clock.Policy`."""

    price: Floats
    haste: float
    insists: Bools
    top: Ints
    expires_s: Floats
    patience_s: float
    seed: int
    aim: Floats
    """The share of its work after which a job is preempted for good."""

    def play(self, floor: Floor) -> Timetable:
        whole = floor.clock.job_work.copy()
        floor.clock.job_work[:] = whole * self.aim
        table = self._play(floor)
        floor.clock.job_work[:] = whole
        return replace(table, done=table.done * self.aim, finish_s=np.where(self.aim < 1, NEVER, table.finish_s))

    def _play(self, floor: Floor) -> Timetable:
        clock = floor.clock
        clock.job_price[:] = np.clip(self.price, _LEAST_PRICE, 1 / _LEAST_PRICE)
        clock.job_insists[:], clock.job_top[:], clock.job_expires_s[:] = self.insists, self.top, self.expires_s
        clock.haste, clock.patience_s = self.haste, self.patience_s
        while True:
            floor.rewind(self.seed)
            table = floor.play()
            # A paused job may never find a place again, as when its nodes are cordoned. It is then left to run.
            stranded = clock.job_begun & clock.job_pausable & (table.done < 1)
            if floor.timed.objective == "utility" or not stranded.any():
                return table
            clock.job_pausable[stranded] = False


class Rules:
    """The classic rules, as policies. With no haste, a GPU earns a job's price × its work / its `area`."""

    def __init__(self, plan: Plan) -> None:
        floor, relaxation = plan.floor, plan.relaxation
        self._stakes, self._objective, count = floor.stakes, plan.timed.objective, len(relaxation.possible)
        self.work = np.where(relaxation.possible, floor.clock.job_work, 1)
        self.time_s = np.where(relaxation.possible, relaxation.time_s, 1)
        self.area = np.where(relaxation.possible, np.maximum(relaxation.area[:, GPUS], LEAST_GPUS * self.time_s), 1)
        """The least GPU time that each job takes."""
        self._least_work_left = Policy(
            price=floor.stakes.weight,
            haste=1.0,
            insists=np.zeros(count, np.bool_),
            top=floor.menu.job_sizes[1:] - 1,
            expires_s=np.full(count, NEVER),
            patience_s=floor.clock.patience_s,
            seed=plan.options.seed,
            aim=np.ones(count),
        )
        jobs = plan.timed.request.jobs
        by_progress = np.array([bool(job.utility and job.utility.of == "progress") for job in jobs], np.bool_)
        self.may_stop: Bools = (
            by_progress & floor.clock.job_pausable & (self._objective == "utility" and not plan.options.protected_s)
        )
        """Whether a job may be worth stopping before its work is done."""

    def aims(self, forgone: float) -> Floats:
        """The least shares of their work at which jobs lack no more than this share of their utility."""
        stakes, never = self._stakes, np.full(len(self.work), NEVER)
        little, enough = np.zeros(len(never)), np.ones(len(never))
        wanted = (1 - forgone) * stakes.utilities(never, enough)
        for _ in range(_HALVINGS // 2 * self.may_stop.any()):
            middle = (little + enough) / 2
            reached = stakes.utilities(never, middle) >= wanted
            little, enough = np.where(reached, little, middle), np.where(reached, middle, enough)
        return np.where(self.may_stop & (enough < _NEARLY_ALL), enough, 1.0)

    def policies(self) -> Iterator[Policy]:
        """For the objective, the most promising first."""
        plain = self._least_work_left
        everyone = ~plain.insists
        if self._objective == "makespan":
            for urgency in self.time_s, self.area:
                yield replace(self._earning(urgency), insists=everyone)
                yield self._earning(urgency)
            yield replace(plain, price=self.time_s * self.area / self.work**2, haste=-1.0)
            return
        if self._objective == "utility":
            best = self._utilities(self.time_s)
            plain = replace(plain, price=best, expires_s=self._worthless_from_s(best), aim=self.aims(_FORGONE))
        yield plain
        yield replace(plain, insists=everyone)
        yield replace(plain, price=plain.price / np.sqrt(self.work), haste=0.5)
        if self._objective == "utility":
            yield replace(
                self._earning(1 / np.clip(plain.expires_s, 1e-9, 1e18)), expires_s=plain.expires_s, aim=plain.aim
            )

    def like(self, table: Timetable) -> Policy:
        """Prices with hindsight. For completion time, a job's GPU time is worth the weight that waits as it ends."""
        stakes, count = self._stakes, len(self.work)
        if self._objective != "completion_time":
            start_s = np.full(count, NEVER)
            np.minimum.at(start_s, table.phases.job, table.phases.start_s)
            by_start = self._earning(floats(count - np.argsort(np.argsort(start_s, kind="stable"))))
            leaves_out = ~table.served & (self._objective == "utility")
            return replace(by_start, insists=~by_start.insists, expires_s=np.where(leaves_out, 0, NEVER))
        weight = stakes.weight * np.isfinite(table.finish_s)

        def weight_before(times_s: Floats) -> Floats:
            order = np.argsort(times_s)
            return floats(np.append(0, np.cumsum(weight[order]))[np.searchsorted(times_s[order], table.finish_s)])

        held_up = np.maximum(weight_before(stakes.arrival_s) - weight_before(table.finish_s), stakes.weight)
        return self._earning(held_up / self.area**0.01)

    def _earning(self, per_gpu: Floats) -> Policy:
        return replace(self._least_work_left, price=per_gpu * self.area / self.work, haste=0.0)

    def _utilities(self, completion_s: Floats) -> Floats:
        return self._stakes.utilities(self._stakes.arrival_s + completion_s, np.ones(len(self.work)))

    def _worthless_from_s(self, best: Floats) -> Floats:
        early_s, late_s = self.time_s, self.time_s * 1e9
        lasts = self._utilities(late_s) > _WORTHLESS * best
        for _ in range(_HALVINGS):
            middle_s = np.sqrt(early_s * late_s)
            worthy = self._utilities(middle_s) > _WORTHLESS * best
            early_s, late_s = np.where(worthy, middle_s, early_s), np.where(worthy, late_s, middle_s)
        return np.where(lasts, NEVER, (self._stakes.arrival_s + late_s) * (best > 0))
