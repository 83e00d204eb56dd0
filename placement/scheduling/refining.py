"""Lets the solver's search improve the places of the jobs that start at this moment."""

import math

import numpy as np

from placement.problem.arrays import Ints
from placement.problem.assignment import NONE
from placement.scheduling.floor import Floor
from placement.scheduling.kernel import entries
from placement.solvers.kernel import annealing
from placement.solvers.kernel.moving import GOODPUT_STAGE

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
    floor.run.board.fill(variants[:0])  # starts nothing, and brings every goodput up to date
    if not (stake := _stake(floor, jobs)):
        return
    if len(jobs) < len(placed):
        if floor.now == 0:
            return  # A commit now would log the others' step times as if these jobs were not there.
        # Jobs that went back to their places must be settled first, out of the search's reach.
        floor.stop(jobs)
        floor.commit()
        _put_back(floor, jobs, variants)
        floor.run.board.fill(variants[:0])
    _anneal(floor, variants, stake / len(jobs))
    floor.stop(jobs)
    for tasks in map(floor.tasks_of, variants.tolist()):
        state.task_node[tasks], state.task_device[tasks] = state.best_node[tasks], state.best_device[tasks]
    _put_back(floor, jobs, variants)
    entries.tick(state, clock, entries.REOPEN, 0.0)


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
        annealing.anneal(state, moves, _ANY_WORK, share * stake, math.inf)


def _put_back(floor: Floor, jobs: Ints, variants: Ints) -> None:
    started = floor.start_as_named(jobs, variants)
    assert started.all(), "these places were held a moment ago"
