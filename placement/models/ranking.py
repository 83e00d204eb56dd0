"""Ranks jobs by their queues' guarantees and fair shares, as docs/queues.md states it.

Each queue lines its jobs up. Those that its quota covers leave the line, and the rest are merged with its siblings' by
weighted share into the parent's line, and so on up to the cluster.
"""

import math
from collections import Counter, defaultdict

from placement.models.errors import InputError
from placement.models.resolved import GPU, MODEL_PREFIX, Amounts, Gang, Resolved
from placement.models.turns import is_starving
from placement.models.usage import usage_on_models, usage_on_nodes

_BANDS_PER_DOUBLING = 4
_LEAST_SHARE = 1 / 64
"""Smaller shares are one band, so that tiers stay few."""
_CLUSTER = -1
_UNCOVERED = math.inf

_Line = tuple[float, list[int]]
"""A weight, and jobs in the order in which they are served."""


def rank_jobs(resolved: Resolved) -> list[int]:
    """By job; higher wins. The priority where there are no queues."""
    jobs = resolved.request.jobs
    if not resolved.queues.shares:
        return [job.priority for job in jobs]
    standings = _Ranking(resolved).standings()
    keys = [(-steps, -band, job.priority) for (steps, band), job in zip(standings, jobs, strict=True)]
    rank = {key: number for number, key in enumerate(sorted(set(keys)))}
    return [rank[key] for key in keys]


def rank_extras(resolved: Resolved) -> dict[int, int]:
    """As `Resolved.extra_rank`. With queues extra workers borrow, so every quota outranks them. Raises `InputError`."""
    jobs, rank_of = resolved.request.jobs, resolved.rank_of
    stated = {at: gang.extra_priority for at, gang in enumerate(resolved.gangs) if gang.extra_priority is not None}
    priorities = {job: stated[gang] for job, gang in enumerate(resolved.gang_of) if gang in stated} if stated else {}
    for job, priority in priorities.items():
        if priority > jobs[job].priority:
            position = [role.extra_priority for role in jobs[job].roles].index(priority)
            problem = f"{priority} is above the job's own priority of {jobs[job].priority}"
            path = f"jobs[{job}].roles[{position}].extra_priority"
            raise InputError(path, problem, "Lower it, or raise the job's `priority`", priority)
    if not (priorities and resolved.queues.shares):
        return priorities
    borrowers = [job for job, (steps, _) in enumerate(_Ranking(resolved).standings()) if steps == _UNCOVERED]
    level = {
        priority: max((rank_of[job] for job in borrowers if jobs[job].priority <= priority), default=-1)
        for priority in set(priorities.values())
    }
    return {job: min(level[priority], rank_of[job]) for job, priority in priorities.items()}


class _Ranking:
    def __init__(self, resolved: Resolved) -> None:
        self._resolved, self._jobs, self._queues = resolved, resolved.request.jobs, resolved.queues
        fleet, running = resolved.fleet, resolved.load.nodes
        self._capacity: Counter[str] = Counter()
        self._largest: Counter[str] = Counter()
        distinct = {id(capacity): capacity for capacity in fleet.capacity}
        for kind, count in Counter(map(id, fleet.capacity)).items():
            self._capacity.update({name: count * amount for name, amount in distinct[kind].items()})
            self._largest |= Counter(distinct[kind])
        models = {model for model, capacity in zip(fleet.models, fleet.capacity, strict=True) if GPU in capacity}
        # A waiting job may get any model that it allows, so it counts against each.
        asked = [usage_on_models(gang.least, _allowed(gang, models)) for gang in resolved.gangs]
        self._usage = [
            usage_on_nodes(resolved.gangs[gang].least, fleet, running[job]) if job in running else asked[gang]
            for job, gang in enumerate(resolved.gang_of)
        ]
        self._settled = [bool(job.running) and not job.preemptible for job in self._jobs]
        self._steps: list[float] = [_UNCOVERED] * len(self._jobs)
        self._band = [_UNCOVERED] * len(self._jobs)

    def standings(self) -> list[tuple[float, float]]:
        """By job: how many queues above its own is the one whose quota covers it, and the band of its share there."""
        jobs, shares = self._jobs, self._queues.shares
        own: dict[int, list[int]] = defaultdict(list)
        for job in sorted(range(len(jobs)), key=self._precedence):
            if jobs[job].running or not self._is_too_large(job):
                own[self._queues.queue_of.get(job, _CLUSTER)].append(job)
        lines: dict[int, list[_Line]] = defaultdict(list)
        covered: dict[int, Counter[str]] = defaultdict(Counter)
        for share in sorted(shares, key=lambda each: -len(each.lineage)):
            queue, parent = [*share.lineage, _CLUSTER][:2]
            line = self._merge(lines[queue], own[queue]) if lines[queue] else own[queue]
            lines[parent].append((share.weight, self._cover(queue, line, covered[queue])))
            covered[parent].update(covered[queue])
        self._merge(lines[_CLUSTER], own[_CLUSTER])
        return [(steps, band if steps else 0) for steps, band in zip(self._steps, self._band, strict=True)]

    def _precedence(self, index: int) -> tuple[bool, int, float, float]:
        """Jobs that start together keep the order in which they waited, or asking again would rank them anew."""
        job = self._jobs[index]
        return not self._settled[index], -job.priority, -(job.running_s or 0) if job.running else 1, -job.waited_s

    def _is_too_large(self, job: int) -> bool:
        """For any node, the cluster or a limit. Such a job must not hold up its queue."""
        limits = [self._queues.shares[queue].limit for queue in self._queues.limiting(job)]
        roles = self._resolved.gangs[self._resolved.gang_of[job]].roles
        return any(amount > self._largest[key] for role in roles for key, amount in role.amounts.items()) or any(
            amount > self._capacity[key] or any(amount > limit.get(key, amount) for limit in limits)
            for key, amount in self._usage[job].items()
            if not key.startswith(MODEL_PREFIX)
        )

    def _cover(self, queue: int, line: list[int], covered: Counter[str]) -> list[int]:
        """Adds to `covered` the jobs that fit in what is left of a quota, and returns the others."""
        shares, left = self._queues.shares, []
        quota = shares[queue].quota
        if not quota:
            return line
        # A waiting job counts the borrowers that run ahead of it too, or it could reclaim from its own queue.
        held = covered.copy()
        for job in line:
            usage, runs = self._usage[job], bool(self._jobs[job].running)
            fits = _fits(usage, covered if runs else held, quota)
            if fits:
                self._steps[job] = shares[self._queues.queue_of[job]].lineage.index(queue)
                covered.update(usage)
            else:
                left.append(job)
            if fits or runs or self._holds_up(job, quota):
                held.update(usage)
        return left

    def _holds_up(self, job: int, quota: Amounts) -> bool:
        """Whether the waiting jobs behind it would starve it, if they kept taking what is left of the quota."""
        return is_starving(self._jobs[job], self._resolved.request.options) and (
            bool(self._queues.limiting(job)) or _fits(self._usage[job], Counter(), quota)
        )

    def _merge(self, children: list[_Line], own: list[int]) -> list[int]:
        """One line, by the share to which each job brings its own. Sets each job's band."""
        total = sum(weight for weight, _ in children)
        entries: list[tuple[bool, float, int, int]] = []
        for weight, line in [*children, (1.0, own)]:
            taken: Amounts = {}
            dominant = 0.0
            for job in line:
                for key, amount in self._usage[job].items():
                    if capacity := self._capacity.get(key):
                        taken[key] = taken.get(key, 0) + amount
                        dominant = max(dominant, taken[key] / capacity)
                share = dominant * total / weight
                self._band[job] = math.ceil(_BANDS_PER_DOUBLING * math.log2(max(share, _LEAST_SHARE)) - 1e-9)
                entries.append((not self._settled[job], share, len(entries), job))
        return [entry[-1] for entry in sorted(entries)]


def _allowed(gang: Gang, models: set[str]) -> set[str]:
    by_role = [models & role.gpu_models if role.gpu_models else models for role in gang.roles if GPU in role.amounts]
    return set().union(*by_role)


def _fits(usage: Amounts, taken: Counter[str], quota: Amounts) -> bool:
    """GPUs need a quota, in all or for their model. Other resources count only where the quota names them."""
    named = usage.keys() & quota.keys()
    models_named = GPU in quota or all(key in quota for key in usage if key.startswith(MODEL_PREFIX))
    return bool(named) and models_named and all(taken[key] + usage[key] <= quota[key] for key in named)
