"""CSV files as people save them: any common separator, any letter case, titles above the header, empty rows."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from placement.formats.files import File
from placement.models.errors import InputError

_SEPARATORS = ",;\t|"
_LINES_SEARCHED_FOR_HEADER = 50
_TOTALS = ("total", "totals", "grand total", "sum")
# Three zeros after the mark are left out: 12.000 and 12,000 may each mean twelve or twelve thousand.
_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]+([.,]0{1,2}|([.,][0-9]+)?[eE]\+?[0-9]+)?")
_DECIMAL = re.compile(r"[0-9]{1,15}(?:[.,][0-9]+)?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_NUMBER = re.compile(r"\+?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?")
_PLAIN_DIGITS = "Write plain digits, without units or thousands separators"


@dataclass(frozen=True, slots=True)
class Row:
    """One line of a table. Columns are named in lower case, with underscores."""

    file: str
    line: int
    cells: dict[str, str]
    separator: str

    def optional(self, column: str) -> str:
        return self.cells.get(column, "")

    def text(self, column: str) -> str:
        if not (cell := self.optional(column)):
            raise self.error(column, "is empty", "Fill it in, or delete the row")
        return cell

    def whole(self, column: str, least: int = 0) -> int:
        cell = self.text(column)
        value = float(cell.replace(",", ".")) if _WHOLE_NUMBER.fullmatch(cell) else math.nan
        if not (least <= value < 1e15 and value.is_integer()):
            raise self.error(column, f"{cell!r} is not a whole number of {least} or more", _PLAIN_DIGITS)
        return int(value)

    def number(self, column: str, *, positive: bool = False) -> float:
        cell = self.text(column)
        # Where semicolons separate cells, a point may separate thousands.
        if (grouped := _GROUPED.fullmatch(cell)) and (grouped[1] == "," or self.separator == ";"):
            raise self.error(column, f"{cell!r} could be read two ways", "Drop a thousands separator, or add a decimal")
        value = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else math.nan
        if not value < 1e15 or (positive and not value):
            wanted = "above 0" if positive else "of 0 or more"
            raise self.error(column, f"{cell!r} is not a number {wanted}", _PLAIN_DIGITS)
        return value

    def moment(self, column: str) -> float:
        """Seconds since 1970. A time without a zone is taken as UTC."""
        cell = self.text(column)
        try:
            moment = datetime.fromisoformat(cell)
        except ValueError:
            raise self.error(column, f"{cell!r} is not a date and time", "Write it as 2017-10-09 07:01:55") from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def percent(self, column: str) -> float:
        if not _DECIMAL.fullmatch(cell := self.text(column).removesuffix("%").strip()):
            raise self.error(column, f"{cell!r} is not a percentage", "Write a number such as 95.2")
        return float(cell.replace(",", "."))

    def error(self, column: str, problem: str, remedy: str) -> InputError:
        return InputError(f"{self.file}, line {self.line}, column {column}", problem, remedy, self.optional(column))


def read_table(file: File, required: Sequence[str], key: str | None = None) -> list[Row]:
    """The rows below the first line that names every `required` column. No two may have the same `key`."""
    text = file.text()
    separator, header_line, header = _closest_header(file.name, text, required.__contains__)
    if missing := [column for column in required if column not in header]:
        raise InputError(
            file.name, f"has no column {', '.join(missing)}", f"Give it a header with {', '.join(required)}"
        )
    rows = _rows_below(file, separator, header_line, header, required)
    if key:
        _refuse_repeats(rows, key)
    return rows


def read_free_table(file: File, is_known: Callable[[str], bool]) -> tuple[list[str], list[Row]]:
    """The columns and rows of a table whose header is the first line with most known names. No cell is left out."""
    separator, header_line, header = _closest_header(file.name, file.text(), is_known)
    if not (known := list(filter(is_known, header))):
        raise InputError(file.name, "has no header with a known column", "Name the columns in a row above the data")
    columns = list(filter(None, header))
    rows = _rows_below(file, separator, header_line, header, [*known, *columns], every_cell=True)
    return columns, rows


def _rows_below(
    file: File, separator: str, header_line: int, header: list[str], required: Sequence[str], every_cell: bool = False
) -> list[Row]:
    if repeated := [column for column in required if header.count(column) > 1]:
        raise InputError(f"{file.name}, line {header_line}", f"names column {repeated[0]} twice", "Keep only one")
    rows = []
    for line, cells in _records(file.name, file.text(), separator):
        if line <= header_line or not any(cells) or _is_comment(cells) or _is_header(cells, header, required[0]):
            continue
        # Its caption may stand in any column, but nothing stands before it.
        if next(filter(None, cells)).casefold() in _TOTALS:
            raise InputError(f"{file.name}, line {line}", "is a row of totals", "Delete it")
        if any(cells[len(header) :]):
            problem = f"has {len(cells)} cells under a header of {len(header)}"
            raise InputError(
                f"{file.name}, line {line}", problem, f"Put quotes around cells that contain {separator!r}"
            )
        if every_cell and (stray := [cell for name, cell in zip(header, cells, strict=False) if cell and not name]):
            problem = f"has {stray[0]!r} in a column without a heading"
            raise InputError(f"{file.name}, line {line}", problem, "Name the column, or delete it")
        rows.append(Row(file.name, line, dict(zip(header, cells, strict=False)), separator))
    if not rows:
        raise InputError(file.name, "has no rows below its header", "Name the complete file")
    return rows


def read_headless(file: File, columns: Sequence[str]) -> list[Row]:
    """The rows of a table that has these columns in this order, and no header."""
    text = file.text()

    def whole_rows(separator: str) -> int:
        return sum(len(cells) >= len(columns) for _, cells in _records(file.name, _top(text), separator))

    rows, separator = [], max(_SEPARATORS, key=whole_rows)
    for line, cells in _records(file.name, text, separator):
        if not any(cells) or _is_comment(cells):
            continue
        if len(cells) < len(columns) or any(cells[len(columns) :]):
            problem = f"has {len(cells)} cells, not {len(columns)}"
            raise InputError(f"{file.name}, line {line}", problem, f"Give it {', '.join(columns)}, or delete it")
        rows.append(Row(file.name, line, dict(zip(columns, cells, strict=False)), separator))
    if not rows:
        raise InputError(file.name, "has no rows", "Name the complete file")
    return rows


def has_columns(file: File, columns: Sequence[str]) -> bool:
    return set(columns) <= set(_closest_header(file.name, file.text(), columns.__contains__)[2])


def _closest_header(name: str, text: str, is_known: Callable[[str], bool]) -> tuple[str, int, list[str]]:
    """The separator, line and column names of the line with most known names."""
    top = _top(text)
    candidates = (
        (separator, line, [column_name(cell) for cell in cells])
        for separator in _SEPARATORS
        for line, cells in _records(name, top, separator)
    )
    return max(candidates, key=lambda candidate: sum(map(is_known, set(candidate[2]))), default=(",", 0, []))


def _top(text: str) -> str:
    return "".join(islice(io.StringIO(text, newline=""), _LINES_SEARCHED_FOR_HEADER))


def _records(name: str, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num}", f"is not CSV ({error})", "Close its quotes") from None


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.casefold())


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(("#", "```")) and not any(cells[1:])


def _is_header(cells: list[str], header: list[str], column: str) -> bool:
    """Files that were joined end to end repeat it."""
    at = header.index(column)
    return len(cells) == len(header) and column_name(cells[at]) == column and list(map(column_name, cells)) == header


def _refuse_repeats(rows: list[Row], key: str) -> None:
    lines: dict[str, int] = {}
    for row in rows:
        if (first := lines.setdefault(row.text(key), row.line)) != row.line:
            raise row.error(key, f"{row.text(key)!r} is also on line {first}", "Give each row its own name")
