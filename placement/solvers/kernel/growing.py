"""Gives elastic jobs the room that no waiting job can use."""

from placement.problem.arrays import Ints
from placement.problem.assignment import NONE
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.filling import open_everything
from placement.solvers.kernel.moving import price_move, undo_move
from placement.solvers.kernel.ordering import order_job
from placement.solvers.kernel.placing import place, put
from placement.solvers.kernel.ruining import begin_touching, touch
from placement.solvers.kernel.sizes import resize
from placement.solvers.kernel.state import State
from placement.solvers.kernel.terms import objective_of

_UNKNOWN = 1e300
_NEARLY_BEST = 0.8
_ROUNDING = 1e-10


@leaf
def _lift_alone(s: State, job: int) -> None:
    begin_touching(s)
    touch(s, job)


@kernel
def _restore(s: State, job: int, shape: int, node: Ints, device: Ints) -> None:
    """Gives a job back as many of its extra workers as still fit, if its other tasks are where they were."""
    least, first = s.job_form[job], s.task_start[job]
    wanted = shape - s.form_shapes[s.shape_form[shape]]
    same = s.form_runs[least] or wanted == s.job_shape[job] - s.form_shapes[least]
    for task in range(first, first if s.form_runs[least] else first + s.form_tasks[least]):
        same &= s.task_node[task] == node[task]
    for form in range(s.shape_form[shape], least if same else s.shape_form[shape], -1):
        _lift_alone(s, job)
        for task in range(first + s.form_tasks[least], first + s.form_tasks[form]):
            s.task_node[task], s.task_device[task] = node[task], device[task]
        resize(s, job, form)
        order_job(s, job, s.form_shapes[form] + wanted)
        if put(s, job, s.form_shapes[form] + wanted):
            price_move(s)
            return
        undo_move(s)


@kernel
def _step_up(s: State, job: int, wanted: float) -> float:
    """The value per GPU of the nearest larger size that adds any, which is taken if that is at least `wanted`."""
    form, before, stride = s.job_form[job], objective_of(s), 1
    while form + stride // 2 < s.job_most[job]:
        larger = min(form + stride, s.job_most[job])
        _lift_alone(s, job)
        resize(s, job, larger)
        if not place(s, job):
            undo_move(s)
            break
        price_move(s)
        gain = objective_of(s) - before - _ROUNDING * abs(before)
        rate = gain / max(s.form_gpus[larger] - s.form_gpus[form], 1e-3)
        if rate < wanted:
            undo_move(s)
            price_move(s)
        if rate > 0:
            return float(rate)
        stride *= 2  # crossing a link costs more than one step brings
    return 0.0


@kernel
def grow(s: State, jobs: Ints, shape: Ints, node: Ints, device: Ints) -> None:
    """From a state with no more room for any waiting job: towards the sizes of an assignment, and then by best gain."""
    open_everything(s, False)
    for job in jobs:
        s.job_promise[job] = _UNKNOWN if s.job_shape[job] != NONE else 0.0
        if s.job_shape[job] != NONE and shape[job] != NONE:
            _restore(s, job, shape[job], node, device)
    best = _UNKNOWN
    while best > 0:
        wanted, best = _NEARLY_BEST * best, 0.0
        for job in jobs:
            if s.job_promise[job] >= wanted:
                s.job_promise[job] = _step_up(s, job, wanted)
            best = max(best, s.job_promise[job])
