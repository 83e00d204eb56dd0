"""Splits crowded domains into groups, so that a flat cluster is searched as quickly as a deep one."""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from placement.problem.arrays import Ints
from placement.problem.assignment import NONE
from placement.problem.tree import Tree

_CROWDED = 64


@dataclass(frozen=True)
class Grouping:
    """A *vertex* is a domain or a group. Groups are numbered after the root, and no rule or link knows of them."""

    holder: Ints
    """By vertex: its group if it has one, else its parent."""
    first_child: Ints
    next_sibling: Ints


def group(tree: Tree) -> Grouping:
    holders = [tree.parent.copy()]
    count = len(tree.parent)
    children = np.bincount(tree.parent[:-1])
    for domain in np.flatnonzero(children > _CROWDED).tolist():
        first = tree.domain_of[tree.domain_first[domain], tree.domain_level[domain] + 1]
        group_of = np.arange(children[domain]) // isqrt(children[domain])
        holders[0][first : first + children[domain]] = count + group_of
        holders.append(np.full(group_of[-1] + 1, domain))
        count += group_of[-1] + 1
    holder = np.concatenate(holders)

    # Children of one holder are consecutive.
    follows = np.append(holder[1:] == holder[:-1], False)
    leads = np.flatnonzero(~np.roll(follows, 1) & (holder != NONE))
    first_child = np.full(count, NONE)
    first_child[holder[leads]] = leads
    return Grouping(holder, first_child, np.where(follows, np.arange(1, count + 1), NONE))
