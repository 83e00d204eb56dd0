"""Slurm's switches or blocks as levels and labels, and topology.yaml."""

import re
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import yaml

from placement.formats.slurm import values
from placement.formats.slurm.records import Snapshot, Switch
from placement.formats.slurm.rest import WRONG_SHAPE
from placement.models.errors import InputError
from placement.models.limits import MAX_LEVELS
from placement.models.wording import show, suggest

YAML_SIGNS = re.compile(r"^\s*(?:- +)?topology *:", re.MULTILINE)
_SWITCH_LEVELS = ("leaf", "spine", "core")


class Topology(NamedTuple):
    levels: list[str]
    labels: dict[str, dict[str, str]]
    """By node."""
    block_sizes: dict[str, int]
    """By level, narrowest first: the nodes that Slurm plans for one of its blocks."""
    fabric: str | None = None
    """The level whose domains no switch joins, so that no job may span two."""

    def enclosing(self, nodes: int) -> str | None:
        """The level within which Slurm keeps so many nodes."""
        return next((level for level, size in self.block_sizes.items() if nodes <= size), self.fabric)


def topology_of(snapshot: Snapshot) -> Topology:
    if snapshot.blocks:
        if snapshot.switches:
            snapshot.notes.add("There are both blocks and switches; the blocks are used")
        return _blocks(snapshot)
    if snapshot.switches:
        return _tree(snapshot)
    snapshot.notes.add("No switches or blocks were given, so the network is flat")
    return Topology([], {}, {})


def _blocks(snapshot: Snapshot) -> Topology:
    """Larger blocks are aligned runs of 2, 4, 8... base blocks, in the order listed."""
    names = list(snapshot.blocks)
    stated = sorted(filter(None, snapshot.block_sizes))
    base = stated[0] if stated else min(filter(None, map(len, snapshot.blocks.values())), default=1)
    runs = [size // base for size in stated] or [2**power for power in range(len(names).bit_length())]
    levels = {"block" if run == 1 else f"blocks{run}": run for run in runs[:MAX_LEVELS]}
    labels = {
        node: {level: names[index - index % run] for level, run in levels.items()}
        for index, nodes in enumerate(snapshot.blocks.values())
        for node in nodes
    }
    return Topology(list(levels)[::-1], labels, {level: base * run for level, run in levels.items()})


def _tree(snapshot: Snapshot) -> Topology:
    switches = snapshot.switches
    heights = _heights(switches)
    parents: dict[str, str] = {}
    leaves: dict[str, str] = {}
    for name, switch in switches.items():
        for above, members in ((parents, switch.children), (leaves, switch.nodes)):
            for member in members:
                if above.setdefault(member, name) != name:
                    snapshot.notes.add("Only the first switch above each of these is kept", member)

    def path(switch: str) -> list[str]:
        """Upwards. A switch stands in for the levels that its branch skips."""
        names = []
        for height in range(top + 1):
            if switch in parents and heights[parents[switch]] <= height:
                switch = parents[switch]
            names.append(switch)
        return names

    top = max(heights.values())
    paths = {leaf: path(leaf) for leaf in set(leaves.values())}
    joined = len({names[-1] for names in paths.values()}) == 1 and snapshot.nodes.keys() <= leaves.keys()
    depth = max(top, 1) if joined else top + 1
    levels = [_SWITCH_LEVELS[at] if at < len(_SWITCH_LEVELS) else f"level{at}" for at in range(depth)]
    labels = {node: dict(zip(levels, paths[leaf], strict=False)) for node, leaf in leaves.items()}
    return Topology(levels[::-1], labels, {}, None if joined else levels[-1])


def _heights(switches: dict[str, Switch]) -> dict[str, int]:
    heights: dict[str, int] = {}
    try:
        for name in TopologicalSorter({name: switch.children for name, switch in switches.items()}).static_order():
            if name not in switches:
                raise InputError("topology", f"the switch {show(name)} is not defined", suggest(name, switches))
            heights[name] = 1 + max((heights[child] for child in switches[name].children), default=-1)
    except CycleError as error:
        raise InputError("topology", f"the switches {show(error.args[1])} form a loop", "List each below one") from None
    if max(heights.values()) >= MAX_LEVELS:
        raise InputError("topology", f"it has more than {MAX_LEVELS} levels of switches", "Leave out the highest")
    return heights


def read_topology_yaml(name: str, text: str, snapshot: Snapshot) -> None:
    """Reads the cluster's default topology, in place of any topology.conf, as Slurm does."""
    try:
        topologies = yaml.load(text, yaml.BaseLoader)  # every value stays text
        chosen = next((one for one in topologies if one.get("cluster_default", "").lower() == "true"), topologies[0])
        snapshot.switches, snapshot.blocks, snapshot.block_sizes = {}, {}, set()
        _read_topology(chosen, snapshot)
        if others := [one["topology"] for one in topologies if one is not chosen]:
            snapshot.notes.add(f"Only the topology {show(chosen['topology'])} is used, and not", *others)
    except (yaml.YAMLError, RecursionError, *WRONG_SHAPE) as error:
        problem = f"it is not a list of topologies ({' '.join(str(error).split())})"
        raise InputError(name, problem, "Give topology.yaml as Slurm has it") from None


def _read_topology(topology: dict[str, Any], snapshot: Snapshot) -> None:
    if "tree" in topology:
        for switch in topology["tree"]["switches"]:
            nodes, children = values.hosts(switch.get("nodes", "")), values.hosts(switch.get("children", ""))
            snapshot.switches[switch["switch"]] = Switch(nodes, children)
    elif "block" in topology:
        snapshot.block_sizes = set(map(values.whole, topology["block"].get("block_sizes", [])))
        for block in topology["block"]["blocks"]:
            snapshot.blocks[block["block"]] = values.hosts(block.get("nodes", ""))
    elif "flat" not in topology:
        snapshot.notes.add("Only trees and blocks can be represented, and not", topology["topology"])
