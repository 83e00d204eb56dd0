"""Joins a job's new ranks to those that stay where they are."""

from placement.problem.assignment import NONE
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.state import State


@leaf
def _shared_level(s: State, node: int, other: int) -> int:
    """The narrowest at which two nodes lie in one domain."""
    level = s.node_level
    while s.domain_of[node, level] != s.domain_of[other, level]:
        level -= 1
    return level


@kernel
def _order(s: State, role: int, node: int) -> int:
    """A run leads away from the held rank before it and towards the one after, so a ring crosses few links."""
    part, before, after = s.role_part[role], s.role_before[role], s.role_after[role]
    leaving, arriving = _shared_level(s, node, before), _shared_level(s, node, after)
    # Coming back to a domain splits its tasks in two, which must not cut a segment.
    returns = arriving > leaving and s.part_unit[part, leaving + 1] == s.part_unit[part, 1]
    return int((arriving if returns else -leaving) * len(s.listed_as) + node)


@kernel
def arrange(s: State, job: int, shape: int) -> None:
    """Writes a lifted job's held nodes, and orders each run of its other ranks. Doing it again changes nothing."""
    form, first = s.shape_form[shape], s.task_start[job]
    for group in range(s.form_groups[form], s.form_groups[form + 1]):
        for rank in range(s.group_held_count[group]):
            node = s.held_node[s.group_held[group] + rank]
            if node != NONE:
                s.task_node[first + rank], s.task_device[first + rank] = node, NONE
        first += s.group_count[group]
    for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
        first = s.task_start[job] + s.role_offset[role]
        for index in range(first + 1, first + s.part_count[s.role_part[role]] if s.role_before[role] != NONE else 0):
            node, device, hole = s.task_node[index], s.task_device[index], index
            order = _order(s, role, node)
            while hole > first and _order(s, role, s.task_node[hole - 1]) > order:
                s.task_node[hole], s.task_device[hole] = s.task_node[hole - 1], s.task_device[hole - 1]
                hole -= 1
            s.task_node[hole], s.task_device[hole] = node, device
