"""Recomputes a split from the tier that it names for each layer."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from placement.models.plans.checks import exceeds, misreported, misstated
from placement.models.plans.layers import Seconds, read_by, sending_s
from placement.models.plans.split import SplitPlan, SplitRequest, SplitWorkload, Tier
from placement.models.quantities import in_bytes


@dataclass
class _Use:
    """Of one tier, by one batch of one workload."""

    work_s: float = 0.0
    compute_s: float = 0.0
    sent_bytes: float = 0.0
    memory: float = 0.0


def faults(request: SplitRequest, plan: SplitPlan) -> Iterator[str]:
    tiers, workloads = request.tiers, request.filled_workloads()
    if [(part.workload, part.tier) for part in plan.parts] != [(w.name, t.name) for w in workloads for t in tiers]:
        yield "its parts are not one for each workload and tier"
        return
    uses = []
    for number, workload in enumerate(workloads):
        parts = plan.parts[number * len(tiers) : (number + 1) * len(tiers)]
        if Counter(name for part in parts for name in part.layers) != Counter(each.name for each in workload.layers):
            yield f"{workload.name} does not have each layer once"
            return
        tier_of = {name: tier for tier, part in enumerate(parts) for name in part.layers}
        trained = _trained(workload)
        if wrong := list(_misplaced(tiers, workload, tier_of, trained)):
            yield from wrong
            return
        uses.append(_uses(tiers, workload, tier_of, trained))
        for part, use in zip(parts, uses[-1], strict=True):
            yield from misstated(f"compute_s on {part.tier}", part.compute_s, use.compute_s)
            yield from misstated(f"sent_bytes from {part.tier}", part.sent_bytes, use.sent_bytes)
    yield from _figures(request, plan, uses)
    used = {part.tier for part in plan.parts if part.layers}
    wanted = [(tier.name, tier.devices, tier.resources) for tier in tiers if tier.resources and tier.name in used]
    if [(role.name, role.count, role.resources) for job in plan.jobs for role in job.roles] != wanted:
        yield "its jobs are not the tiers that it uses"


def _trained(workload: SplitWorkload) -> set[str]:
    readers: dict[str, list[str]] = {}
    for layer, inputs in zip(workload.layers, read_by(workload.layers), strict=True):
        for name in inputs:
            readers.setdefault(name, []).append(layer.name)
    trained, reached = set[str](), [workload.trains_from] if workload.trains_from else []
    while reached:
        if (name := reached.pop()) not in trained:
            trained.add(name)
            reached += readers.get(name, [])
    return trained


def _misplaced(tiers: list[Tier], workload: SplitWorkload, tier_of: dict[str, int], trained: set[str]) -> Iterator[str]:
    partial = {layer.name for layer in workload.layers if layer.partial}
    for layer, inputs in zip(workload.layers, read_by(workload.layers), strict=True):
        tier = tier_of[layer.name]
        if any(tier_of[name] > tier or (name in partial and not tier) for name in inputs):
            yield f"{layer.name} runs before its input is there"
        if layer.tier not in (None, tiers[tier].name) or (layer.name in trained and tier < len(tiers) - 1):
            yield f"{layer.name} is not on the tier that it must be on"
        if tier and not (inputs or layer.cacheable or layer.tier):
            yield f"the input {layer.name} has left the first tier"


def _uses(tiers: list[Tier], workload: SplitWorkload, tier_of: dict[str, int], trained: set[str]) -> list[_Use]:
    furthest = dict(tier_of)
    for layer, inputs in zip(workload.layers, read_by(workload.layers), strict=True):
        for name in inputs:
            furthest[name] = max(furthest[name], tier_of[layer.name])
    uses = [_Use() for _ in tiers]
    for layer in workload.layers:
        at, output = tier_of[layer.name], in_bytes(layer.output_bytes)
        work_s = _time(layer.time_s, tiers[at]) + (_time(layer.backward_s, tiers[at]) if layer.name in trained else 0)
        slices = tiers[0].devices if layer.partial and not at else 1
        uses[at].work_s += work_s
        uses[at].compute_s += work_s / slices
        uses[at].memory += in_bytes(layer.memory) + (output if layer.cacheable and at else 0)
        for link in range(at, furthest[layer.name]):
            uses[link].sent_bytes += output * (1 if link else slices)
    return uses


def _time(stated: Seconds | None, tier: Tier) -> float:
    return stated[tier.name] if isinstance(stated, dict) else (stated or 0) / tier.speed


def _figures(request: SplitRequest, plan: SplitPlan, uses: list[list[_Use]]) -> Iterator[str]:
    tiers, workloads = request.tiers, request.filled_workloads()
    rates = [workload.rate_per_s or 1.0 for workload in workloads]
    busiest, missed = 0.0, []
    for number, tier in enumerate(tiers):
        here = [(rate, own[number]) for rate, own in zip(rates, uses, strict=True)]
        sending = sending_s(sum(rate * use.sent_bytes for rate, use in here), tier.gbps)
        busiest = max(busiest, sending, sum(rate * use.work_s for rate, use in here) / tier.devices)
        if tier.memory is not None and exceeds(held := sum(use.memory for _, use in here), in_bytes(tier.memory)):
            missed.append((f"tiers[{number}].memory", held))

    value = 0.0
    for number, (workload, stated, rate, own) in enumerate(zip(workloads, plan.workloads, rates, uses, strict=True)):
        hops = [(tier, use, sending_s(use.sent_bytes, tier.gbps)) for tier, use in zip(tiers, own, strict=True)]
        latency_s = sum(use.compute_s + send_s for _, use, send_s in hops)
        energy_j = sum(tier.power_w * use.work_s + tier.send_power_w * send_s for tier, use, send_s in hops)
        yield from misstated("latency_s", stated.latency_s, latency_s)
        yield from misstated("energy_j", stated.energy_j, energy_j)
        yield from misstated("throughput_per_s", stated.throughput_per_s, rate / busiest)
        if workload.rate_per_s and exceeds(busiest, 1):
            missed.append((request.path(number, "rate_per_s"), rate / busiest))
        if exceeds(latency_s, workload.max_latency_s):
            missed.append((request.path(number, "max_latency_s"), latency_s))
        each = {"latency": latency_s / sum(rates), "energy": energy_j / sum(rates), "throughput": 1 / busiest}
        value += rate * each[request.objective]
    yield from misstated("value", plan.value, value)
    yield from misreported(plan, missed)
