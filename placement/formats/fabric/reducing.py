"""Reduces any graph of hosts and switches to a tree.

Switches that serve the same hosts, as the rails of one rack do, are one leaf. Each further level adds the switches that
lie one hop further from the leaves, and its domains are the parts that are then connected. So the spines of a fat tree
become one parent, and a domain's uplink is the sum of the cables that leave it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

import networkx as nx

from placement.formats.fabric.wiring import Cable
from placement.formats.imported import some

_Graph: TypeAlias = "nx.Graph[str]"
_Ports = dict[str, dict[str, float]]
"""By host, then by switch: the summed speed of the cables between them."""

# Two fewer than a request may have, which leaves room for NVLink domains.
LEVEL_NAMES = "leaf", "spine", "core", "tier4", "tier5", "tier6"


@dataclass
class Level:
    domain_of: dict[str, str]
    """By switch. A domain bears the name of one of its highest switches."""
    uplink_gbps: dict[str, float]
    """By domain, for those that have a way to another."""


@dataclass
class Tree:
    levels: list[Level]
    """Narrowest first."""
    switch_of: dict[str, str]
    host_gbps: dict[str, float]
    notes: list[str]


def reduce_to_tree(hosts: Collection[str], cables: Iterable[Cable]) -> Tree:
    switches, ports, notes = _separate(hosts, cables)
    leaves = _leaves(switches, ports)
    tree = Tree(_levels(switches, leaves, ports), {}, {}, notes)
    _attach_hosts(tree, ports)
    if rails := [min(leaf) for leaf in leaves if len(leaf) > 1]:
        notes.append(
            f"Switches that serve the same hosts, as rails do, count as one leaf: {some(sorted(rails))}. "
            "The tree does not tell one rail from another."
        )
    if switches and not nx.is_forest(switches):
        notes.append("Uplinks to several switches are summed, which assumes that routing spreads traffic evenly.")
    return tree


def _separate(hosts: Collection[str], cables: Iterable[Cable]) -> tuple[_Graph, _Ports, list[str]]:
    switches: _Graph = nx.Graph()
    ports: _Ports = defaultdict(lambda: defaultdict(float))
    direct = set()
    for one, other, gbps in cables:
        if one in hosts and other in hosts:
            direct |= {one, other}
        elif one in hosts or other in hosts:
            host, switch = (one, other) if one in hosts else (other, one)
            ports[host][switch] += gbps
            switches.add_node(switch)
        elif one != other:
            switches.add_edge(one, other, gbps=gbps + switches.get_edge_data(one, other, {"gbps": 0})["gbps"])
    return switches, ports, [f"Cables from host to host are left out: {some(sorted(direct))}."] if direct else []


def _leaves(switches: _Graph, ports: _Ports) -> list[set[str]]:
    served = Counter(switch for own in ports.values() for switch in own)

    def is_above(switch: str) -> bool:
        """A spine stays one though a few hosts are plugged into it."""
        fuller = sum(served[other] > 2 * served[switch] for other in switches[switch])
        return fuller > 1 and 2 * fuller > len(switches[switch])

    rails: _Graph = nx.Graph()
    rails.add_nodes_from(switch for switch in served if not is_above(switch))
    shared: Counter[tuple[str, str]] = Counter()
    for own, count in Counter(frozenset(own) for own in ports.values()).items():
        shared.update(dict.fromkeys(combinations(sorted(filter(rails.has_node, own)), 2), count))
    # One host with a cable to each of two racks does not make them one.
    rails.add_edges_from(pair for pair, count in shared.items() if 2 * count > min(served[one] for one in pair))
    return list(nx.connected_components(rails))


def _levels(switches: _Graph, leaves: list[set[str]], ports: _Ports) -> list[Level]:
    layers = nx.bfs_layers(switches, [switch for leaf in leaves for switch in leaf])
    height = {switch: hops for hops, layer in enumerate(layers) for switch in layer}
    joined: _Graph = nx.Graph()
    for leaf in leaves:
        nx.add_path(joined, leaf)
    # A cable between equals joins them last, so that a stray one does not melt two pods into one.
    rising = defaultdict(list)
    for one, other in switches.edges(height):
        if height[one] != height[other]:
            rising[max(height[one], height[other])].append((one, other))
    levels = [_level(switches, joined, height)]
    hosting = {switch for own in ports.values() for switch in own}
    while levels[-1].uplink_gbps or not hosting <= levels[-1].domain_of.keys():
        last = len(levels) + 1 == len(LEVEL_NAMES) or len(levels) not in rising
        joined.add_edges_from(switches.edges(height) if last else rising[len(levels)])
        levels.append(_level(switches, joined, height))
    return levels


def _level(switches: _Graph, joined: _Graph, height: dict[str, int]) -> Level:
    domain_of: dict[str, str] = {}
    for part in nx.connected_components(joined):
        domain_of |= dict.fromkeys(part, min(part, key=lambda switch: (-height[switch], switch)))
    uplinks: dict[str, float] = defaultdict(float)
    for one, other, cable in switches.edges(data=True):
        if one in domain_of and other in domain_of and domain_of[one] != domain_of[other]:
            uplinks[domain_of[one]] += cable["gbps"]
            uplinks[domain_of[other]] += cable["gbps"]
    for above in nx.connected_components(switches.subgraph(switches.nodes - domain_of.keys())):
        cut = [
            (domain_of[end], cable["gbps"]) for _, end, cable in switches.edges(above, data=True) if end in domain_of
        ]
        # Switches that reach only one domain, such as an empty leaf, carry nothing out of it.
        if len({domain for domain, _ in cut}) > 1:
            for domain, gbps in cut:
                uplinks[domain] += gbps
    return Level(domain_of, dict(uplinks))


def _attach_hosts(tree: Tree, ports: _Ports) -> None:
    """A host has one parent: the leaf to which it has most, or failing a leaf, a higher switch."""
    leaf_of, torn = tree.levels[0].domain_of, []
    for host, own in ports.items():
        to_parent: dict[str, float] = defaultdict(float)
        for switch in sorted(own):
            to_parent[leaf_of.get(switch, switch)] += own[switch]
        _, gbps, parent = min((parent not in leaf_of, -gbps, parent) for parent, gbps in to_parent.items())
        tree.switch_of[host], tree.host_gbps[host] = parent, -gbps
        if len(to_parent) > 1:
            torn.append(host)
    if torn:
        tree.notes.append(
            f"Hosts that are cabled to several domains keep only their widest link: {some(sorted(torn))}."
        )
    if high := sorted(host for host, switch in tree.switch_of.items() if switch not in leaf_of):
        tree.notes.append(f"Hosts that hang from a switch above the leaves are in no leaf: {some(high)}.")
