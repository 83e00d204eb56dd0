"""An offer for each task of a graph, for the least cost or time: SkyPilot's problem, with a deadline."""

import math
from functools import partial

import numpy as np

from placement.models.plans.base import Alternative, Miss
from placement.models.plans.cloud import CloudChoice, CloudPlan, CloudRequest
from placement.models.quantities import thousandths
from placement.models.request import Job, Quantity, Role
from placement.planning.cloud.market import LEEWAY, Choices, Market
from placement.planning.cloud.search import cheapest, quickest
from placement.planning.cloud.shopping import Shop, gpus_of, shop
from placement.planning.cloud.sweeping import rank
from placement.solvers.budget import Budget


def plan(request: CloudRequest, budget: Budget) -> CloudPlan:
    offered = shop(request)
    market, deadline = offered.market, request.deadline_s or math.inf
    aim = deadline if request.objective == "cost" else 0.0
    alone = _each_alone(market, by_time=request.objective == "time")
    one_cloud = _one_cloud(offered, aim, budget.share(0.4))

    known = [alone, *([one_cloud] if one_cloud else [])]
    best, bound = quickest(market, known, aim, budget.share(0.7), thorough=True)
    by_cost = best.time <= aim * LEEWAY
    best, least_cost = cheapest(market, best, aim if by_cost else best.time, budget, thorough=True)
    if len({offered.clouds[site] for site in best.site}) == 1:
        one_cloud = best

    def alternative(name: str, choices: Choices | None, note: str) -> Alternative:
        if choices is None:
            return Alternative(name=name, value=None, valid=False, note="no cloud can run every task")
        if by_cost and choices.time > deadline * LEEWAY:
            return Alternative(name=name, value=choices.cost, valid=False, note=f"takes {choices.time:,.0f} s")
        return Alternative(name=name, value=choices.cost if by_cost else choices.time, note=note)

    tasks, egress_cost = _described(request, offered, best)
    late = best.time > deadline * LEEWAY
    unproved = ["No plan was found that meets the deadline, but none is ruled out. Allow more time."]
    return CloudPlan(
        objective="cost" if by_cost else "time_s",
        value=best.cost if by_cost else best.time,
        bound=least_cost if by_cost else min(bound, best.time),
        missed=[Miss(target="deadline_s", asked=deadline, achieved=best.time)] if late else [],
        alternatives=[
            alternative("one cloud", one_cloud, offered.clouds[one_cloud.site[0]] if one_cloud else ""),
            alternative("each task's best offer", alone, ""),
        ],
        jobs=[_job(request, at, choice) for at, choice in enumerate(tasks)],
        warnings=offered.warnings + unproved * (late and bound < deadline),
        tasks=tasks,
        cost=best.cost,
        egress_cost=egress_cost,
        time_s=best.time,
    )


def _each_alone(market: Market, *, by_time: bool) -> Choices:
    """Each task's cheapest or quickest option, whatever that does to its edges."""
    ends = np.where(np.isfinite(market.cost), market.release[:, :, None] + market.time, np.inf)
    keys = [each.reshape(len(each), -1) for each in ((market.cost, ends) if by_time else (ends, market.cost))]
    return market.score(*np.divmod(np.lexsort(keys)[:, 0], market.cost.shape[2]))


def _one_cloud(offered: Shop, aim: float, budget: Budget) -> Choices | None:
    """The best that a shorter run of the same search finds in any one cloud. With only one, the plan itself is that."""
    names = dict.fromkeys(offered.clouds)
    clouds = [np.flatnonzero([cloud == name for cloud in offered.clouds]) for name in names] if len(names) > 1 else []
    markets = [(market, sites) for sites in clouds if (market := offered.market.at(sites)).is_open()]
    found: list[Choices] = []
    for market, sites in sorted(markets, key=lambda each: each[0].cost.min(axis=(1, 2)).sum()):
        least = aim * LEEWAY, market.cost.min(axis=(1, 2)).sum()
        if found and (any(rank(each, aim) <= least for each in found) or budget.exhausted()):
            break
        choices, _ = quickest(market, [], aim, budget, thorough=False)
        if choices.time <= aim * LEEWAY:
            choices, _ = cheapest(market, choices, aim, budget, thorough=False)
        found.append(choices._replace(site=sites[choices.site]))
    return min(found, key=partial(rank, deadline=aim), default=None)


def _described(request: CloudRequest, offered: Shop, choices: Choices) -> tuple[list[CloudChoice], float]:
    """In the request's order, and what all their egress costs."""
    market, rows = offered.market, np.arange(len(choices.site))
    starts = market.starts(choices.site, choices.option)
    received = np.bincount(market.target, market.egress(choices.site), len(rows))
    described = {}
    for row, at in enumerate(offered.tasks):
        chosen = row, choices.site[row], choices.option[row]
        offer, (run, spot) = request.offers[offered.offer[chosen]], divmod(int(offered.way[chosen]), 2)
        described[at] = CloudChoice(
            task=request.tasks[at].name,
            cloud=offer.cloud,
            region=offer.region,
            zone=offer.zone,
            instance=offer.instance,
            spot=bool(spot),
            start_s=float(starts[row]),
            finish_s=float(starts[row] + market.time[chosen]),
            cost=float(market.cost[chosen] + received[row]),
            offer=int(offered.offer[chosen]),
            run=run,
        )
    egress_cost = received.sum() + offered.input_cost[rows, choices.site].sum()
    return [described[at] for at in range(len(rows))], float(egress_cost)


def _job(request: CloudRequest, at: int, choice: CloudChoice) -> Job:
    task = request.tasks[at]
    run = task.runs[choice.run]
    needs: dict[str, Quantity] = {"gpu": gpus_of(run), "cpu": run.cpus, "memory": run.memory}
    role = Role(
        count=run.nodes,
        resources={name: amount for name, amount in needs.items() if thousandths(amount)} or {"cpu": 1},
        gpu_models=[run.gpu_model] if run.gpu_model and gpus_of(run) else [],
        selector={"cloud": choice.cloud, "region": choice.region},
        tolerations=["spot"] * choice.spot,
    )
    duration_s = run.duration_s * (1 + choice.spot * task.spot_overhead)
    return Job(name=choice.task, roles=[role], duration_s=duration_s)
