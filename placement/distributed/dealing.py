"""Deals a request's widest domains and its waiting jobs out to parts that can be solved apart."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from placement.models.request import Request
from placement.models.resolved import GPU, MODEL_PREFIX, Gang, Resolved
from placement.models.turns import starving_in_turn


class InseparableError(Exception):
    """Parts of this request would not add up to a good answer. The text says why."""


@dataclass
class _Part:
    nodes: list[int] = field(default_factory=list)
    jobs: list[int] = field(default_factory=list)
    free: Counter[str] = field(default_factory=Counter)
    """By resource, and by GPU model."""
    asked: float = 0.0
    """The shares of `free` that its jobs need, summed."""


def deal(resolved: Resolved, most: int) -> list[Request]:
    """Up to `most` requests that share no free room and no waiting job. Raises `InseparableError`."""
    _require_separable(resolved)
    waiting = [index for index in range(len(resolved.gang_of)) if index not in resolved.load.nodes]
    domains = _widest_domains(resolved)
    count = min(most, len(domains), len(waiting))
    if count < 2:
        raise InseparableError("it takes two domains with free room and two waiting jobs")
    everything = sum((domain.free for domain in domains), Counter[str]())
    parts = _deal_domains(domains, count, everything)
    _deal_jobs(resolved, waiting, parts, everything)
    return [_request_of(resolved, part) for part in parts if part.jobs]


def _require_separable(resolved: Resolved) -> None:
    request = resolved.request
    running = [(request.jobs[index], resolved.gangs[resolved.gang_of[index]]) for index in resolved.load.nodes]
    ties = {
        "it has a warm start of its own": request.warm_start is not None,
        "nodes are to be vacated": resolved.vacating is not None,
        "power is budgeted": resolved.power is not None,
        "queues span the cluster": bool(request.queues),
        "a job is starving or needs repair": bool(starving_in_turn(resolved)),
        "jobs are kept together or apart": any(gang.neighbours.groups for gang in resolved.gangs),
        "running jobs may be evicted, moved or resized": any(
            job.preemptible or job.movable or gang.counts for job, gang in running
        ),
    }
    for reason, holds in ties.items():
        if holds:
            raise InseparableError(reason)


def _widest_domains(resolved: Resolved) -> list[_Part]:
    """Those with free room, at the widest level that has several."""
    fleet, taken = resolved.fleet, resolved.load.taken
    domain_of = next((level for level in fleet.domains if any(level)), fleet.domains[-1])
    domains: dict[int, _Part] = defaultdict(_Part)
    for node, capacity in enumerate(fleet.capacity):
        if fleet.entries[node].schedulable:
            domain, used = domains[domain_of[node]], taken.get(node, {})
            domain.nodes.append(node)
            for name, amount in capacity.items():
                if (free := amount - used.get(name, 0)) > 0:
                    domain.free[name] += free
                    if name == GPU:
                        domain.free[MODEL_PREFIX + fleet.models[node]] += free
    return [domain for domain in domains.values() if domain.free]


def _deal_domains(domains: list[_Part], count: int, everything: Counter[str]) -> list[_Part]:
    """Largest first, each to the part that has least of what it mostly brings. So parts get equal mixes of models."""
    parts = [_Part() for _ in range(count)]
    for domain in sorted(domains, key=lambda each: -_share(each.free, everything)):
        brings = max(
            domain.free, key=lambda name: (name.startswith(MODEL_PREFIX), domain.free[name] / everything[name])
        )
        part = min(parts, key=lambda each: (each.free[brings], len(each.nodes)))
        part.nodes += domain.nodes
        part.free.update(domain.free)
    return parts


def _deal_jobs(resolved: Resolved, waiting: list[int], parts: list[_Part], everything: Counter[str]) -> None:
    """By rank and then largest first, each to the part that is then least full."""
    gang_of, gangs = resolved.gang_of, resolved.gangs
    sizes, shares = dict[int, float](), dict[int, list[tuple[_Part, float]]]()
    for gang in {gang_of[job] for job in waiting}:
        needs = _needs(gangs[gang].least)
        sizes[gang] = _share(needs, everything)
        shares[gang] = [(part, _share(needs, part.free)) for part in parts if _may_hold(part.free, gangs[gang], needs)]
        if not shares[gang] and _may_hold(everything, gangs[gang], needs):
            raise InseparableError("a job is too large for any part")
    for job in sorted(waiting, key=lambda job: (-resolved.rank_of[job], -sizes[gang_of[job]], gang_of[job])):
        if choices := shares[gang_of[job]]:
            part, share = min(choices, key=lambda choice: choice[0].asked + choice[1])
            part.jobs.append(job)
            part.asked += share


def _needs(gang: Gang) -> Counter[str]:
    return sum(
        (Counter({name: role.count * amount for name, amount in role.amounts.items()}) for role in gang.roles),
        Counter(),
    )


def _share(amounts: Mapping[str, int], of: Counter[str]) -> float:
    return max((amount / of[name] for name, amount in amounts.items() if of[name]), default=0.0)


def _may_hold(free: Counter[str], gang: Gang, needs: Counter[str]) -> bool:
    """By totals alone. A job that turns out not to fit its part is left to the last solve."""
    return needs <= free and all(
        role.count * role.amounts[GPU] <= sum(free[MODEL_PREFIX + model] for model in role.gpu_models)
        for role in gang.least.roles
        if role.gpu_models
    )


def _request_of(resolved: Resolved, part: _Part) -> Request:
    """A job that runs partly here loads these links, so it stays whole. Its other nodes are listed, but closed."""
    request, fleet, own = resolved.request, resolved.fleet, set(part.nodes)
    running = {job: nodes for job, nodes in resolved.load.nodes.items() if not own.isdisjoint(nodes)}
    listed = sorted(own.union(*running.values()))
    nodes = [replace(fleet.entries[node], name=fleet.names[node], schedulable=node in own) for node in listed]
    network = request.cluster.network
    paths = _paths(resolved, listed, {len(link.path) - 1 for link in network.links})
    network = replace(network, links=[link for link in network.links if tuple(link.path) in paths])
    jobs = [request.jobs[index] for index in sorted([*running, *part.jobs])]
    return replace(request, cluster=replace(request.cluster, nodes=nodes, network=network), jobs=jobs, reserved=[])


def _paths(resolved: Resolved, nodes: list[int], levels: Iterable[int]) -> set[tuple[str, ...]]:
    return {tuple(resolved.fleet.path(level, node)) for level in levels for node in nodes}
