"""GADGET: slot by slot, elastic rings take the sizes and places that add the most utility in that slot."""

import math

import numpy as np

from placement.problem.assignment import NONE
from placement.scheduling.floor import Floor
from placement.scheduling.methods.scope import refuse
from placement.scheduling.plan import Plan
from placement.scheduling.slotted.embedding import Bid, embed
from placement.scheduling.slotted.slots import Slots, refuse_short_slots, refuse_unslotted, run_until, slots_of
from placement.solvers.budget import Budget

_MOST_SLOTS = 20_000
_SHARE_FOR_A_SLOT = 0.25
_PROMISE = 1e-6
"""A slot gains at least this much of its part in what a job has yet to earn. That settles ties where a curve is flat
before it rises, and changes nothing for a concave one."""


def gadget(plan: Plan, budget: Budget) -> None:
    """First with greedy slots, which is quick; then, while the budget lasts, again with exact ones."""
    timed = plan.timed
    refuse_unslotted(timed, "gadget", "progress", "running")
    for job in timed.jobs:
        if len(timed.request.jobs[job].roles) > 1:
            refuse("gadget", f"jobs[{job}].roles", "takes rings of one role", None, "Keep only the workers")
    slots = slots_of(plan, "gadget")
    longest_s = plan.relaxation.time_s[plan.relaxation.possible].max(initial=0)
    _require_few(slots, min(longest_s, timed.horizon_s) / slots.length_s)
    _play(plan, slots, budget, exactly=False)
    if not plan.is_proved:
        _play(plan, slots, budget, exactly=True)


def _require_few(slots: Slots, count: float) -> None:
    if count > _MOST_SLOTS:
        refuse_short_slots("gadget", slots, f"would need more than {_MOST_SLOTS:,} slots")


def _play(plan: Plan, slots: Slots, budget: Budget, *, exactly: bool) -> None:
    floor, clock, slot, busy = plan.floor, plan.floor.clock, 0, 0
    floor.rewind()
    while run_until(floor, slots.start_s(slot)):
        if plan.best is not None and budget.exhausted():
            return
        bids = _bids(floor, min(slots.length_s, plan.timed.horizon_s - floor.now))
        embed(floor, bids, budget.share(_SHARE_FOR_A_SLOT) if exactly else None)
        budget.spend(len(bids))
        if clock.held_gpus > 0:
            slot, busy = slot + 1, busy + 1
            _require_few(slots, busy)
        elif clock.arrived < len(clock.by_arrival):
            slot = slots.first_from(clock.job_arrival_s.item(clock.by_arrival[clock.arrived]))
        else:
            break
    plan.offer(floor.timetable())


def _bids(floor: Floor, seconds: float) -> list[Bid]:
    """As in the paper, a size has one speed wherever it runs: here its best. The work done so far is the engine's."""
    clock, stakes, jobs = floor.clock, floor.stakes, floor.active
    if not len(jobs):
        return []
    first, counts = floor.menu.job_sizes[jobs], np.diff(floor.menu.job_sizes)[jobs]
    rungs = np.arange(counts.max())[:, None]
    sizes = first + np.minimum(rungs, counts - 1)
    left, never = clock.job_left[jobs], np.full(len(clock.job_left), math.inf)
    # By rung and job: the part of what is left that this slot would do.
    parts = np.minimum(clock.size_rate[sizes] * seconds / left, 1) * (rungs < counts)

    done, worth = np.zeros(len(never)), []
    for part in 0, 1, *parts:
        done[jobs] = 1 - left * (1 - part) / clock.job_work[jobs]
        worth.append(stakes.utilities(never, done)[jobs])
    now, in_the_end, *after = worth
    gains = np.maximum(after - now, _PROMISE * parts * (in_the_end - now))

    bids = []
    for job, *columns in zip(
        jobs.tolist(), *(each.T.tolist() for each in (sizes, clock.size_gpus[sizes], gains)), strict=True
    ):
        if gaining := [rung for rung in zip(*columns, strict=True) if rung[-1] > 0]:
            bids.append(Bid(job, *map(list, zip((NONE, 0.0, 0.0), *gaining, strict=True))))
    return bids
