"""Orders the jobs, and shares the GPUs out among them as if they were one pool.

Work drains in proportion to speed, so some fixed price for each job's work makes the best schedule the one that
always earns the most. Order and sizes therefore follow from one number a job.
"""

from math import log

from placement.problem.assignment import NONE
from placement.scheduling.kernel.clock import Clock
from placement.scheduling.kernel.running import size_of
from placement.solvers.kernel.basics import sort_by
from placement.solvers.kernel.compiling import kernel, leaf

LEAST_GPUS = 0.1
"""What a job without GPUs counts as, where one is divided by them."""
SLACK = 1e-6
_PER_RANK = 2000.0
"""Wider than the logarithms of all numbers."""
_SHIFTS_PER_JOB = 8


@leaf
def believed_left(c: Clock, job: int) -> float:
    """A job that has outrun what was said of it is expected to do as much again."""
    left = c.job_left[job] + c.job_error[job]
    return float(left if left > 0 else c.job_work[job] - c.job_left[job])


@leaf
def may_disturb(c: Clock, job: int) -> bool:
    return bool(c.now - c.job_since_s[job] >= c.protected_s)


@leaf
def lasting_s(c: Clock, job: int, size: int) -> float:
    return float(min(believed_left(c, job) / c.size_rate[size], c.patience_s))


@leaf
def _rate(c: Clock, job: int, size: int) -> float:
    """The size that it runs at is credited with the restart that it saves."""
    if size == size_of(c, job) and c.job_restart_s[job] > 0 and c.size_rate[size] > 0:
        return float(c.size_rate[size] * (1 + c.job_restart_s[job] / lasting_s(c, job, size)))
    return float(c.size_rate[size])


@leaf
def is_in_time(c: Clock, job: int, size: int) -> bool:
    return bool(c.size_rate[size] > 0 and c.now + c.job_left[job] / c.size_rate[size] <= c.job_expires_s[job])


@kernel
def _best_step(c: Clock, job: int, size: int, room: float) -> float:
    """The greatest gain in rate per GPU from `size`, within `room` more GPUs. `job_next` gets the size that has it."""
    rate, gpus = (0.0, 0.0) if size == NONE else (_rate(c, job, size), c.size_gpus[size])
    best, c.job_next[job] = 0.0, NONE
    for larger in range(c.job_sizes[job] if size == NONE else size + 1, c.job_top[job] + 1):
        more = c.size_gpus[larger] - gpus
        if more > room + SLACK:
            break
        gain = (_rate(c, job, larger) - rate) / max(more, LEAST_GPUS)
        if gain > best and (size != NONE or is_in_time(c, job, larger)):
            best, c.job_next[job] = gain, larger
    return best


@kernel
def put_in_order(c: Clock) -> None:
    """Sorts `active` by rank, then by the most that a GPU would earn."""
    for index in range(c.active_count):
        job = c.active[index]
        left = believed_left(c, job)
        c.job_value[job] = c.job_price[job] / (1.0 if c.haste == 0 else left if c.haste == 1 else left**c.haste)
        earned = c.job_value[job] * _best_step(c, job, NONE, c.pool_gpus)
        order = c.job_arrival_s[job] / (1 + c.now) if c.strict else -log(earned + 1e-300)
        c.key[index] = c.job_rank[job] * _PER_RANK + order
    # From one event to the next, few jobs change places.
    shifts = _SHIFTS_PER_JOB * c.active_count
    for index in range(1, c.active_count):
        key, job, hole = c.key[index], c.active[index], index
        while hole > 0 and c.key[hole - 1] > key:
            c.key[hole], c.active[hole] = c.key[hole - 1], c.active[hole - 1]
            hole -= 1
        c.key[hole], c.active[hole] = key, job
        shifts -= index - hole
        if shifts < 0 and not c.strict:
            sort_by(c.key, c.active, c.active_count)
            return


@kernel
def _offer_step(c: Clock, job: int, room: float) -> None:
    """Puts a job's next step on the heap, whose least key is on top."""
    gain = _best_step(c, job, c.job_goal[job], room) if c.job_goal[job] < c.job_top[job] else 0.0
    if gain <= 0:
        return
    key, hole = c.job_rank[job] * _PER_RANK - log(c.job_value[job] * gain + 1e-300), c.heap_count
    c.heap_count += 1
    while hole > 0 and c.heap_key[(hole - 1) // 2] > key:
        c.heap_key[hole], c.heap_job[hole] = c.heap_key[(hole - 1) // 2], c.heap_job[(hole - 1) // 2]
        hole = (hole - 1) // 2
    c.heap_key[hole], c.heap_job[hole] = key, job


@kernel
def _take_top(c: Clock) -> int:
    c.heap_count -= 1
    top, key, job, hole = c.heap_job[0], c.heap_key[c.heap_count], c.heap_job[c.heap_count], 0
    while 2 * hole + 1 < c.heap_count:
        child = 2 * hole + 1
        child += child + 1 < c.heap_count and c.heap_key[child + 1] < c.heap_key[child]
        if c.heap_key[child] >= key:
            break
        c.heap_key[hole], c.heap_job[hole], hole = c.heap_key[child], c.heap_job[child], child
    c.heap_key[hole], c.heap_job[hole] = key, job
    return int(top)


@kernel
def _grow(c: Clock, room: float, before: float) -> float:
    """Takes the steps whose keys come `before` a key, and returns the room that is left."""
    while c.heap_count > 0 and c.heap_key[0] < before:
        job = _take_top(c)
        more = c.size_gpus[c.job_next[job]] - c.size_gpus[c.job_goal[job]]
        if more <= room + SLACK:
            c.job_goal[job], room = c.job_next[job], room - more
        _offer_step(c, job, room)
    return room


@kernel
def share_out(c: Clock) -> None:
    """Sets each job's `job_goal`, a size or `NONE`. The jobs are in order."""
    room, idle, c.heap_count = c.pool_gpus, c.pool_gpus - c.held_gpus, 0
    for index in range(c.active_count):
        job = c.active[index]
        size = c.job_goal[job] = size_of(c, job)
        if size == NONE:
            continue
        if may_disturb(c, job):
            c.job_goal[job] = NONE if c.job_pausable[job] else c.job_sizes[job]
            if not c.job_pausable[job]:
                _offer_step(c, job, c.pool_gpus)
        if c.job_goal[job] != NONE:
            room -= c.size_gpus[c.job_goal[job]]
    for index in range(c.active_count):
        job = c.active[index]
        # Under strict order, no job grows before every other has started.
        room = room if c.strict else _grow(c, room, c.key[index])
        if c.job_goal[job] != NONE:
            continue
        modest = c.job_variant[job] == NONE and not c.job_preempts[job]
        if _best_step(c, job, NONE, min(room, idle) if modest else room) > 0:
            c.job_goal[job] = c.job_next[job]
            room -= c.size_gpus[c.job_goal[job]]
            idle -= c.size_gpus[c.job_goal[job]] * modest
            if not modest:
                _offer_step(c, job, room)
    _grow(c, room, 1e300)
