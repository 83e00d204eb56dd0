"""Tables of measured step times, such as Pollux's placements.csv and scalability.csv."""

import re
from typing import NamedTuple

from placement.formats.files import File
from placement.formats.imported import some
from placement.formats.table import Row, read_free_table
from placement.models.errors import InputError
from placement.models.limits import MAX_GPUS_PER_NODE, MAX_NODES, MAX_TASKS, require_at_most
from placement.models.request import MeasuredStep

_HEADINGS = {
    "placement": "placement",
    "gpus_per_node": "gpus_per_node",
    "nodes": "nodes num_nodes",
    "gpus": "gpus num_gpus num_replicas",
    "seconds": "step_s step_time step_time_s",
    "milliseconds": "step_ms step_time_ms",
    "batch": "batch batch_size local_bsz local_batch local_batch_size",
    "gpu_model": "gpu_model gpu_type",
}
_FIELD_OF = {heading: field for field, headings in _HEADINGS.items() for heading in headings.split()}
_COUNTS = re.compile(r"[0-9]{1,4}(\s*[+,;\s]\s*[0-9]{1,4})*")
_THOUSANDS = re.compile(r"[0-9]{1,3}([,\s][0-9]{3})+")
_HOW_TO_PLACE = "Write each node's GPUs, as in 4+4+2"


class StepTimes(NamedTuple):
    by_batch: dict[int | None, list[MeasuredStep]]
    """Ascending. A table without batch sizes has the one key None."""
    notes: list[str]


def read_step_times(file: File) -> StepTimes:
    headings, rows = read_free_table(file, lambda heading: _field(heading) is not None)
    columns = _columns(file, headings)
    by_batch: dict[int | None, list[MeasuredStep]] = {}
    notes, nodes = dict[str, str](), 0
    for row in rows:
        gpus = _gpus_per_node(row, columns)
        require_at_most(MAX_TASKS, nodes := nodes + len(gpus), "nodes in all rows", file.name)
        if len(gpus) > 1 and "placement" in columns and (cell := _cell(row, columns["placement"])).isdecimal():
            notes.setdefault("digits", f"Each digit of a placement is a node: {cell} is {'+'.join(cell)} GPUs.")
        time, per_second = (columns["seconds"], 1) if "seconds" in columns else (columns["milliseconds"], 1000)
        if not 1e-6 <= (step_s := row.number(time, positive=True) / per_second) <= 1e9:
            raise row.error(time, f"{step_s:g} s is no step's time", "Write the time of one step")
        model = row.text(columns["gpu_model"]) if "gpu_model" in columns else None
        batch = row.whole(columns["batch"], least=1) if "batch" in columns else None
        by_batch.setdefault(batch, []).append(MeasuredStep(gpus_per_node=gpus, step_s=step_s, gpu_model=model))
    if unread := [heading for heading in headings if heading not in columns.values()]:
        notes["unread"] = f"These columns are not read, so rows that differ in them count as one job: {some(unread)}."
    return StepTimes(dict(sorted(by_batch.items())), list(notes.values()))


def _field(heading: str) -> str | None:
    return _FIELD_OF.get("_".join(re.findall(r"[^\W_]+", heading)))


def _columns(file: File, headings: list[str]) -> dict[str, str]:
    """The heading of each field that is read."""
    columns: dict[str, str] = {}
    for heading in headings:
        if (field := _field(heading)) and columns.setdefault(field, heading) != heading:
            raise InputError(file.name, f"has both {columns[field]} and {heading}", "Keep only one")
    time = next((field for field in ("seconds", "milliseconds") if field in columns), None)
    if time is None:
        raise InputError(file.name, "has no column of step times", "Head it step_s, or step_ms")
    ways = (["placement"], ["gpus_per_node", "nodes"], ["gpus_per_node", "gpus"], ["gpus_per_node"], ["gpus", "nodes"])
    place = next((way for way in ways if columns.keys() >= set(way)), None)
    if place is None:
        raise InputError(file.name, "has no column of placements", "Give it gpus_per_node, or both nodes and gpus")
    return {field: columns[field] for field in (time, *place, "batch", "gpu_model") if field in columns}


def _gpus_per_node(row: Row, columns: dict[str, str]) -> list[int]:
    if "placement" in columns:
        return _counts(row, columns["placement"], by_digit=True)
    if "gpus_per_node" not in columns:
        gpus, nodes = row.whole(columns["gpus"], least=1), row.whole(columns["nodes"], least=1)
        if not nodes <= min(gpus, MAX_NODES) or gpus > nodes * MAX_GPUS_PER_NODE:
            raise row.error(columns["gpus"], f"{gpus} GPUs cannot lie on {nodes} nodes", "Write the job's GPUs in all")
        return [gpus // nodes + (node < gpus % nodes) for node in range(nodes)]
    counts = _counts(row, columns["gpus_per_node"], by_digit=False)
    for field, stated in (("nodes", len(counts)), ("gpus", sum(counts))):
        if field in columns:
            times, rest = divmod(row.whole(columns[field], least=1), stated)
            if rest or times > (MAX_NODES if len(counts) == 1 else 1):
                raise row.error(columns[field], f"does not agree with {columns['gpus_per_node']}", _HOW_TO_PLACE)
            counts *= times
    return counts


def _cell(row: Row, column: str) -> str:
    """Without the brackets of a list, or the decimal that a spreadsheet gave a number."""
    return row.text(column).strip("[]() ").removesuffix(".0")


def _counts(row: Row, column: str, *, by_digit: bool) -> list[int]:
    cell = _cell(row, column)
    if by_digit and cell.isascii() and cell.isdecimal():
        counts = list(map(int, cell))
    elif _COUNTS.fullmatch(cell) and not _THOUSANDS.fullmatch(cell):
        counts = list(map(int, re.findall("[0-9]+", cell)))
    else:
        raise row.error(column, f"{cell!r} is not a placement with one meaning", _HOW_TO_PLACE)
    if not 1 <= min(counts) <= max(counts) <= MAX_GPUS_PER_NODE:
        problem = f"{cell!r} gives a node no GPU, or more than {MAX_GPUS_PER_NODE:,}"
        raise row.error(column, problem, f"{_HOW_TO_PLACE}, under the heading gpus_per_node")
    return counts
