"""Spares fills and surveys most counting. Many lowest switches are full, or differ only in which nodes are idle.

Such a switch is counted without its nodes, which `counting.count_nodes` catches up on if the part goes there.
"""

from typing import Any

from placement.problem.assignment import NONE
from placement.problem.nodes import GPUS
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.devices import is_eligible
from placement.solvers.kernel.marking import is_barred
from placement.solvers.kernel.state import State


@leaf
def begin_glancing(s: State, jobs: int) -> None:
    """Displacing and rationing read nodes' counts directly."""
    s.glancing = jobs > 1 and not (s.changing or len(s.capped) > 0)


@leaf
def may_copy(s: State, part: int) -> bool:
    """Whether nothing but free resources, eligibility and bars tells nodes apart for the part."""
    return bool(s.part_crowd[part] == NONE and s.part_clique[part] == 0 and s.part_draw[part] == 0)


@kernel
def is_full(s: State, part: int, holder: int) -> bool:
    """Whether plainly none of the nodes of a switch, or of a group, takes a task."""
    if holder < s.root and s.domain_whole_gpus[holder] < s.part_demand[part, GPUS]:
        return True
    node = s.view_child[holder]
    while node != NONE:
        if is_eligible(s, part, node):
            fits = True
            for resource in range(s.free.shape[1]):
                fits &= s.part_demand[part, resource] <= s.free[node, resource]
            if fits and not is_barred(s, part, node, False):
                return False
        node = s.view_sibling[node]
    return True


@kernel
def is_uniform(s: State, part: int, switch: int) -> bool:
    """Whether only its idle nodes could take a task, and they are alike, eligible and not barred."""
    node, end, idle, twin = s.domain_first[switch], s.domain_end[switch], s.domain_idle[switch], s.domain_twin[switch]
    if idle == 0 or twin == NONE:
        return False
    if idle < end - node and s.domain_whole_gpus[switch] - idle * s.capacity[twin, GPUS] >= s.part_demand[part, GPUS]:
        return False
    for each in range(node, end if s.marking else node):
        if is_barred(s, part, each, False):
            return False
    while node < end:
        whole_byte = node & 7 == 0 and s.eligible[s.part_eligible[part], node >> 3] == 255
        if not (whole_byte or is_eligible(s, part, node)):
            return False
        node += 8 if whole_byte else 1
    return True


@kernel
def copy_count(s: State, counts: Any, model: int, switch: int) -> bool:
    """From one uniform switch to another, all but the stamp. False if they differ."""
    if s.domain_idle[switch] != s.domain_idle[model] or s.domain_twin[switch] != s.domain_twin[model]:
        return False
    source, count = counts[model], counts[switch]
    count.room, count.widest, count.price, count.misfit = source.room, source.widest, source.price, source.misfit
    count.spot_price, count.spot_misfit = source.spot_price, source.spot_misfit
    count.spot = NONE if source.spot == NONE else switch if source.spot == model else s.domain_first[switch]
    while 0 <= count.spot < len(s.listed_as) and not s.node_idle[count.spot]:
        count.spot += 1
    return True
