"""The speed of placed jobs in plain Python. It is written to be read, and the faster forms are tested against it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from placement.models.hashing import collisions, ports_of, times_sent_by_connection
from placement.models.hops import hops_of
from placement.models.resolved import GPU, Gang, Profile, Resolved
from placement.models.speed import (
    BYTES_PER_GIGABIT,
    inside_node_bytes,
    measured_s,
    members_in,
    members_of,
    shared_s,
    times_sent,
    times_sent_inside_node,
)

_Link = tuple[int, int]
"""The level and the number of the domain whose uplink it is."""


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
