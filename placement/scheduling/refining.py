"""Lets the solver's search improve the places of the jobs that start at this moment, or of all that may move."""

import math

import numpy as np

from placement.problem.arrays import Ints, ints
from placement.problem.assignment import NONE
from placement.scheduling.floor import Floor
from placement.scheduling.kernel import entries
from placement.solvers.kernel import annealing
from placement.solvers.kernel.moving import GOODPUT_STAGE
from placement.solvers.kernel.state import GOODPUT

_MOVES_PER_JOB = 100
_TEMPERATURES = 0.2, 0.07, 0.02, 0.0
"""As shares of the goodput at stake for one job."""
_NEGLIGIBLE = 1e-4
_ANY_WORK = 2**60


def refine(floor: Floor) -> None:
    """Call it between the moment's last start and `advance`. Goodput never falls, and no other job is touched."""
    clock, state = floor.clock, floor.state
    changed = clock.changed[: clock.changed_count]
    placed = changed[clock.job_variant[changed] != NONE]
    # The search does not see reserved bandwidth.
    if not len(placed) or not (state.job_profile[clock.job_variant[placed]] >= 0).any():
        return
    if clock.job_reserved_gbps[placed].any():
        return
    jobs = placed[[not _is_back(floor, job) for job in placed.tolist()]]
    variants = clock.job_variant[jobs]
    _goodput(floor)
    if not (stake := _stake(floor, jobs)):
        return
    if len(jobs) < len(placed):
        if floor.now == 0:
            return  # A commit now would log the others' step times as if these jobs were not there.
        # Jobs that went back to their places must be settled first, out of the search's reach.
        floor.stop(jobs)
        floor.commit()
        _put_back(floor, jobs, variants)
        _goodput(floor)
    _search(floor, jobs, stake)


def rearrange(floor: Floor, lasting_s: float) -> None:
    """Call it before the moment's first start. Jobs move if `lasting_s` of the gain pay for their restarts."""
    clock, jobs = floor.clock, floor.active
    # A job that ran at time 0 may be where no rule would put it back.
    free_to_go = clock.job_movable & (clock.job_first_variant == NONE) & (clock.job_reserved_gbps == 0)
    jobs = jobs[free_to_go[jobs] & clock.job_settled[jobs] & (clock.now - clock.job_since_s[jobs] >= clock.protected_s)]
    before = _goodput(floor)
    if not len(jobs) or not (stake := _stake(floor, jobs)):
        return
    toll = floor.state.job_goodput[clock.job_variant[jobs]] * clock.job_restart_s[jobs] / lasting_s
    floor.stop(jobs)
    floor.resume(jobs)  # which brings them within the search's reach
    _goodput(floor)
    _search(floor, jobs, stake)
    tolls = [own for job, own in zip(jobs.tolist(), toll.tolist(), strict=True) if not _goes_back(floor, job, own)]
    if _goodput(floor) - before <= sum(tolls):
        floor.stop(jobs)
        floor.resume(jobs)


def _goes_back(floor: Floor, job: int, toll: float) -> bool:
    """The search also makes moves that gain too little. Such a job returns, if its place is still free."""
    if _is_back(floor, job):
        return True
    variant, moved = floor.clock.job_variant[[job]], _goodput(floor)
    state, tasks = floor.state, floor.tasks_of(variant.item())
    found = state.task_node[tasks].copy(), state.task_device[tasks].copy()
    floor.stop([job])
    if floor.resume([job]).item() and _goodput(floor) >= moved - toll:
        return True
    floor.stop([job])
    state.task_node[tasks], state.task_device[tasks] = found
    _put_back(floor, ints([job]), variant)
    return False


def _goodput(floor: Floor) -> float:
    floor.run.board.fill(ints([]))  # starts nothing, and brings every goodput up to date
    return float(floor.state.totals[GOODPUT])


def _search(floor: Floor, jobs: Ints, stake: float) -> None:
    state, variants = floor.state, floor.clock.job_variant[jobs]
    _anneal(floor, variants, stake / len(jobs))
    floor.stop(jobs)
    for tasks in map(floor.tasks_of, variants.tolist()):
        state.task_node[tasks], state.task_device[tasks] = state.best_node[tasks], state.best_device[tasks]
    _put_back(floor, jobs, variants)
    floor.tick(entries.REOPEN)


def _is_back(floor: Floor, job: int) -> bool:
    clock, variant = floor.clock, floor.clock.job_variant.item(job)
    tasks = floor.tasks_of(variant)
    return variant == clock.job_kept[job] and np.array_equal(floor.state.task_node[tasks], clock.kept_node[tasks])


def _stake(floor: Floor, jobs: Ints) -> float:
    """The goodput that these jobs lack, or 0 if other places could gain nothing, for them or for their neighbours."""
    clock, state = floor.clock, floor.state
    variants = clock.job_variant[jobs]
    best = clock.size_rate[clock.variant_size[variants]] * state.job_weight[variants]
    lacking = float(np.maximum(best - state.job_goodput[variants], 0) @ clock.job_paced[jobs])
    least = _NEGLIGIBLE * float(best.sum())
    if (state.flow_end[variants] > state.flow_start[variants]).any():
        return max(lacking, least)
    # Best fit has given a single job that uses no uplink its fastest free model.
    return lacking if lacking > least and len(jobs) > 1 else 0.0


def _anneal(floor: Floor, variants: Ints, stake: float) -> None:
    state, run = floor.state, floor.run
    state.stage, state.tier, state.guidance = GOODPUT_STAGE, run.seniority_term, 0.0
    state.shifting, state.growing = 0.5, False
    state.form_home[:] = run.home_levels
    annealing.begin_stage(state, variants)
    moves = _MOVES_PER_JOB * (len(variants) + 1) // len(_TEMPERATURES)
    for share in _TEMPERATURES:
        floor.run.board.anneal(moves, _ANY_WORK, share * stake, math.inf)


def _put_back(floor: Floor, jobs: Ints, variants: Ints) -> None:
    started = floor.start_as_named(jobs, variants)
    assert started.all(), "these places were held a moment ago"
