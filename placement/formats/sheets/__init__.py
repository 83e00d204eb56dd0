"""Nodes and jobs as people keep them in a spreadsheet."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from placement.formats.files import File
from placement.formats.imported import Imported, some
from placement.formats.sheets.jobs import assumptions, job_of
from placement.formats.sheets.nodes import levels_among, node_of
from placement.formats.sheets.sheet import Sheet, read_sheet
from placement.formats.table import column_name
from placement.models.decoding import read
from placement.models.errors import InputError
from placement.models.fleet import resolve_fleet
from placement.models.request import Cluster, Request
from placement.models.resolved import GPU, WHOLE
from placement.models.resolving import resolve_jobs

_ENTRY = re.compile(r"(?:cluster\.)?(node|job)s\[(\d+)\]\.?(.*)")


def read_sheets(files: Sequence[File], base: Request | None = None, levels: Sequence[str] | None = None) -> Imported:
    """The files' nodes and jobs, in any order. With `base`, they list only jobs, which are added to its own."""
    sheets = [read_sheet(file) for file in files]
    of_nodes, of_jobs = ([sheet for sheet in sheets if sheet.kind == kind] for kind in ("node", "job"))
    if base and (of_nodes or levels):
        raise InputError("--cluster", "has its own nodes and levels", "Name only files of jobs beside it")
    if not base and not of_nodes:
        raise InputError(files[0].name, "lists jobs, and no file lists nodes", "Add one, or --cluster")
    notes: list[str] = []
    with _rows_in_errors(of_nodes, "node", 0):
        base = base or Request(cluster=_cluster(of_nodes, levels, notes), jobs=[])
        fleet = resolve_fleet(base.cluster)
    largest: dict[str, int] = {}
    for model, capacity in zip(fleet.models, fleet.capacity, strict=True):
        largest[model] = max(largest.get(model, 0), capacity.get(GPU, 0) // WHOLE)
    jobs = list(base.jobs)
    for sheet in of_jobs:
        own = [job_of(sheet, row, largest, fleet.levels) for row in sheet.rows]
        notes += assumptions(sheet, own)
        jobs += own
    with _rows_in_errors(of_jobs, "job", len(base.jobs)):
        request = read(replace(base, jobs=jobs), Request)
        warnings = resolve_jobs(request).warnings
    return Imported(request, [*notes, *(gap for sheet in sheets for gap in sheet.gaps()), *warnings])


def _cluster(sheets: list[Sheet], chosen: Sequence[str] | None, notes: list[str]) -> Cluster:
    nodes = [node_of(sheet, row) for sheet in sheets for row in sheet.rows]
    levels = levels_among(sheets, None if chosen is None else list(map(column_name, chosen)))
    if levels and chosen is None:
        notes.append(f"The levels, widest first, are {', '.join(levels)}. --levels chooses others.")
    for level in levels:
        if lacking := [node.name for node in nodes if level not in node.labels]:
            notes.append(f"Nodes with an empty {level} are each alone at that level and below: {some(lacking)}.")
    for sheet in sheets:
        if labels := [heading for heading in sheet.others if heading not in levels]:
            notes.append(f"{sheet.file}: these columns became labels: {', '.join(labels)}.")
    return read(Cluster(nodes=nodes, levels=levels), Cluster)


@contextmanager
def _rows_in_errors(sheets: list[Sheet], kind: str, first: int) -> Iterator[None]:
    """An error about the request's entries of this kind, from the `first` on, names the row that it comes from."""
    try:
        yield
    except InputError as error:
        entry = _ENTRY.fullmatch(error.path)
        if not entry or entry[1] != kind or int(entry[2]) < first:
            raise
        row = [row for sheet in sheets for row in sheet.rows][int(entry[2]) - first]
        place = f"{row.file}, line {row.line}" + (f", {entry[3].rpartition('.')[2]}" if entry[3] else "")
        raise type(error)(place, error.problem, error.remedy, error.value) from None
