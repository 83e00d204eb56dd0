"""Anneals one term of the score, never giving up anything on the terms before it."""

from math import log

from placement.problem.arrays import Ints
from placement.problem.assignment import NONE
from placement.solvers.kernel.basics import uniform
from placement.solvers.kernel.compiling import entry, kernel, leaf
from placement.solvers.kernel.moving import (
    ADMISSION,
    COST_STAGE,
    SENIORITY,
    TIDINESS,
    keep_changed,
    make_move,
    price_move,
    undo_move,
)
from placement.solvers.kernel.state import MOVED, PULL, USABLE, WAITED, WHOLENESS, State
from placement.solvers.kernel.terms import objective_of, tidiness_of

ROUNDING = 1e-11
"""Relative differences below this are rounding errors."""


@kernel
def _merit(s: State) -> float:
    if s.stage == ADMISSION:
        return float(s.admitted[s.tier])
    if s.stage == SENIORITY:
        return float(s.totals[WAITED])
    return tidiness_of(s) if s.stage == TIDINESS else objective_of(s)


@kernel
def _energy(s: State) -> float:
    """Merit has wide plateaus. Across them, the state of the free room says which way to go."""
    promise = s.totals[WHOLENESS] if s.stage == COST_STAGE else s.totals[USABLE]
    return _merit(s) + float(s.totals[PULL] + s.guidance * promise)


@kernel
def _earlier_terms(s: State, moved: float) -> int:
    """The sign of the move's change on the terms before the stage's own, up to seniority. `moved` is from before it."""
    waited = waited_scale = 0.0
    for index in range(s.touched_count):
        job = s.touched[index]
        sign = int(s.job_shape[job] != NONE) - int(s.before_shape[job] != NONE)
        s.tier_change[s.job_tier[job]] += sign * s.job_admitted[job]
        if s.job_second_tier[job] != NONE:
            s.tier_change[s.job_second_tier[job]] += sign * s.job_counted[job]
        waited += sign * s.job_waited[job]
        waited_scale += s.job_waited[job]
    first_tier, verdict = s.tier, 0
    for index in range(s.touched_count):
        job = s.touched[index]
        for second in range(1 + (s.job_second_tier[job] != NONE)):
            tier = s.job_second_tier[job] if second else s.job_tier[job]
            scale = s.job_counted[job] if second else s.job_admitted[job]
            if tier < first_tier and abs(s.tier_change[tier]) > ROUNDING * scale:
                first_tier, verdict = tier, 1 if s.tier_change[tier] > 0 else -1
            s.tier_change[tier] = 0.0
    if verdict == 0 and 0 <= s.moved_tier < s.tier and abs(s.totals[MOVED] - moved) > 1e-6:
        return 1 if s.totals[MOVED] < moved else -1
    if verdict == 0 and s.stage > SENIORITY and abs(waited) > ROUNDING * waited_scale:
        return 1 if waited > 0 else -1
    return verdict


@leaf
def _swap_in_queue(s: State, job: int, place: int) -> None:
    other = s.queue[place]
    s.queue[s.queue_place[job]], s.queue_place[other] = other, s.queue_place[job]
    s.queue[place], s.queue_place[job] = job, place


@kernel
def _note_change(s: State, job: int) -> None:
    if s.job_shape[job] != NONE and s.queue_place[job] >= s.placed_count:
        _swap_in_queue(s, job, s.placed_count)
        s.placed_count += 1
    elif s.job_shape[job] == NONE and s.queue_place[job] < s.placed_count:
        s.placed_count -= 1
        _swap_in_queue(s, job, s.placed_count)
    if not s.job_strayed[job]:
        s.job_strayed[job], s.strayed[s.strayed_count] = True, job
        s.strayed_count += 1


@kernel
def _save_best(s: State) -> None:
    for index in range(s.strayed_count):
        job = s.strayed[index]
        s.job_strayed[job], s.best_shape[job] = False, s.job_shape[job]
        for task in range(s.task_start[job], s.task_start[job + 1]):
            s.best_node[task], s.best_device[task] = s.task_node[task], s.task_device[task]
    s.strayed_count, s.best_merit = 0, _merit(s)


@entry
def begin_stage(s: State, jobs: Ints) -> None:
    """Puts `jobs` in play from the loaded assignment, for the stage that the state names."""
    s.queue_length, s.placed_count = len(jobs), 0
    for place, job in enumerate(jobs):
        s.queue[place], s.queue_place[job] = job, place
    for job in jobs:
        _note_change(s, job)
    _save_best(s)


@kernel
def _step(s: State, temperature: float) -> None:
    energy, objective, moved = _energy(s), objective_of(s), s.totals[MOVED]
    affordable = -temperature * log(1 - uniform(s))
    if not make_move(s):
        undo_move(s)
        return
    keep_changed(s)
    verdict = _earlier_terms(s, moved)
    if verdict < 0 or s.touched_count == 0:
        undo_move(s)
        return
    if s.pricing:
        price_move(s)
    if verdict == 0 and s.stage == TIDINESS:
        # The small terms may spend the objective down to the floor, but never stand in the way of a real gain in it.
        if objective_of(s) > s.objective_floor + 2 * s.tolerance * abs(s.objective_floor) + ROUNDING * abs(objective):
            verdict = 1
        elif objective_of(s) < s.objective_floor - ROUNDING * abs(objective):
            verdict = -1
    if verdict < 0 or (verdict == 0 and _energy(s) < energy - affordable - ROUNDING * abs(energy)):
        undo_move(s)
        if s.pricing:
            price_move(s)
        return
    for index in range(s.touched_count):
        _note_change(s, s.touched[index])
    if s.stage == TIDINESS:
        floor = objective_of(s) - s.tolerance * abs(objective_of(s))
        s.objective_floor = floor if verdict > 0 else max(floor, s.objective_floor)
    if verdict > 0 or _merit(s) > s.best_merit + ROUNDING * abs(s.best_merit):
        _save_best(s)


@kernel
def anneal(s: State, moves: int, work: int, temperature: float, target: float) -> int:
    """Makes `moves` moves, or fewer if `work` is spent or the merit reaches `target`.

    Returns how many it made. Python reads the clock between calls.
    """
    made, limit = 0, s.work + work
    while made < moves and s.work < limit and s.best_merit < target:
        _step(s, temperature)
        s.work += 20 + s.opened_count
        made += 1
    return made
