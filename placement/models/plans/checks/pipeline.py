"""Recomputes a pipeline by following a batch through its stages."""

from collections import Counter
from collections.abc import Iterator

from placement.models.plans.checks import exceeds, misreported, misstated
from placement.models.plans.layers import read_by, sending_s
from placement.models.plans.pipeline import PipelinePlan, PipelineRequest
from placement.models.quantities import in_bytes


def faults(request: PipelineRequest, plan: PipelinePlan) -> Iterator[str]:
    missed = [("rate_per_s", plan.rate_per_s)] if exceeds(request.rate_per_s or 0, plan.rate_per_s) else []
    yield from _feeders(request, plan)
    if request.layers:
        yield from _stages(request, plan, missed)
    else:
        yield from misstated("value", plan.value, max(each.time_s for each in plan.feeders))
    yield from misreported(plan, missed)
    roles = [role for job in plan.jobs for role in job.roles]
    replicas = [([stage.gpu_model], stage.replicas) for stage in plan.stages]
    if [(role.gpu_models, role.count) for role in roles if "gpu" in role.resources] != replicas:
        yield "its jobs are not its stages"
    if sum(in_bytes(role.resources.get("cpu", 0)) for role in roles) != sum(each.cores or 0 for each in plan.feeders):
        yield "its jobs do not have its feeders' cores"


def _feeders(request: PipelineRequest, plan: PipelinePlan) -> Iterator[str]:
    if [each.name for each in plan.feeders] != [each.name for each in request.feeders]:
        yield "its feeders are not those of the request"
        return
    taken = dict.fromkeys((pool.name for pool in request.pools), 0.0)
    for feeder, given in zip(request.feeders, plan.feeders, strict=True):
        if not (units := given.cores if feeder.core_s else given.gbps):
            yield f"{feeder.name} gets nothing"
            return
        taken[feeder.pool] += units
        time_s = feeder.core_s / units if feeder.core_s else sending_s(in_bytes(feeder.sent_bytes or 0), units)
        yield from misstated(f"the time of {feeder.name}", given.time_s, feeder.fixed_s + time_s)
        if exceeds(given.time_s * plan.rate_per_s, 1):
            yield f"{feeder.name} stalls the pipeline"
    for pool in request.pools:
        if exceeds(taken[pool.name], pool.cores or pool.gbps):
            yield f"the pool {pool.name} is overdrawn"


def _stages(request: PipelineRequest, plan: PipelinePlan, missed: list[tuple[str, float]]) -> Iterator[str]:
    layers = {layer.name: layer for layer in request.layers}
    if Counter(name for stage in plan.stages for name in stage.layers) != Counter(list(layers)):
        yield "it does not have each layer once"
        return
    stage_of = {name: number for number, stage in enumerate(plan.stages) for name in stage.layers}
    step_of = {name: step for step, name in enumerate(stage_of)}
    last_read = dict(stage_of)
    for layer, inputs in zip(request.layers, read_by(request.layers), strict=True):
        for name in inputs:
            last_read[name] = max(last_read[name], stage_of[layer.name])
            if step_of[name] > step_of[layer.name]:
                yield f"{layer.name} runs before its input {name}"
    receiving_s = [0.0] * (len(plan.stages) + 1)
    for name, layer in layers.items():
        for number in range(stage_of[name] + 1, last_read[name] + 1):
            receiving_s[number] += sending_s(in_bytes(layer.output_bytes), request.gbps)

    kinds = {kind.model: kind for kind in request.gpus}
    left, latency_s, rate = 1.0, 0.0, plan.rate_per_s
    used, fullest = Counter[str](), dict.fromkeys(kinds, 0.0)
    for number, stage in enumerate(plan.stages):
        kind, entered, compute_s = kinds[stage.gpu_model], left, 0.0
        for layer in map(layers.__getitem__, stage.layers):
            full_s = layer.time_s[kind.model] if isinstance(layer.time_s, dict) else (layer.time_s or 0) / kind.speed
            compute_s += full_s * (request.fixed_share + (1 - request.fixed_share) * left / entered)
            left *= 1 - layer.exit_share
        yield from misstated("a stage's share", stage.share, entered)
        yield from misstated("a stage's compute_s", stage.compute_s, compute_s)
        busy = rate * max(entered * compute_s, entered * receiving_s[number], left * receiving_s[number + 1])
        if stage.replicas < 1 or exceeds(busy, stage.replicas):
            yield f"stage {number + 1} cannot keep up"
        latency_s += receiving_s[number] + compute_s
        used[kind.model] += stage.replicas
        fullest[kind.model] = max(fullest[kind.model], sum(in_bytes(layers[name].memory) for name in stage.layers))
    latency_s += (1 / plan.stages[-1].share - 1) / rate
    yield from misstated("latency_s", plan.latency_s or 0, latency_s)
    if exceeds(latency_s, request.max_latency_s):
        missed.append(("max_latency_s", latency_s))
    for number, kind in enumerate(request.gpus):
        if exceeds(used[kind.model], kind.count):
            yield f"it uses more of {kind.model} than there are"
        if kind.memory is not None and exceeds(fullest[kind.model], in_bytes(kind.memory)):
            missed.append((f"gpus[{number}].memory", fullest[kind.model]))
    cost = sum(count * (kinds[model].cost_per_hour or 0) for model, count in used.items())
    yield from misstated("value", plan.value, cost if request.objective == "cost" else used.total())
