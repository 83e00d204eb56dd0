"""One replay."""

import math
import time
from collections.abc import Callable
from typing import Literal

import msgspec
import numpy as np

from placement.formats.trace import Trace
from placement.models.answer import Proposal
from placement.models.checker.schedules import broken_rules, check_schedule
from placement.models.decoding import read
from placement.models.errors import InputError, InternalError
from placement.models.history import Figures
from placement.models.request import Request
from placement.models.timed import Size, Timed, resolve_timed
from placement.problem.arrays import Floats, Ints
from placement.problem.assignment import NONE
from placement.scheduling import warm_up
from placement.scheduling.answering import describe_allocations
from placement.scheduling.floor import Floor
from placement.scheduling.kernel.clock import NEVER
from placement.scheduling.methods.fair_queues import Pcs
from placement.scheduling.methods.online import Curves
from placement.scheduling.refining import rearrange, refine
from placement.scheduling.sizes import ladders
from placement.scheduling.timetable import Timetable
from placement.simulation.estimating import estimate_finish_s
from placement.simulation.figures import measure
from placement.simulation.flows import FlowNetwork
from placement.simulation.policies import ORDERS, PLACERS, Policy
from placement.solvers.prices import price_room

_MOST_ESTIMATES = 2000
_MOMENTS_PER_REPORT = 200
_REARRANGING_S = 900.0


class Conditions(msgspec.Struct, frozen=True):
    network: Literal["formula", "flows"] = "formula"
    misjudge: float = 1.0
    """Policies are told run times that are off by up to this factor, either way."""
    seed: int = 0


def replay(
    trace: Trace, policy: Policy, conditions: Conditions, report: Callable[[int], None] = lambda _: None
) -> Figures:
    """`report` is told now and then how many jobs have ended. Raises `InputError`."""
    warm_up()
    began = time.process_time()
    timed = resolve_timed(read(trace.request, Request))
    policy.refuse_unheeded(timed)
    if not timed.present.fleet.names or not timed.jobs:
        raise InputError("", "there is nothing to replay", "Give it nodes, and jobs that end")
    floor, usual_size = _set_up(timed, trace.asked, policy, conditions)
    estimates_s = _play(floor, policy, usual_size, report)
    table = floor.timetable()
    if not np.isfinite(table.finish_s).any():
        raise InputError("", f"under {policy} no job finishes", "Check that the cluster has what the jobs ask for")
    _check(table, policy, by_formula=floor.network is None)
    alone_s = floor.clock.job_work / np.append(floor.clock.size_rate, 1.0)[usual_size]
    return measure(str(policy), floor, table, alone_s, estimates_s, time.process_time() - began)


def _set_up(timed: Timed, workers: list[int] | None, policy: Policy, conditions: Conditions) -> tuple[Floor, Ints]:
    """The floor, and by job the size that was asked for or, if that has no place, the least that has."""
    asked: list[Size] = [(count,) for count in workers or ()] or list(map(timed.size_now, range(len(timed.courses))))
    offered = [[size] for size in asked]
    if ORDERS[policy.order].elastic:
        offered = [ladder + own for ladder, own in zip(ladders(timed), offered, strict=True)]
    floor = PLACERS[policy.placer](timed, offered)
    clock, menu, usual_size = floor.clock, floor.menu, Curves(floor).least
    for size, job in enumerate(menu.size_job.tolist()):
        if menu.sizes[size] == asked[job] and clock.size_rate[size] > 0:
            usual_size[job] = size
    factors = conditions.misjudge ** np.random.default_rng(conditions.seed).uniform(-1, 1, len(asked))
    clock.job_error[:] = np.where(floor.stakes.permanent, 0, clock.job_work) * (factors - 1)
    if conditions.network == "flows":
        floor.network = FlowNetwork(floor, conditions.seed)
    floor.rewind(conditions.seed)
    return floor, usual_size


def _play(floor: Floor, policy: Policy, usual_size: Ints, report: Callable[[int], None]) -> Floats:
    """Returns, by job, the finish that was expected at its arrival. A long trace has them for an even sample."""
    clock, order = floor.clock, ORDERS[policy.order].on(floor)
    estimates_s = order.estimates_s if isinstance(order, Pcs) else np.full(len(usual_size), math.nan)
    stride = math.ceil(len(usual_size) / _MOST_ESTIMATES)
    learnt = estimated = moments = 0
    rearranged_s = 0.0
    while True:
        if clock.arrived > 2 * learnt:
            learnt = clock.arrived
            _learn_prices(floor, usual_size)
        if policy.placer == "moving" and floor.now >= rearranged_s + _REARRANGING_S:
            rearrange(floor, _REARRANGING_S)
            rearranged_s = floor.now
        wake_s = order.decide()
        if policy.placer in ("solver", "moving"):
            refine(floor)
        while estimated < clock.arrived and not isinstance(order, Pcs):
            job = clock.by_arrival.item(estimated)
            estimates_s[job] = estimate_finish_s(floor, job, usual_size)
            estimated += stride
        if not floor.advance(NEVER if wake_s is None else wake_s):
            return estimates_s
        if (moments := moments + 1) % _MOMENTS_PER_REPORT == 0:
            report(clock.arrived - clock.active_count)


def _learn_prices(floor: Floor, usual_size: Ints) -> None:
    """A new floor values free room by the mix of all its jobs. In a replay it may know only those that have arrived."""
    clock, problem, board, active = floor.clock, floor.problem, floor.run.board, floor.active
    running = active[clock.job_variant[active] != NONE]
    if floor.now > 0 and (clock.job_first_variant[running] != NONE).any():
        return  # Such a job may be where no rule would put it back.
    forms = problem.jobs.job_form[clock.size_variants[usual_size[clock.by_arrival[: clock.arrived]]]]
    known = np.bincount(forms, minlength=len(problem.shapes.form_gang))
    floor.stop(running)
    board.set_prices(price_room(problem, problem.room, known, np.zeros_like(known)))
    board.load(problem.start)
    if floor.now == 0:
        floor.rewind(floor.state.random_state.item())
    else:
        floor.resume(running)
        floor.commit()


def _check(table: Timetable, policy: Policy, *, by_formula: bool) -> None:
    """Progress is checked too, unless the speeds came from flows or a paused job never found a place again."""
    timed = table.stakes.timed
    proposal = msgspec.convert({"allocations": describe_allocations(table)}, Proposal, from_attributes=True)
    whole = by_formula and (table.done[table.served] == 1).all()
    if violations := check_schedule(timed, proposal).violations if whole else broken_rules(timed, proposal):
        raise InternalError(f"The replay under {policy} broke the rule {violations[0].rule}: {violations[0].message}")
