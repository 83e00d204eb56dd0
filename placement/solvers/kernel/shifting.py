"""A finer move than ruin and recreate: one task goes to another node, perhaps in exchange for one there.

Placing always packs a gang tightly. This is how the search reaches the even splits that suit all-to-all traffic, and
parameter servers spread among their workers.
"""

from placement.problem.assignment import NONE
from placement.solvers.kernel.basics import chance, random_below
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.devices import is_eligible, most_in, slots
from placement.solvers.kernel.ordering import order_ranks
from placement.solvers.kernel.placing import put
from placement.solvers.kernel.ruining import random_task_on, touch
from placement.solvers.kernel.state import State


@leaf
def _role_of(s: State, job: int, task: int) -> int:
    shape = s.job_shape[job]
    for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
        if 0 <= task - s.task_start[job] - s.role_offset[role] < s.part_count[s.role_part[role]]:
            return role
    return NONE


@kernel
def _may_shift(s: State, job: int, role: int, task: int, target: int) -> bool:
    """Whether the job's own rules let a task go to `target`."""
    part, source = s.role_part[role], s.task_node[task]
    if s.shape_stays[s.job_shape[job]] or s.part_pinned[part] != NONE or not is_eligible(s, part, target):
        return False
    first = s.task_start[job] + s.role_offset[role]
    for level in range(1, s.node_level + 1):
        domain = s.domain_of[target, level]
        if domain == s.domain_of[source, level]:
            continue
        if level <= s.part_within[part] or s.part_unit[part, level] > 1:
            return False
        room = most_in(s, part, domain, level)
        uncounted = room < s.part_count[part] and s.part_crowd[part] == NONE
        for other in range(first, first + s.part_count[part] if uncounted else first):
            room -= s.domain_of[s.task_node[other], level] == domain
            s.work += 1
        if room == 0:
            return False
    return True


@leaf
def _reassign(s: State, job: int, role: int, task: int, target: int) -> None:
    s.task_node[task], s.task_device[task] = target, NONE
    order_ranks(s, job, role)


@leaf
def _draw_target(s: State, job: int) -> int:
    """A node near one of the job's tasks: mostly in the same narrowest domain."""
    node = s.task_node[s.task_start[job] + random_below(s, s.form_tasks[s.job_form[job]])]
    level = s.node_level - (0 if chance(s, 0.15) else 1)
    while level > s.form_within[s.job_form[job]] and chance(s, 0.3):
        level -= 1
    domain = s.domain_of[node, level]
    return int(s.domain_first[domain] + random_below(s, s.domain_end[domain] - s.domain_first[domain]))


@kernel
def shift_task(s: State, job: int) -> bool:
    """Tries the move on a placed job. If it fails, the touched jobs may be left lifted."""
    task = s.task_start[job] + random_below(s, s.form_tasks[s.job_form[job]])
    role, source, target = _role_of(s, job, task), s.task_node[task], _draw_target(s, job)
    if role == NONE or target == source or not _may_shift(s, job, role, task, target):
        return False
    other = NONE
    if slots(s, s.role_part[role], target, 1) == 0:
        exchanged = random_task_on(s, target)
        if exchanged == NONE or s.task_job[exchanged] == job:
            return False
        other = s.task_job[exchanged]
        other_role = _role_of(s, other, exchanged)
        if not _may_shift(s, other, other_role, exchanged, source):
            return False
        touch(s, other)
        _reassign(s, other, other_role, exchanged, source)
    touch(s, job)
    _reassign(s, job, role, task, target)
    return put(s, job, s.before_shape[job]) and (other == NONE or put(s, other, s.before_shape[other]))
