"""The speed formula over all of a layout's jobs at once."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np

from placement.models import hashing, speed
from placement.models.checker.arrays import Array, distinct, floats, greatest, integers, pairs, where
from placement.models.checker.layout import Layout
from placement.models.devices import device_count
from placement.models.hops import Hops, hops_of
from placement.models.profiles import WITHOUT_TRAINING
from placement.models.request import Pattern
from placement.models.resolved import Profile

_PATTERNS: tuple[str, ...] = get_args(Pattern)
"""Stands in for the profile of a job without `training`."""


def step_times(layout: Layout) -> dict[int, float]:
    """`step_s` by job index, for the jobs with `training` that run afterwards."""
    trains = integers(map(layout.resolved.profile_of.__getitem__, layout.jobs)) >= 0
    if not trains.any():
        return {}
    traffic, everyone = Traffic(layout), np.arange(len(layout.jobs))
    steps = traffic.step_s(everyone, greatest(traffic.flows.job, traffic.waits_s(), len(everyone)))
    return dict(zip(integers(layout.jobs)[trains].tolist(), steps[trains].tolist(), strict=True))


class Flows(NamedTuple):
    """Each pair of a job and an uplink of stated speed that it sends over, job by job."""

    job: Array
    link: Array
    gbps: Array
    alone_s: Array
    busy: Array


_NO_FLOWS = Flows(*np.zeros((2, 0), np.int64), *np.zeros((3, 0)))


class Traffic:
    """Arrays are by job, unless their names say otherwise."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._network = layout.resolved.fleet.network
        numbers, self._profile = distinct(integers(map(layout.resolved.profile_of.__getitem__, layout.jobs)))
        self._profiles = [
            layout.resolved.profiles[number] if number >= 0 else WITHOUT_TRAINING for number in numbers.tolist()
        ]
        self._gigabits = self._each(lambda p: p.bytes_per_step) / speed.BYTES_PER_GIGABIT
        pattern = integers([_PATTERNS.index(profile.pattern) for profile in self._profiles])[self._profile]
        self._senders = {
            name: (pattern == _PATTERNS.index(name)) & (self._gigabits > 0)
            for name in {profile.pattern for profile in self._profiles}
        }
        self._local_s = self._each(lambda p: p.compute_s) / self._lowest_speed() + self._each(lambda p: p.overhead_s)
        self._members_of_group = np.array([speed.members_of(role) for role in layout.roles], float)[
            layout.role_of_group
        ].T
        self._whole = self._sum_members(layout.job_of_group, self._members_of_group * layout.count_of_group)

        nodes = np.bincount(layout.visits[-1].job)
        reserved_s = self._each(lambda p: np.nan if p.reserved_s is None else p.reserved_s)
        self._contends = np.isnan(reserved_s)
        goes_by_gpu_links = self._contends | ((nodes == 1) & bool(self._network.gpu_gbps))
        self._least_transfer_s = np.where(goes_by_gpu_links, self._inside_node_s(), reserved_s)
        self._exposed = self._each(lambda p: 1 - p.written.overlap)
        self._working_s = self._local_s + nodes * self._each(lambda p: p.written.node_overhead_s)
        if any(profile.steps for profile in self._profiles):
            self._apply_measurements()

    @cached_property
    def flows(self) -> Flows:
        levels = [self._flows_at(level) for level in range(len(self._layout.domain_of_host))]
        columns = [np.concatenate(column) for column in zip(*levels, strict=True)]
        order = columns[0].argsort(kind="stable")
        return Flows(*(column[order] for column in columns))

    def waits_s(self) -> Array:
        """By flow: its time on its link, while all the jobs run."""
        flows = self.flows
        others_busy = np.bincount(flows.link, flows.busy)[flows.link] - flows.busy
        waits_s: Array = speed.shared_s(flows.alone_s, others_busy, self._network.contention_penalty)
        return waits_s

    def step_s(self, jobs: Array, uplink_s: Array) -> Array:
        """Given the longest that each of these jobs waits for an uplink."""
        transfer_s = np.maximum(self._least_transfer_s[jobs], uplink_s * self._contends[jobs])
        step_s: Array = self._working_s[jobs] + self._exposed[jobs] * transfer_s
        return step_s

    def _each(self, value: Callable[[Profile], float]) -> Array:
        values: Array = floats(map(value, self._profiles))[self._profile]
        return values

    def _apply_measurements(self) -> None:
        """A measured step includes the transfer inside nodes and over their own uplinks."""
        layout, flows = self._layout, self._flows_at(len(self._layout.domain_of_host) - 1)
        included_s = np.maximum(self._least_transfer_s, greatest(flows.job, flows.alone_s, len(layout.jobs)))
        bounds = np.searchsorted(layout.job_of_task, np.arange(len(layout.jobs) + 1))
        for job in where(self._each(lambda p: len(p.steps)) > 0):
            own = slice(bounds[job], bounds[job + 1])
            gpus = Counter(layout.node_of_task[own].repeat(device_count(layout.gpu_of_task[own])).tolist())
            if step_s := speed.measured_s(self._profiles[self._profile[job]], gpus, layout.resolved.fleet.models):
                self._working_s[job] = step_s - self._exposed[job] * included_s[job]

    @cached_property
    def _hops(self) -> Hops | None:
        """Those of the `routed` jobs that leave their NVLink domain, between tasks of the layout."""
        layout, channels = self._layout, self._network.channels
        if not any(profile.routed for profile in self._profiles):
            return None
        jobs = (self._each(lambda p: p.routed) > 0).nonzero()[0]
        profiles, gangs, pair = pairs(self._profile[jobs], layout.gang_of_job[jobs])
        kinds = [hops_of(self._profiles[p], layout.gangs[g], channels) for p, g in zip(profiles, gangs, strict=True)]
        each = [kinds[kind] for kind in pair.tolist()]
        source, target, sent, squares = map(np.concatenate, zip(*each, strict=True))
        first = np.searchsorted(layout.job_of_task, jobs).repeat([len(hops.source) for hops in each])
        leaves = layout.clique_of_task[source + first] != layout.clique_of_task[target + first]
        return Hops((source + first)[leaves], (target + first)[leaves], sent[leaves], squares[leaves])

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
            if any(profile.axes for profile in self._profiles):
                along_axes_s = self._gigabits * self._each(lambda p: speed.inside_node_bytes(p.axes))
                seconds = np.where(self._each(lambda p: len(p.axes)), along_axes_s / self._network.gpu_gbps, seconds)
        return seconds

    def _flows_at(self, level: int) -> Flows:
        layout, jobs = self._layout, len(self._gigabits)
        cells, visits = layout.cells[level], layout.visits[level]
        if len(visits.job) == jobs:  # no job leaves its domain
            return _NO_FLOWS
        hashed = self._network.routing == "ecmp" and level < len(layout.cells) - 1
        below = self._sum_members(visits.of_cell, self._members_of_group[:, cells.group] * cells.tasks)
        runs = greatest(visits.of_cell, cells.runs, len(visits.job))
        sent, by_connection = np.zeros(len(visits.job)), np.ones(len(visits.job))
        for pattern, senders in self._senders.items():
            chosen = senders[visits.job].nonzero()[0]
            whole = _select(self._whole, visits.job[chosen])
            sent[chosen] = speed.times_sent(pattern, _select(below, chosen), whole, runs[chosen])
            if hashed:
                by_connection[chosen] = hashing.times_sent_by_connection(pattern, whole, self._network.channels)
        if (hops := self._hops) is not None:
            routed = self._each(lambda p: p.routed)[visits.job] > 0
            total, squares = _crossing(hops, visits.of_cell[cells.of_task], len(sent))
            sent[routed], by_connection[routed] = total[routed], (squares / np.where(total > 0, total, 1))[routed]

        gbps = floats(map(layout.resolved.fleet.uplink_gbps[level].__getitem__, visits.domain.tolist()))
        even_s = self._gigabits[visits.job] * sent / gbps
        alone_s = even_s.copy()
        if hashed:
            on = even_s > 0
            ports, domains = hashing.ports_of(self._network, gbps[on]), layout.spans[level, visits.job[on]]
            alone_s[on] *= hashing.collisions(sent[on] / by_connection[on], ports, domains)
        if self._network.sharing == "equal":
            busy = (sent > 0).astype(float)
        else:
            busy = even_s / np.maximum(alone_s, self._local_s[visits.job])
        link = level * len(layout.resolved.fleet.names) + visits.domain
        return Flows(*(column[alone_s > 0] for column in (visits.job, link, gbps, alone_s, busy)))


def _crossing(hops: Hops, visit_of_task: Array, visits: int) -> tuple[Array, Array]:
    """By visit: the bytes and their squares over its domain's uplink, each in the direction that has more."""
    ends = visit_of_task[hops.source], visit_of_task[hops.target]
    crosses = ends[0] != ends[1]
    total, squares = (
        np.maximum(*(np.bincount(end, values * crosses, visits) for end in ends))
        for values in (hops.bytes, hops.squares)
    )
    return total, squares


def _select(members: speed.Members, chosen: Array) -> speed.Members:
    return members[0][chosen], members[1][chosen], members[2][chosen]
