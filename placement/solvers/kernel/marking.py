"""Keeps the marks of `problem.markers`, and says which nodes they bar.

A job leaves its marks only once it is whole, so its own tasks never bar one another. Two running jobs are never judged
against each other, so a job that goes home looks only at the marks of those that are placed anew.
"""

from placement.problem.arrays import Ints
from placement.problem.assignment import NONE
from placement.problem.markers import COMPANION, GUEST, OWNER, STANCES
from placement.solvers.kernel.compiling import entry, kernel, leaf
from placement.solvers.kernel.state import State


@leaf
def cell_of(s: State, tie: int, node: int) -> int:
    marker = s.tie_marker[tie]
    return int(s.marker_offset[marker] + s.domain_of[node, s.marker_level[marker]])


@leaf
def marks_against(s: State, part: int, tie: int, node: int, homing: bool) -> int:
    """How many tasks of other jobs keep a part off a node by one of its ties."""
    marker, stance, cell, layer = s.tie_marker[tie], s.tie_stance[tie], cell_of(s, tie, node), STANCES * homing
    domain = cell - s.marker_offset[marker]
    if stance == COMPANION:
        too_small = s.domain_whole_gpus[domain] < s.founding_gpus
        return int(s.marks[marker, layer + COMPANION] - s.marks[cell, layer + COMPANION] + too_small)
    if stance == GUEST:
        return int(s.marks[cell, layer + OWNER])
    own = s.crowd[s.part_kept[part], domain] if s.part_kept[part] != NONE else 0
    return int(max(s.marks[cell, layer + OWNER] - own, 0) + s.marks[cell, layer + GUEST])


@kernel
def _barring_marker(s: State, part: int, node: int, homing: bool) -> int:
    for tie in range(s.ties_start[s.part_ties[part]], s.ties_start[s.part_ties[part] + 1]):
        if marks_against(s, part, tie, node, homing) > 0:
            return int(s.tie_marker[tie])
    return NONE


@leaf
def is_barred(s: State, part: int, node: int, homing: bool) -> bool:
    return s.marking and _barring_marker(s, part, node, homing) != NONE


@entry
def list_bars(s: State, part: int, bars: Ints) -> None:
    """By node: a marker that keeps the part off it, or `NONE`."""
    for node in range(len(bars)):
        bars[node] = _barring_marker(s, part, node, False)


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
                if s.changing and not s.shape_stays[shape]:
                    s.marks[marker, STANCES + stance] += sign
                    s.marks[cell, STANCES + stance] += sign
                if s.marks[cell, stance] == max(sign, 0):
                    _outdate_counts(s, s.root if stance == COMPANION else domain)
