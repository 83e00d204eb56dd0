"""Bounds on any schedule. Jobs run at speeds that no placement beats, and the cluster is a pool of each resource."""

import heapq
import math
from functools import cached_property

import numpy as np

from placement.models.resolved import GPU, WHOLE
from placement.problem.arrays import Bools, Floats, floats
from placement.problem.nodes import GPUS, free_by_node
from placement.scheduling.floor import Floor

_PRICES = 40
_STRETCHES = 64


class Relaxation:
    """By job: the least time that it takes, the least of each resource × time, and the most that it holds at once."""

    def __init__(self, floor: Floor) -> None:
        clock, problem, menu = floor.clock, floor.problem, floor.menu
        self._floor, self._stakes = floor, floor.stakes
        self.pool = free_by_node(problem.nodes, problem.room).sum(axis=0)
        usable = clock.size_rate > 0
        job = menu.size_job[usable]
        demand = problem.shapes.form_demand[problem.jobs.job_form[menu.size_variants[:-1][usable]]]
        lasts_s = clock.job_work[job] / clock.size_rate[usable]
        self.time_s = np.full(len(clock.job_work), math.inf)
        self.area, self.width = (
            np.full((len(self.time_s), len(self.pool)), math.inf),
            np.zeros((len(self.time_s), len(self.pool))),
        )
        np.minimum.at(self.time_s, job, lasts_s)
        np.minimum.at(self.area, job, demand * lasts_s[:, None])
        np.maximum.at(self.width, job, demand)
        for each, course in enumerate(floor.timed.courses):
            if (
                course.elastic
                and course.work < math.inf
                and math.prod(map(len, course.counts)) > len(menu.of_job(each))
            ):
                self._allow_for_every_size(each)
        self.possible: Bools = np.isfinite(self.time_s)

    def _allow_for_every_size(self, job: int) -> None:
        """Where the menu has only some sizes: the others are taken to send nothing, and to need only GPUs."""
        timed = self._floor.timed
        course, present = timed.courses[job], timed.present
        if not math.isfinite(self.time_s[job]) and timed.allows(job, course.least):
            return  # a larger size fits only where the least does
        roles = present.gangs[present.gang_of[job]].roles
        fewest, most = (
            sum(role.amounts.get(GPU, 0) * counts[end] for role, counts in zip(roles, course.counts, strict=True))
            / WHOLE
            for end in (0, -1)
        )
        rate, efficiency = 1.0, 1 / fewest if fewest else math.inf
        if course.paced and (training := timed.request.jobs[job].training):
            efficiency = max(
                [1.0, *training.speed.values(), *(each.speedup / each.gpus for each in training.throughput)]
            )
            efficiency = max([efficiency, *(training.compute_s / each.step_s for each in training.measured)])
            rate = most * efficiency
        self.time_s[job], self.area[job], self.width[job] = course.work / rate, 0.0, math.inf
        self.area[job, GPUS], self.width[job, GPUS] = course.work / efficiency, most

    @cached_property
    def makespan_s(self) -> float:
        """No job ends before it could alone, and what arrives after any moment has to fit after it."""
        jobs = np.flatnonzero(self.possible)
        jobs = jobs[np.argsort(-self._stakes.arrival_s[jobs])]
        arrival_s = self._stakes.arrival_s[jobs]
        drained_s = (np.cumsum(self.area[jobs], axis=0) / np.maximum(self.pool, 1e-9)).max(axis=1)
        return float((arrival_s + np.maximum(drained_s, self.time_s[jobs])).max(initial=0))

    @cached_property
    def mean_completion_s(self) -> float:
        """From each job alone, and from one machine as fast as the whole pool of the tightest resource."""
        jobs = np.flatnonzero(self.possible)
        if not len(jobs):
            return 0.0
        weight, arrival_s = self._stakes.weight[jobs], self._stakes.arrival_s[jobs]
        bounds = [weight @ self.time_s[jobs]]
        resource = np.argmax(self.area[jobs].sum(axis=0) / np.maximum(self.pool, 1e-9))
        area, pool = self.area[jobs, resource], max(self.pool[resource], 1e-9)
        # Serving by weight over area gives the least weighted mean busy time (Goemans). A job that holds at most its
        # width ends at least half its area over that width after its own mean busy time.
        _, busy_s = _serve(arrival_s, area / pool, area / weight)
        ends_s = busy_s + np.divide(area, 2 * self.width[jobs, resource], out=np.zeros(len(jobs)), where=area > 0)
        bounds.append(weight @ np.where(area > 0, ends_s - arrival_s, self.time_s[jobs]))
        if np.ptp(weight) == 0:
            bounds.append(weight @ (_serve(arrival_s, area / pool, None)[0] - arrival_s))
        return float(max(bounds) / weight.sum())

    @cached_property
    def utility(self) -> float:
        """Each job alone; and with a horizon, less what the GPU time that it needs costs at the best of some prices."""
        stakes, horizon_s = self._stakes, self._floor.timed.horizon_s
        time_s = np.where(self.possible, self.time_s, 1.0)
        reach = np.clip((horizon_s - stakes.arrival_s) / time_s * (1 + 1e-9), 0, 1) * self.possible
        finish_s = np.where(reach == 1, stakes.arrival_s + time_s, math.inf)
        alone = float(stakes.utilities(finish_s, reach).sum())
        if horizon_s == math.inf or not alone:
            return alone
        # Each stretch of progress is worth what its end is, and costs what its beginning does.
        shares, never = np.linspace(0, 1, _STRETCHES + 1), np.full(len(reach), math.inf)
        values = floats(
            [stakes.utilities(never, reach * share) for share in shares[1:]] + [stakes.utilities(finish_s, reach)]
        )
        costs = np.outer(shares, reach * np.where(self.possible, self.area[:, GPUS], 0))
        capacity = self.pool[GPUS] * (horizon_s - stakes.arrival_s[reach > 0].min())
        prices = np.geomspace(1e-3, 1, _PRICES) * alone / max(capacity, 1e-9)
        priced = (price * capacity + np.maximum(values - price * costs, 0).max(axis=0).sum() for price in prices)
        return float(min(alone, *priced))


def _serve(arrival_s: Floats, lasts_s: Floats, key: Floats | None) -> tuple[Floats, Floats]:
    """Each job's end and mean busy time, where one machine serves the least key, or else the least time left."""
    order, left_s = np.argsort(arrival_s).tolist(), lasts_s.tolist()
    keys = left_s if key is None else key.tolist()
    arrivals_s = [*arrival_s[order].tolist(), math.inf]
    end_s, moment = [0.0] * len(order), [0.0] * len(order)
    waiting: list[tuple[float, int]] = []
    for job, now, next_s in zip(order, arrivals_s, arrivals_s[1:], strict=False):
        heapq.heappush(waiting, (keys[job], job))
        while waiting and now < next_s:
            served = heapq.heappop(waiting)[1]
            spell_s = min(left_s[served], next_s - now)
            moment[served] += spell_s * (now + spell_s / 2)
            left_s[served] -= spell_s
            end_s[served] = now = now + spell_s
            if left_s[served] > 0:
                heapq.heappush(waiting, (keys[served], served))
                break
    return floats(end_s), floats(moment) / np.maximum(lasts_s, 1e-300)
