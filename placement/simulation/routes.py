"""The connections that a placed job opens in a step, and the links that they cross."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from placement.models.devices import device_count
from placement.models.resolved import GPU, SERVER_ROLE, Fleet, Gang, Profile
from placement.models.speed import BYTES_PER_GIGABIT


class Link(NamedTuple):
    """One direction of an uplink, or a job's own links between GPUs."""

    name: Hashable
    bytes_per_s: float


class Flow(NamedTuple):
    """So many equal connections."""

    bytes: float
    strands: int
    links: tuple[Link, ...]


class _Round(NamedTuple):
    bytes: float
    """Of one connection."""
    pairs: Counter[tuple[int, int]]
    """How many connections there are from one node to another."""
    per_gpu: int
    """How many one GPU has."""


def rounds_of(
    fleet: Fleet, gang: Gang, profile: Profile, nodes: Sequence[int], inside: Link | None
) -> list[list[Flow]]:
    """What it sends, round after round. Traffic that crosses no link of limited speed is left out."""
    rounds = []
    for size, pairs, per_gpu in _connections(gang, profile, nodes) if profile.bytes_per_step else ():
        paths: Counter[tuple[Link, ...]] = Counter()
        for (source, target), count in pairs.items():
            paths[tuple(_path(fleet, source, target))] += count
        paths[(inside,) if inside else ()] += per_gpu
        if flows := [Flow(size, count, path) for path, count in paths.items() if path and count and size]:
            rounds.append(flows)
    return rounds


def _connections(gang: Gang, profile: Profile, nodes: Sequence[int]) -> Iterator[_Round]:
    roles = [role for role in gang.roles for _ in range(role.count)]
    devices = [device_count(role.amounts.get(GPU, 0)) for role in roles]
    gpus = [node for node, count in zip(nodes, devices, strict=True) for _ in range(count)]
    whole = profile.bytes_per_step
    if profile.pattern == "ring":
        # A reduce-scatter and an all-gather: each GPU passes on all but one of the parts, twice.
        yield _Round(2 * (whole - whole / len(gpus)), Counter(zip(gpus, gpus[1:] + gpus[:1], strict=True)), 1)
    elif profile.pattern == "all_to_all":
        yield _Round(whole / len(gpus), _each_to_each(gpus, gpus), len(gpus) - 1)
    else:
        workers = [node for node, count in zip(nodes, devices, strict=True) if count]
        servers = [node for node, role in zip(nodes, roles, strict=True) if role.name == SERVER_ROLE]
        yield _Round(whole / len(servers), _each_to_each(workers, servers), len(servers))
        yield _Round(whole / len(servers), _each_to_each(servers, workers), len(servers))


def _each_to_each(sources: list[int], targets: list[int]) -> Counter[tuple[int, int]]:
    pairs = product(Counter(sources).items(), Counter(targets).items())
    return Counter({(source, target): senders * receivers for (source, senders), (target, receivers) in pairs})


def _path(fleet: Fleet, source: int, target: int) -> Iterator[Link]:
    for level, domain_of in enumerate(fleet.domains):
        if domain_of[source] != domain_of[target]:
            for direction, domain in ("up", domain_of[source]), ("down", domain_of[target]):
                if (gbps := fleet.uplink_gbps[level][domain]) < math.inf:
                    yield link_of((direction, level, domain), gbps)


def link_of(name: Hashable, gbps: float) -> Link:
    return Link(name, gbps * BYTES_PER_GIGABIT)
