"""The speed formula over all of a layout's jobs at once."""

from typing import get_args

import numpy as np

from placement.models import speed
from placement.models.checker.arrays import Array, distinct, floats, greatest, integers, pairs
from placement.models.checker.layout import Layout
from placement.models.request import Pattern
from placement.models.resolved import Profile

_PATTERNS: tuple[str, ...] = get_args(Pattern)
_SILENT = Profile("ring", compute_s=1, bytes_per_step=0, speed={})
"""Stands in for the profile of a job without `training`."""


def step_times(layout: Layout) -> dict[int, float]:
    """`step_s` by job index, for the jobs with `training` that run afterwards."""
    profile_of = integers(map(layout.resolved.profile_of.__getitem__, layout.jobs))
    trains = profile_of >= 0
    if not trains.any():
        return {}
    steps = _Traffic(layout, profile_of).step_s()
    return dict(zip(integers(layout.jobs)[trains].tolist(), steps[trains].tolist(), strict=True))


class _Traffic:
    """Arrays are by job, unless their names say otherwise."""

    def __init__(self, layout: Layout, profile_of: Array) -> None:
        self._layout = layout
        self._network = layout.resolved.request.cluster.network
        numbers, self._profile = distinct(profile_of)
        self._profiles = [layout.resolved.profiles[number] if number >= 0 else _SILENT for number in numbers.tolist()]
        self._gigabits = floats([p.bytes_per_step for p in self._profiles])[self._profile] / speed.BYTES_PER_GIGABIT
        pattern = integers([_PATTERNS.index(profile.pattern) for profile in self._profiles])[self._profile]
        self._senders = {
            name: (pattern == _PATTERNS.index(name)) & (self._gigabits > 0)
            for name in {profile.pattern for profile in self._profiles}
        }
        self._compute_s = floats([p.compute_s for p in self._profiles])[self._profile] / self._lowest_speed()
        self._members_of_group = np.array([speed.members_of(role) for role in layout.roles], float)[
            layout.role_of_group
        ].T
        self._whole = self._sum_members(layout.job_of_group, self._members_of_group * layout.count_of_group)

    def step_s(self) -> Array:
        wait_s = self._inside_node_s()
        for level in range(len(self._layout.domain_of_host)):
            wait_s = np.maximum(wait_s, self._uplink_s(level))
        step_s: Array = self._compute_s + wait_s
        return step_s

    @staticmethod
    def _sum_members(owners: Array, members: Array) -> speed.Members:
        gpus, workers, servers = (np.bincount(owners, part) for part in members)
        return gpus, workers, servers

    def _lowest_speed(self) -> Array:
        layout = self._layout
        if not any(profile.speed for profile in self._profiles):
            return np.ones(len(layout.jobs))
        on_gpus = layout.gpu_of_task.nonzero()[0]
        job, host = layout.job_of_task[on_gpus], layout.host_of_task[on_gpus]
        profiles, models, pair = pairs(self._profile[job], layout.model_of_host[host])
        names = list(dict.fromkeys(map(layout.resolved.fleet.models.__getitem__, layout.hosts)))
        speeds = floats(
            self._profiles[profile].speed.get(names[model], 1)
            for profile, model in zip(profiles.tolist(), models.tolist(), strict=True)
        )
        lowest = np.full(len(layout.jobs), np.inf)
        np.minimum.at(lowest, job, speeds[pair])
        lowest[lowest == np.inf] = 1  # a job without GPUs
        return lowest

    def _inside_node_s(self) -> Array:
        seconds = np.zeros(len(self._gigabits))
        if self._network.gpu_gbps:
            for pattern, jobs in self._senders.items():
                sent = speed.times_sent_inside_node(pattern, _select(self._whole, jobs))
                seconds[jobs] = self._gigabits[jobs] * sent / self._network.gpu_gbps
        return seconds

    def _uplink_s(self, level: int) -> Array:
        """Each job's longest time on an uplink of this level."""
        layout, jobs = self._layout, len(self._gigabits)
        cells, visits = layout.cells[level], layout.visits[level]
        if len(visits.job) == jobs:  # no job leaves its domain
            return np.zeros(jobs)
        below = self._sum_members(visits.of_cell, self._members_of_group[:, cells.group] * cells.tasks)
        runs = greatest(visits.of_cell, cells.runs, len(visits.job))
        sent = np.zeros(len(visits.job))
        for pattern, senders in self._senders.items():
            chosen = senders[visits.job].nonzero()[0]
            whole = _select(self._whole, visits.job[chosen])
            sent[chosen] = speed.times_sent(pattern, _select(below, chosen), whole, runs[chosen])

        gbps = floats(map(layout.resolved.fleet.uplink_gbps[level].__getitem__, visits.domain.tolist()))
        alone_s = self._gigabits[visits.job] * sent / gbps
        if self._network.sharing == "equal":
            busy = (sent > 0).astype(float)
        else:
            busy = np.minimum(1, alone_s / self._compute_s[visits.job])
        others_busy = np.bincount(visits.domain, busy)[visits.domain] - busy
        return greatest(visits.job, speed.shared_s(alone_s, others_busy, self._network.contention_penalty), jobs)


def _select(members: speed.Members, chosen: Array) -> speed.Members:
    return members[0][chosen], members[1][chosen], members[2][chosen]
