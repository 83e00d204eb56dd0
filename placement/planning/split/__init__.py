"""`split`: cuts layer graphs across tiers (Neurosurgeon, HAPI, FlexPushdownDB, P3).

Memory, rates and latency limits are each brought as near as they can be, in that order, and then held while the
objective is optimised. All four steps are one search: for the least peak of some sums.
"""

import numpy as np

from placement.models.errors import InputError
from placement.models.plans.base import Alternative, Miss
from placement.models.plans.split import SplitPart, SplitPlan, SplitRequest
from placement.models.request import Job, Role
from placement.planning.layers import ROUNDING, UNPROVED_MISS, memory_limit
from placement.planning.split.closure import Search, summed
from placement.planning.split.figures import Figures
from placement.planning.split.model import Model
from placement.planning.split.workloads import Workload, compile_workloads
from placement.problem.arrays import Bools, Floats, Ints, floats, ints
from placement.solvers.budget import Budget

_FIGURE_OF = {"latency": "latency_s", "energy": "energy_j", "throughput": "throughput_per_s"}


def plan(request: SplitRequest, budget: Budget) -> SplitPlan:
    return _Planner(request).plan(budget)


class _Planner:
    def __init__(self, request: SplitRequest) -> None:
        self._request, self._tiers = request, request.tiers
        self._workloads = compile_workloads(request)
        self._capacity = [memory_limit(tier.memory, f"tiers[{n}].memory") for n, tier in enumerate(request.tiers)]
        self._model = model = Model(request.tiers, self._workloads)
        self._choices = model.choices()
        self._baselines = {name: model.encode(at) for name, at in _baselines(request, self._workloads, model).items()}
        self._best: Bools = self._choices.yes
        self._held: list[tuple[str, Floats]] = []
        """Sums that must stay at most 1, each with what it stands for."""
        self._warnings: list[str] = []

    def plan(self, budget: Budget) -> SplitPlan:
        request, model = self._request, self._model
        sizes = [
            (f"tiers[{number}].memory", row / limit)
            for number, (row, limit) in enumerate(zip(model.memory, self._capacity, strict=True))
            if limit < np.inf
        ]
        latency = [
            (request.path(number, "max_latency_s"), model.latency[number] / each.stated.max_latency_s)
            for number, each in enumerate(self._workloads)
            if each.stated.max_latency_s
        ]
        loads = np.vstack([model.balance(), model.load])
        self._approach_each(sizes, budget)
        if self._workloads[0].stated.rate_per_s is not None:
            allowed = self._approach(loads, budget)
            self._held += [("the rate", row / allowed) for row in model.load]
        self._approach_each(latency, budget)

        by_workload = model.latency if request.objective == "latency" else model.energy
        maximising = request.objective == "throughput"
        goals = loads if maximising else np.average(by_workload, axis=0, weights=model.rates)[None]
        search, bound = self._search(goals, 0.0, budget)

        figures = self._figures(self._best)
        if not figures.peak_load or figures.value is None:
            raise InputError("layers", "they can all run in no time", "Give their `time_s`")
        parts, missed = figures.parts(), self._misses(figures)
        return SplitPlan(
            objective=_FIGURE_OF[request.objective],
            sense="max" if maximising else "min",
            value=figures.value,
            bound=(float(model.rates.sum()) / bound if bound else None) if maximising else min(bound, figures.value),
            missed=missed,
            alternatives=[self._alternative(name, yes, search) for name, yes in self._baselines.items()],
            jobs=self._jobs(parts),
            warnings=self._warnings if missed else [],
            parts=parts,
            workloads=figures.by_workload(),
            bottleneck=figures.bottleneck,
        )

    def _search(self, goals: Floats, floor: float, budget: Budget) -> tuple[Search, float]:
        limits = floats([row for _, row in self._held]).reshape(-1, goals.shape[1])
        search = Search(goals, limits, floor)
        for yes in *self._baselines.values(), self._best:
            search.offer(yes)
        if not search.done:
            search.offer(self._model.swept(goals, limits, self._choices))
        bound = search.run(self._choices, budget)
        self._best = search.best
        return search, bound

    def _approach(self, rows: Floats, budget: Budget) -> float:
        """Brings the rows' peak down to 1 if it can, and returns what they must now be allowed."""
        search, _ = self._search(rows, 1.0, budget.share(0.6))
        if search.peak <= 1 + ROUNDING:
            return 1.0
        if budget.limit_met:
            self._warnings = [UNPROVED_MISS]
        return search.peak

    def _approach_each(self, waiting: list[tuple[str, Floats]], budget: Budget) -> None:
        """The target that is missed by most is held at its nearest, and gives the others no licence to miss."""
        while waiting:
            rows = floats([row for _, row in waiting])
            allowed = self._approach(rows, budget)
            reached = summed(rows, self._best).clip(min=1) if allowed > 1 else np.ones(len(rows))
            settled = [int(reached.argmax())] if allowed > 1 and not budget.exhausted() else range(len(rows))
            for number in reversed(settled):
                path, row = waiting.pop(number)
                self._held.append((path, row / reached[number]))

    def _figures(self, yes: Bools) -> Figures:
        return Figures(self._request, self._workloads, self._model.decode(yes))

    def _misses(self, figures: Figures) -> list[Miss]:
        """Of the workloads that share a stated target, each different result is listed."""
        request, slack, missed = self._request, 1 + 4 * ROUNDING, []
        for number, (held, limit) in enumerate(zip(figures.memory.tolist(), self._capacity, strict=True)):
            if held > limit * slack:
                missed.append(Miss(target=f"tiers[{number}].memory", asked=limit, achieved=held))
        for number, (each, got) in enumerate(zip(self._workloads, figures.by_workload(), strict=True)):
            if (rate := each.stated.rate_per_s) and rate > got.throughput_per_s * slack:
                missed.append(
                    Miss(target=request.path(number, "rate_per_s"), asked=rate, achieved=got.throughput_per_s)
                )
            if (most_s := each.stated.max_latency_s) and got.latency_s > most_s * slack:
                missed.append(Miss(target=request.path(number, "max_latency_s"), asked=most_s, achieved=got.latency_s))
        return list(dict.fromkeys(missed))

    def _alternative(self, name: str, yes: Bools, search: Search) -> Alternative:
        valid = search.keeps_limits(yes)
        note = "" if valid else f"misses {max(self._held, key=lambda held: float(summed(held[1], yes)))[0]}"
        return Alternative(name=name, value=self._figures(yes).value, valid=valid, note=note)

    def _jobs(self, parts: list[SplitPart]) -> list[Job]:
        """One gang, since no tier is of use without the others."""
        used = {part.tier for part in parts if part.layers}
        roles = [
            Role(name=tier.name, count=tier.devices, resources=tier.resources)
            for tier in self._tiers
            if tier.resources and tier.name in used
        ]
        return [Job(name=self._request.name, roles=roles, mix_gpu_models=True)] if roles else []


def _baselines(request: SplitRequest, workloads: list[Workload], model: Model) -> dict[str, list[Ints]]:
    """A layer that may not lie where a baseline wants it lies as near as it may."""
    count = len(request.tiers)

    def uncached(assignment: list[Ints]) -> list[Ints]:
        return [np.where(w.cacheable, w.earliest, at) for w, at in zip(workloads, assignment, strict=True)]

    found = {
        f"all on {tier.name}": uncached([each.earliest.clip(min=number).clip(max=each.latest) for each in workloads])
        for number, tier in enumerate(request.tiers)
    }
    even = ints([[len(each.graph) * link // count for link in range(1, count)] for each in workloads])
    found["even split"] = uncached(model.cut_in_order(even))
    if any(any(each.cacheable) for each in workloads):
        found["all cached"] = [each.latest for each in workloads]
    return found
