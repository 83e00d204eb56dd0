"""Time in slots, and what both slotted methods ask of a request."""

import math
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from placement.models.limits import MAX_SLOT_NUMBER, MAX_SLOT_S, MIN_SLOT_S
from placement.models.resolved import GPU, WHOLE, RoleNeeds
from placement.models.timed import Timed
from placement.problem.arrays import Bools, Floats
from placement.scheduling.floor import Floor
from placement.scheduling.methods.scope import SIZING, refuse, refuse_outside
from placement.scheduling.plan import Plan

_DEFAULT_SLOTS = 200
_NODE_RULES = "taints", "schedulable", "gpu_models", "selector", "avoid"


@dataclass(frozen=True)
class Slots:
    """Numbered from time 0."""

    length_s: float

    def start_s(self, slot: int) -> float:
        # Rounded, so that the fourth slot of 0.3 s does not begin just before an arrival at 0.9 s.
        return float(f"{slot * self.length_s:.15g}")

    def first_from(self, time_s: float) -> int:
        slot = round(time_s / self.length_s)
        return slot + (self.start_s(slot) < time_s)

    def whole_by(self, time_s: float) -> int:
        """How many have ended by then."""
        slot = round(min(time_s / self.length_s, MAX_SLOT_NUMBER))
        return slot - (self.start_s(slot) > time_s)


def slots_of(plan: Plan, method: str) -> Slots:
    """By default they divide the time to the horizon, or twice the least time in which every job could end."""
    ledger, arrival_s = plan.timed.request.ledger, plan.floor.stakes.arrival_s
    length_s = ledger.slot_s if ledger else plan.options.slot_s
    if not length_s:
        first_s = min(arrival_s[plan.relaxation.possible], default=0.0)
        span_s = min(plan.timed.horizon_s - first_s, 2 * (plan.relaxation.makespan_s - first_s))
        length_s = float(np.clip(span_s / _DEFAULT_SLOTS, MIN_SLOT_S, MAX_SLOT_S)) if span_s > 0 else 1.0
    slots = Slots(length_s)
    if 2 * arrival_s.max(initial=0) / length_s > MAX_SLOT_NUMBER:
        refuse_short_slots(method, slots, "cannot count the slots to the last arrival")
    return slots


def refuse_short_slots(method: str, slots: Slots, problem: str) -> NoReturn:
    refuse(method, "options.slot_s", f"{problem}, at {slots.length_s:g} s each", slots.length_s, "Make them longer")


def refuse_unslotted(timed: Timed, method: str, utility_of: str, *allowed: str) -> None:
    """Both methods pause, move and resize jobs of whole GPUs in any slot, at no cost."""
    slotted = "arrival_s", "horizon_s", "weight", "permanent", "used", "reserved_gbps", "may_preempt"
    refuse_outside(timed, method, *slotted, *_NODE_RULES, *SIZING, *allowed)
    for index in timed.jobs:
        job, place = timed.request.jobs[index], f"jobs[{index}]"
        if not job.steps:
            refuse(method, f"{place}.steps", "schedules training steps", None, "Add them")
        if not job.utility or job.utility.of != utility_of:
            refuse(method, f"{place}.utility.of", f"needs a utility of {utility_of}", None, "Give it one")
        if not job.preemptible:
            refuse(method, f"{place}.preemptible", "may pause any job in any slot", False, "Set it to true")
        if job.restart_s:
            refuse(method, f"{place}.restart_s", "takes restarts to be free", job.restart_s)
        for position, role in enumerate(roles_of(timed, index)):
            if role.amounts.get(GPU, 0) % WHOLE:
                refuse(method, f"{place}.roles[{position}].resources", "needs whole GPUs", None, "Round them up")


def roles_of(timed: Timed, job: int) -> list[RoleNeeds]:
    return timed.present.gangs[timed.present.gang_of[job]].roles


def worker_pools(floor: Floor, job: int, workers: RoleNeeds) -> list[Bools]:
    """Sets of nodes, in tree order, of which one has to hold all the job's workers."""
    allowed, model = floor.problem.eligibility.allowed(workers), floor.problem.nodes.node_model
    if floor.timed.request.jobs[job].mix_gpu_models:
        return [allowed]
    return [allowed & (model == each) for each in np.unique(model[allowed])]


def open_gbps(floor: Floor) -> Floats:
    """By domain: what may be reserved on its uplink."""
    return np.where(floor.problem.tree.link_s_per_byte > 0, floor.clock.link_open_gbps, math.inf)


def tasks_that_fit(free: Floats, demand: Floats) -> Floats:
    """By node, from what is free by node and resource. Infinite for a task that asks for nothing."""
    asked = demand > 0
    fitting: Floats = (np.maximum(free[..., asked], 0) // demand[asked]).min(axis=-1, initial=math.inf)
    return fitting


def run_until(floor: Floor, time_s: float) -> bool:
    """False if the schedule is over by then."""
    while floor.now < time_s:
        if not floor.advance(time_s):
            return False
    return True
