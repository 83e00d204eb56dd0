"""Joins a job's new ranks to those that stay where they are."""

from placement.problem.assignment import NONE
from placement.solvers.kernel.basics import sort_by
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
    """A run leads away from the held rank before it and towards the one after, so a ring crosses few links.

    The key is the node, plus a multiple of the number of nodes.
    """
    part, before, after = s.role_part[role], s.role_before[role], s.role_after[role]
    leaving, arriving = _shared_level(s, node, before), _shared_level(s, node, after)
    # Coming back to a domain splits its tasks in two, which must not cut a segment.
    returns = arriving > leaving and s.part_unit[part, leaving + 1] == s.part_unit[part, 1]
    return int((arriving if returns else -leaving) * len(s.listed_as) + node)


@kernel
def write_held(s: State, job: int, shape: int) -> None:
    """Points a lifted job's held ranks at their nodes."""
    form, first = s.shape_form[shape], s.task_start[job]
    for group in range(s.form_groups[form], s.form_groups[form + 1]):
        for rank in range(s.group_held_count[group]):
            node = s.held_node[s.group_held[group] + rank]
            if node != NONE:
                s.task_node[first + rank], s.task_device[first + rank] = node, NONE
        first += s.group_count[group]


@leaf
def pinned_roles(s: State, shape: int) -> int:
    """How many of a shape's roles, from the first, have no choice of nodes."""
    first = s.shape_roles[shape]
    return int(first < s.shape_roles[shape + 1] and s.part_pinned[s.role_part[first]] != NONE)


@kernel
def arrange(s: State, job: int, shape: int) -> None:
    """Writes the held nodes, and orders each run of the other ranks. Doing it again changes nothing."""
    write_held(s, job, shape)
    for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
        if s.role_before[role] != NONE and not s.part_bound[s.role_part[role]]:
            first, count = s.task_start[job] + s.role_offset[role], s.part_count[s.role_part[role]]
            for task in range(first, first + count):
                s.task_node[task] = _order(s, role, s.task_node[task])
            sort_by(s.task_node[first:], s.task_device[first:], count)
            for task in range(first, first + count):
                s.task_node[task] %= len(s.listed_as)
