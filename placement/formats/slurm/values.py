"""The small languages in Slurm's fields. Each reader raises `ValueError` for text that it cannot understand."""

import re
from collections.abc import Iterable
from datetime import datetime

from placement.formats.slurm.records import Gres
from placement.models.hostlist import HostList
from placement.models.limits import MAX_NODES
from placement.models.wording import show

_UNLIMITED = frozenset({"", "UNLIMITED", "INFINITE", "NONE", "PARTITION_LIMIT", "NOT_SET", "-1"})
_AMOUNT = re.compile(r"(\d{1,18}(?:\.\d+)?)([KMGTP]?)", re.IGNORECASE)
_DURATION = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?")
_GRES = re.compile(r"([^,()]+)((?:\([^()]*\))*)")
_DEVICES = re.compile(r"IDX:(\d[\d,-]*)")


def stated(text: str) -> str:
    """The text, or nothing where it is one of Slurm's ways to say nothing."""
    return "" if text in ("(null)", "N/A", "None", "Unknown", "None assigned") else text


def hosts(text: str) -> list[str]:
    if not stated(text):
        return []
    listed = HostList(text)
    if listed.count() > MAX_NODES:
        raise ValueError(f"{show(text)} names more than {MAX_NODES:,} nodes")
    return listed.names()


def words(text: str) -> frozenset[str]:
    return frozenset(filter(None, stated(text).split(",")))


def whole(text: str) -> int:
    """0 where there is no number."""
    if stated(text) in ("", "*"):
        return 0
    if not re.fullmatch(r"\d{1,18}", text):
        raise ValueError(f"{show(text)} is not a whole number")
    return int(text)


def mebibytes(text: str) -> int:
    if not (found := _AMOUNT.fullmatch(text or "0")):
        raise ValueError(f"{show(text)} is not an amount of memory in MiB, or with K, M, G or T")
    return round(float(found[1]) * 1024.0 ** ("KMGTP".index(found[2].upper() or "M") - 1))


def seconds(text: str) -> float | None:
    """Of minutes, minutes:seconds, hours:minutes:seconds or days-hours[:minutes[:seconds]]. None for no limit."""
    if text.upper() in _UNLIMITED:
        return None
    if not (found := _DURATION.fullmatch(text)):
        raise ValueError(f"{show(text)} is not a time limit")
    days, first, second, third = (int(part or 0) for part in found.groups())
    if found[1] or found[4]:
        return days * 86400 + first * 3600 + second * 60 + third
    return first * 60 + second


def moment(text: str) -> float:
    """0 where there is none. Slurm prints local time, so it is read as such."""
    if not stated(text):
        return 0.0
    return float(text) if text.isdecimal() else datetime.fromisoformat(text).timestamp()


def gres(text: str) -> tuple[Gres, ...]:
    """Reads `gpu`, `gpu:8`, `gres:gpu:h100:8`, `gres/gpu=2` and `gpu:h100:2(IDX:0,3)`."""
    entries = []
    for entry, detail in _GRES.findall(stated(text).replace(":(null)", "")):
        name, *rest = re.split("[:=]", re.sub("^gres[:/]", "", entry.strip()))
        if "no_consume" in rest or name in ("cpu", "mem"):
            continue
        count = _AMOUNT.fullmatch(rest[-1]) if rest else None
        amount = int(float(count[1]) * 1024 ** " KMGTP".index(count[2].upper() or " ")) if count else 1
        indices = _DEVICES.search(detail)
        devices = tuple(map(int, hosts(f"[{indices[1]}]"))) if indices else ()
        entries.append(Gres(name, rest[0] if len(rest) > bool(count) else "", amount, devices))
    return tuple(entries)


def gpu_count(entries: Iterable[Gres]) -> int:
    return sum(entry.amount for entry in entries if entry.name == "gpu")


def gpu_devices(entries: Iterable[Gres]) -> tuple[int, ...]:
    return tuple(device for entry in entries if entry.name == "gpu" for device in entry.devices)


def gpu_models(entries: Iterable[Gres]) -> list[str]:
    return sorted({entry.model for entry in entries if entry.name == "gpu" and entry.model})


def tres(text: str) -> dict[str, str]:
    """Reads `cpu=8,mem=64G,gres/gpu=2`."""
    return {name: value for name, _, value in (entry.partition("=") for entry in text.split(","))}


def oddities(*, array: bool, heterogeneous: bool, node_range: bool, licenses: bool, contiguous: bool) -> list[str]:
    found = {
        "a job array": array,
        "several components": heterogeneous,
        "a range of node counts": node_range,
        "licenses": licenses,
        "contiguous nodes": contiguous,
    }
    return [oddity for oddity, present in found.items() if present]
