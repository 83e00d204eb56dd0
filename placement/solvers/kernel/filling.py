"""Whole-cluster operations: set the state up, load an assignment, and fill it job by job."""

from placement.models.resolved import WHOLE
from placement.problem.arrays import Ints
from placement.problem.assignment import NONE
from placement.problem.shapes import UNLIMITED
from placement.solvers.kernel.aligning import align
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.glancing import begin_glancing
from placement.solvers.kernel.ordering import order_job
from placement.solvers.kernel.packing import node_changed
from placement.solvers.kernel.placing import account, lift, place, place_shape, put
from placement.solvers.kernel.pricing import attach, detach, reprice
from placement.solvers.kernel.sizes import resize
from placement.solvers.kernel.state import State


@kernel
def open_everything(s: State, thrifty: bool) -> None:
    s.clock += 1
    for vertex in range(len(s.holder)):
        s.view_child[vertex], s.view_sibling[vertex] = s.first_child[vertex], s.next_sibling[vertex]
        s.version[vertex] = s.clock
    for domain in range(len(s.parent)):
        s.vertex_move[domain] = s.move
    s.thrifty, s.outlook, s.noise, s.scatter = thrifty, UNLIMITED if thrifty else 0, 0.0, False
    s.wandering = False


@kernel
def end_glancing(s: State) -> None:
    if s.glancing:
        s.glancing = False
        open_everything(s, s.thrifty)


@leaf
def _alike(s: State, node: int, other: int) -> bool:
    alike = s.node_cost[node] == s.node_cost[other] and s.node_scarcity[node] == s.node_scarcity[other]
    if s.seating:
        alike &= s.node_kind[node] == s.node_kind[other]
    for resource in range(s.free.shape[1]):
        alike &= s.free[node, resource] == s.free[other, resource]
    return bool(alike)


@kernel
def load(s: State, shape: Ints, node: Ints, device: Ints, pricing: bool) -> None:
    """Makes the state that of an assignment, and works out every total afresh under the current prices."""
    for job in range(len(s.job_form)):
        detach(s, job)
        if s.job_shape[job] != NONE and not s.job_fixed[job]:
            lift(s, job)
        s.job_goodput[job] = 0.0
        resize(s, job, s.job_least[job])
    for index in range(len(s.totals)):
        s.totals[index] = 0.0
    for tier in range(len(s.admitted)):
        s.admitted[tier] = 0.0
    for domain in range(len(s.parent)):
        s.domain_idle[domain] = 0
    idle = NONE
    for each in range(len(s.listed_as)):
        s.node_paid[each] = s.node_idle[each] = False
        s.node_usable[each] = s.node_wholeness[each] = s.node_remainders[each] = 0.0
        for slot in range(s.device_start[each], s.device_start[each + 1]):
            if s.device_free[slot] < WHOLE:
                s.node_remainders[each] += s.remainder_value[s.device_free[slot]]
        node_changed(s, each)
        if s.node_idle[each]:
            idle = s.node_twin[each] = idle if idle != NONE and _alike(s, idle, each) else each
            switch = s.parent[each]
            s.domain_twin[switch] = idle if s.domain_idle[switch] == 1 or s.domain_twin[switch] == idle else NONE

    s.pricing = pricing
    for job in range(len(s.job_form)):
        if s.job_fixed[job]:
            account(s, job, 1)
        elif shape[job] != NONE:
            for task in range(s.task_start[job], s.task_start[job + 1]):
                s.task_node[task], s.task_device[task] = node[task], device[task]
            resize(s, job, s.shape_form[shape[job]])
            order_job(s, job, shape[job])
            if not put(s, job, shape[job]):
                resize(s, job, s.job_least[job])
        if pricing and s.job_shape[job] != NONE:
            attach(s, job)
    reprice(s)


@kernel
def fill(s: State, order: Ints, shapes: Ints, thrifty: bool) -> None:
    """Starts each waiting job of `order` that has a place: in its entry of `shapes`, unless that array is empty."""
    open_everything(s, thrifty)
    begin_glancing(s, len(order))
    refused = NONE
    for job in order:
        asked = shapes[job] if len(shapes) else s.job_form[job]
        # Room only shrinks, so a job like the one just refused needs no look.
        if s.job_shape[job] != NONE or asked == refused:
            continue
        if not (place_shape(s, job, asked) if len(shapes) else place(s, job)):
            refused = asked
        elif s.pricing:
            align(s, job)
            attach(s, job)
    end_glancing(s)
    reprice(s)
