"""One CSV file: whether it lists nodes or jobs, and what its columns mean."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

from placement.formats.files import File
from placement.formats.imported import some
from placement.formats.sheets.columns import RESOURCES, Column, recognise
from placement.formats.table import Row, read_free_table
from placement.models.errors import InputError

LEVELS = "region", "zone", "datacenter", "core", "superpod", "spine", "pod", "block", "row", "leaf", "switch", "rack"
"""Headings that are taken as levels, in their usual order."""

_SHARED = {"name", "count", "nodes", "gpu_model", *RESOURCES}
_OWN = {
    "node": {"used_gpu", "schedulable", "taints", "cost_per_hour", "uplink_gbps"},
    "job": {"priority", "weight", "within", "prefer", "tolerations", "duration_s", "waited_s"}
    | {"compute_s", "bytes_per_step", "pattern"},
}


@dataclass
class Sheet:
    file: str
    kind: str
    """`node` or `job`."""
    rows: list[Row]
    columns: dict[str, Column]
    """By field."""
    others: list[str]
    """The headings that stand for no field."""

    def filled(self, row: Row) -> dict[str, Column]:
        return {field: column for field, column in self.columns.items() if row.optional(column.heading)}

    def name(self, row: Row) -> str:
        return row.text(self.columns["name"].heading)

    def gaps(self) -> Iterator[str]:
        for field in RESOURCES:
            column = self.columns.get(field)
            if column and (empty := [self.name(row) for row in self.rows if not row.optional(column.heading)]):
                yield f"{self.file}: an empty {column.heading} counts as 0, for {some(empty)}."
        if "gpu" not in self.columns:
            yield f"{self.file} has no column of GPUs, so its {self.kind}s have none."


def read_sheet(file: File) -> Sheet:
    headings, rows = read_free_table(file, lambda heading: recognise(heading) is not None)
    known = [column for heading in headings if (column := recognise(heading))]
    kind = _kind(file.name, known, headings)
    # Beside a column of names, `job_id` is just one more thing that is known of a job.
    namers = [column for column in known if column.field in (kind, "name")]
    columns = {"name": min(namers, key=lambda column: column.heading.endswith("id"))}
    for column in known:
        field = "count" if column.field == "nodes" else column.field
        if field != "name" and field in _SHARED | _OWN[kind] and columns.setdefault(field, column) is not column:
            problem = f"the columns {columns[field].heading} and {column.heading} say the same thing"
            raise InputError(file.name, problem, "Keep one, or rename the other")
    if columns.keys().isdisjoint(RESOURCES):
        raise InputError(file.name, f"does not say what its {kind}s have", "Give it a column gpus, cpus or memory")
    taken = {column.heading for column in columns.values()}
    return Sheet(file.name, kind, rows, columns, [heading for heading in headings if heading not in taken])


def _kind(name: str, known: list[Column], headings: list[str]) -> str:
    fields = [column.field for column in known]
    remedy = "Head the column of names `node` or `job`"
    if named := [field for field in fields if field in _OWN]:
        # In `name, priority, node`, the node is where a job runs.
        if "name" not in fields[: fields.index(named[0])]:
            return named[0]
    elif "name" not in fields:
        raise InputError(name, "has no column of names", remedy)
    # Both kinds may have a status.
    signs = {kind for kind, own in _OWN.items() if own.intersection(fields) - {"schedulable"}}
    signs |= {"node"} if set(LEVELS).intersection(headings) else set()
    if len(signs) != 1:
        signs = {kind for kind in _OWN if kind in PurePath(name).stem.casefold()}
    if len(signs) != 1:
        raise InputError(name, "could list nodes or jobs", remedy)
    return signs.pop()
