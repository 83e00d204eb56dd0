"""The matrix that `nvidia-smi topo -m` prints, and the nodes that it describes."""

import re
from collections.abc import Iterator, Sequence
from itertools import count, groupby, takewhile
from pathlib import PurePath

from msgspec.structs import replace

from placement.formats.files import File
from placement.formats.hostlist import compress
from placement.formats.imported import Imported, some
from placement.models.decoding import read
from placement.models.errors import InputError
from placement.models.fleet import resolve_fleet
from placement.models.hostlist import HostList
from placement.models.limits import MAX_NODES, require_at_most
from placement.models.request import Node, NodeWiring, Request
from placement.models.resolved import GPU, WHOLE, Fleet
from placement.models.wirings import ITSELF, LINK_NAMES, resolve_wiring, strength
from placement.models.wording import placed_under, show, suggest

# Pasted text often keeps a colour code without its escape character, or with a stand-in for it.
_COLOUR = re.compile(r"(?:\x1b|\^\[|\ufffd|\u241b)?\[[0-9;]*m")
_WORD = re.compile(r'[^\s|,;"]+')
_GPU = re.compile(r"GPU[0-9]+")
_AFTER_DEVICES = ("CPU", "NUMA", "GPU")
_WHOLE_OUTPUT = "Save all that `nvidia-smi topo -m` prints, with its lines unbroken"

_Line = tuple[int, list[str]]
"""Its number, and its words from the name of its row, or of its first column."""


def read_matrix(file: File) -> NodeWiring:
    """Whatever stands around the matrix is passed over: a prompt, the legend, or a log's prefix on each line."""
    lines = list(_lines(file))
    headers = [at for at, (_, words) in enumerate(lines) if _is_header(words, lines[at + 1 : at + 2])]
    if not headers:
        raise InputError(file.name, "has no matrix under a header that starts with GPU0", _WHOLE_OUTPUT)
    # Reports often have the matrix of `topo -p2p` as well, whose cells name no links.
    headers = [at for at in headers if any(map(strength, lines[at + 1][1]))] or headers
    first = _matrix(file.name, lines, headers[0])
    for at in headers[1:]:
        if _matrix(file.name, lines, at) != first:
            problem = "starts a second matrix, which differs from the first"
            raise InputError(f"{file.name}, line {lines[at][0]}", problem, "Give each kind of node its own file")
    with file.named_in_errors():
        resolve_wiring(first)
    return first


def _lines(file: File) -> Iterator[_Line]:
    for number, line in enumerate(file.text().splitlines(), start=1):
        words = _WORD.findall(_COLOUR.sub("", line).upper())
        # A host's name in a prefix may look like a GPU's, but a row has no second name and a header starts at 0.
        if starts := [at for at, word in enumerate(words) if _GPU.fullmatch(word)]:
            start = starts[-1] if ITSELF in words or "GPU0" not in words else words.index("GPU0")
            yield number, words[start:]


def _is_header(words: list[str], below: list[_Line]) -> bool:
    return words[0] == "GPU0" and words[1:2] != [ITSELF] and any(row[:2] == ["GPU0", ITSELF] for _, row in below)


def _matrix(name: str, lines: list[_Line], at: int) -> NodeWiring:
    line, header = lines[at]
    columns = list(takewhile(lambda word: word not in _AFTER_DEVICES, header))
    gpus = list(filter(_GPU.fullmatch, columns))
    if columns[: len(gpus)] != [f"GPU{number}" for number in range(len(gpus))]:
        raise InputError(f"{name}, line {line}", "does not list the GPUs in order, from 0", _WHOLE_OUTPUT)
    rows = []
    for number, gpu in enumerate(gpus, start=at + 1):
        if number == len(lines) or lines[number][1][0] != gpu:
            raise InputError(f"{name}, line {line}", f"has no row for {gpu} after this line", _WHOLE_OUTPUT)
        line, (_, *links) = lines[number]
        if len(links) < len(columns):
            raise InputError(f"{name}, line {line}", f"has no link to {columns[len(links)]}", _WHOLE_OUTPUT)
        for column, link in zip(columns, links, strict=False):
            if column != gpu and strength(link) is None:
                problem = f"{show(link)} under {column} is none of {LINK_NAMES}"
                raise InputError(f"{name}, line {line}", problem, _WHOLE_OUTPUT, link)
        if any(map(strength, links[len(columns) :])):
            raise InputError(f"{name}, line {line}", "has more links than the header has devices", _WHOLE_OUTPUT)
        rows.append(links[: len(columns)])
    by_column = [" ".join(links) for links in zip(*rows, strict=True)]
    return NodeWiring(gpus=[" ".join(row[: len(gpus)]) for row in rows], nics=by_column[len(gpus) :])


def attach_wirings(files: Sequence[File], base: Request, nodes: str | None = None) -> Imported:
    """A file describes `nodes`, else the node that it is named after, else all that have as many GPUs and no wiring."""
    if nodes is not None and len(files) > 1:
        raise InputError("--nodes", "goes with one file", "Import one file at a time, or name each after its node")
    fleet, wirings, notes = resolve_fleet(base.cluster), dict(base.cluster.wirings), list[str]()
    wiring_of = [entry.wiring for entry in fleet.entries]
    for file in files:
        wiring, stem = read_matrix(file), "stdin" if file.name == "-" else PurePath(file.name).stem
        if nodes is not None:
            chosen = _listed(fleet, nodes)
        elif stem in fleet.index:
            chosen = [fleet.index[stem]]
        elif len(files) == 1:
            chosen = _alike(fleet, file, len(wiring.gpus))
            names = some([fleet.names[node] for node in chosen])
            notes.append(f"{file.name} is taken to describe {names}. --nodes chooses others.")
        else:
            raise InputError(file.name, "is not named after a node", "Rename it, or import it alone with --nodes")
        name = _name_among(wirings, wiring, stem)
        wirings[name] = wiring
        for node in chosen:
            if _gpus(fleet, node) != len(wiring.gpus):
                problem = f"has {len(wiring.gpus)} GPUs, and node {show(fleet.names[node])} has {_gpus(fleet, node)}"
                raise InputError(file.name, problem, "Run nvidia-smi on that node, outside any container")
            wiring_of[node] = name
    if bare := [name for node, name in enumerate(fleet.names) if wiring_of[node] is None and _gpus(fleet, node) > 1]:
        notes.append(f"Nodes without a wiring get their lowest free devices: {some(bare)}.")
    used = set(wiring_of)
    wirings = {name: wiring for name, wiring in wirings.items() if name in used}
    cluster = replace(base.cluster, nodes=list(_entries(fleet, wiring_of)), wirings=wirings)
    return Imported(read(replace(base, cluster=cluster), Request), notes)


def _gpus(fleet: Fleet, node: int) -> int:
    return fleet.capacity[node].get(GPU, 0) // WHOLE


def _listed(fleet: Fleet, text: str) -> list[int]:
    try:
        hosts = HostList(text)
        require_at_most(MAX_NODES, hosts.count(), "nodes", "")
        for name in (names := hosts.names()):
            if name not in fleet.index:
                raise InputError("", f"the cluster has no node {show(name)}", suggest(name, fleet.index), name)
    except InputError as error:
        raise placed_under("--nodes", error) from None
    return [fleet.index[name] for name in names]


def _alike(fleet: Fleet, file: File, gpus: int) -> list[int]:
    chosen = [node for node, entry in enumerate(fleet.entries) if entry.wiring is None and _gpus(fleet, node) == gpus]
    if not chosen:
        raise InputError(file.name, f"has {gpus} GPUs, as no node without a wiring does", "Name nodes with --nodes")
    if len(models := {fleet.models[node] or "none" for node in chosen}) > 1:
        problem = f"could describe nodes of several GPU models ({some(sorted(models))})"
        raise InputError(file.name, problem, "Say which with --nodes")
    return chosen


def _name_among(wirings: dict[str, NodeWiring], wiring: NodeWiring, stem: str) -> str:
    """That of an equal wiring, or else a new one."""
    equal = next((name for name, other in wirings.items() if other == wiring), None)
    return equal or next(name for n in count(1) if (name := f"{stem}-{n}" if n > 1 else stem) not in wirings)


def _entries(fleet: Fleet, wiring_of: list[str | None]) -> Iterator[Node]:
    """A host list is cut only where its nodes' wirings differ."""
    for _, members in groupby(range(len(fleet.names)), fleet.origins.__getitem__):
        runs = [(wiring, list(nodes)) for wiring, nodes in groupby(members, wiring_of.__getitem__)]
        for wiring, nodes in runs:
            entry = fleet.entries[nodes[0]]
            name = entry.name if len(runs) == 1 else compress(fleet.names[node] for node in nodes)
            yield replace(entry, name=name, wiring=wiring)
