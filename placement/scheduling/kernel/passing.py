"""Lets time pass. Speeds hold from one event to the next, so each step is exact."""

from placement.problem.assignment import NONE
from placement.scheduling.kernel.clock import LOGGED_AT_S, LOGGED_JOB, LOGGED_STEP_S, LOGGED_VARIANT, NEVER, Clock
from placement.scheduling.kernel.running import reinstate, settle, stop
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.filling import open_everything
from placement.solvers.kernel.pricing import reprice
from placement.solvers.kernel.state import State

_SAME_MOMENT = 1e-12
"""As a share of the time on the clock."""


@leaf
def _is_as_kept(s: State, c: Clock, job: int) -> bool:
    variant = c.job_variant[job]
    same = variant == c.job_kept[job]
    if same and variant != NONE:
        for task in range(s.task_start[variant], s.task_start[variant + 1]):
            same &= s.task_node[task] == c.kept_node[task] and s.task_device[task] == c.kept_device[task]
    return bool(same)


@kernel
def _log(s: State, c: Clock, job: int) -> None:
    """Ends the job's phase, and begins one if it runs."""
    variant, row = c.job_variant[job], c.log_count
    c.log_count += 1
    c.log_rows[row, LOGGED_JOB], c.log_rows[row, LOGGED_VARIANT], c.log_times[row, LOGGED_AT_S] = job, variant, c.now
    c.job_kept[job] = variant
    if variant == NONE:
        return
    c.log_times[row, LOGGED_STEP_S] = s.job_compute_s[variant] + s.job_delay_s[variant]
    for task in range(s.task_start[variant], s.task_start[variant + 1]):
        c.log_tasks[c.log_task_count, 0] = c.kept_node[task] = s.task_node[task]
        c.log_tasks[c.log_task_count, 1] = c.kept_device[task] = s.task_device[task]
        c.log_task_count += 1


@leaf
def log_is_full(c: Clock) -> bool:
    """Whether the next moment might not fit."""
    return c.log_count + 2 * len(c.job_work) > len(c.log_rows) or c.log_task_count + c.most_tasks > len(c.log_tasks)


@kernel
def commit(s: State, c: Clock) -> None:
    """Logs what this moment has changed, and works out every speed."""
    reprice(s)
    for index in range(c.changed_count):
        job = c.changed[index]
        c.job_changed[job], runs = False, c.job_variant[job] != NONE
        same = _is_as_kept(s, c, job)
        if not same or (runs and c.now == 0):
            _log(s, c, job)
        if runs and not same:
            c.job_since_s[job], c.job_ready_s[job] = c.now, c.now + c.job_restart_s[job] * c.job_begun[job]
            c.job_begun[job] = True
        if runs and not c.job_settled[job]:
            settle(s, c, job, True)
    c.changed_count = 0
    for index in range(c.active_count):
        job = c.active[index]
        variant = c.job_variant[job]
        if variant == NONE:
            c.job_rate[job] = 0.0
        else:
            c.job_rate[job] = s.job_goodput[variant] / s.job_weight[variant] if c.job_paced[job] else 1.0


@leaf
def _due_s(c: Clock, job: int) -> float:
    return float(max(c.now, c.job_ready_s[job]) + c.job_left[job] / c.job_rate[job]) if c.job_rate[job] > 0 else NEVER


@kernel
def _admit_arrivals(c: Clock) -> None:
    while c.arrived < len(c.by_arrival) and c.job_arrival_s[c.by_arrival[c.arrived]] <= c.now:
        c.active[c.active_count] = c.by_arrival[c.arrived]
        c.active_count += 1
        c.arrived += 1
    while c.woken < len(c.wakes_s) and c.wakes_s[c.woken] <= c.now:
        c.woken += 1


@kernel
def elapse(s: State, c: Clock, until_s: float) -> bool:
    """After `commit`: goes on to the next finish or arrival, or to `until_s`. False if the schedule is over."""
    then = until_s if c.active_count > 0 or c.arrived < len(c.by_arrival) else NEVER
    if c.arrived < len(c.by_arrival):
        then = min(then, c.job_arrival_s[c.by_arrival[c.arrived]])
    if c.woken < len(c.wakes_s) and c.active_count > 0:
        then = min(then, c.wakes_s[c.woken])
    for index in range(c.active_count):
        then = min(then, _due_s(c, c.active[index]))
    if then == NEVER:
        return False
    then, kept = min(max(then, c.now * (1 + _SAME_MOMENT)), c.horizon_s), 0
    for index in range(c.active_count):
        job = c.active[index]
        if _due_s(c, job) <= then * (1 + _SAME_MOMENT):
            c.job_left[job], c.job_finish_s[job] = 0.0, then
            stop(s, c, job)
            continue
        c.job_left[job] -= c.job_rate[job] * max(then - max(c.now, c.job_ready_s[job]), 0.0)
        c.active[kept] = job
        kept += 1
    c.active_count, c.now = kept, then
    if then < c.horizon_s:
        _admit_arrivals(c)
        return True
    for index in range(kept):
        if c.job_variant[c.active[index]] != NONE:
            stop(s, c, c.active[index])
    commit(s, c)
    return False


@kernel
def rewind(s: State, c: Clock) -> None:
    """Goes back to time 0."""
    for job in range(len(c.job_work)):
        if c.job_variant[job] != NONE:
            stop(s, c, job)
    c.now = c.held_gpus = 0.0
    c.arrived = c.woken = c.active_count = c.changed_count = c.log_count = c.log_task_count = 0
    open_everything(s, False)
    for job in range(len(c.job_work)):
        variant = c.job_kept[job] = c.job_first_variant[job]
        c.job_left[job], c.job_finish_s[job], c.job_rate[job] = c.job_work[job], NEVER, 0.0
        c.job_changed[job], c.job_begun[job] = False, variant != NONE
        c.job_since_s[job], c.job_ready_s[job] = -c.job_age_s[job], 0.0
        if variant != NONE:
            for task in range(s.task_start[variant], s.task_start[variant + 1]):
                c.kept_node[task], c.kept_device[task] = c.first_node[task], c.first_device[task]
            reinstate(s, c, job)
            settle(s, c, job, True)
    reprice(s)
    _admit_arrivals(c)
