"""Reads the cluster models of NVIDIA's Topograph: a tree of switches, and blocks of nodes on its leaves."""

from msgspec import Struct

from placement.formats.fabric.wiring import Cable, Wiring
from placement.formats.files import File
from placement.formats.topology_labels import TOPOGRAPH_ACCELERATOR
from placement.models.decoding import read_text
from placement.models.errors import InputError
from placement.models.hostlist import HostList
from placement.models.limits import MAX_NODES, require_at_most
from placement.models.request import Node
from placement.models.wording import show

_ANNOTATED_LEVELS = {
    "accelerator.topology.test/domain": TOPOGRAPH_ACCELERATOR,
    "accelerator.topology.test/sub-domain": "accelerator.topograph.run/sub-domain",
}


class _Labelled(Struct, forbid_unknown_fields=True, kw_only=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str | int] = {}

    def all_labels(self) -> dict[str, str]:
        return {_ANNOTATED_LEVELS.get(key, key): str(value) for key, value in self.annotations.items()} | self.labels


class _Switch(_Labelled, kw_only=True):
    switches: list[str] = []


class _Block(_Labelled, kw_only=True):
    nodes: list[str | int]
    switch: str | None = None


class _Model(Struct, forbid_unknown_fields=True):
    blocks: list[_Block]
    switches: dict[str, _Switch] = {}


def read_topograph(file: File) -> Wiring:
    """A node has the labels of its block and of the switches above it."""
    with file.named_in_errors():
        model = read_text(file.content, _Model)
        wiring = Wiring()
        wiring.cables = [Cable(child, name) for name, switch in model.switches.items() for child in switch.switches]
        parents = {child: parent for child, parent, _ in wiring.cables}
        for at, block in enumerate(model.blocks):
            labels = _inherited(block.switch, model, parents) | block.all_labels()
            for hosts in (HostList(str(written)) for written in block.nodes):
                require_at_most(MAX_NODES, len(wiring.hosts) + hosts.count(), "nodes", f"blocks[{at}].nodes")
                for name in hosts.names():
                    if name in wiring.hosts:
                        raise InputError(f"blocks[{at}].nodes", f"{show(name)} is listed twice", "Keep one", name)
                    wiring.hosts[name] = Node(name=name, resources={}, labels=labels)
                    if block.switch:
                        wiring.cables.append(Cable(name, block.switch))
    return wiring


def _inherited(switch: str | None, model: _Model, parents: dict[str, str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    seen = set()
    while switch is not None:
        if switch in seen:
            raise InputError("switches", f"{show(switch)} lies below itself", "Make the switches a tree", switch)
        seen.add(switch)
        labels = model.switches.get(switch, _Switch()).all_labels() | labels
        switch = parents.get(switch)
    return labels
