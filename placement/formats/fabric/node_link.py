"""Reads a graph in the node-link form of networkx and D3."""

import re
from collections import Counter
from typing import Any

from msgspec import Struct

from placement.formats.fabric.wiring import UNKNOWN_GBPS, Cable, Wiring
from placement.formats.files import File
from placement.formats.imported import some
from placement.models.decoding import read, read_text
from placement.models.errors import InputError
from placement.models.grouping import require_unique
from placement.models.request import Node
from placement.models.wording import placed_under, show, suggest

_KIND_KEYS = "type", "kind", "role"
_HOSTS = "host", "server", "node", "compute", "machine"
_SWITCHES = "switch", "router", "tor", "leaf", "edge", "access", "agg", "aggregation", "spine", "superspine", "core"
_SPEED_KEYS = "gbps", "bandwidth_gbps", "capacity_gbps", "speed_gbps", "bandwidth", "capacity", "speed"
_SPEED = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?(G|Gbps|Gb/s|Gbit/s)?")
# Anything faster was written in another unit.
_FASTEST_GBPS = 1e7
_NODE_FIELDS = set(Node.__struct_fields__) - {"name"}
_GPU_KEYS = "gpu", "gpus"

_Entry = dict[str, Any]


class _Graph(Struct):
    nodes: list[_Entry]
    links: list[_Entry] = []
    edges: list[_Entry] = []
    directed: bool = False


def read_node_link(file: File) -> Wiring:
    with file.named_in_errors():
        graph = read_text(file.content, _Graph)
        names = [_name(vertex, "id", f"nodes[{at}]") for at, vertex in enumerate(graph.nodes)]
        require_unique(names, "id", "nodes[{}].id".format)
        wiring = Wiring(cables=_cables(graph, set(names)))
        _find_hosts(wiring, graph.nodes, names)
    edges = graph.links + graph.edges
    if unitless := sorted({key for edge in edges if (key := _speed_key(edge)) and "gbps" not in key}):
        wiring.notes.append(f"Numbers under {some(unitless)} are taken as gigabits a second.")
    unread = {key for vertex in graph.nodes for key in vertex} - {"id", *_KIND_KEYS, *_GPU_KEYS, *_NODE_FIELDS}
    unread |= {key for edge in edges for key in edge.keys() - {"source", "target", "key", _speed_key(edge)}}
    if unread:
        wiring.notes.append(f"These attributes are not read: {some(sorted(unread))}.")
    return wiring


def _name(entry: _Entry, key: str, path: str) -> str:
    value = entry.get(key)
    if isinstance(value, list):  # a tuple, in networkx
        return "-".join(map(str, value))
    if not isinstance(value, str | int) or value == "":
        raise InputError(f"{path}.{key}", "is missing, or is not a name", "Write text or a whole number", value)
    return str(value)


def _cables(graph: _Graph, names: set[str]) -> list[Cable]:
    cables = []
    for field, edges in (("links", graph.links), ("edges", graph.edges)):
        for at, edge in enumerate(edges):
            path = f"{field}[{at}]"
            one, other = _name(edge, "source", path), _name(edge, "target", path)
            for end in (one, other):
                if end not in names:
                    raise InputError(path, f"no node has the id {show(end)}", suggest(end, names, "List it"), end)
            cables.append(Cable(one, other, _gbps(edge, path)))
    if not graph.directed:
        return cables
    # A cable that is listed in each direction counts once.
    pairs = {(one, other) for one, other, _ in cables}
    return [cable for cable in cables if cable.one < cable.other or (cable.other, cable.one) not in pairs]


def _speed_key(edge: _Entry) -> str | None:
    return next((key for key in _SPEED_KEYS if edge.get(key) is not None), None)


def _gbps(edge: _Entry, path: str) -> float:
    if not (key := _speed_key(edge)):
        return UNKNOWN_GBPS
    written = _SPEED.fullmatch(str(edge[key]).strip())
    if not written or not 0 < float(written[1]) <= _FASTEST_GBPS:
        remedy = "Write gigabits a second, such as 400"
        raise InputError(f"{path}.{key}", f"{show(edge[key])} is not a link's speed", remedy, edge[key])
    return float(written[1])


def _find_hosts(wiring: Wiring, vertices: list[_Entry], names: list[str]) -> None:
    stated = [_is_host(vertex, f"nodes[{at}]") for at, vertex in enumerate(vertices)]
    if any(stated):
        is_host = list(map(bool, stated))
    elif False in stated:
        is_host = [each is None for each in stated]
    else:
        neighbours = Counter(end for pair in {frozenset(cable[:2]) for cable in wiring.cables} for end in pair)
        is_host = [neighbours[name] <= 1 for name in names]
        wiring.notes.append('No node has a "type", so those with one neighbour are taken as the hosts.')
    if any(stated) and (untyped := [name for name, each in zip(names, stated, strict=True) if each is None]):
        wiring.notes.append(f'Nodes without a "type" are taken as switches: {some(untyped)}.')
    for at, (vertex, name) in enumerate(zip(vertices, names, strict=True)):
        if is_host[at]:
            wiring.hosts[name] = _host(vertex, name, f"nodes[{at}]")


def _is_host(vertex: _Entry, path: str) -> bool | None:
    key = next((key for key in _KIND_KEYS if vertex.get(key)), None)
    if key is None:
        return any(vertex.get(key) for key in ("resources", *_GPU_KEYS)) or None
    kind = str(vertex[key]).strip().casefold()
    if kind not in _HOSTS + _SWITCHES:
        raise InputError(f"{path}.{key}", f"{show(vertex[key])} is no known kind", "Write host or switch", vertex[key])
    return kind in _HOSTS


def _host(vertex: _Entry, name: str, path: str) -> Node:
    gpus = next(({"gpu": vertex[key]} for key in _GPU_KEYS if key in vertex), {})
    fields = {key: value for key, value in vertex.items() if key in _NODE_FIELDS}
    if isinstance(resources := fields.get("resources", {}), dict):
        fields["resources"] = gpus | resources
    try:
        return read({"name": name, **fields}, Node)
    except InputError as error:
        raise placed_under(path, error) from None
