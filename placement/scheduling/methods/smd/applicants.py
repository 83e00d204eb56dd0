"""A request as SMD sees it. *Counts* are arrays whose last axis holds a number of workers and one of servers."""

import math
from functools import cached_property

import numpy as np

from placement.models import speed
from placement.models.resolved import GPU, SERVER_ROLE, WHOLE
from placement.models.timed import Size, Timed
from placement.models.utility import of_completion
from placement.problem.arrays import Bools, Floats, Ints, floats, ints
from placement.problem.nodes import GPUS
from placement.scheduling.methods.scope import refuse, refuse_outside
from placement.scheduling.plan import Plan

_LEVELS = 1e6
"""Utilities that differ by less than a job's best over this count as equal."""


class Pool:
    """What is free of each resource, in thousandths, and the jobs that fit in that at their least size."""

    def __init__(self, plan: Plan) -> None:
        timed, resources = plan.timed, plan.floor.problem.nodes.resources
        fleet = timed.present.fleet
        models = {model for model, capacity in zip(fleet.models, fleet.capacity, strict=True) if GPU in capacity}
        _refuse_other_models(timed, models)
        self.free = plan.relaxation.pool.copy()
        self.free[GPUS] = round(self.free[GPUS] * WHOLE)
        jobs = np.flatnonzero(plan.relaxation.possible).tolist()
        everyone = (Applicant(timed, job, min(models, default=""), resources, self.free) for job in jobs)
        self.applicants = [each for each in everyone if each.fits(each.least)]


class Applicant:
    """One job, whose time depends on its counts alone."""

    def __init__(self, timed: Timed, job: int, model: str, resources: list[str], free: Floats) -> None:
        present, course = timed.present, timed.courses[job]
        roles = present.gangs[present.gang_of[job]].roles
        self.job, self._written, self._work = job, timed.request.jobs[job], course.work
        self._profile = present.profiles[present.profile_of[job]]
        self._speed = self._profile.speed.get(model, 1.0)
        self._order = [1, 0] if roles[0].name == SERVER_ROLE else [0, 1]
        self._roles = [roles[position] for position in self._order]
        self.least, self.most = (ints([course.counts[position][end] for position in self._order]) for end in (0, -1))
        self.demand = floats([[role.amounts.get(name, 0) for name in resources] for role in self._roles])
        self._cap = floats([course.cap.get(name, math.inf) for name in resources])
        self.limit = np.minimum(self._cap, free)

    def size(self, counts: Ints) -> Size:
        return tuple(counts[self._order].tolist())

    def use(self, counts: Ints) -> Floats:
        return floats(counts @ self.demand)

    def charge(self, counts: Ints) -> Floats:
        """The owner's cap, or for a resource that has none what is used."""
        return np.where(np.isfinite(self._cap), self._cap, self.use(counts))

    def fits(self, counts: Ints) -> Bools:
        return np.asarray((self.use(counts) <= self.limit).all(axis=-1) & (counts <= self.most).all(axis=-1))

    def time_s(self, counts: Ints | Floats) -> Floats:
        profile, workers, servers = self._profile, counts[..., 0], counts[..., 1]
        whole = speed.members_in(list(zip(self._roles, (workers, servers), strict=True)))
        gpus = workers * self.demand[0, GPUS] / WHOLE
        compute_s = speed.compute_s(profile, gpus)
        transfer_s = speed.reserved_s(profile, speed.members_of(self._roles[1]), whole) * (1 - profile.written.overlap)
        step_s = compute_s / self._speed + speed.overhead_s(profile.written, whole) + transfer_s
        return np.asarray(self._work * step_s / (gpus * compute_s))

    def utility(self, counts: Ints) -> Floats:
        assert self._written.utility
        return np.asarray(self._written.weight * of_completion(self._written.utility, self.time_s(counts)))

    @property
    def ratios(self) -> Floats:
        """By ratio: how its numerator and its denominator weigh workers, servers and 1.

        Their sum rises and falls with `time_s`, and is that less a constant, over a constant.
        """
        training = self._profile.written
        workers, servers, one = np.eye(3)
        compute_s, sending_s = training.compute_s / self._speed, self._sending_s
        if training.fixed_batch:
            overheads_s = floats([training.worker_overhead_s, training.server_overhead_s, training.overhead_s])
            pairs = [(overheads_s, one), (sending_s * workers, servers), (compute_s * self.least[0] * one, workers)]
        else:
            local_s = compute_s + training.overhead_s
            pairs = [
                (training.server_overhead_s * servers, workers),
                (local_s * one, workers),
                (sending_s * one, servers),
            ]
        return floats([pair for pair in pairs if pair[0].any()])

    @cached_property
    def fastest(self) -> Ints:
        """Exactly. For each number of workers the time is convex in the servers, and least near a square root."""
        workers = np.arange(self.least[0], self.most[0] + 1)
        left = self.limit - np.outer(workers, self.demand[0])
        needed = self.demand[1] > 0
        room = (left[:, needed] // self.demand[1, needed]).min(axis=1, initial=self.most[1])
        ideal = np.sqrt(self._sending_s * workers / max(self._profile.written.server_overhead_s, 1e-200))
        servers = np.maximum(np.minimum([np.floor(ideal), np.ceil(ideal)], room), self.least[1])
        counts = ints(np.stack([np.tile(workers, 2), servers.ravel()], axis=1))
        counts = counts[self.fits(counts)]
        return ints(counts[np.argmin(self.time_s(counts))])

    def undominated(self, tries: int) -> Ints:
        """The counts that are worth more than any with no more workers and no more servers.

        Of a role with more than `tries` counts, it looks at so many on a logarithmic scale, and at the fastest.
        """
        axes = [self._counts_to_try(role, tries) for role in range(2)]
        counts = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        level = np.floor(self.utility(counts) * self.fits(counts) / (self.utility(self.fastest) or 1) * _LEVELS)
        below = np.pad(np.maximum.accumulate(np.maximum.accumulate(level, axis=0), axis=1), ((1, 0), (1, 0)))
        return ints(counts[level > np.maximum(below[:-1, 1:], below[1:, :-1])])

    def _counts_to_try(self, role: int, tries: int) -> Ints:
        needed, left = self.demand[role] > 0, self.limit - self.use(self.least)
        extra = (left[needed] // self.demand[role, needed]).min(initial=self.most[role] - self.least[role])
        least, most = self.least[role], self.least[role] + int(extra)
        if extra < tries:
            return np.arange(least, most + 1)
        return np.union1d(ints(np.geomspace(least, most, tries).round()), self.fastest[[role]])

    @cached_property
    def _sending_s(self) -> float:
        """The transfer that is not hidden, with as many servers as workers."""
        return float(speed.reserved_s(self._profile, (0, 0, 1), (1, 1, 1)) * (1 - self._profile.written.overlap))


def _refuse_other_models(timed: Timed, models: set[str]) -> None:
    allowed = "max_count", "max_resources", "reserved_gbps", "weight", "used", "may_preempt", "protected_s"
    refuse_outside(timed, "smd", *allowed)
    if gbps := timed.present.fleet.network.gpu_gbps:
        refuse("smd", "cluster.network.gpu_gbps", "takes a job's speed to be the same wherever it runs", gbps)
    present = timed.present
    for index, job in enumerate(timed.request.jobs):
        path, training = f"jobs[{index}]", job.training
        if not training or not job.steps:
            refuse("smd", f"{path}.steps", "sizes jobs by their training steps", remedy="Add training and steps")
        if training.pattern != "parameter_server":
            problem, remedy = "sizes jobs with parameter servers", "Use parameter_server"
            refuse("smd", f"{path}.training.pattern", problem, training.pattern, remedy)
        if len(job.roles) > 2:
            refuse("smd", f"{path}.roles", "takes workers and servers alone", remedy="Keep only those two roles")
        if not training.reserved_gbps:
            refuse("smd", f"{path}.training.reserved_gbps", "needs each server's bandwidth", remedy="State it")
        for name in ("throughput", "reduce_s", "node_overhead_s", "model"):
            if getattr(training, name):
                refuse("smd", f"{path}.training.{name}", f"has no {name} in its model")
        speeds = present.profiles[present.profile_of[index]].speed
        if len({speeds.get(model, 1) for model in models}) > 1:
            refuse("smd", f"{path}.training.speed", "takes all GPUs to be equally fast")
        if job.utility and job.utility.of != "completion":
            refuse("smd", f"{path}.utility.of", "values completion times", job.utility.of)
