"""`max_on`: the nodes that may hold only so many of a job's tasks. Unlike domains, they can lie anywhere."""

from dataclasses import dataclass

import numpy as np

from placement.models.resolved import LOST, Resolved
from placement.problem.arrays import Bools, Ints, numbered
from placement.problem.assignment import NONE
from placement.problem.eligibility import Eligibility
from placement.problem.shapes import UNLIMITED, Shapes
from placement.problem.tree import Tree


@dataclass(frozen=True)
class Caps:
    capped: Bools
    """By row and node."""
    form_capped: Ints
    """Its row, or `NONE`."""
    form_cap: Ints
    """How many tasks it may put on those nodes, beside the ranks and extra workers that it keeps there."""


def compile_caps(resolved: Resolved, tree: Tree, eligibility: Eligibility, shapes: Shapes) -> Caps:
    caps = {at: gang.neighbours.max_on for at, gang in enumerate(resolved.gangs) if gang.neighbours.max_on}
    selectors, rows = numbered([selector for selector, _ in caps.values()])
    capped = np.array(list(map(eligibility.selected, selectors)), np.bool_).reshape(-1, tree.node_count)
    row_of = np.full(len(resolved.gangs), NONE)
    row_of[list(caps)] = rows
    form_capped, form_cap = row_of[shapes.form_gang], np.full(len(shapes.form_gang), UNLIMITED)
    for form in np.flatnonzero(form_capped != NONE).tolist():
        held = [node for role in shapes.gangs[form].roles for node in role.held[: role.count] if node != LOST]
        _, most = caps[shapes.form_gang.item(form)]
        form_cap[form] = max(most - capped[form_capped[form], tree.position[held]].sum(), 0)
    return Caps(capped, form_capped, form_cap)
