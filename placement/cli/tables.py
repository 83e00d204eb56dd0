"""Plain-text tables that fit a terminal. No markup is read, and ten thousand rows take a moment."""

import shutil
import textwrap
from collections.abc import Sequence
from itertools import zip_longest

from placement.cli.streams import printable

_GAP = "  "
_NARROWEST = 72
_WIDEST_CELL = 24
_NARROWEST_LAST_CELL = 16


def table(header: Sequence[str], rows: Sequence[Sequence[str | list[str]]], align: str) -> list[str]:
    """The lines of a table. `align` has `<` or `>` for each column, and a cell that is a list has a line an item.

    Long cells wrap. The last column gets whatever width the others leave. Without rows there is no table.
    """
    if not rows:
        return []
    cells = [[_paragraphs(cell) for cell in row] for row in [header, *rows]]
    widths = [max(len(text) for cell in column for text in cell) for column in zip(*cells, strict=True)]
    widths[:-1] = [min(width, _WIDEST_CELL) for width in widths[:-1]]
    left = line_width() - sum(width + len(_GAP) for width in widths[:-1])
    widths[-1] = min(widths[-1], max(left, _NARROWEST_LAST_CELL))
    lines = []
    for row in cells:
        wrapped = [_wrap(cell, width) for cell, width in zip(row, widths, strict=True)]
        for parts in zip_longest(*wrapped, fillvalue=""):
            padded = (f"{part:{side}{width}}" for part, side, width in zip(parts, align, widths, strict=True))
            lines.append(_GAP.join(padded).rstrip())
    return lines


def paragraph(text: str, indent: str = _GAP) -> list[str]:
    """The lines of running text, all but the first indented."""
    return textwrap.wrap(printable(text), line_width(), subsequent_indent=indent, break_on_hyphens=False)


def line_width() -> int:
    return max(shutil.get_terminal_size().columns, _NARROWEST)


def _paragraphs(cell: str | list[str]) -> list[str]:
    return [printable(text) for text in ([cell] if isinstance(cell, str) else cell)]


def _wrap(paragraphs: list[str], width: int) -> list[str]:
    return [
        line
        for text in paragraphs
        for line in ([text] if len(text) <= width else textwrap.wrap(text, width, break_on_hyphens=False))
    ]
