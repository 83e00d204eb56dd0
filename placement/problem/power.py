"""Power budgets by domain of the tree, in microwatts. The arrays are empty for a request without `cluster.power`."""

import numpy as np

from placement.models.drawing import drawn_on_nodes
from placement.models.draws import AMPLE, CLUSTER
from placement.models.resolved import Resolved
from placement.problem.arrays import Floats, Ints, floats, ints
from placement.problem.tree import Tree


def compile_power_budgets(resolved: Resolved, tree: Tree) -> Ints:
    assert resolved.power
    budgets = np.full(len(tree.parent), AMPLE)
    for level, stated in resolved.power.budgets.items():
        listed = 0 if level == CLUSTER else ints(resolved.fleet.domains[level])[tree.listed_as]
        budgets[tree.domain_of[:, level + 1]] = ints(stated)[listed]
    return budgets


def least_load(resolved: Resolved, tree: Tree) -> Ints:
    """By domain: what runs there now, with adjustable jobs at their least draw."""
    drawn = drawn_on_nodes(resolved, resolved.load.hosts)
    return summed_by_domain(tree, tree.position[list(drawn)], ints(list(drawn.values())))


def summed_by_domain(tree: Tree, nodes: Ints, draws: Ints) -> Ints:
    totals = np.zeros(len(tree.parent), np.int64)
    np.add.at(totals, tree.domain_of[nodes], draws[:, None])
    return totals


def finest_budget_level(tree: Tree, budgets: Ints) -> int:
    return int(tree.domain_level[np.flatnonzero(budgets < AMPLE)].max(initial=0))


def pooled_power(tree: Tree, left: Ints, wanted: Floats) -> float:
    """The most that the budgets deliver in all, to nodes that have use for no more than `wanted` each."""
    most, limit = np.zeros(len(left)), floats(left.clip(0))
    most[: tree.node_count] = wanted
    for level in range(tree.node_level, 0, -1):
        domains = tree.domains(level)
        np.add.at(most, tree.parent[domains], np.minimum(most[domains], limit[domains]))
    return float(min(most[tree.root], limit[tree.root]))
