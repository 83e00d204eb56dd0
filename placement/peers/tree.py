"""The cluster's domains, numbered level by level in the order of their label paths."""

import numpy as np

from placement.models.resolved import Fleet
from placement.peers.room import Integers


class Tree:
    def __init__(self, fleet: Fleet) -> None:
        self.bottom = len(fleet.levels) - 1
        """The level of nodes."""
        by_path = sorted(range(len(fleet.names)), key=lambda node: fleet.path(self.bottom, node))
        self.nodes = np.array(by_path, np.int64)
        """The node that each domain of the bottom level is."""
        self.domain_of = np.zeros((len(fleet.levels), len(by_path)), np.int64)
        """By level, then node."""
        for level, domains in enumerate(fleet.domains):
            in_order = np.array(domains, np.int64)[self.nodes]
            self.domain_of[level, self.nodes] = (np.diff(in_order, prepend=-1) != 0).cumsum() - 1
        self.first_child: list[Integers] = []
        """By level above the bottom, then domain, with one more item that ends the last domain's children."""
        for level in range(self.bottom):
            first_nodes = self.nodes[np.unique(self.domain_of[level, self.nodes], return_index=True)[1]]
            children = self.domain_of[level + 1]
            self.first_child.append(np.append(children[first_nodes], children.max(initial=-1) + 1))

    def children(self, level: int, domain: int) -> range:
        return range(self.first_child[level][domain], self.first_child[level][domain + 1])

    def gather(self, level: int, of_children: Integers, how: np.ufunc = np.add) -> Integers:
        """For each domain of `level`, its children's values combined."""
        combined: Integers = how.reduceat(of_children, self.first_child[level][:-1])
        return combined
