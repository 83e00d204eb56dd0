"""Chooses nodes to suit a layout: an axis crosses no link if each domain holds whole groups of it.

A level's *grain* is the size of such a group. Domains too small for one may take a *rest* each, as little as will do.
"""

from placement.problem.assignment import NONE
from placement.solvers.kernel.compiling import kernel
from placement.solvers.kernel.counting import cached, recount
from placement.solvers.kernel.placing import lift, place_shape, put
from placement.solvers.kernel.pricing import attach, detach, reprice
from placement.solvers.kernel.rationing import outdate_view
from placement.solvers.kernel.state import VALUE, State
from placement.solvers.kernel.traffic import route_of

_LEAST_GAIN = 1e-4
"""Of the job's own goodput. Less is not worth the further domains that it may take."""


@kernel
def _fit_rest(s: State, part: int, level: int) -> bool:
    """Finds the least rest with which the part has a place. False if no domain holds a whole grain."""
    s.rest[level], whole = 0, True
    while True:
        outdate_view(s)
        whole &= recount(s, part, s.root) > 0 or s.rest[level] > 0
        if cached(s, part, s.root).spot != NONE or s.rest[level] >= s.grain[level]:
            return whole
        s.rest[level] += 1 + s.rest[level] // 4


@kernel
def _take_off(s: State, job: int, least: float) -> float:
    """Lifts a placed job. Returns the value of all jobs with it there, and notes its place if that is above `least`."""
    attach(s, job)
    reprice(s)
    value = s.totals[VALUE]
    for task in range(s.task_start[job], s.task_start[job + 1] if value > least else 0):
        s.before_node[task], s.before_device[task] = s.task_node[task], s.task_device[task]
    detach(s, job)
    lift(s, job)
    return float(value)


@kernel
def _has_choice(s: State, job: int) -> bool:
    """Whether it has several layouts, may be placed freely, and has left one of the narrowest domains above nodes."""
    shape, route, first = s.job_shape[job], route_of(s, job), s.task_start[job]
    if route == NONE or s.route_ranks[route] == s.route_ranks[route + 1] or s.shape_stays[shape] or s.thrifty:
        return False
    if s.form_holds[s.shape_form[shape]] or s.part_bound[s.role_part[s.shape_roles[shape]]]:
        return False
    for task in range(first, s.task_start[job + 1]):
        if s.parent[s.task_node[task]] != s.parent[s.task_node[first]]:
            return True
    return False


@kernel
def align(s: State, job: int) -> None:
    """Places a job that has just started again with each grain, narrowest level first, and keeps the best."""
    if not _has_choice(s, job):
        return
    shape = s.job_shape[job]
    part = s.aligned_part = s.role_part[s.shape_roles[shape]]
    most = _take_off(s, job, -1e300)
    margin = _LEAST_GAIN * min(s.job_goodput[job], most)
    for level in range(s.node_level - 1, s.part_within[part], -1):
        best_grain, best_rest = 1, 0
        for grain in range(2, s.part_count[part] + 1):
            if s.part_count[part] % grain > 0:
                continue
            s.grain[level] = grain
            whole = _fit_rest(s, part, level)
            value = _take_off(s, job, most + margin) if place_shape(s, job, shape) else most
            if value > most + margin:
                best_grain, best_rest, most = grain, s.rest[level], value
            if not whole:
                break
        s.grain[level], s.rest[level] = best_grain, best_rest

    for level in range(s.node_level):
        s.grain[level] = 1
    s.aligned_part = NONE
    outdate_view(s)
    for task in range(s.task_start[job], s.task_start[job + 1]):
        s.task_node[task], s.task_device[task] = s.before_node[task], s.before_device[task]
    put(s, job, shape)
