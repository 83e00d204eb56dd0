"""Chooses nodes to suit a layout: an axis crosses no link if each domain holds whole groups of it."""

from placement.problem.assignment import NONE
from placement.solvers.kernel.compiling import kernel
from placement.solvers.kernel.ordering import order_job, strain
from placement.solvers.kernel.placing import lift, place_shape, put
from placement.solvers.kernel.rationing import outdate_view
from placement.solvers.kernel.state import State
from placement.solvers.kernel.traffic import route_of


@kernel
def _set_grain(s: State, part: int, level: int, grain: int) -> None:
    """Domains of this level and the wider ones hold multiples of `grain` tasks, on top of what is settled."""
    for each in range(s.node_level + 1):
        unit = s.settled_unit[each]
        while each <= level and unit % grain > 0:
            unit += s.settled_unit[each]
        s.part_unit[part, each] = unit
    outdate_view(s)


@kernel
def _remember(s: State, job: int) -> None:
    for task in range(s.task_start[job], s.task_start[job + 1]):
        s.before_node[task], s.before_device[task] = s.task_node[task], s.task_device[task]


@kernel
def align(s: State, job: int) -> None:
    """Places a job that has just started again with each grain, narrowest level first, and keeps the least strain."""
    shape, route = s.job_shape[job], route_of(s, job)
    if route == NONE or s.route_ranks[route] == s.route_ranks[route + 1] or s.shape_stays[shape]:
        return
    role, form = s.shape_roles[shape], s.shape_form[shape]
    part, first = s.role_part[role], s.task_start[job] + s.role_offset[role]
    count = s.part_count[part]
    in_one_leaf = s.domain_of[s.task_node[first], s.node_level - 1]
    for task in range(first, first + count):
        in_one_leaf = in_one_leaf if s.domain_of[s.task_node[task], s.node_level - 1] == in_one_leaf else NONE
    if in_one_leaf != NONE or s.form_holds[form] or s.form_capped[form] != NONE or s.part_bound[part]:
        return

    for level in range(s.node_level + 1):
        s.stated_unit[level] = s.settled_unit[level] = s.part_unit[part, level]
    least = strain(s, job, first, count, True)
    _remember(s, job)
    lift(s, job)
    for level in range(s.node_level - 1, s.part_within[part], -1):
        best = 1
        for grain in range(2 * s.settled_unit[level], count // 2 + 1, s.settled_unit[level]):
            if count % grain > 0:
                continue
            _set_grain(s, part, level, grain)
            if not place_shape(s, job, shape):
                continue
            found = strain(s, job, first, count, True)
            if found < least * (1 - 1e-9):
                best, least = grain, found
                _remember(s, job)
            lift(s, job)
        _set_grain(s, part, level, best)
        for each in range(s.node_level + 1):
            s.settled_unit[each] = s.part_unit[part, each]

    for level in range(s.node_level + 1):
        s.part_unit[part, level] = s.stated_unit[level]
    outdate_view(s)
    for task in range(s.task_start[job], s.task_start[job + 1]):
        s.task_node[task], s.task_device[task] = s.before_node[task], s.before_device[task]
    order_job(s, job, shape)
    put(s, job, shape)
