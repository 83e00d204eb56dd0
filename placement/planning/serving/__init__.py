"""Groups of GPUs for models and their streams: SHEPHERD's burst tolerance, with AlpaServe's wide replicas."""

import math
import random
from collections import defaultdict

from placement.models.plans.base import Alternative, Miss
from placement.models.plans.serving import ServingGroup, ServingPlan, ServingRequest
from placement.models.request import Job, Role
from placement.planning.serving.bounds import Bounds
from placement.planning.serving.demand import NEARLY, Demand, Group, demand_of
from placement.planning.serving.packing import Packer
from placement.planning.serving.program import regroup
from placement.solvers.budget import Budget

_JUST_ABOVE = 1 + 1e-7
_BASELINE = "one model a GPU"


def plan(request: ServingRequest, budget: Budget) -> ServingPlan:
    demand = demand_of(request)
    search, gpus, wanted = _Search(demand, budget), request.gpus, request.burst_tolerance
    if wanted is not None and (least := search.bounds.gpus(wanted)) <= gpus:
        groups, least = search.fewest(wanted, enough=least, most=gpus, share=0.7)
        if demand.gpus(groups, wanted) <= gpus:
            return _answer(request, demand, groups, wanted, "gpus", least)

    groups, least = search.fewest(1, enough=gpus)
    if demand.gpus(groups, 1) > gpus:
        return _answer(request, demand, groups, 1, "gpus", least)
    groups, bound = search.most_tolerant(groups, gpus)
    tolerance = demand.tolerance(groups, gpus)
    if wanted is not None and tolerance >= wanted * NEARLY:
        return _answer(request, demand, groups, wanted, "gpus", search.bounds.gpus(wanted))
    return _answer(request, demand, groups, tolerance, "burst_tolerance", max(bound, tolerance))


class _Search:
    def __init__(self, demand: Demand, budget: Budget) -> None:
        self._demand, self._budget, self._dice = demand, budget, random.Random(0)
        self._streams = range(len(demand.loads))
        self.bounds = Bounds(demand)

    def fewest(
        self, tolerance: float, enough: float, most: float = math.inf, share: float = 1.0
    ) -> tuple[list[Group], float]:
        """Groups on few GPUs, and a bound. It stops at `enough`, and proves nothing about more than `most`."""
        demand, budget = self._demand, self._budget.share(share)
        packer, least = Packer(demand, tolerance, self._dice), self.bounds.gpus(tolerance)

        def gpus(groups: list[Group] | None) -> float:
            return demand.gpus(groups, tolerance) if groups else math.inf

        groups = min(packer.pack(self._streams), _apart(demand, tolerance), key=gpus)
        groups = packer.improve(groups, max(enough, least), budget)
        if gpus(groups) > max(enough, least):
            found, proved = regroup(demand, tolerance, int(min(gpus(groups) - 1, most)), budget)
            groups, least = min(groups, found or [], key=gpus), max(least, proved)
        return groups, least

    def most_tolerant(self, groups: list[Group], gpus: int) -> tuple[list[Group], float]:
        """Keeps asking for a little more than it has. Each grouping then gets its best numbers of replicas."""
        demand, bound = self._demand, self.bounds.tolerance(gpus)

        def tolerance(groups: list[Group] | None) -> float:
            return demand.tolerance(groups, gpus) if groups else 0.0

        groups = max(groups, _most_tolerant_apart(demand, gpus), key=tolerance)
        fresh = True
        while (target := tolerance(groups) * _JUST_ABOVE) < bound and not self._budget.exhausted():
            packer = Packer(demand, target, self._dice)
            found = packer.pack(self._streams) if fresh else []
            if not (fresh := tolerance(found) >= target):
                # Saving a replica for each group at a time spares most of the rounds.
                found = packer.improve(groups, gpus - len(groups) // 8, self._budget)
            if tolerance(found) < target * NEARLY:
                exact, least = regroup(demand, target, gpus, self._budget)
                if tolerance(found := exact or []) < target * NEARLY:
                    return groups, tolerance(groups) if least > gpus else bound
            groups = found
        return groups, bound if target < bound else tolerance(groups)


def _apart(demand: Demand, tolerance: float) -> list[Group]:
    """A group for each model, at its best width. Empty if some model's streams do not fit in one."""
    by_model = defaultdict(list)
    for stream, model in enumerate(demand.model):
        by_model[model].append(stream)
    groups = []
    for streams in by_model.values():
        widths = sorted(set.intersection(*(set(demand.loads[stream]) for stream in streams)))
        if not (choices := [demand.group(width, streams) for width in widths]):
            return []
        groups.append(min(choices, key=lambda group: demand.gpus([group], tolerance)))
    return groups if demand.gpus(groups, tolerance) < math.inf else []


def _most_tolerant_apart(demand: Demand, gpus: int) -> list[Group]:
    groups = better = _apart(demand, 1)
    while better and (reached := demand.tolerance(better, gpus)):
        groups, target = better, reached * _JUST_ABOVE
        if (better := _apart(demand, target)) and demand.gpus(better, target) > gpus:
            break
    return groups


def _baseline(demand: Demand, gpus: int, tolerance: float, objective: str) -> Alternative:
    groups = _apart(demand, tolerance) if objective == "gpus" else _most_tolerant_apart(demand, gpus)
    if not groups:
        return Alternative(name=_BASELINE, value=None, valid=False, note="a model needs more than max_group_gpus")
    if objective == "gpus":
        return Alternative(name=_BASELINE, value=demand.gpus(groups, tolerance))
    if reached := demand.tolerance(groups, gpus):
        return Alternative(name=_BASELINE, value=reached)
    return Alternative(name=_BASELINE, value=None, valid=False, note=f"needs {demand.gpus(groups, 1):,} GPUs")


def _answer(
    request: ServingRequest, demand: Demand, groups: list[Group], tolerance: float, objective: str, bound: float
) -> ServingPlan:
    shown = []
    for number, group in enumerate(sorted(groups, key=lambda group: min(group.streams))):
        streams = [request.streams[stream] for stream in sorted(group.streams)]
        shown.append(
            ServingGroup(
                job=f"{request.name}-{number}",
                replicas=group.replicas(tolerance),
                gpus_per_replica=group.width,
                load=group.load,
                burst_tolerance=group.replicas(tolerance) / group.peak,
                models=list(dict.fromkeys(stream.model for stream in streams)),
                streams=[stream.name or stream.model for stream in streams],
            )
        )
    sizes = [group.replicas * group.gpus_per_replica for group in shown]
    reached = min(group.burst_tolerance for group in shown)
    targets = (
        ("gpus", request.gpus, sum(sizes), 1),
        ("max_group_gpus", request.max_group_gpus, max(sizes), 1),
        ("burst_tolerance", request.burst_tolerance, reached, -1),
    )
    return ServingPlan(
        objective=objective,
        sense="min" if objective == "gpus" else "max",
        value=float(sum(sizes)) if objective == "gpus" else reached,
        bound=float(bound),
        missed=[
            Miss(target=target, asked=asked, achieved=achieved)
            for target, asked, achieved, sign in targets
            if asked is not None and sign * (achieved - asked) > asked * 1e-8
        ],
        alternatives=[_baseline(demand, request.gpus, tolerance, objective)],
        jobs=[_job(request, group) for group in shown],
        groups=shown,
        gpus=sum(sizes),
        burst_tolerance=reached,
    )


def _job(request: ServingRequest, group: ServingGroup) -> Job:
    width = group.gpus_per_replica
    per_task = max(gpus for gpus in range(1, min(width, request.gpus_per_node) + 1) if width % gpus == 0)
    role = Role(
        name="replica",
        count=group.replicas * width // per_task,
        resources={"gpu": per_task},
        gpu_models=[request.gpu_model] if request.gpu_model else [],
    )
    return Job(name=group.job, roles=[role], permanent=True)
