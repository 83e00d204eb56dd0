"""The speed of a job, as docs/model.md states it, in plain Python.

`step_times` is written to be read, and is the reference that faster forms are tested against. The small functions are
pure arithmetic, so the checker applies them to whole arrays.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from placement.models.devices import device_count
from placement.models.hops import hops_of
from placement.models.request import Network, Training
from placement.models.resolved import GPU, SERVER_ROLE, Exchange, Gang, Profile, Resolved, RoleNeeds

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


def gpu_bytes(axis: Exchange) -> float:
    """What one GPU sends along an axis; in a pipeline, one that has most neighbours."""
    if axis.name == "pipeline":
        return axis.bytes * min(axis.size - 1, 2)
    return axis.bytes * (axis.size - 1) / axis.size * (1 if axis.name == "expert" else 2)


def inside_node_bytes(axes: Sequence[Exchange]) -> float:
    """Those of the tensor axis count as local time instead."""
    return sum(gpu_bytes(axis) for axis in axes if axis.name != "tensor")


def times_sent_by_connection(pattern: str, whole: Members, channels: int) -> Numbers:
    """As `times_sent`, for one of the connections that are hashed onto ports."""
    gpus, _, servers = whole
    if pattern == "ring":
        return 2 * (gpus - 1) / gpus / channels
    return 1 / gpus if pattern == "all_to_all" else 2 / servers


def ports_of(network: Network, gbps: Numbers) -> Numbers:
    """Of an uplink above the nodes, under `ecmp`."""
    return np.maximum(np.floor(gbps / network.port_gbps + 0.5), 1)


def collisions(connections: Numbers, ports: Numbers, domains: Numbers) -> Numbers:
    """How many times longer a link takes when its ports are chosen by hash, for a job that waits for the fullest port
    of so many links. It is a fit to the expected maximum."""
    mean, others = connections / ports, 1 - 1 / ports
    spread = np.sqrt(mean * others * np.log(domains * ports))
    fullest = mean + spread + others * np.log(domains * np.minimum(connections, ports)) / 4
    return np.minimum(np.maximum(fullest, 1), connections) / mean


def reserved_s(profile: Profile, task: Members, whole: Members) -> Numbers:
    """One task's transfer at `reserved_gbps`. Of a job with parameter servers, only a server's counts."""
    assert profile.written.reserved_gbps
    sent = times_sent(profile.pattern, (0, 0, 1) if profile.pattern == "parameter_server" else task, whole, 1)
    return sent * profile.bytes_per_step / (profile.written.reserved_gbps * BYTES_PER_GIGABIT)


def measured_s(profile: Profile, gpus: Mapping[int, int], models: Sequence[str]) -> float | None:
    """The `measured` step for so many GPUs by node, if there is one. `models` is by node too."""
    placement, (model, *others) = tuple(sorted(gpus.values())), {models[node] for node in gpus}
    return (None if others else profile.steps.get((placement, model))) or profile.steps.get((placement, None))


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
    network = resolved.fleet.network
    jobs = {
        index: _PlacedJob(resolved, resolved.gangs[resolved.gang_of[index]], resolved.profiles[profile], nodes)
        for index, nodes in nodes_of.items()
        if (profile := resolved.profile_of[index]) >= 0
    }
    busy: dict[_Link, dict[int, float]] = defaultdict(dict)
    for index, job in jobs.items():
        for link, even_s in job.even_s.items():
            busy[link][index] = 1 if network.sharing == "equal" else even_s / max(job.alone_s[link], job.local_s)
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
        fleet, network = resolved.fleet, resolved.fleet.network
        remaining = iter(nodes)
        self._roles = roles = [(role, [next(remaining) for _ in range(role.count)]) for role in gang.roles]
        self._whole = members_in([(role, role.count) for role in gang.roles])
        self._fleet, self._gang, self._profile, self._nodes = fleet, gang, profile, nodes
        gigabits = profile.bytes_per_step / BYTES_PER_GIGABIT

        models = {fleet.models[node] for role, hosts in roles if GPU in role.amounts for node in hosts}
        self.local_s = profile.compute_s / min(profile.speed.get(model, 1) for model in models)
        self.local_s += profile.overhead_s
        inside = (
            inside_node_bytes(profile.axes) if profile.axes else times_sent_inside_node(profile.pattern, self._whole)
        )
        self.inside_node_s = gigabits * inside / network.gpu_gbps if network.gpu_gbps else 0
        self.even_s: dict[_Link, float] = {}
        """By link: its time there, if the ports shared its traffic evenly."""
        self.alone_s: dict[_Link, float] = {}
        for level, domain_of in enumerate(fleet.domains):
            spanned = {domain_of[node] for node in nodes}
            for domain in spanned:
                below = [domain_of[node] == domain for node in nodes]
                sent, each = self._routed(below) if profile.routed else self._counted(below)
                link, gbps = (level, domain), fleet.uplink_gbps[level][domain]
                if even_s := gigabits * sent / gbps:
                    self.even_s[link] = self.alone_s[link] = even_s
                    if network.routing == "ecmp" and level < len(fleet.levels) - 1:
                        self.alone_s[link] *= collisions(sent / each, ports_of(network, gbps), len(spanned))

    def _counted(self, below: list[bool]) -> tuple[float, float]:
        """What it sends over the link that these tasks are below, and what one connection does."""
        remaining, pattern = iter(below), self._profile.pattern
        marked = [(role, [next(remaining) for _ in hosts]) for role, hosts in self._roles]
        members = members_in([(role, sum(inside)) for role, inside in marked])
        sent = times_sent(pattern, members, self._whole, max(runs(inside) for _, inside in marked))
        return sent, times_sent_by_connection(pattern, self._whole, self._fleet.network.channels)

    def _routed(self, below: list[bool]) -> tuple[float, float]:
        """The same from its hops, in the busier direction. Connections count by their bytes."""
        fleet, sent, squares = self._fleet, [0.0, 0.0], [0.0, 0.0]
        cliques = [fleet.cliques[node] if fleet.cliques else node for node in self._nodes]
        for source, target, size, square in zip(
            *hops_of(self._profile, self._gang, fleet.network.channels), strict=True
        ):
            if below[source] != below[target] and cliques[source] != cliques[target]:
                sent[below[source]] += size
                squares[below[source]] += square
        return max(sent), max(squares) / (max(sent) or 1)

    def step_s(self, uplink_s: float) -> float:
        """Given its longest time on an uplink."""
        training, nodes = self._profile.written, len(set(self._nodes))
        if self._profile.reserved_s is None:
            transfer_s = max(self.inside_node_s, uplink_s)
        else:
            transfer_s = self.inside_node_s if nodes == 1 and self._fleet.network.gpu_gbps else self._profile.reserved_s
        gpus = Counter(node for role, hosts in self._roles for node in hosts * members_of(role)[0])
        if step_s := measured_s(self._profile, gpus, self._fleet.models):
            own_links_s = [
                alone_s for (level, _), alone_s in self.alone_s.items() if level == len(self._fleet.levels) - 1
            ]
            return step_s + (1 - training.overlap) * (transfer_s - max([self.inside_node_s, *own_links_s]))
        return self.local_s + training.node_overhead_s * nodes + (1 - training.overlap) * transfer_s
