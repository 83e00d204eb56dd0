"""Resolves the wiring inside nodes: how well each GPU reaches the other GPUs and the network adapters."""

import re
from collections.abc import Sequence

from placement.models.errors import InputError
from placement.models.limits import MAX_WIRED_GPUS, require_at_most
from placement.models.request import NodeWiring
from placement.models.resolved import GPU, WHOLE, Fleet, Wiring
from placement.models.wording import placed_under, show, suggest

ITSELF = "X"
LINK_NAMES = "NV1 to NV99, PIX, PXB, PHB, NODE or SYS"

_PCIE = {"SYS": 1, "SOC": 1, "NODE": 2, "PHB": 3, "PXB": 4, "PIX": 5}
"""Older drivers write SOC for SYS."""
_NVLINKS = re.compile(r"NV([1-9][0-9]?)")
_PER_NVLINK = 10


def strength(link: str) -> int | None:
    """Of a link as nvidia-smi names it, in capitals. It ranks links, and is no bandwidth."""
    bonded = _NVLINKS.fullmatch(link)
    return _PER_NVLINK * int(bonded[1]) if bonded else _PCIE.get(link)


def resolve_wirings(stated: dict[str, NodeWiring], fleet: Fleet) -> list[Wiring | None]:
    """By node, or empty if no node has one. Raises `InputError`."""
    known = {}
    for name, written in stated.items():
        try:
            known[name] = resolve_wiring(written)
        except InputError as error:
            raise placed_under(f"cluster.wirings.{name}", error) from None
    named = [(node, entry.wiring) for node, entry in enumerate(fleet.entries) if entry.wiring is not None]
    wirings: list[Wiring | None] = [None] * len(fleet.names) if named else []
    for node, name in named:
        gpus = fleet.capacity[node].get(GPU, 0) // WHOLE
        if name not in known:
            problem, remedy = f"unknown wiring {show(name)}", suggest(name, known, "Add it to cluster.wirings")
        elif len(known[name].gpus) != gpus:
            problem = f"the node has {gpus} GPUs, and the wiring {show(name)} has {len(known[name].gpus)}"
            remedy = "Give this node a wiring of its own, or none"
        else:
            wirings[node] = known[name]
            continue
        raise InputError(f"cluster.nodes[{fleet.origins[node]}].wiring", problem, remedy, name)
    return wirings


def resolve_wiring(written: NodeWiring) -> Wiring:
    """Raises `InputError`."""
    count = len(written.gpus)
    require_at_most(MAX_WIRED_GPUS, count, "GPUs in a wiring", "gpus")
    gpus = [_row(row, count, f"gpus[{gpu}]", own=gpu) for gpu, row in enumerate(written.gpus)]
    for gpu, row in enumerate(gpus):
        for other in range(gpu):
            if row[other] != gpus[other][gpu]:
                problem = f"the link from GPU {gpu} to GPU {other} differs from the link back"
                raise InputError(f"gpus[{gpu}]", problem, "Give both the same", written.gpus[gpu])
    return Wiring(gpus, [_row(row, count, f"nics[{nic}]") for nic, row in enumerate(written.nics)])


def _row(text: str, count: int, path: str, own: int | None = None) -> Sequence[int]:
    links = text.upper().split()
    if len(links) != count:
        raise InputError(path, f"{len(links)} links are listed for {count} GPUs", "List one for each GPU", text)
    for gpu, link in enumerate(links):
        if gpu == own and link != ITSELF:
            raise InputError(path, f"GPU {gpu} has {show(link)} in its own place", f"Write {ITSELF} there", text)
        if gpu != own and strength(link) is None:
            raise InputError(path, f"{show(link)} is not a link to GPU {gpu}", f"Write {LINK_NAMES}", text)
    return [strength(link) or 0 for link in links]
