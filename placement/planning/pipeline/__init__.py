"""`pipeline`: stages, their GPU models and replicas (SURGEON, E3), and the shares of what feeds them (BGL).

If the targets cannot be met, memory, rate and latency are each brought as near as they can be, in that order.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from placement.models.errors import InputError
from placement.models.limits import MAX_ROLES, MAX_TASKS, require_at_most
from placement.models.plans.base import Alternative, Miss
from placement.models.plans.pipeline import PipelinePlan, PipelineRequest, PipelineStage
from placement.models.request import Job, Role
from placement.models.wording import show
from placement.planning.layers import ROUNDING, UNPROVED_MISS
from placement.planning.pipeline.feeding import Feeding
from placement.planning.pipeline.paths import Goal, Search
from placement.planning.pipeline.stages import Chain, Demand, Stage
from placement.problem.arrays import floats, ints
from placement.solvers.budget import Budget

_EVEN_STAGES = (2, 3, 4, 6, 8, 16)
_TRICKLE = 1e-18
"""A rate at which one replica is enough for any stage."""
_LEAST_TURNS = 8
_NEARER = 1 + 1e-5


def plan(request: PipelineRequest, budget: Budget) -> PipelinePlan:
    feeding = Feeding(request.feeders, request.pools)
    cycle_s = feeding.shortest_cycle_s()
    if request.layers or not request.feeders:
        return _Planner(request, 1 / cycle_s if cycle_s else math.inf).plan(feeding, budget)
    for field in "gpus", "max_latency_s", "gbps":
        if getattr(request, field):
            raise InputError(field, "it applies to `layers`, and there are none", "List them, or leave it out")
    shares = feeding.shares(cycle_s)
    value = max(share.time_s for share in shares)
    return PipelinePlan(
        objective="cycle_s",
        value=value,
        bound=min(value, cycle_s * (1 - ROUNDING)),
        missed=_rate_missed(request, 1 / value),
        alternatives=[Alternative(name="even shares", value=feeding.even_cycle_s())],
        jobs=_jobs(request, feeding.roles(shares)),
        stages=[],
        feeders=shares,
        rate_per_s=1 / value,
        latency_s=None,
    )


class _Planner:
    def __init__(self, request: PipelineRequest, fed_per_s: float) -> None:
        if not request.layers:
            raise InputError("layers", "there are no layers or feeders", "List them, or name a profile with --data")
        if request.rate_per_s is None:
            raise InputError("rate_per_s", "the layers have no rate to meet", "State it, in batches a second")
        self._request, self._chain = request, Chain(request)
        prices = [1.0] * len(request.gpus)
        for number, kind in enumerate(request.gpus if request.objective == "cost" else []):
            if kind.cost_per_hour is None:
                raise InputError(f"gpus[{number}].cost_per_hour", f"{show(kind.model)} has no price", "State it")
            prices[number] = kind.cost_per_hour
        limits = np.append(self._chain.stock, request.max_latency_s or np.inf)
        self._goal = Goal(Demand(min(request.rate_per_s, fed_per_s)), floats([*prices, 0]), limits, _step(prices))
        # Of equal plans the first stands, so the cheaper model comes first.
        by_price = sorted(range(len(prices)), key=lambda gpu: request.gpus[gpu].cost_per_hour or 0)
        count = len(self._chain)
        self._baselines = {f"one stage on {request.gpus[gpu].model}": [[Stage(0, count, gpu)]] for gpu in by_price}
        self._baselines["even split"] = [
            [Stage(*ends, gpu) for ends in pairwise(count * cut // stages for cut in range(stages + 1))]
            for stages in _EVEN_STAGES
            for gpu in by_price
            if stages <= count
        ]

    def plan(self, feeding: Feeding, budget: Budget) -> PipelinePlan:
        request, chain, warnings = self._request, self._chain, []
        search = self._search(self._goal, None, budget)
        if search.best is None:
            start = self._relax(budget)
            warnings = [UNPROVED_MISS] if budget.limit_met else []
            search = self._search(self._goal, start, budget)
        assert search.best is not None, "the relaxed goal allows its start"
        demand = self._goal.demand
        stages = [self._described(stage) for stage in search.best]
        latency_s = float(chain.usage(search.best, demand)[-1])
        missed = [*self._memory_missed(search.best), *_rate_missed(request, demand.rate)]
        if request.max_latency_s and latency_s > request.max_latency_s * (1 + 4 * ROUNDING):
            missed.append(Miss(target="max_latency_s", asked=request.max_latency_s, achieved=latency_s))
        shares = feeding.shares(1 / demand.rate)
        roles = [
            Role(name=f"stage-{number}", count=stage.replicas, resources={"gpu": 1}, gpu_models=[stage.gpu_model])
            for number, stage in enumerate(stages, start=1)
        ]
        return PipelinePlan(
            objective="cost_per_hour" if request.objective == "cost" else "gpus",
            value=search.cost,
            bound=search.bound or None,
            missed=missed,
            alternatives=[self._alternative(name, plans) for name, plans in self._baselines.items() if plans],
            jobs=_jobs(request, roles + feeding.roles(shares)),
            warnings=warnings if missed else [],
            stages=stages,
            feeders=shares,
            rate_per_s=demand.rate,
            latency_s=latency_s,
        )

    def _search(self, goal: Goal, start: list[Stage] | None, budget: Budget | None) -> Search:
        search = Search(self._chain, goal)
        if not goal.any_will_do:
            for stages in (stages for plans in self._baselines.values() for stages in plans):
                search.offer(stages)
        if start:
            search.offer(start)
        search.run(budget)
        return search

    def _relax(self, budget: Budget) -> list[Stage]:
        """Eases the goal as little as it can. Returns stages that meet it."""
        chain, asked = self._chain, self._goal
        untimed = replace(asked, limits=np.append(chain.stock, np.inf), any_will_do=True)

        def headroom(stages: list[Stage], _: Demand) -> float:
            return min(float(chain.capacity[stage.gpu]) / max(chain.held(stage), ROUNDING) for stage in stages)

        roomiest = [Stage(0, len(chain), int((chain.capacity.clip(max=1e300) * (chain.stock > 0)).argmax()))]
        stages, room = self._raise(
            untimed, roomiest, 1.0, lambda x: Demand(_TRICKLE, 1 / x), headroom, budget.share(0.3)
        )
        stages, rate = self._raise(
            untimed, stages, asked.demand.rate, lambda x: Demand(x, 1 / room), chain.sustained, budget.share(0.5)
        )
        self._goal = goal = replace(asked, demand=Demand(rate, 1 / room))
        if not goal.allows(chain.usage(stages, goal.demand)):
            quickest = Goal(goal.demand, np.eye(len(goal.costs))[-1], untimed.limits)
            search = self._search(quickest, stages, budget.share(0.6))
            stages = search.best or stages
            self._goal = replace(goal, limits=np.append(chain.stock, max(search.cost, goal.limits[-1])))
        return stages

    def _raise(
        self,
        goal: Goal,
        stages: list[Stage],
        target: float,
        demand_at: Callable[[float], Demand],
        level_of: Callable[[list[Stage], Demand], float],
        budget: Budget,
    ) -> tuple[list[Stage], float]:
        """The stages that reach the highest level up to `target`, and that level.

        Bisection alternates with asking for a little more than has been reached, which ends it when that fails.
        """
        level = level_of(stages, demand_at(_TRICKLE))
        for allowed in None, budget:
            too_high, turn = target, 0
            while level < target * (1 - ROUNDING) and not ((allowed or turn >= _LEAST_TURNS) and budget.exhausted()):
                nudging = turn % 3 == (0 if allowed else 2)
                wanted = min(level * _NEARER, target) if nudging else math.sqrt(level * too_high) if turn else target
                demand = demand_at(wanted)
                if found := self._search(replace(goal, demand=demand), None, allowed).best:
                    stages, level = found, max(level_of(found, demand), wanted)
                    too_high = max(too_high, level)
                elif nudging:
                    break
                else:
                    too_high = wanted
                turn += 1
        return stages, target if level >= target * (1 - ROUNDING) else float(level)

    def _described(self, stage: Stage) -> PipelineStage:
        chain = self._chain
        return PipelineStage(
            gpu_model=self._request.gpus[stage.gpu].model,
            replicas=chain.stage_needs(stage, self._goal.demand)[0],
            share=float(chain.share[stage.start]),
            compute_s=float(chain.compute_s(ints([stage.start]), stage.end)[stage.gpu, 0]),
            layers=[layer.name for layer in chain.graph.layers[stage.start : stage.end]],
        )

    def _memory_missed(self, stages: list[Stage]) -> list[Miss]:
        missed = []
        for gpu, capacity in enumerate(self._chain.capacity.tolist()):
            held = max((self._chain.held(stage) for stage in stages if stage.gpu == gpu), default=0.0)
            if held > capacity * (1 + 4 * ROUNDING):
                missed.append(Miss(target=f"gpus[{gpu}].memory", asked=capacity, achieved=held))
        return missed

    def _alternative(self, name: str, plans: list[list[Stage]]) -> Alternative:
        """The best of the plans."""
        goal, chain = self._goal, self._chain
        usages = [(chain.usage(stages, goal.demand), stages) for stages in plans]
        usage, stages = min(usages, key=lambda pair: (not goal.allows(pair[0]), goal.costs[:-1] @ pair[0][:-1]))
        if goal.allows(usage):
            note = ""
        elif any(chain.held(stage) > chain.capacity[stage.gpu] * goal.demand.overfill for stage in stages):
            note = "does not fit in memory"
        else:
            note = "needs more GPUs than there are" if (usage[:-1] > chain.stock).any() else "misses max_latency_s"
        return Alternative(name=name, value=float(goal.costs[:-1] @ usage[:-1]), valid=not note, note=note)


def _step(prices: list[float]) -> float:
    """The greatest amount of which every price is a multiple, or 0 if they have more than six decimals."""
    millionths = [round(price * 1e6) for price in prices]
    exact = all(
        math.isclose(whole, price * 1e6, rel_tol=1e-12) for whole, price in zip(millionths, prices, strict=True)
    )
    return math.gcd(*millionths) / 1e6 if exact else 0.0


def _rate_missed(request: PipelineRequest, rate: float) -> list[Miss]:
    asked = request.rate_per_s or 0.0
    return [Miss(target="rate_per_s", asked=asked, achieved=rate)] if asked > rate * (1 + 4 * ROUNDING) else []


def _jobs(request: PipelineRequest, roles: list[Role]) -> list[Job]:
    """One gang, since no stage is of use without the others."""
    require_at_most(MAX_ROLES, len(roles), "stages in the plan", "layers")
    require_at_most(MAX_TASKS, sum(role.count for role in roles), "replicas in the plan", "rate_per_s")
    return [Job(name=request.name, roles=roles, mix_gpu_models=True)] if roles else []
