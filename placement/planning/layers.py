"""A layer graph as arrays, with the layers in an order in which they can run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from placement.models.errors import InputError
from placement.models.plans.graphs import in_order, predecessors, successors
from placement.models.plans.layers import Layer, Seconds, read_by
from placement.models.quantities import in_bytes
from placement.models.wording import show, suggest
from placement.problem.arrays import Floats, Ints, floats, ints

AnyLayer = TypeVar("AnyLayer", bound=Layer)
ROUNDING = 1e-9
"""A limit is kept if it is passed by no more than this share."""
UNPROVED_MISS = "Time ran out before the miss was proved. With a longer time limit the plan may come nearer."


@dataclass(frozen=True)
class Graph(Generic[AnyLayer]):
    layers: list[AnyLayer]
    paths: list[str]
    """Where each stands in the request."""
    before: list[list[int]]
    readers: list[list[int]]
    edges: Ints
    """Rows of a layer and its reader."""
    output_bytes: Floats
    memory: Floats

    def __len__(self) -> int:
        return len(self.layers)

    def position(self, name: str, path: str) -> int:
        names = [layer.name for layer in self.layers]
        if name not in names:
            raise InputError(path, f"there is no layer {show(name)}", suggest(name, names), name)
        return names.index(name)

    def seconds(self, place: int, hardware: str, speed: float, field: str = "time_s") -> float:
        """A layer's time on a tier or a GPU model. Raises `InputError` if its profile lacks that."""
        layer = self.layers[place]
        stated: Seconds | None = getattr(layer, field)
        if isinstance(stated, dict):
            if hardware in stated:
                return stated[hardware]
        elif stated is not None or not self.before[place]:
            return (stated or 0.0) / speed
        problem = f"the layer {show(layer.name)} has no profile for {show(hardware)}"
        raise InputError(f"{self.paths[place]}.{field}", problem, "Give its time there, or one number for speed 1")

    def crossing_bytes(self) -> Floats:
        """What crosses the cut before each layer, and the one after the last."""
        crossing = np.zeros(len(self) + 1)
        for place, readers in enumerate(self.readers):
            crossing[place + 1 : max(readers, default=place) + 1] += self.output_bytes[place]
        return crossing


def compile_graph(layers: Sequence[AnyLayer], path: str) -> Graph[AnyLayer]:
    """Raises `InputError` for a cycle, an unknown name or a bad size."""
    if not layers:
        raise InputError(path, "there are no layers", "List them, or name a profile with --data")
    names = [layer.name for layer in layers]
    listed_before = predecessors(names, read_by(layers), "layer", path)
    order = in_order(names, listed_before, path)
    place_of = {listed: place for place, listed in enumerate(order)}
    before = [[place_of[other] for other in listed_before[listed]] for listed in order]
    ordered, paths = [layers[listed] for listed in order], [f"{path}[{listed}]" for listed in order]

    def sizes(field: str) -> Floats:
        return floats(
            [in_bytes(getattr(layer, field), f"{at}.{field}") for layer, at in zip(ordered, paths, strict=True)]
        )

    edges = ints([(other, place) for place, inputs in enumerate(before) for other in inputs]).reshape(-1, 2)
    return Graph(ordered, paths, before, successors(before), edges, sizes("output_bytes"), sizes("memory"))


def memory_limit(memory: float | str | None, path: str) -> float:
    """In bytes; infinite if none is stated."""
    if memory is None:
        return np.inf
    if not (limit := in_bytes(memory, path)):
        raise InputError(path, "0 leaves room for nothing", "State a size, or leave it out for no limit", memory)
    return limit
