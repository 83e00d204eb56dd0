"""Decides one moment: which jobs run, at what size and where."""

from placement.problem.assignment import NONE
from placement.scheduling.kernel.clock import NEVER, Clock
from placement.scheduling.kernel.running import reinstate, resize, resume, size_of, start, stop
from placement.scheduling.kernel.sizing import (
    SLACK,
    believed_left,
    is_in_time,
    lasting_s,
    may_disturb,
    put_in_order,
    share_out,
)
from placement.solvers.kernel.basics import random_below, sort_by
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.pricing import reprice
from placement.solvers.kernel.state import GOODPUT, State

_SMALLER_TRIES = 3
_FAILED_CLEARINGS = 2
_MOVES = 4
_SLOW = 0.9


@kernel
def _start_once(s: State, c: Clock, job: int, size: int) -> bool:
    """As `start`, while room only shrinks: what was refused in this `round` needs no second look."""
    variant = c.size_variants[size]
    plain = c.size_variants[size + 1] == variant + 1 and c.job_reserved_gbps[job] == 0
    if c.size_gpus[size] > c.pool_gpus - c.held_gpus + SLACK or not is_in_time(c, job, size):
        return False
    if plain and c.form_refused[s.job_form[variant]] == c.round:
        return False
    if start(s, c, job, size):
        return True
    if plain:
        c.form_refused[s.job_form[variant]] = c.round
    return False


@kernel
def _start_near(s: State, c: Clock, job: int, goal: int) -> bool:
    """At the goal, a little below it, or at the least size."""
    least = c.job_sizes[job]
    for size in range(goal, max(goal - _SMALLER_TRIES, least), -1):
        if _start_once(s, c, job, size):
            return True
    return _start_once(s, c, job, least)


@kernel
def _clear_for(s: State, c: Clock, index: int) -> bool:
    """Pauses the jobs behind the one at `index`, from the last, until it can start. They may yet resume."""
    job, size = c.active[index], c.job_goal[c.active[index]]
    for behind in range(c.active_count - 1, index, -1):
        other = c.active[behind]
        if c.job_settled[other] and c.job_pausable[other] and may_disturb(c, other):
            stop(s, c, other)
            c.round += 1
            if _start_once(s, c, job, size):
                return True
    return False


@kernel
def reallocate(s: State, c: Clock) -> None:
    """Moves towards the goals: first what frees room, then starts, then growth."""
    for index in range(c.active_count):
        job = c.active[index]
        if c.job_goal[job] == NONE and c.job_variant[job] != NONE:
            stop(s, c, job)
        elif c.job_goal[job] < size_of(c, job):
            resize(s, c, job, c.job_goal[job])
    c.round += 1
    failures = 0
    for index in range(c.active_count):
        job = c.active[index]
        goal = c.job_goal[job]
        if c.job_variant[job] != NONE or (goal != NONE and resume(s, c, job)):
            continue
        if goal != NONE and not _start_near(s, c, job, goal) and c.job_preempts[job] and failures < _FAILED_CLEARINGS:
            failures += not _clear_for(s, c, index)
        if c.strict and c.job_variant[job] == NONE:
            break
    for index in range(c.active_count):
        job = c.active[index]
        size = size_of(c, job)
        if size != NONE and size < c.job_goal[job] and c.job_settled[job]:
            for larger in range(c.job_goal[job], max(c.job_goal[job] - _SMALLER_TRIES, size), -1):
                room = c.pool_gpus - c.held_gpus + c.size_gpus[size]
                if c.size_gpus[larger] <= room + SLACK and _replace_if_faster(s, c, job, larger):
                    break


@kernel
def _replace_if_faster(s: State, c: Clock, job: int, size: int) -> bool:
    """Places a settled job anew, if what all jobs gain by that makes up for its restart."""
    reprice(s)
    before, own = s.totals[GOODPUT], s.job_goodput[c.job_variant[job]]
    if not resize(s, c, job, size):
        return False
    reprice(s)
    if (s.totals[GOODPUT] - before) * lasting_s(c, job, size) > own * (c.job_restart_s[job] + SLACK):
        return True
    stop(s, c, job)
    reinstate(s, c, job)
    return False


@kernel
def _shadow(c: Clock, gpus: float) -> tuple[float, float]:
    """When running jobs are next expected to leave so many GPUs free, and how many more will be free then."""
    count = 0
    for index in range(c.active_count):
        job = c.active[index]
        if c.job_variant[job] != NONE:
            rate = c.job_rate[job] if c.job_settled[job] else 0.0
            c.heap_job[count] = job
            c.heap_key[count] = c.now + believed_left(c, job) / (rate or c.size_rate[size_of(c, job)])
            count += 1
    sort_by(c.heap_key, c.heap_job, count)
    free = c.pool_gpus - c.held_gpus
    scattered = free >= gpus
    for index in range(count):
        free += c.size_gpus[size_of(c, c.heap_job[index])]
        if free >= gpus - SLACK:
            return c.heap_key[index], 0.0 if scattered else free - gpus
    return NEVER, 0.0


@kernel
def _fill(s: State, c: Clock) -> None:
    """Starts whatever fits, in order, without delaying the first job that insists."""
    c.round += 1
    shadow_s, spare = NEVER, 0.0
    for index in range(c.active_count):
        job = c.active[index]
        if c.job_variant[job] != NONE or resume(s, c, job):
            continue
        size = c.job_sizes[job]
        if not is_in_time(c, job, size):
            continue
        lingers = c.now + believed_left(c, job) / c.size_rate[size] > shadow_s and not c.job_pausable[job]
        if lingers and c.size_gpus[size] > spare:
            continue
        if _start_once(s, c, job, size):
            spare -= c.size_gpus[size] * lingers
        elif c.strict and c.held_gpus > SLACK:
            return
        elif c.job_insists[job] and shadow_s == NEVER:
            shadow_s, spare = _shadow(c, c.size_gpus[size])


@kernel
def _relocate(s: State, c: Clock) -> None:
    """Tries a new place for a few jobs that run well below their best speed."""
    first, tried = random_below(s, c.active_count), 0
    for offset in range(c.active_count):
        job = c.active[(first + offset) % c.active_count]
        movable = c.job_settled[job] and c.job_movable[job] and c.job_paced[job] and may_disturb(c, job)
        if movable and c.job_rate[job] < _SLOW * c.size_rate[size_of(c, job)]:
            _replace_if_faster(s, c, job, size_of(c, job))
            tried += 1
            if tried == _MOVES:
                return


@leaf
def _any_flexible(c: Clock) -> bool:
    for index in range(c.active_count):
        job = c.active[index]
        if c.job_sizes[job + 1] > c.job_sizes[job] + 1 or (c.job_pausable[job] and c.job_variant[job] != NONE):
            return True
    return False


@kernel
def dispatch(s: State, c: Clock) -> None:
    put_in_order(c)
    if _any_flexible(c):
        share_out(c)
        reallocate(s, c)
    _fill(s, c)
    _relocate(s, c)
