"""Our rewrite of the `topology/tree` rule of Slurm 26.05, with equal node weights. It counts nodes, not tasks.

A user must say how many tasks go on a node. Every even split is tried, the densest first. A result that breaks
`within` or a segment is refused, as `--switches` refuses one: neither steers the search.
"""

import numpy as np

from placement.models.resolved import RoleNeeds
from placement.peers.claim import Claim
from placement.peers.room import Integers, Mask, Room
from placement.peers.tree import Tree


class SlurmRule:
    def __init__(self, room: Room) -> None:
        self._room = room

    def fill(self, claim: Claim) -> None:
        for role in claim.roles():
            if not (nodes := self._nodes_of_tasks(claim, role)):
                return
            for node in nodes:
                claim.take(role, node)

    def _nodes_of_tasks(self, claim: Claim, role: RoleNeeds) -> list[int]:
        slots = self._room.slots(role) * claim.allowed(role)
        for per_node in range(min(role.count, int(slots.max())), 0, -1):
            if role.count % per_node == 0:
                nodes = _choose_nodes(claim.tree, slots >= per_node, role.count // per_node) * per_node
                if claim.obeys(role, nodes):
                    return nodes
        return []


def _choose_nodes(tree: Tree, usable: Mask, need: int) -> list[int]:
    """The tightest leaf that fits; else the largest of the tightest subtree, then the nearest leaves."""
    nodes = tree.nodes[usable[tree.nodes]]
    if len(nodes) < need:
        return []
    if tree.bottom == 0:
        return list(map(int, nodes[:need]))
    leaf_of_node = tree.domain_of[-2, nodes]
    # By leaf that has usable nodes, then level: the switch above it, the leaf itself being the last.
    switches = tree.domain_of[:-1, nodes[np.unique(leaf_of_node, return_index=True)[1]]].T
    distance = np.zeros(len(switches), np.int64)
    free = [np.bincount(level[nodes]) for level in tree.domain_of[:-1]]
    chosen: list[int] = []
    while need:
        winner = switches[best := _best_leaf(switches, free, distance, need)]
        taken = nodes[leaf_of_node == winner[-1]][:need]
        chosen += taken.tolist()
        need -= len(taken)
        for counts, switch in zip(free, winner, strict=True):
            counts[switch] -= len(taken)
        distance += 2 * (switches != winner).sum(axis=1)
        switches, distance = np.delete(switches, best, axis=0), np.delete(distance, best)
    return chosen


def _best_leaf(switches: Integers, free: list[Integers], distance: Integers, need: int) -> int:
    """A scan in configuration order. The comparison is not transitive, so the order matters."""
    paths, distances = switches.tolist(), distance.tolist()
    counts = np.column_stack([level[column] for level, column in zip(free, switches.T, strict=True)]).tolist()
    best = 0
    for leaf in range(1, len(paths)):
        if distances[leaf] > distances[best]:
            continue
        level = len(free) - 1
        while (
            level
            and max(counts[leaf][level], counts[best][level]) < need
            and paths[leaf][level - 1] != paths[best][level - 1]
        ):
            level -= 1
        challenger, incumbent = counts[leaf][level], counts[best][level]
        if distances[leaf] < distances[best]:
            wins = challenger >= need
        else:
            wins = need <= challenger < incumbent if incumbent >= need else challenger > incumbent
        if wins:
            best = leaf
    return best
