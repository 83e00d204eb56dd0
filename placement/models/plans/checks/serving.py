"""Checks a `serving` plan."""

from collections import Counter
from collections.abc import Iterator

from placement.models.plans.checks import exceeds, misstated
from placement.models.plans.serving import ServingPlan, ServingRequest
from placement.models.quantities import thousandths


def faults(request: ServingRequest, plan: ServingPlan) -> Iterator[str]:
    streams = {stream.name or stream.model: stream for stream in request.streams}
    models = {model.name: model for model in request.models}
    if Counter(name for group in plan.groups for name in group.streams) != Counter(list(streams)):
        yield "not every stream is in exactly one group"
        return

    for group in plan.groups:
        held = [models[name] for name in {streams[name].model for name in group.streams}]
        if sorted(model.name for model in held) != sorted(group.models):
            yield f"{group.job} does not hold just its streams' models"
        if len({model.affinity for model in held}) > 1:
            yield f"{group.job} mixes affinity sets"
        if sum(thousandths(model.memory) for model in held) > group.gpus_per_replica * thousandths(request.gpu_memory):
            yield f"the models of {group.job} do not fit in a replica"
        speeds = {
            model.name: ({1: model.rps} | {each.gpus: each.rps for each in model.parallel}).get(group.gpus_per_replica)
            for model in held
        }
        busy = [streams[name].rps / speed for name in group.streams if (speed := speeds[streams[name].model])]
        if len(busy) < len(group.streams):
            yield f"a model of {group.job} has no profile on {group.gpus_per_replica} GPUs"
            return
        if exceeds(sum(busy), group.replicas):
            yield f"{group.job} cannot serve its mean rates"
        yield from misstated(f"the load of {group.job}", group.load, sum(busy))
        yield from misstated(f"the tolerance of {group.job}", group.burst_tolerance, group.replicas / max(busy))

    sizes = {group.job: group.replicas * group.gpus_per_replica for group in plan.groups}
    asked_for = {job.name: sum(role.count * int(role.resources["gpu"]) for role in job.roles) for job in plan.jobs}
    if asked_for != sizes or len(sizes) < len(plan.groups):
        yield "the jobs do not ask for the groups' GPUs"
    tolerance = min(group.burst_tolerance for group in plan.groups)
    yield from misstated("gpus", plan.gpus, sum(sizes.values()))
    yield from misstated("burst_tolerance", plan.burst_tolerance, tolerance)
    yield from misstated("the value", plan.value, plan.gpus if plan.objective == "gpus" else tolerance)

    missed = {miss.target: miss.achieved for miss in plan.missed}
    for target, achieved, is_missed in (
        ("gpus", plan.gpus, plan.gpus > request.gpus),
        ("max_group_gpus", max(sizes.values()), exceeds(max(sizes.values()), request.max_group_gpus)),
        ("burst_tolerance", tolerance, exceeds(request.burst_tolerance or 0, tolerance)),
    ):
        if target in missed:
            yield from misstated(f"the nearest {target}", missed[target], achieved)
        elif is_missed:
            yield f"{target} is missed, and the plan does not say so"
