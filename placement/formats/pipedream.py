"""Reads the `graph.txt` of PipeDream's profiler: a line for each layer, and an indented one for each edge."""

import math
import re
from pathlib import Path
from typing import Any

from placement.formats.files import File
from placement.models.errors import InputError
from placement.models.wording import show, suggest

_LAYER = re.compile(r"(\S+) -- (.*) -- (\w+ ?=.*?)(?: -- stage_id=\d+)?")
_EDGE = re.compile(r"(\S+) -- (\S+)")
_FIGURES = ("forward_compute_time", "backward_compute_time", "activation_size", "parameter_size")
_REMEDY = "Give the graph.txt that PipeDream's profiler wrote"

Document = dict[str, Any]


def read_layers(file: File, *, backward: bool = False) -> list[Document]:
    """In the order of their numbers, which is the one in which they ran."""
    layers: dict[str, Document] = {}
    edges = []
    for number, line in enumerate(map(str.strip, file.text().splitlines()), start=1):
        place = f"{file.name}: line {number}"
        if edge := _EDGE.fullmatch(line):
            edges.append((place, *edge.groups()))
        elif found := _LAYER.fullmatch(line):
            if found[1] in layers:
                raise InputError(place, f"the layer {show(found[1])} is listed twice", _REMEDY)
            layers[found[1]] = _layer(*found.groups(), place=place, backward=backward)
        elif line:
            raise InputError(place, f"{show(line)} is neither a layer nor an edge", _REMEDY)
    if not layers or (len(layers) > 1 and not edges):
        raise InputError(file.name, f"it has no {'edges' if layers else 'layers'}", _REMEDY)
    for place, source, reader in edges:
        for name in source, reader:
            if name not in layers:
                raise InputError(place, f"the layer {show(name)} has no profile", "Add its line, or remove this edge")
        layers[reader]["after"].append(source)
    return [layers[name] for name in sorted(layers, key=lambda name: (len(name), name))]


def _layer(name: str, operator: str, written: str, *, place: str, backward: bool) -> Document:
    stated = {
        key.strip(): value for key, _, value in (part.partition("=") for part in re.split(r",(?=\s*[a-z])", written))
    }
    figures = []
    for key in _FIGURES:
        try:
            # A layer with several outputs lists their sizes as [1.0; 2.0].
            figure = sum(map(float, stated[key].strip("[] ").split(";")))
        except (KeyError, ValueError):
            figure = math.nan
        if not 0 <= figure < math.inf:
            problem = f"the layer {show(name)} has {show(stated[key]) if key in stated else 'nothing'} for {key}"
            raise InputError(place, problem, "Write a number of 0 or more, with a point for decimals")
        figures.append(figure)
    forward_ms, backward_ms, output_bytes, weights = figures
    # An input's time is that of the profiler's data loader, which is no part of the model.
    time_s = 0.0 if re.fullmatch(r"Input\d*", operator) else forward_ms / 1000
    layer = {"name": name, "after": [], "time_s": time_s, "output_bytes": round(output_bytes), "memory": round(weights)}
    return layer | ({"backward_s": backward_ms / 1000} if backward else {})


def complete_pipeline(files: list[File], request: Document) -> Document:
    if len(files) > 1:
        raise InputError("--data", "a pipeline has one model", "Name one profile")
    return _with_layers(request, read_layers(files[0]), "layers")


def complete_split(files: list[File], request: Document) -> Document:
    """Several profiles make a workload each, named as the file is up to its first dot."""
    if len(files) == 1:
        return _with_layers(request, read_layers(files[0], backward=True), "layers")
    profiles = {Path(file.name).name.partition(".")[0]: file for file in files}
    if len(profiles) < len(files):
        raise InputError("--data", "two profiles would give their workloads one name", "Rename one of the files")
    workloads = _amended([{"name": name} for name in profiles], request.get("workloads"), "workloads")
    return request | {
        "workloads": [
            _with_layers(workload, read_layers(file, backward=True), f"workloads[{number}].layers")
            for number, (workload, file) in enumerate(zip(workloads, profiles.values(), strict=True))
        ]
    }


def _with_layers(holder: Document, layers: list[Document], path: str) -> Document:
    return holder | {"layers": _amended(layers, holder.get("layers"), path)}


def _amended(items: list[Document], amendments: object, path: str) -> list[Document]:
    """What the request says of an item, such as a layer's exit, is added to what the profile says."""
    by_name = {item["name"]: item for item in items}
    if not isinstance(amendments, list | None):
        raise InputError(path, f"expected a list, found {show(amendments)}", "Put the items in [ ]")
    for number, amendment in enumerate(amendments or []):
        name = str(amendment.get("name") if isinstance(amendment, dict) else amendment)
        if name not in by_name or not isinstance(amendment, dict):
            problem = f"{show(amendment)} names nothing in the profiles"
            raise InputError(f"{path}[{number}]", problem, suggest(name, by_name), name)
        by_name[name] = by_name[name] | amendment
    return list(by_name.values())
