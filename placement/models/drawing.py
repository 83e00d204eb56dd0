"""Adds up what placed jobs draw."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from placement.models.draws import CLUSTER, Mode, on_model
from placement.models.resolved import GPU, LOST, Fleet, Gang, Resolved
from placement.models.wording import show


def gpu_hosts(gang: Gang, nodes: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The node and the thousandths of a GPU of each GPU task that has a node."""
    first = 0
    for role in gang.roles:
        if amount := role.amounts.get(GPU):
            yield from ((node, amount) for node in nodes[first : first + role.count] if node != LOST)
        first += role.count


def model_at(resolved: Resolved, index: int, nodes: Sequence[int]) -> str:
    """The GPU model that a job's menu is read for. Where a job mixes models, they all have the same."""
    hosts = gpu_hosts(resolved.gangs[resolved.gang_of[index]], nodes)
    return next((resolved.fleet.models[node] for node, _ in hosts), "")


def drawn_on_nodes(
    resolved: Resolved, hosts: Mapping[int, Sequence[int]], modes: Mapping[int, Mode] | None = None
) -> Counter[int]:
    """By node: what `used` GPUs and these jobs draw, each job in its entry of `modes` or else at its least."""
    assert resolved.power
    drawn = Counter(resolved.power.strangers)
    for index, nodes in hosts.items():
        gang, mode = resolved.gangs[resolved.gang_of[index]], modes.get(index) if modes else None
        for node, amount in gpu_hosts(gang, nodes):
            drawn[node] += amount * (mode.draw if mode else on_model(gang.draws, resolved.fleet.models[node]))
    return drawn


def drawn_in_domains(fleet: Fleet, level: int, drawn: Mapping[int, int]) -> Counter[int]:
    """By domain of a level, from the draws by node."""
    totals = Counter[int]()
    for node, draw in drawn.items():
        totals[0 if level == CLUSTER else fleet.domains[level][node]] += draw
    return totals


def show_domain(fleet: Fleet, level: int, domain: int) -> str:
    if level == CLUSTER:
        return "the cluster"
    return f"{fleet.levels[level]} {show('/'.join(fleet.path(level, fleet.domains[level].index(domain))))}"
