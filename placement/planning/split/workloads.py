"""Validates a `split` request, and works out where each layer may lie and what it takes there."""

from dataclasses import dataclass, replace

import numpy as np

from placement.models.decoding import read
from placement.models.errors import InputError
from placement.models.grouping import require_unique
from placement.models.limits import require_at_most
from placement.models.plans.split import MAX_CHOICES, SplitLayer, SplitRequest, SplitWorkload, Tier
from placement.models.request import Request
from placement.models.resolving import resolve
from placement.models.wording import show, suggest
from placement.planning.layers import Graph, compile_graph
from placement.problem.arrays import Floats, Ints, ints


@dataclass(frozen=True)
class Workload:
    stated: SplitWorkload
    graph: Graph[SplitLayer]
    earliest: Ints
    latest: Ints
    """The range of tiers for each layer."""
    seconds: Floats
    memory: Floats
    slices: Floats
    """These three are by tier and layer. A layer's slices run at once, and each sends a whole output."""

    @property
    def rate(self) -> float:
        """Without rates, workloads count equally."""
        return self.stated.rate_per_s or 1.0

    @property
    def cacheable(self) -> list[bool]:
        return [layer.cacheable for layer in self.graph.layers]


def compile_workloads(request: SplitRequest) -> list[Workload]:
    """Raises `InputError`."""
    _validate_tiers(request)
    stated = request.filled_workloads()
    require_unique([each.name for each in stated], "workload", "workloads[{}].name".format)
    choices = sum(len(each.layers) for each in stated) * (len(request.tiers) - 1)
    require_at_most(MAX_CHOICES, choices, "pairs of a layer and a link", "workloads")
    rated = [each.rate_per_s is not None for each in stated]
    if any(rated) and not all(rated):
        path = f"workloads[{rated.index(False)}].rate_per_s"
        raise InputError(path, "other workloads have a rate, and this has none", "Give every workload one")
    compiled: dict[tuple[str, str | None], Workload] = {}
    workloads = []
    for number, each in enumerate(stated):
        if (key := (request.path(number, "layers"), each.trains_from)) not in compiled:
            compiled[key] = _compile(request, number, each)
        workloads.append(replace(compiled[key], stated=each))
    return workloads


def _compile(request: SplitRequest, number: int, stated: SplitWorkload) -> Workload:
    tiers, graph = request.tiers, compile_graph(stated.layers, request.path(number, "layers"))
    trained = _trained(graph, stated.trains_from, request.path(number, "trains_from"))
    earliest, latest = _ranges(graph, tiers, trained)
    seconds = _seconds(graph, tiers, trained, earliest, latest)
    memory, slices = np.tile(graph.memory, (len(tiers), 1)), np.ones_like(seconds)
    memory[1:] += graph.output_bytes * [layer.cacheable for layer in graph.layers]
    slices[0, [layer.partial for layer in graph.layers]] = tiers[0].devices
    return Workload(stated, graph, earliest, latest, seconds, memory, slices)


def _validate_tiers(request: SplitRequest) -> None:
    tiers = request.tiers
    require_unique([tier.name for tier in tiers], "tier", "tiers[{}].name".format)
    for number, tier in enumerate(tiers):
        path = f"tiers[{number}]"
        if tier.gbps is None and tier is not tiers[-1]:
            raise InputError(f"{path}.gbps", f"{show(tier.name)} has no link to the next tier", "State its speed")
        if tier.gbps is not None and tier is tiers[-1]:
            raise InputError(f"{path}.gbps", "the last tier sends nothing", "State a link on the tier that sends")
        if tier.resources:
            job = {"name": "tier", "roles": [{"resources": tier.resources}]}
            try:
                resolve(read({"cluster": {"nodes": []}, "jobs": [job]}, Request))
            except InputError as error:
                inner = error.path.partition("resources")[2]
                raise type(error)(f"{path}.resources{inner}", error.problem, error.remedy, error.value) from None
    if request.objective == "energy" and not any(tier.power_w or tier.send_power_w for tier in tiers):
        raise InputError("tiers", "no tier draws power, so there is no energy to save", "State `power_w`")


def _trained(graph: Graph[SplitLayer], first: str | None, path: str) -> list[bool]:
    trained = [False] * len(graph)
    if first is not None:
        trained[start := graph.position(first, path)] = True
        for place in range(start + 1, len(graph)):
            trained[place] = any(trained[other] for other in graph.before[place])
    return trained


def _ranges(graph: Graph[SplitLayer], tiers: list[Tier], trained: list[bool]) -> tuple[Ints, Ints]:
    names, last = [tier.name for tier in tiers], len(tiers) - 1
    earliest, latest = [0] * len(graph), [last] * len(graph)
    for place, (layer, before, path) in enumerate(zip(graph.layers, graph.before, graph.paths, strict=True)):
        if layer.cacheable and before:
            raise InputError(f"{path}.cacheable", f"{show(layer.name)} is not an input", "Give it `after: []`")
        if layer.tier is not None:
            if layer.tier not in names:
                problem = f"there is no tier {show(layer.tier)}"
                raise InputError(f"{path}.tier", problem, suggest(layer.tier, names), layer.tier)
            earliest[place] = latest[place] = names.index(layer.tier)
        elif not before and not layer.cacheable:
            latest[place] = 0
        inherited = [max(earliest[other], graph.layers[other].partial) for other in before]
        earliest[place] = max(earliest[place], last * trained[place], *inherited)
        if earliest[place] > latest[place]:
            problem = (
                f"{show(layer.name)} must lie on {show(names[latest[place]])}, but its inputs or its training "
                f"put it no earlier than {show(names[earliest[place]])}"
            )
            raise InputError(path, problem, "Change a `tier` or `trains_from`, since data flows only to later tiers")
    for place in reversed(range(len(graph))):
        latest[place] = min([latest[place], *(latest[other] for other in graph.readers[place])])
    return ints(earliest), ints(latest)


def _seconds(graph: Graph[SplitLayer], tiers: list[Tier], trained: list[bool], earliest: Ints, latest: Ints) -> Floats:
    """A profile is needed only for the tiers that a layer may lie on."""
    seconds = np.zeros((len(tiers), len(graph)))
    for number, tier in enumerate(tiers):
        for place in np.flatnonzero((earliest <= number) & (number <= latest)).tolist():
            backward_s = graph.seconds(place, tier.name, tier.speed, "backward_s") if trained[place] else 0.0
            seconds[number, place] = graph.seconds(place, tier.name, tier.speed) + backward_s
    return seconds
