"""The speed of a job, as docs/model.md states it, in plain Python.

`step_times` is written to be read, and is the reference that faster forms are tested against. The small functions are
pure arithmetic, so the checker applies them to whole arrays.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from placement.models.devices import device_count
from placement.models.request import Training
from placement.models.resolved import GPU, SERVER_ROLE, Gang, Profile, Resolved, RoleNeeds

BYTES_PER_GIGABIT = 1e9 / 8

Numbers = Any
"""A number, or a numpy array of them."""
Members = tuple[Numbers, Numbers, Numbers]
"""How many GPUs, workers and servers."""

_Link = tuple[int, int]
"""The level and the number of the domain whose uplink it is."""


def members_of(role: RoleNeeds) -> Members:
    """What one task of the role counts as. A fraction of a GPU counts as one."""
    gpus = device_count(role.amounts.get(GPU, 0))
    return gpus, int(gpus > 0), int(role.name == SERVER_ROLE and not gpus)


def members_in(tasks: Sequence[tuple[RoleNeeds, Numbers]]) -> Members:
    """What so many tasks of each role count as."""
    gpus = workers = servers = 0
    for role, count in tasks:
        each = members_of(role)
        gpus, workers, servers = gpus + each[0] * count, workers + each[1] * count, servers + each[2] * count
    return gpus, workers, servers


def compute_s(profile: Profile, gpus: Numbers) -> Numbers:
    """At speed 1, for a job with so many GPUs at face value."""
    return profile.written.compute_s * (profile.batch_gpus / gpus if profile.batch_gpus else 1)


def overhead_s(training: Training, whole: Members) -> Numbers:
    """What a step takes besides computing and sending, wherever the job is placed."""
    gpus, workers, servers = whole
    connecting_s = training.worker_overhead_s * workers + training.server_overhead_s * servers
    return training.reduce_s * (gpus - 1) / gpus + training.overhead_s + connecting_s


def times_sent(pattern: str, below: Members, whole: Members, runs: Numbers) -> Numbers:
    """What a job sends over an uplink in a step, each direction, in multiples of its `bytes_per_step`."""
    (gpus, workers, servers), (all_gpus, all_workers, all_servers) = below, whole
    if pattern == "ring":
        return 2 * (all_gpus - 1) / all_gpus * runs * ((gpus > 0) & (gpus < all_gpus))
    if pattern == "all_to_all":
        return gpus * (all_gpus - gpus) / all_gpus
    pushed, served = workers * (all_servers - servers), servers * (all_workers - workers)
    twice_the_greater = pushed + served + abs(pushed - served)
    return twice_the_greater / all_servers


def times_sent_inside_node(pattern: str, whole: Members) -> Numbers:
    """As `times_sent`, for the link of one GPU."""
    return times_sent(pattern, (1, 1, 0), whole, 1)


def reserved_s(profile: Profile, task: Members, whole: Members) -> Numbers:
    """One task's transfer at `reserved_gbps`. Of a job with parameter servers, only a server's counts."""
    assert profile.written.reserved_gbps
    sent = times_sent(profile.pattern, (0, 0, 1) if profile.pattern == "parameter_server" else task, whole, 1)
    return sent * profile.bytes_per_step / (profile.written.reserved_gbps * BYTES_PER_GIGABIT)


def shared_s(alone_s: Numbers, others_busy: Numbers, contention_penalty: float) -> Numbers:
    """A job's time on a link that other jobs keep busy."""
    return alone_s * (1 + (1 + contention_penalty) * others_busy)


def runs(inside: Sequence[bool]) -> int:
    """The number of separate runs that the ranks marked `inside` form, read as a circle."""
    return sum(inside[rank] and not inside[rank - 1] for rank in range(len(inside))) or int(any(inside))


def step_times(resolved: Resolved, nodes_of: Mapping[int, Sequence[int]]) -> dict[int, float]:
    """`step_s` of each job with `training`, when just these jobs run.

    `nodes_of` holds, by job index, the node of each task, role by role in rank order.
    """
    network = resolved.request.cluster.network
    jobs = {
        index: _PlacedJob(resolved, resolved.gangs[resolved.gang_of[index]], resolved.profiles[profile], nodes)
        for index, nodes in nodes_of.items()
        if (profile := resolved.profile_of[index]) >= 0
    }
    busy: dict[_Link, dict[int, float]] = defaultdict(dict)
    for index, job in jobs.items():
        for link, alone_s in job.alone_s.items():
            busy[link][index] = 1 if network.sharing == "equal" else min(1, alone_s / job.local_s)
    steps = {}
    for index, job in jobs.items():
        waits = [
            shared_s(alone_s, sum(busy[link].values()) - busy[link][index], network.contention_penalty)
            for link, alone_s in job.alone_s.items()
        ]
        steps[index] = job.step_s(max(waits, default=0))
    return steps


class _PlacedJob:
    """The parts of a job's step time that do not depend on other jobs."""

    def __init__(self, resolved: Resolved, gang: Gang, profile: Profile, nodes: Sequence[int]) -> None:
        fleet, gpu_gbps = resolved.fleet, resolved.request.cluster.network.gpu_gbps
        remaining = iter(nodes)
        roles = [(role, [next(remaining) for _ in range(role.count)]) for role in gang.roles]
        whole = members_in([(role, role.count) for role in gang.roles])
        gigabits = profile.bytes_per_step / BYTES_PER_GIGABIT

        models = {fleet.models[node] for role, hosts in roles if GPU in role.amounts for node in hosts}
        self._profile, self._nodes, self._has_gpu_links = profile, len(set(nodes)), bool(gpu_gbps)
        self.local_s = profile.compute_s / min(profile.speed.get(model, 1) for model in models) + profile.overhead_s
        self.inside_node_s = gigabits * times_sent_inside_node(profile.pattern, whole) / gpu_gbps if gpu_gbps else 0
        self.alone_s: dict[_Link, float] = {}
        for level, domain_of in enumerate(fleet.domains):
            for domain in {domain_of[node] for node in nodes}:
                marked = [(role, [domain_of[node] == domain for node in hosts]) for role, hosts in roles]
                below = members_in([(role, sum(inside)) for role, inside in marked])
                sent = times_sent(profile.pattern, below, whole, max(runs(inside) for _, inside in marked))
                if alone_s := gigabits * sent / fleet.uplink_gbps[level][domain]:
                    self.alone_s[level, domain] = alone_s

    def step_s(self, uplink_s: float) -> float:
        """Given its longest time on an uplink."""
        training = self._profile.written
        if self._profile.reserved_s is None:
            transfer_s = max(self.inside_node_s, uplink_s)
        else:
            transfer_s = self.inside_node_s if self._nodes == 1 and self._has_gpu_links else self._profile.reserved_s
        return self.local_s + training.node_overhead_s * self._nodes + (1 - training.overlap) * transfer_s
