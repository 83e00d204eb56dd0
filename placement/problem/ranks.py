"""Rules on a part's ranks that the tree cannot state: NVLink domains that do not nest in it, and stages kept apart."""

from dataclasses import dataclass

import numpy as np

from placement.models.resolved import GPU, WHOLE, Resolved, RoleNeeds
from placement.problem.arrays import Bools, Ints, ints
from placement.problem.markers import Markers
from placement.problem.nodes import Nodes, largest_clique
from placement.problem.shapes import Shapes
from placement.problem.tree import Tree


@dataclass(frozen=True)
class RankRules:
    part_clique: Ints
    """So many ranks in a row lie in one clique; 0 if it makes no difference."""
    part_bound: Bools
    """Whether they must. Otherwise it is all the part's ranks, and only preferred."""
    part_stages: Ints
    """By part: its `Stages`, with a level of the tree; zeros without any."""


def compile_rank_rules(resolved: Resolved, tree: Tree, nodes: Nodes, shapes: Shapes, markers: Markers) -> RankRules:
    needs = shapes.needs
    stages = np.zeros((len(needs), 3), np.int64)
    for part, role in enumerate(needs):
        if role.stages:
            stages[part] = role.stages._replace(level=role.stages.level + 1)
    if resolved.fleet.clique_label is None:
        return RankRules(np.zeros(len(needs), np.int64), np.zeros(len(needs), np.bool_), stages)
    unit, largest = ints([role.nvlink_unit for role in needs]), largest_clique(tree, nodes)
    preferred = ints([_would_share_a_clique(role, largest) for role in needs]) * (markers.part_even == 0)
    preferred *= resolved.power is None  # choosing by clique pays no heed to the budgets of domains
    return RankRules(np.where(unit > 1, unit, preferred * shapes.part_count), unit > 1, stages)


def _would_share_a_clique(role: RoleNeeds, largest: float) -> bool:
    free = role.count > 1 and not (role.segments or role.max_per)
    return free and 0 < role.count * role.amounts.get(GPU, 0) <= largest * WHOLE
