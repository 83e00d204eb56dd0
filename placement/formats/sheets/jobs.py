"""Rows that describe waiting jobs."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from placement.formats.imported import some
from placement.formats.sheets.columns import RESOURCES, Column, amount, items, seconds
from placement.formats.sheets.sheet import Sheet
from placement.formats.table import Row, column_name
from placement.models.limits import MAX_TASKS
from placement.models.quantities import show_amount, thousandths
from placement.models.request import Job, Prefer, Quantity, Role, Training
from placement.models.resolved import NODE, WHOLE

LargestNodes = Mapping[str, int]
"""By GPU model in lower case: the most GPUs on one node."""


def job_of(sheet: Sheet, row: Row, largest: LargestNodes, levels: list[str]) -> Job:
    filled = sheet.filled(row)
    fields: dict[str, Any] = {}
    for field, column in filled.items():
        cell = row.text(column.heading)
        level = cell if cell in levels else column_name(cell)
        if field == "priority":
            if not re.fullmatch(r"[+-]?[0-9]{1,18}([.,]0{1,2})?", cell):
                raise row.error(column.heading, f"{cell!r} is not a whole number", "Write one; the higher wins")
            fields[field] = int(re.split("[.,]", cell)[0])
        elif field == "weight":
            fields[field] = row.number(column.heading, positive=True)
        elif field == "within":
            fields[field] = level
        elif field == "prefer":
            fields[field] = Prefer(within=level)
        elif field in ("duration_s", "waited_s"):
            fields[field] = float(seconds(row, column))
    role = _role(row, filled, largest)
    return Job(name=sheet.name(row), roles=[role], training=_training(row, filled), **fields)


def assumptions(sheet: Sheet, jobs: list[Job]) -> Iterator[str]:
    gangs = [(job.name, sheet.filled(row)) for job, row in zip(jobs, sheet.rows, strict=True) if job.roles[0].count > 1]
    unsaid = [column.heading for field, column in sheet.columns.items() if field in RESOURCES and column.total is None]
    if unsaid and any("count" in filled for _, filled in gangs):
        yield f"{sheet.file}: {', '.join(unsaid)} are taken as each task's. For a job's, write total_{unsaid[0]}."
    if split := [name for name, filled in gangs if "count" not in filled]:
        yield f"{sheet.file}: jobs that state no number of workers are split evenly to fit a node: {some(split)}."
    if sheet.others:
        yield f"{sheet.file}: these columns are not read: {', '.join(sheet.others)}."


def _role(row: Row, filled: dict[str, Column], largest: LargestNodes) -> Role:
    lists = {field: items(row.text(filled[field].heading)) for field in ("gpu_model", "tolerations") if field in filled}
    models = [model for model in lists.get("gpu_model", []) if model.casefold() != "any"]
    most = max((largest.get(model.casefold(), 0) for model in models), default=0) or max(largest.values(), default=0)
    resources = {field: amount(row, filled[field]) for field in RESOURCES if field in filled}
    gpus, counted = float(resources.get("gpu", 0)), filled.get("count")
    if counted:
        count = row.whole(counted.heading, least=1)
        if count > 1 and gpus > most > 0 and filled["gpu"].total is None:
            problem = f"{gpus:g} GPUs could be the whole job's, since no node has so many for one task"
            raise row.error(filled["gpu"].heading, problem, "Head the column total_gpus or gpus_per_worker")
    elif gpus > most > 0 and gpus.is_integer() and filled["gpu"].total is not False:
        count = int(gpus) // max(each for each in range(1, most + 1) if gpus % each == 0)
    else:
        count = 1
    for field in resources:
        if 1 < count <= MAX_TASKS and (filled[field].total or (filled[field].total is None and not counted)):
            resources[field] = _share(row, filled[field], resources[field], count)
    return Role(
        count=count,
        resources=resources,
        gpu_models=models,
        tolerations=lists.get("tolerations", []),
        max_per={NODE: 1} if counted and counted.field == "nodes" else {},
    )


def _share(row: Row, column: Column, total: Quantity, count: int) -> Quantity:
    if column.field == "gpu" and thousandths(total) % (count * WHOLE):
        problem = f"{total} GPUs do not divide among {count} tasks"
        raise row.error(column.heading, problem, "Give each task the same whole number")
    each = math.ceil(thousandths(total) / count) if thousandths(total) % count else thousandths(total) // count
    return int(shown) if (shown := show_amount(each)).isdigit() else shown


def _training(row: Row, filled: dict[str, Column]) -> Training | None:
    stated = [filled[field] for field in ("compute_s", "bytes_per_step", "pattern") if field in filled]
    if not stated:
        return None
    if "compute_s" not in filled or "bytes_per_step" not in filled:
        raise row.error(stated[0].heading, "describes only part of a step", "Give both compute_s and bytes_per_step")
    pattern: Any = column_name(row.text(filled["pattern"].heading)) if "pattern" in filled else "ring"
    compute_s, size = seconds(row, filled["compute_s"]), amount(row, filled["bytes_per_step"])
    return Training(compute_s=compute_s, bytes_per_step=size, pattern=pattern)
