"""The connections that a placed job opens in a step, and the links that they cross."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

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
    """From one sender to one receiver."""
    pairs: Counter[tuple[int, int]]
    """How many such pairs there are from one node to another."""
    per_gpu: int
    """How many one GPU has."""
    channels: int = 1
    """The connections of each, where ports are chosen by hash."""


def rounds_of(
    fleet: Fleet, gang: Gang, profile: Profile, nodes: Sequence[int], inside: Link | None, random: np.random.Generator
) -> list[list[Flow]]:
    """What it sends, round after round. Traffic that crosses no link of limited speed is left out."""
    rounds, hashed = [], fleet.network.routing == "ecmp"
    cliques = fleet.cliques if profile.pattern != "parameter_server" else None
    sent = _connections(gang, profile, nodes, fleet.network.channels if hashed else 1) if profile.bytes_per_step else ()
    for size, pairs, per_gpu, channels in sent:
        paths: Counter[tuple[Link, ...]] = Counter()
        for (source, target), count in pairs.items():
            if cliques and cliques[source] == cliques[target]:
                continue
            if hashed:
                draws = random.random((count * channels, len(fleet.levels))).tolist()
                paths.update(tuple(_path(fleet, source, target, hashes)) for hashes in draws)
            else:
                paths[tuple(_path(fleet, source, target))] += count
        paths[(inside,) if inside else ()] += per_gpu * channels
        if flows := [Flow(size / channels, count, path) for path, count in paths.items() if path and count and size]:
            rounds.append(flows)
    return rounds


def _connections(gang: Gang, profile: Profile, nodes: Sequence[int], channels: int) -> Iterator[_Round]:
    roles = [role for role in gang.roles for _ in range(role.count)]
    devices = [device_count(role.amounts.get(GPU, 0)) for role in roles]
    gpus = [node for node, count in zip(nodes, devices, strict=True) for _ in range(count)]
    whole, stride = profile.bytes_per_step, 1
    for name, size, sent in profile.axes:
        firsts = [rank for rank in range(len(gpus)) if rank // stride % size == 0]
        groups = [gpus[first : first + size * stride : stride] for first in firsts]
        yield _collective(name, groups, sent, math.ceil(channels / stride))
        stride *= size
    if profile.pattern == "parameter_server":
        workers = [node for node, count in zip(nodes, devices, strict=True) if count]
        servers = [node for node, role in zip(nodes, roles, strict=True) if role.name == SERVER_ROLE]
        yield _Round(whole / len(servers), _each_to_each(workers, servers), len(servers))
        yield _Round(whole / len(servers), _each_to_each(servers, workers), len(servers))
    elif not profile.axes:
        yield _collective("data" if profile.pattern == "ring" else "expert", [gpus], whole, channels)


def _collective(axis: str, groups: list[list[int]], whole: float, channels: int) -> _Round:
    """`groups` has the node of each GPU of each."""
    size, pairs = len(groups[0]), Counter[tuple[int, int]]()
    for gpus in groups:
        if axis == "expert":
            pairs.update(_each_to_each(gpus, gpus))
        elif axis == "pipeline":
            pairs.update([*pairwise(gpus), *pairwise(gpus[::-1])])
        else:
            pairs.update(pairwise([*gpus, gpus[0]]))
    if axis == "expert":
        return _Round(whole / size, pairs, size - 1)
    if axis == "pipeline":
        return _Round(whole, pairs, min(size - 1, 2))
    # A reduce-scatter and an all-gather: each GPU passes on all but one of the parts, twice.
    return _Round(2 * (whole - whole / size), pairs, 1, channels)


def _each_to_each(sources: list[int], targets: list[int]) -> Counter[tuple[int, int]]:
    pairs = product(Counter(sources).items(), Counter(targets).items())
    return Counter({(source, target): senders * receivers for (source, senders), (target, receivers) in pairs})


def _path(fleet: Fleet, source: int, target: int, hashes: Sequence[float] = ()) -> Iterator[Link]:
    """With a hash in [0, 1) for each level, a connection keeps to one port of each switch."""
    for level, domain_of in enumerate(fleet.domains):
        if domain_of[source] != domain_of[target]:
            for direction, domain in ("up", domain_of[source]), ("down", domain_of[target]):
                if (gbps := fleet.uplink_gbps[level][domain]) == math.inf:
                    continue
                if hashes and fleet.network.port_gbps and level < len(fleet.levels) - 1:
                    ports = max(int(gbps / fleet.network.port_gbps + 0.5), 1)
                    yield link_of((direction, level, domain, int(hashes[level] * ports)), gbps / ports)
                else:
                    yield link_of((direction, level, domain), gbps)


def link_of(name: Hashable, gbps: float) -> Link:
    return Link(name, gbps * BYTES_PER_GIGABIT)
