"""Reads what `ibnetdiscover` prints about an InfiniBand fabric."""

import re
from collections import Counter
from typing import NamedTuple

from placement.formats.fabric.wiring import UNKNOWN_GBPS, Cable, Wiring
from placement.formats.files import File
from placement.formats.imported import some
from placement.models.errors import InputError
from placement.models.request import Node

_DEVICE = re.compile(r'(Switch|Ca|Hca|Rt)\s+\d+\s+"([^"]+)"(?:\s*#\s*"(.*)")?', re.IGNORECASE)
_PORT = re.compile(r'\[(\d+)\][^"]*"([^"]+)"\s*\[(\d+)\](.*)')
_RATE = re.compile(r"\b(\d{1,2})x([A-Z]DR(?:10)?)\b")
_MANAGED_SWITCH = re.compile(r"MF\d+;([^:]+):")
_HOST = re.compile(r"[\w.-]+")
# What an adapter calls itself until its host names it.
_FACTORY_NAME = re.compile(r"MT\d+ |localhost\b|.*(Mellanox Technologies|ConnectX|InfiniHost)", re.IGNORECASE)
_INSIDE_A_SWITCH = "Aggregation Node"
# Data rates, after encoding.
_LANE_GBPS = {"SDR": 2, "DDR": 4, "QDR": 8, "FDR10": 10, "FDR": 13.64, "EDR": 25, "HDR": 50, "NDR": 100, "XDR": 200}


class _Device(NamedTuple):
    kind: str
    description: str


class _Link(NamedTuple):
    line: int
    cable: Cable


def read_ibnetdiscover(file: File) -> Wiring:
    """An adapter belongs to the host that the first word of its description names."""
    devices, links = _parse(file)
    if not links:
        raise InputError(
            file.name, "lists no InfiniBand links", "Save the output of ibnetdiscover, run without options"
        )
    for line, cable in links:
        if cable.other not in devices:
            problem = f"leads to {cable.other}, which the file does not describe"
            raise InputError(f"{file.name}, line {line}", problem, "Name the complete output of ibnetdiscover")
    adapters = {
        guid: device.description
        for guid, device in devices.items()
        if device.kind in ("ca", "hca") and _INSIDE_A_SWITCH not in device.description
    }
    hosts = {guid: host for guid, description in adapters.items() if (host := _host(description))}
    names = hosts | _switch_names(devices, set(hosts.values()))
    wiring = Wiring({host: Node(name=host, resources={}) for host in sorted(hosts.values())})
    wiring.cables = [
        Cable(names[one], names[other], gbps) for _, (one, other, gbps) in links if one in names and other in names
    ]
    if unnamed := sorted(adapters.keys() - hosts.keys()):
        wiring.notes.append(
            f"Adapters that name no host are left out: {some(unnamed)}. "
            "Run rdma-ndd on their hosts, or give ibnetdiscover a --node-name-map."
        )
    if routers := [guid for guid, device in devices.items() if device.kind == "rt"]:
        wiring.notes.append(f"Routers to other subnets are left out: {some(routers)}.")
    return wiring


def _parse(file: File) -> tuple[dict[str, _Device], list[_Link]]:
    devices: dict[str, _Device] = {}
    links: dict[frozenset[tuple[str, str]], _Link] = {}
    guid = None
    for number, line in enumerate(map(str.strip, file.text().splitlines()), start=1):
        if device := _DEVICE.match(line):
            guid = device[2]
            devices[guid] = _Device(device[1].lower(), (device[3] or "").strip())
        elif guid and (port := _PORT.match(line)):
            rate = _RATE.search(port[4].rpartition('"')[2])
            gbps = int(rate[1]) * _LANE_GBPS.get(rate[2], UNKNOWN_GBPS) if rate and int(rate[1]) else UNKNOWN_GBPS
            # Each cable is listed from both of its ends.
            ends = frozenset([(guid, port[1]), (port[2], port[3])])
            links.setdefault(ends, _Link(number, Cable(guid, port[2], gbps)))
        elif re.match(r"\[\d+\]", line):
            remedy = "Name the output of ibnetdiscover as it was printed"
            raise InputError(f"{file.name}, line {number}", "is not a port of a switch or an adapter", remedy, line)
    return devices, list(links.values())


def _host(description: str) -> str | None:
    word = description.partition(" ")[0]
    return word if _HOST.fullmatch(word) and not _FACTORY_NAME.match(description) else None


def _switch_names(devices: dict[str, _Device], hosts: set[str]) -> dict[str, str]:
    """Unmanaged switches all have one description, and the chips of a chassis one name. Those go by their GUID."""
    names = {
        guid: managed[1] if (managed := _MANAGED_SWITCH.match(description)) else description
        for guid, (kind, description) in devices.items()
        if kind == "switch"
    }
    uses = Counter([*names.values(), *hosts])
    return {guid: name if name and uses[name] == 1 else guid for guid, name in names.items()}
