"""The cluster in a few lines of text: a letter for each GPU where that fits, and else a bar for some nodes."""

import math
from collections.abc import Callable
from itertools import groupby
from string import ascii_uppercase

from placement.models.resolved import WHOLE
from placement.models.wording import counted
from placement.viewing.seating import Seating
from placement.viewing.view import COLOURS, FREE, SHARED

MOST_LINES = 16
_WRAPPED_LINES = 8
_BARS, _DIGITS = ".▁▂▃▄▅▆▇", ".123456789#"
_LONGEST_LABEL = 12
_LONGEST_NAME = 24
_TAGS = ascii_uppercase[:20]
_MARKS = {"+": "other jobs placed now", "=": "already in use", "%": "shared", "x": "not on offer", ".": "free"}
_FAINT = "2"
_PERCENT = " 100%"


def cluster_map(
    seating: Seating, width: int, *, colour: bool, encoding: str, printable: Callable[[str], str]
) -> list[str]:
    """The lines of the map and its key. Colour adds nothing that the characters do not say."""
    if not seating.holders:
        return []
    painter = _Painter(seating, width, colour, printable)
    return painter.by_gpu() or painter.by_nodes(_BARS if encoding.lower().startswith("utf") else _DIGITS)


class _Painter:
    def __init__(self, seating: Seating, width: int, colour: bool, printable: Callable[[str], str]) -> None:
        self._seating, self._width, self._colour, self._printable = seating, width, colour, printable
        self._first_gpu = seating.tree.first_gpu
        rows = [(self._short(label, _LONGEST_LABEL), nodes) for label, nodes in seating.rows(MOST_LINES)]
        self._margin = max(len(label) + 1 if label else 0 for label, _ in rows)
        self._rows = [(label, nodes) for label, nodes in rows if self._gpus(nodes)]

    def by_gpu(self) -> list[str] | None:
        seating, room = self._seating, self._width - self._margin
        if len(seating.holders) > MOST_LINES * room:
            return None
        tags = dict(
            zip(
                sorted(filter(seating.changed.get, seating.changed), key=seating.gpus, reverse=True),
                _TAGS,
                strict=False,
            )
        )
        lines, used = [], set[str]()
        for label, nodes in self._rows:
            words = [
                "".join(self._mark(node, gpu, tags) for gpu in self._gpus(range(node, node + 1))) for node in nodes
            ]
            if max(map(len, words)) > room:
                return None
            used.update(*words)
            lines += self._labelled(label, [self._painted(" ".join(line)) for line in _fill(words, room, " ")])
        if len(lines) > MOST_LINES:
            return None
        jobs = seating.resolved.request.jobs
        key = {tag: self._short(jobs[job].name, _LONGEST_NAME) for job, tag in tags.items()} | _MARKS
        entries = _fill([f"{mark} {meaning}" for mark, meaning in key.items() if mark in used], self._width, "   ")
        return lines + ["   ".join(self._painted(entry[0]) + entry[1:] for entry in line) for line in entries]

    def by_nodes(self, ramp: str) -> list[str]:
        """Rows wrap only where there are few."""
        room, sizes = self._width - self._margin - len(_PERCENT), [len(nodes) for _, nodes in self._rows]
        each = math.ceil(max(sizes) / room / max(1, _WRAPPED_LINES // len(sizes)))
        length = min(room, math.ceil(max(sizes) / each))
        lines = []
        for label, nodes in self._rows:
            pieces = _pieces(nodes, each * room)
            gauges = ["".join(_gauge(self._share(part), ramp) for part in _pieces(piece, each)) for piece in pieces]
            percents = [f"{self._share(piece):{len(_PERCENT)}.0%}" for piece in pieces]
            lines += self._labelled(
                label, [self._painted(g.ljust(length)) + p for g, p in zip(gauges, percents, strict=True)]
            )
        return [
            *lines,
            f"GPUs in use, {counted(each, 'node')} to a character: {ramp[0]} none, {ramp[1:-1]} some, {ramp[-1]} all.",
        ]

    def _gpus(self, nodes: range) -> range:
        return range(self._first_gpu[nodes.start], self._first_gpu[nodes.stop])

    def _share(self, nodes: range) -> float:
        gpus = self._gpus(nodes)
        return min(1, sum(self._seating.taken[gpus.start : gpus.stop]) / (WHOLE * len(gpus) or 1))

    def _mark(self, node: int, gpu: int, tags: dict[int, str]) -> str:
        seating, holder = self._seating, self._seating.holders[gpu]
        if holder == FREE:
            return "x" if node in seating.closed else "."
        return "%" if holder == SHARED else tags.get(holder, "+" if holder in seating.changed else "=")

    def _labelled(self, label: str, lines: list[str]) -> list[str]:
        return [("" if number else label).ljust(self._margin) + line for number, line in enumerate(lines)]

    def _short(self, text: str, most: int) -> str:
        """Names tend to differ at their ends."""
        text = self._printable(text)
        return text if len(text) <= most else f"...{text[3 - most :]}"

    def _painted(self, marks: str) -> str:
        if not self._colour:
            return marks
        return "".join(f"\x1b[{_style(mark)}m{''.join(run)}\x1b[0m" for mark, run in groupby(marks))


def _pieces(nodes: range, each: int) -> list[range]:
    return [nodes[first : first + each] for first in range(0, len(nodes), each)]


def _gauge(share: float, ramp: str) -> str:
    """The ends of the ramp are for none and all, exactly."""
    steps = len(ramp) - 1
    return ramp[0] if not share else ramp[-1] if share >= 1 else ramp[min(steps - 1, max(1, round(steps * share)))]


def _style(mark: str) -> str:
    if mark in _TAGS:
        red, green, blue = (round(part / 51) for part in bytes.fromhex(COLOURS[_TAGS.index(mark) % len(COLOURS)][1:]))
        return f"1;38;5;{16 + 36 * red + 6 * green + blue}"
    return _FAINT if mark in ".x=" else "36" if mark in _BARS + _DIGITS else "0"


def _fill(words: list[str], width: int, gap: str) -> list[list[str]]:
    """The words of each line."""
    lines: list[list[str]] = []
    room = 0
    for word in filter(None, words):
        if len(word) > room:
            lines.append([])
            room = width
        lines[-1].append(word)
        room -= len(word) + len(gap)
    return lines
