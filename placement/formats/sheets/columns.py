"""The many ways in which people head a column and fill its cells."""

import re
from dataclasses import dataclass, replace
from functools import cache

from placement.formats.table import Row
from placement.models.errors import InputError
from placement.models.quantities import thousandths
from placement.models.request import Quantity
from placement.models.wording import show

_SPELLINGS = {
    "node": "node node_name nodename host hostname host_name server machine nodelist",
    "job": "job job_name jobname job_id jobid workload",
    "name": "name",
    "gpu": "gpu gpus nvidia_com_gpu amd_com_gpu ngpus accelerators",
    "cpu": "cpu cpus cores cpu_cores vcpu vcpus ncpus",
    "memory": "memory mem ram",
    "gpu_model": "gpu_model gpu_models gpu_type gpu_product",
    "count": "count quantity qty workers tasks replicas pods",
    "nodes": "nodes hosts nnodes",
    "used_gpu": "used_gpu used_gpus gpu_used gpus_used gpus_in_use",
    "schedulable": "schedulable state status",
    "taints": "taint taints",
    "cost_per_hour": "cost_per_hour price_per_hour hourly_cost",
    "uplink_gbps": "uplink_gbps",
    "priority": "priority prio",
    "weight": "weight",
    "within": "within",
    "prefer": "prefer",
    "tolerations": "toleration tolerations",
    "duration_s": "duration runtime run_time walltime time_limit",
    "waited_s": "waited",
    "compute_s": "compute",
    "bytes_per_step": "bytes_per_step",
    "pattern": "pattern",
}
_FIELD_OF = {spelling: field for field, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_SECONDS = {
    spelling: seconds
    for seconds, spellings in [
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
    ]
    for spelling in spellings.split()
}
_HEADING = re.compile(
    r"(?P<total>total_)?(?P<counted>(?:num_|number_|no_)?of_|num_)?(?P<stem>.+?)(?P<tally>_count)?(?P<also>_total)?"
    rf"(?P<each>_(?:per_)?(?:worker|task|pod|replica|node|host))?(?:_(?:in_)?(?P<unit>[kmgt]i?b|[kmgt]i|{'|'.join(_SECONDS)}))?"
)
_AMOUNT = re.compile(r"([0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?)\s*([A-Za-z]*)")
_CLOCK = re.compile(r"(?:([0-9]{1,5})-)?([0-9]{1,6}):([0-5][0-9]):([0-5][0-9])")
_SIZES, _TIMES = ("memory", "bytes_per_step"), ("duration_s", "waited_s", "compute_s")
RESOURCES = "gpu", "cpu", "memory"
# No machine or model is smaller, so a smaller number lacks its unit.
_FEWEST_BYTES = 10**7


@dataclass(frozen=True)
class Column:
    """`total` is whether its heading says "in all" or "for each task", if it says either."""

    heading: str
    field: str
    unit: str = ""
    total: bool | None = None


@cache
def recognise(heading: str) -> Column | None:
    words = "_".join(re.findall(r"[^\W_]+", heading))
    if words in _FIELD_OF:
        return Column(heading, _FIELD_OF[words])
    if not (parts := _HEADING.fullmatch(words)) or not (field := _FIELD_OF.get(parts["stem"])):
        return None
    unit, total, each = parts["unit"] or "", parts["total"] or parts["also"], parts["each"]
    if parts["counted"] or parts["tally"]:
        field = "nodes" if field == "node" else field
        if field not in (*RESOURCES, "count", "nodes"):
            return None
    if (unit and field not in (_TIMES if unit in _SECONDS else _SIZES)) or (each and field not in RESOURCES):
        return None
    return Column(heading, field, unit, False if each else True if total else None)


def amount(row: Row, column: Column) -> Quantity:
    """A number, or a quantity with the unit of its cell or else of its heading."""
    number, unit = _number_and_unit(row, column)
    plain = int(number) if number.is_integer() else number
    if column.field in _SIZES and not unit and 0 < number < _FEWEST_BYTES:
        remedy = f"Write {plain} GB or {plain} MiB, or put the unit in the heading"
        raise row.error(column.heading, f"{row.text(column.heading)!r} has no unit", remedy)
    if unit and column.field not in _SIZES and (column.field, unit) != ("cpu", "m"):
        raise row.error(column.heading, f"{row.text(column.heading)!r} is not a plain number", "Leave out the unit")
    # Nobody means thousandths of a byte.
    quantity = f"{plain}{unit.upper().replace('I', 'i') if column.field in _SIZES else unit}" if unit else plain
    try:
        thousandths(quantity)
    except InputError as error:
        raise row.error(column.heading, error.problem, error.remedy) from None
    return quantity


def seconds(row: Row, column: Column) -> float:
    cell, remedy = row.text(column.heading), "Write it like 90 min, 1.5 h or 01:30:00"
    if clock := _CLOCK.fullmatch(cell):
        return sum(int(part or 0) * size for part, size in zip(clock.groups(), (86400, 3600, 60, 1), strict=True))
    if not _AMOUNT.fullmatch(cell):
        raise row.error(column.heading, f"{cell!r} is not a length of time with one meaning", remedy)
    number, unit = _number_and_unit(row, column)
    if number and unit.lower() not in _SECONDS:
        raise row.error(column.heading, f"{cell!r} has no unit of time", remedy)
    return number * _SECONDS.get(unit.lower(), 1)


def items(cell: str) -> list[str]:
    return [item.strip() for item in re.split(r"[,;|]", cell) if item.strip()]


def _number_and_unit(row: Row, column: Column) -> tuple[float, str]:
    if not (written := _AMOUNT.fullmatch(row.text(column.heading))):
        remedy = "Write an amount such as 512 GB" if column.field in _SIZES else "Write a number, or leave it empty"
        raise row.error(column.heading, f"{show(row.text(column.heading))} is not an amount", remedy)
    return replace(row, cells={column.heading: written[1]}).number(column.heading), written[2] or column.unit
