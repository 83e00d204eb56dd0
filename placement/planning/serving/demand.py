"""A serving request as numbers, and what any grouping of its streams needs and gives."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from placement.models.errors import InputError
from placement.models.grouping import require_unique
from placement.models.limits import require_at_most
from placement.models.plans.serving import MAX_SERVING_GPUS, ServedModel, ServingRequest
from placement.models.quantities import amounts_of, show_amount
from placement.models.wording import placed_under, show, suggest

NEARLY = 1 - 1e-9
"""Keeps a load of 0.1 + 0.2 + 0.7 on one replica."""


def whole(load: float) -> int:
    return math.ceil(load * NEARLY)


class Group(NamedTuple):
    width: int
    """The GPUs of one replica."""
    streams: list[int]
    load: float
    peak: float
    """The load of its heaviest stream."""

    def replicas(self, tolerance: float) -> int:
        return whole(max(self.load, tolerance * self.peak))


@dataclass(frozen=True)
class Demand:
    loads: list[dict[int, float]]
    """By stream and width: the replicas that it keeps busy. Only widths at which it can be served are listed."""
    model: list[int]
    memory: list[int]
    """Of each stream's model."""
    affinity: list[str]
    gpu_memory: int
    group_limit: int
    """Raised to what the heaviest stream needs, if that is more than was asked."""

    def group(self, width: int, streams: list[int]) -> Group:
        loads = [self.loads[stream][width] for stream in streams]
        return Group(width, streams, sum(loads), max(loads))

    def needs(self, stream: int, tolerance: float) -> dict[int, int]:
        """The replicas that give it this tolerance, by each width at which a group can have so many."""
        needs = {width: whole(max(tolerance, 1) * load) for width, load in self.loads[stream].items()}
        return {width: need for width, need in needs.items() if width * need <= self.group_limit}

    def gpus(self, groups: Sequence[Group], tolerance: float) -> float:
        """The fewest that give these groups this tolerance. Infinite if one would be too large."""
        sizes = [group.width * group.replicas(tolerance) for group in groups]
        return sum(sizes) if max(sizes) <= self.group_limit else math.inf

    def tolerance(self, groups: Sequence[Group], gpus: int) -> float:
        """The greatest that these groups reach on so many GPUs, or 0 if they cannot serve the mean rates."""
        reached, ceiling = 1.0, min(self.group_limit // group.width / group.peak for group in groups)
        if (spare := gpus - self.gpus(groups, reached)) < 0:
            return 0.0
        # Leap while rounding up cannot use all that is spare, and then give each replica to the weakest group.
        widths, slope = sum(group.width for group in groups), sum(group.width * group.peak for group in groups)
        while spare > 2 * widths and reached < ceiling:
            reached = min(reached + (spare - widths) / slope, ceiling)
            spare = gpus - self.gpus(groups, reached)
        replicas = [group.replicas(reached) for group in groups]
        weakest = sorted((replicas[at] / group.peak, at) for at, group in enumerate(groups))
        while True:
            reached, at = weakest[0]
            replicas[at] += 1
            spare -= groups[at].width
            if spare < 0 or replicas[at] * groups[at].width > self.group_limit:
                return reached
            heapq.heapreplace(weakest, (replicas[at] / groups[at].peak, at))


def demand_of(request: ServingRequest) -> Demand:
    """Raises `InputError`."""
    require_unique([model.name for model in request.models], "model", lambda at: f"models[{at}].name")
    names = [stream.name or stream.model for stream in request.streams]
    require_unique(names, "stream", lambda at: f"streams[{at}].name")
    gpu_memory = amounts_of({"gpu_memory": request.gpu_memory}).get("gpu_memory", 0)
    if not gpu_memory:
        raise InputError("gpu_memory", "is 0", "Write the memory of one GPU, such as 80G", request.gpu_memory)
    memory, speeds = [], []
    for at, model in enumerate(request.models):
        try:
            memory.append(amounts_of({"memory": model.memory}).get("memory", 0))
            speeds.append(_speeds(model, memory[-1], gpu_memory))
        except InputError as error:
            raise placed_under(f"models[{at}]", error) from None

    position = {model.name: at for at, model in enumerate(request.models)}
    for at, stream in enumerate(request.streams):
        if stream.model not in position:
            problem = f"there is no profile of the model {show(stream.model)}"
            remedy = suggest(stream.model, position, "Add it to `models`")
            raise InputError(f"streams[{at}].model", problem, remedy, stream.model)
    models = [position[stream.model] for stream in request.streams]
    loads = [
        {width: stream.rps / speed for width, speed in speeds[model].items()}
        for stream, model in zip(request.streams, models, strict=True)
    ]
    alone = [min(width * whole(load) for width, load in each.items()) for each in loads]
    require_at_most(MAX_SERVING_GPUS, sum(alone), "GPUs for the mean rates", "streams")
    limit = max(request.max_group_gpus or MAX_SERVING_GPUS, *alone)
    return Demand(
        loads=[{width: load for width, load in each.items() if width * whole(load) <= limit} for each in loads],
        model=models,
        memory=[memory[model] for model in models],
        affinity=[request.models[model].affinity for model in models],
        gpu_memory=gpu_memory,
        group_limit=limit,
    )


def _speeds(model: ServedModel, memory: int, gpu_memory: int) -> dict[int, float]:
    """By each width that holds the model."""
    speeds = {} if model.rps is None else {1: model.rps}
    for at, profile in enumerate(model.parallel):
        if profile.gpus in speeds:
            problem = f"{show(model.name)} has two profiles on {profile.gpus} GPUs"
            raise InputError(f"parallel[{at}].gpus", problem, "Keep one", profile.gpus)
        speeds[profile.gpus] = profile.rps
    least = -(-memory // gpu_memory)
    if usable := {width: speeds[width] for width in sorted(speeds) if width >= least}:
        return usable
    if least <= 1:
        raise InputError("rps", f"{show(model.name)} has no profile", "Give the requests a second that one GPU answers")
    problem = f"{show(model.name)} needs {least:,} GPUs of {show_amount(gpu_memory)}, and has no profile on so many"
    raise InputError("parallel", problem, f"Add one such as {{gpus: {least}, rps: 10}}, or correct its memory")
