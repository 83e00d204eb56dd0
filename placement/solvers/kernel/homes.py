"""A running job's home: taking it back, and who else is there."""

from placement.models.resolved import WHOLE
from placement.problem.assignment import NONE
from placement.solvers.kernel.budgets import affords, stands_in_way
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.displacement import ABSENT, NEWCOMERS
from placement.solvers.kernel.hindering import clashes, clashes_afar, home_shape
from placement.solvers.kernel.state import State


@leaf
def is_changeable(s: State, job: int) -> bool:
    return bool(s.job_evictable[job] or s.job_movable[job])


@leaf
def is_home(s: State, job: int) -> bool:
    return bool(s.job_shape[job] != NONE and s.shape_stays[s.job_shape[job]])


@leaf
def has_moved(s: State, job: int) -> bool:
    return bool(s.job_movable[job] and s.job_shape[job] != NONE and not s.shape_stays[s.job_shape[job]])


@leaf
def is_entitled(s: State, job: int, victim: int) -> bool:
    return bool(s.job_may_evict[job] > 0 and s.job_rank[job] > s.job_rank[victim])


@kernel
def head_home(s: State, job: int) -> bool:
    """Points a lifted job's tasks at its home. False if a fraction has opened one of its whole devices."""
    for task in range(s.task_start[job], s.task_start[job + 1]):
        s.task_node[task], s.task_device[task] = s.home_node[task], s.home_device[task]
    for index in range(s.held_start[job], s.held_start[job + 1]):
        if s.device_free[s.held_devices[index]] < WHOLE:
            return False
    return True


@leaf
def mark_held(s: State, job: int, free: int) -> None:
    """A job at home keeps its very devices, where other whole GPUs are only counted."""
    for index in range(s.held_start[job], s.held_start[job + 1]):
        s.device_free[s.held_devices[index]] = free


@kernel
def _list_once(s: State, job: int, count: int) -> int:
    if s.job_listed[job] == s.listing:
        return count
    s.job_listed[job], s.listed[count] = s.listing, job
    return count + 1


@kernel
def _newcomers_to_ask(s: State, leaver: int) -> int:
    """How many on that roll might keep a lifted job from its home without sharing a node."""
    if not s.entangled or (affords(s, home_shape(s, leaver)) and not clashes_afar(s, leaver)):
        return 0
    s.work += s.roll_length[NEWCOMERS]
    return int(s.roll_length[NEWCOMERS])


@kernel
def _keeps_out(s: State, job: int, leaver: int) -> bool:
    """Whether a newcomer's budgets or marks are in the way of a lifted job's return."""
    shape = s.job_shape[job]
    return stands_in_way(s, shape, home_shape(s, leaver), False) or clashes(s, leaver, job, shape, s.task_node)


@kernel
def list_newcomers(s: State, job: int) -> int:
    """Puts in `listed` the jobs that have come to a lifted job's home nodes or keep it out, and returns how many."""
    s.listing += 1
    count = 0
    for own in range(s.task_start[job], s.task_start[job + 1]):
        task = s.node_head[s.home_node[own]]
        while task != NONE:
            if s.task_job[task] != job and not is_home(s, s.task_job[task]):
                count = _list_once(s, s.task_job[task], count)
            task = s.task_next[task]
    for index in range(_newcomers_to_ask(s, job)):
        if _keeps_out(s, s.roll[NEWCOMERS, index], job):
            count = _list_once(s, s.roll[NEWCOMERS, index], count)
    return count


@kernel
def add_leavers(s: State, job: int, before: bool, count: int) -> int:
    """Adds to the `count` in `listed` the others that have made way for a job: on its nodes, or by their marks.

    With `before`, it is taken where it was before the move, and those count too that it had left short of a budget.
    """
    shape, nodes = s.before_shape[job] if before else s.job_shape[job], s.before_node if before else s.task_node
    for index in range(s.roll_length[ABSENT] if s.entangled and not s.shape_stays[shape] else 0):
        leaver = s.roll[ABSENT, index]
        short = before and s.job_shape[leaver] == NONE and stands_in_way(s, shape, home_shape(s, leaver), True)
        s.work += 1
        if leaver != job and (short or clashes(s, leaver, job, shape, nodes)):
            count = _list_once(s, leaver, count)
    for task in range(s.task_start[job], s.task_start[job + 1]):
        node = nodes[task]
        for index in range(s.resident_start[node], s.resident_start[node + 1]):
            if s.residents[index] != job and not is_home(s, s.residents[index]):
                count = _list_once(s, s.residents[index], count)
    return count


@kernel
def in_ring(s: State, job: int) -> bool:
    """Whether a moved job waits, through others that move, for itself to leave."""
    s.listing += 1
    count, done = add_leavers(s, job, False, 0), 0
    while done < count:
        other = s.listed[done]
        done += 1
        if other == job:
            return True
        if has_moved(s, other):
            count = add_leavers(s, other, False, count)
    return False


@kernel
def _burden(s: State, job: int) -> float:
    """The size of the evicted jobs that a started job could be held to answer for."""
    if s.burden_move[job] != s.move:
        s.listing += 1
        s.burden_move[job], s.job_burden[job] = s.move, 0.0
        for index in range(add_leavers(s, job, False, 0)):
            victim = s.listed[index]
            if s.job_shape[victim] == NONE and is_entitled(s, job, victim):
                s.job_burden[job] += s.job_size[victim]
    return float(s.job_burden[job])


@kernel
def _has_cause(s: State, victim: int) -> bool:
    for own in range(s.task_start[victim], s.task_start[victim + 1]):
        task = s.node_head[s.home_node[own]]
        while task != NONE:
            job = s.task_job[task]
            if is_entitled(s, job, victim) and _burden(s, job) <= s.job_may_evict[job]:
                return True
            task = s.task_next[task]
    for index in range(_newcomers_to_ask(s, victim)):
        job = s.roll[NEWCOMERS, index]
        if is_entitled(s, job, victim) and s.job_size[victim] <= s.job_may_evict[job] and _keeps_out(s, job, victim):
            return True
    return False


@kernel
def move_is_lawful(s: State) -> bool:
    """A quick test of the touched jobs: none is lost, evicted without cause, or moved in a ring.

    Finished assignments get the full test, in `vetting`.
    """
    for index in range(s.touched_count):
        job = s.touched[index]
        if is_changeable(s, job) and s.job_shape[job] == NONE and not (s.job_evictable[job] and _has_cause(s, job)):
            return False
        if has_moved(s, job) and in_ring(s, job):
            return False
    return True
