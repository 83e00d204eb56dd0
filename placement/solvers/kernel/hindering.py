"""Who is in whose way without sharing a node: by marks, or by a budget. Used only while the state is `entangled`."""

from placement.problem.arrays import Ints
from placement.problem.markers import COMPANION, GUEST
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.displacement import ABSENT, NEWCOMERS
from placement.solvers.kernel.state import State


@kernel
def enrol(s: State, job: int, shape: int, sign: int) -> None:
    """Keeps the rolls as a job is put down in a shape, or with a `sign` of -1 lifted."""
    roll = ABSENT if s.shape_stays[shape] else NEWCOMERS
    if (roll == NEWCOMERS) == (sign > 0):
        s.roll[roll, s.roll_length[roll]], s.roll_place[roll, job] = job, s.roll_length[roll]
        s.roll_length[roll] += 1
    else:
        s.roll_length[roll] -= 1
        last, place = s.roll[roll, s.roll_length[roll]], s.roll_place[roll, job]
        s.roll[roll, place], s.roll_place[roll, last] = last, place


@leaf
def home_shape(s: State, job: int) -> int:
    return int(s.form_shapes[s.job_form[job]])


@kernel
def is_opposed(s: State, tie: int, row: int) -> bool:
    """Whether a row of ties has one that makes a rule with this one."""
    for other in range(s.ties_start[row], s.ties_start[row + 1]):
        if s.tie_marker[other] == s.tie_marker[tie]:
            return bool(s.tie_stance[tie] != GUEST or s.tie_stance[other] != GUEST)
    return False


@kernel
def clashes(s: State, leaver: int, job: int, shape: int, nodes: Ints) -> bool:
    """Whether a rule about neighbours forbids one job at home beside another in a shape, on `nodes` by task."""
    row = s.form_ties[s.job_form[leaver]]
    for tie in range(s.ties_start[row], s.ties_start[row + 1]):
        if not is_opposed(s, tie, s.form_ties[s.shape_form[shape]]):
            continue
        level, homes = s.marker_level[s.tie_marker[tie]], 0
        s.domain_listing += 1
        for task in range(s.task_start[leaver], s.task_start[leaver + 1]):
            homes += s.domain_listed[s.domain_of[s.home_node[task], level]] != s.domain_listing
            s.domain_listed[s.domain_of[s.home_node[task], level]] = s.domain_listing
        for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
            first = s.task_start[job] + s.role_offset[role]
            s.work += s.part_count[s.role_part[role]]
            for task in range(first, first + s.part_count[s.role_part[role]]):
                shared = s.domain_listed[s.domain_of[nodes[task], level]] == s.domain_listing
                if (homes > 1 or not shared) if s.tie_stance[tie] == COMPANION else shared:
                    return True
    return False


@kernel
def clashes_afar(s: State, leaver: int) -> bool:
    """Whether a job has a tie by which another on other nodes could clash with it."""
    row = s.form_ties[s.job_form[leaver]]
    for tie in range(s.ties_start[row], s.ties_start[row + 1]):
        if s.marker_level[s.tie_marker[tie]] < s.node_level or s.tie_stance[tie] == COMPANION:
            return True
    return False
