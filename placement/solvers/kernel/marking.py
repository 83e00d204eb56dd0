"""Keeps the marks of `problem.markers`, and says which nodes they bar.

A job leaves its marks only once it is whole, so its own tasks never bar one another.
"""

from placement.problem.arrays import Ints
from placement.problem.assignment import NONE
from placement.problem.markers import COMPANION, GUEST, OWNER
from placement.solvers.kernel.compiling import entry, kernel, leaf
from placement.solvers.kernel.state import State


@kernel
def _barring_marker(s: State, part: int, node: int) -> int:
    for tie in range(s.ties_start[s.part_ties[part]], s.ties_start[s.part_ties[part] + 1]):
        marker, stance = s.tie_marker[tie], s.tie_stance[tie]
        domain = s.domain_of[node, s.marker_level[marker]]
        cell = s.marker_offset[marker] + domain
        own = s.crowd[s.part_kept[part], domain] if stance == OWNER and s.part_kept[part] != NONE else 0
        if (
            s.marks[cell, OWNER] > own
            or (stance == OWNER and s.marks[cell, GUEST] > 0)
            or s.marks[marker, COMPANION] > s.marks[cell, COMPANION]
            or (stance == COMPANION and s.domain_whole_gpus[domain] < s.founding_gpus)
        ):
            return int(marker)
    return NONE


@leaf
def is_barred(s: State, part: int, node: int) -> bool:
    return s.marking and _barring_marker(s, part, node) != NONE


@entry
def list_bars(s: State, part: int, bars: Ints) -> None:
    """By node: a marker that keeps the part off it, or `NONE`."""
    for node in range(len(bars)):
        bars[node] = _barring_marker(s, part, node)


@leaf
def _outdate_counts(s: State, domain: int) -> None:
    s.clock += 1
    for node in range(s.domain_first[domain], s.domain_end[domain]):
        vertex = node
        while vertex != NONE and s.version[vertex] != s.clock:
            s.version[vertex] = s.clock
            vertex = s.holder[vertex]


@kernel
def mark(s: State, job: int, shape: int, sign: int) -> None:
    """Sets or clears a job's marks. The first and the last in a domain change which nodes are barred."""
    for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
        part, first = s.role_part[role], s.task_start[job] + s.role_offset[role]
        for tie in range(s.ties_start[s.part_ties[part]], s.ties_start[s.part_ties[part] + 1]):
            marker, stance = s.tie_marker[tie], s.tie_stance[tie]
            for task in range(first, first + s.part_count[part]):
                domain = s.domain_of[s.task_node[task], s.marker_level[marker]]
                cell = s.marker_offset[marker] + domain
                s.marks[marker, stance] += sign
                s.marks[cell, stance] += sign
                if s.marks[cell, stance] == max(sign, 0):
                    _outdate_counts(s, s.root if stance == COMPANION else domain)
