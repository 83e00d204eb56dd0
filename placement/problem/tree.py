"""The cluster's tree, with nodes renumbered so that every domain is a range of them."""

from dataclasses import dataclass

import numpy as np

from placement.models.hashing import ports_of
from placement.models.resolved import Fleet
from placement.models.speed import BYTES_PER_GIGABIT
from placement.problem.arrays import Floats, Ints, floats, ints, numbered, starts


@dataclass(frozen=True)
class Tree:
    """Level 0 is the whole cluster and level `node_level` a node, so level k is `Fleet.levels[k - 1]`.

    Domains share one numbering: first the nodes, then each wider level, last the cluster.
    """

    node_level: int
    root: int
    listed_as: Ints
    """By node: its index in the fleet."""
    position: Ints
    """By index in the fleet: its node."""
    domain_of: Ints
    """By node and level."""
    level_first: Ints
    level_size: Ints
    """By level: its first domain, and how many it has."""
    domain_level: Ints
    domain_first: Ints
    domain_end: Ints
    """By domain: the range of its nodes."""
    parent: Ints
    link_s_per_byte: Floats
    """By domain: the slowness of its uplink; 0 where it never limits."""
    link_ports: Ints
    """By domain: the ports of its uplink among which connections are hashed; 1 where they share it evenly."""
    channels: int
    node_clique: Ints
    """Its NVLink domain, numbered in tree order. Without any, each node is alone."""
    gpu_s_per_byte: float
    contention: float
    """1 + `contention_penalty`."""
    equal_sharing: bool

    @property
    def node_count(self) -> int:
        return len(self.listed_as)

    def domains(self, level: int) -> slice:
        return slice(self.level_first[level], self.level_first[level] + self.level_size[level])


def compile_tree(fleet: Fleet) -> Tree:
    network = fleet.network
    count, node_level = len(fleet.names), len(fleet.levels)
    listed = np.zeros((node_level + 1, count), np.int64)
    listed[1:] = fleet.domains
    order = np.lexsort(listed[::-1])
    listed = listed[:, order]

    opens = np.ones(listed.shape, np.bool_)
    opens[:, 1:] = listed[:, 1:] != listed[:, :-1]
    level_size = opens.sum(axis=1)
    level_first = starts(level_size[::-1])[-2::-1]
    domain_of = np.cumsum(opens, axis=1) - 1 + level_first[:, None]

    narrowest_first, first = np.nonzero(opens[::-1])
    level = node_level - narrowest_first
    parent = domain_of[level - 1, first]
    parent[-1] = -1
    slowness, ports = np.zeros(len(first)), np.ones(len(first), np.int64)
    for at, speeds in enumerate(fleet.uplink_gbps, start=1):
        gbps = floats(speeds)[listed[at, opens[at]]]
        own = slice(level_first[at], level_first[at] + level_size[at])
        slowness[own] = 1 / (gbps * BYTES_PER_GIGABIT)
        if network.routing == "ecmp" and at < node_level:
            ports[own] = ports_of(network, np.where(gbps < np.inf, gbps, 0))
    return Tree(
        node_level=node_level,
        root=len(first) - 1,
        listed_as=ints(order),
        position=ints(np.argsort(order)),
        domain_of=ints(domain_of.T),
        level_first=ints(level_first),
        level_size=ints(level_size),
        domain_level=ints(level),
        domain_first=ints(first),
        domain_end=ints(first + np.bincount(domain_of.ravel())),
        parent=ints(parent),
        link_s_per_byte=slowness,
        link_ports=ports,
        channels=network.channels,
        node_clique=numbered(ints(fleet.cliques)[order].tolist())[1] if fleet.cliques else np.arange(count),
        gpu_s_per_byte=1 / (network.gpu_gbps * BYTES_PER_GIGABIT) if network.gpu_gbps else 0.0,
        contention=1.0 + network.contention_penalty,
        equal_sharing=network.sharing == "equal",
    )
