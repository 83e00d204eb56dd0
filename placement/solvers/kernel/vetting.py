"""Fills a cluster whose running jobs may change, and holds the result to the rules of eviction and moves."""

from placement.problem.arrays import Ints
from placement.problem.assignment import NONE
from placement.solvers.kernel.budgets import spend
from placement.solvers.kernel.compiling import kernel
from placement.solvers.kernel.displacing import displace
from placement.solvers.kernel.filling import open_everything
from placement.solvers.kernel.hindering import home_shape
from placement.solvers.kernel.homes import (
    has_moved,
    in_ring,
    is_changeable,
    is_entitled,
    is_home,
    list_newcomers,
    move_is_lawful,
)
from placement.solvers.kernel.marking import mark
from placement.solvers.kernel.moving import price_move, undo_move
from placement.solvers.kernel.ordering import order_ranks
from placement.solvers.kernel.packing import node_changed
from placement.solvers.kernel.placing import go_home, place, put
from placement.solvers.kernel.ruining import begin_touching, touch
from placement.solvers.kernel.state import State
from placement.solvers.kernel.victims import EVICTING, MOVING

_ROUNDS = 12
_DISPLACING_ROUNDS = 2


@kernel
def _finish(s: State, keep: bool) -> bool:
    if not keep:
        undo_move(s)
    elif s.pricing:
        price_move(s)
    return keep


@kernel
def _start(s: State, job: int, means: int) -> bool:
    """By displacing others, or with no `means` in free room."""
    begin_touching(s)
    touch(s, job)
    started = displace(s, job, means) if means else place(s, job)
    for index in range(1, s.touched_count if started else 0):
        victim = s.touched[index]
        if s.job_shape[victim] == NONE and not place(s, victim) and means == MOVING:
            started = False
    return _finish(s, started and move_is_lawful(s))


@kernel
def _fill(s: State, order: Ints, displacing: bool) -> bool:
    """Returns whether anything started. A job like the one before begins with the means that that one needed."""
    changed, means, previous = False, 0, NONE
    for job in order:
        if s.job_shape[job] != NONE or is_changeable(s, job):
            continue
        if (
            previous == NONE
            or (s.job_form[job], s.job_tier[job]) != (s.job_form[previous], s.job_tier[previous])
            or (s.job_may_evict[job] > 0) != (s.job_may_evict[previous] > 0)
        ):
            means = 0
        previous = job
        allowed = (MOVING * s.any_movable) | (EVICTING * (s.job_may_evict[job] > 0)) if displacing else 0
        started = _start(s, job, 0)
        means = max(means, 1)
        while not started and means <= allowed:
            started = means & allowed == means and _start(s, job, means)
            means += not started
        changed |= started
    return changed


@kernel
def _put_back(s: State, first: int) -> None:
    """Returns the touched jobs from `first` on to where they were, if there is still room."""
    for index in range(first, s.touched_count):
        job = s.touched[index]
        if s.job_shape[job] == NONE and not put(s, job, s.before_shape[job]) and s.job_movable[job]:
            place(s, job)


@kernel
def _go_home_repacking(s: State, job: int) -> bool:
    """Newcomers' fractions may change devices for it. If it fails, the move must be undone."""
    if go_home(s, job):
        return True
    first = s.touched_count
    for own in range(s.task_start[job], s.task_start[job + 1]):
        task = s.node_head[s.home_node[own]]
        while task != NONE:
            other = s.task_job[task]
            if s.part_share[s.task_part[task]] > 0 and not is_home(s, other) and s.job_move[other] != s.move:
                touch(s, other)
                task = s.node_head[s.home_node[own]]
            else:
                task = s.task_next[task]
    if s.touched_count == first or not go_home(s, job):
        return False
    for index in range(first, s.touched_count):
        other = s.touched[index]
        for task in range(s.task_start[other], s.task_start[other + 1]):
            for at in range(s.resident_start[s.task_node[task]], s.resident_start[s.task_node[task] + 1]):
                if s.residents[at] == job:
                    s.task_device[task] = NONE
        if not put(s, other, s.before_shape[other]):
            return False
    return True


@kernel
def _reclaim(s: State, job: int, from_anyone: bool) -> bool:
    """Sends an evicted job home if only started jobs with no right to evict it are in its way; or else moves it."""
    begin_touching(s)
    touch(s, job)
    for index in range(list_newcomers(s, job)):
        other = s.listed[index]
        if from_anyone or not (is_changeable(s, other) or is_entitled(s, other, job)):
            touch(s, other)
    home = _go_home_repacking(s, job)
    if home:
        _put_back(s, 1)
    if _finish(s, home):
        return True
    return _start(s, job, 0)


@kernel
def _return_mover(s: State, job: int) -> bool:
    """Sends a moved job home if it fits there. One that moved at a price stays, unless it only went in a circle."""
    begin_touching(s)
    touch(s, job)
    if s.move_price > 0:
        shape = s.before_shape[job]
        for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
            order_ranks(s, job, role)
        for task in range(s.task_start[job], s.task_start[job + 1]):
            if s.task_node[task] != s.home_node[task]:
                return _finish(s, False)
    return _finish(s, _go_home_repacking(s, job))


@kernel
def _attribute(s: State, order: Ints) -> int:
    """Names each victim's cause in `job_for`, those with no choice first. Returns a victim that has none, or `NONE`."""
    for job in order:
        s.job_for[job], s.job_burden[job], s.job_sole_cause[job] = NONE, 0.0, False
    for choosing in range(2):
        for victim in order:
            if not is_changeable(s, victim) or s.job_shape[victim] != NONE or s.job_for[victim] != NONE:
                continue
            cause, most, causes = NONE, 0.0, 0
            for index in range(list_newcomers(s, victim) if s.job_evictable[victim] else 0):
                job = s.listed[index]
                left = s.job_may_evict[job] - s.job_burden[job] - s.job_size[victim]
                if is_entitled(s, job, victim) and left >= 0:
                    causes += 1
                    if left >= most:
                        cause, most = job, left
            if causes == 0:
                return int(victim)
            if causes == 1 or choosing:
                s.job_for[victim] = cause
                s.job_sole_cause[cause] |= not choosing
                s.job_burden[cause] += s.job_size[victim]
    return NONE


@kernel
def _bar_victims_room(s: State, order: Ints, barred: bool) -> None:
    """Closes their nodes, and brings back their charges and marks."""
    for victim in order:
        if s.job_for[victim] != NONE:
            for task in range(s.task_start[victim], s.task_start[victim + 1]):
                s.node_barred[s.home_node[task]] = barred
                s.task_node[task] = s.home_node[task]
                node_changed(s, s.home_node[task])
            spend(s, home_shape(s, victim), 1 if barred else -1)
            if s.marking:
                mark(s, victim, home_shape(s, victim), 1 if barred else -1)


@kernel
def _undo_needless(s: State, order: Ints, as_given: bool) -> bool:
    """Returns whether it changed anything. Only the first fault found in a state `as_given` refutes it."""
    changed = False
    for job in order:
        if is_changeable(s, job) and not is_home(s, job):
            undone = _return_mover(s, job) if has_moved(s, job) else _reclaim(s, job, False)
            s.refuted |= as_given and not changed and is_home(s, job)
            changed = changed or undone
    orphan = _attribute(s, order)
    while orphan != NONE:
        _reclaim(s, orphan, True)
        changed, orphan = True, _attribute(s, order)
    # A job that has a place where nobody is evicted had no need to evict.
    _bar_victims_room(s, order, True)
    for job in order:
        if s.job_burden[job] > 0:
            begin_touching(s)
            touch(s, job)
            elsewhere = place(s, job)
            s.refuted |= as_given and not changed and elsewhere and s.job_sole_cause[job]
            s.restoring = True
            changed |= _finish(s, elsewhere)
            s.restoring = False
    _bar_victims_room(s, order, False)
    return changed


@kernel
def fill_and_vet(s: State, order: Ints, thrifty: bool, displacing: bool) -> bool:
    """Starts what it can of `order`, which has every job in play. False if the result cannot be made lawful.

    If true, no waiting job fits in free room, no change is needless, and `job_for` names every victim's cause.
    """
    open_everything(s, thrifty)
    s.refuted = False
    for turn in range(_ROUNDS):
        changed = _undo_needless(s, order, turn == 0)
        if not _fill(s, order, displacing and turn < _DISPLACING_ROUNDS) and not changed:
            for job in order:
                if has_moved(s, job) and in_ring(s, job):
                    return False
            return True
    return False
