"""Rows that describe nodes."""

from collections.abc import Sequence
from typing import Any

from placement.formats.sheets.columns import RESOURCES, amount, items
from placement.formats.sheets.sheet import LEVELS, Sheet
from placement.formats.table import Row
from placement.models.errors import InputError
from placement.models.hostlist import is_host_list
from placement.models.request import Node
from placement.models.wording import show, suggest

_OPEN = "yes", "y", "true", "1", "up", "ok", "ready", "idle", "active", "online", "available"
_CLOSED = "no", "n", "false", "0", "down", "drain", "drained", "draining", "cordoned", "offline", "maintenance"


def node_of(sheet: Sheet, row: Row) -> Node:
    filled, name = sheet.filled(row), sheet.name(row)
    fields: dict[str, Any] = {}
    for field, column in filled.items():
        cell = row.text(column.heading)
        if field == "count" and (count := row.whole(column.heading, least=1)) > 1:
            if is_host_list(name):
                raise row.error(column.heading, "stands beside a host list", "Keep either the count or the list")
            if any(each.total for each in filled.values()):
                raise row.error(column.heading, "stands beside totals", "State what one node has")
            name = f"{name}-[1-{count}]"
        elif field == "gpu_model":
            fields[field] = cell
        elif field == "used_gpu":
            fields["used"] = {"gpu": amount(row, column)}
        elif field == "taints":
            fields[field] = items(cell)
        elif field in ("cost_per_hour", "uplink_gbps"):
            fields[field] = row.number(column.heading)
        elif field == "schedulable":
            if cell.casefold() not in _OPEN + _CLOSED:
                remedy = "Write up or down, and put load in a column used_gpus"
                raise row.error(column.heading, f"{cell!r} does not say whether it takes jobs", remedy)
            fields[field] = cell.casefold() in _OPEN
    resources = {field: amount(row, filled[field]) for field in RESOURCES if field in filled}
    labels = {heading: cell for heading in sorted(sheet.others) if (cell := row.optional(heading))}
    return Node(name=name, resources=resources, labels=labels, **fields)


def levels_among(sheets: Sequence[Sheet], chosen: Sequence[str] | None) -> list[str]:
    """The `chosen` columns, or those with a level's name. Where their values nest another way, the values decide."""
    headings = dict.fromkeys(heading for sheet in sheets for heading in sheet.others)
    rows = [row for sheet in sheets for row in sheet.rows]
    levels = list(chosen or ())
    for level in levels:
        if level not in headings:
            raise InputError(
                "--levels", f"no column of labels is headed {show(level)}", suggest(level, headings), level
            )
    if chosen is None:
        for level in filter(headings.__contains__, LEVELS):
            levels.insert(next((at for at, old in enumerate(levels) if _holds(level, old, rows)), len(levels)), level)
    for level in levels:
        _require_one_spelling(level, rows)
    return levels


def _holds(outer: str, inner: str, rows: list[Row]) -> bool:
    pairs = {(row.optional(outer), row.optional(inner)) for row in rows if row.optional(outer) and row.optional(inner)}
    return 1 < len({wide for wide, _ in pairs}) < len({narrow for _, narrow in pairs}) == len(pairs)


def _require_one_spelling(level: str, rows: list[Row]) -> None:
    firsts: dict[str, Row] = {}
    for row in rows:
        first = firsts.setdefault((cell := row.optional(level)).casefold(), row)
        if first.optional(level) != cell:
            problem = f"{cell!r} may or may not be the {first.optional(level)!r} of line {first.line}"
            raise row.error(level, problem, "Spell them alike, or tell them apart by more than letter case")
