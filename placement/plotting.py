"""Matplotlib pictures for notebooks. Each function draws on `ax`, or on new axes, and returns them.

Requests, answers and results are typed objects, plain data, JSON bytes or the `Path` of a file.
"""

import math
from itertools import groupby
from pathlib import Path

import numpy as np

from placement.bench import charts
from placement.bench.results import Results
from placement.models.answer import Proposal
from placement.models.checker import check, check_schedule
from placement.models.decoding import Kind, Source, read, read_text
from placement.models.history import History
from placement.models.request import Request
from placement.models.resolving import resolve
from placement.models.timed import resolve_timed
from placement.viewing import histories
from placement.viewing.answers import valid_score
from placement.viewing.schedules import schedule_history
from placement.viewing.seating import Seating
from placement.viewing.view import COLOURS, FOREIGN, FREE, SHARED, Chart

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.colors import to_rgb
    from matplotlib.ticker import LogLocator
except ModuleNotFoundError as error:
    raise ModuleNotFoundError('placement.plotting needs the extra `plot`: pip install "PATH[plot]"') from error

__all__ = ["plot_cluster", "plot_latency", "plot_quality", "plot_queue_length", "plot_timeline", "plot_utilisation"]

_MARKERS = "osD^vPX*<>"
_DASHES = "-", "--", ":", "-."
_GREYS = {FREE: "#eceef1", FOREIGN: "#9aa1ab", SHARED: "#5c6470"}
_MOST_ROWS = 128
_MOST_LABELS = 40
_MOST_GPUS_NAMED = 1024
_LETTERS_ACROSS = 110


def plot_cluster(request: Source | Path, answer: Source | Path, ax: Axes | None = None) -> Axes:
    """A row for each domain and a cell for each GPU, coloured by job. Jobs that ran already are paler."""
    resolved, proposal = resolve(_read(request, Request)), _read(answer, Proposal)
    valid_score(check(resolved, proposal))
    seating, ax = Seating(resolved, proposal), ax or _new_axes()
    first_gpu, rows = seating.tree.first_gpu, seating.rows(_MOST_ROWS)
    if len(rows) == 1:
        each = max(4, math.isqrt(len(seating.position)))
        rows = [
            (seating.tree.levels[-1].labels[first], rows[0][1][first : first + each]) for first in rows[0][1][::each]
        ]
    holders = [seating.holders[first_gpu[nodes.start] : first_gpu[nodes.stop]] for _, nodes in rows]
    width = max([1, *map(len, holders)])

    def colour(holder: int) -> np.ndarray:
        full = np.array(to_rgb(_GREYS.get(holder) or COLOURS[holder % len(COLOURS)]))
        return full if holder < 0 or holder in seating.changed else 0.4 * full + 0.6

    colours = {holder: colour(holder) for holder in set(seating.holders)}
    image = np.ones((len(rows) or 1, width, 3))
    for row, held in enumerate(holders):
        image[row, : len(held)] = np.reshape([colours[holder] for holder in held], (-1, 3))
    ax.imshow(image, aspect="auto", interpolation="nearest", extent=(0, width, len(image) - 0.5, -0.5))
    for row, (_, nodes) in enumerate(rows if len(seating.holders) <= _MOST_GPUS_NAMED else ()):
        ax.axhline(row + 0.5, color="white", linewidth=3)
        ax.vlines([first_gpu[node] - first_gpu[nodes.start] for node in nodes], row - 0.5, row + 0.5, "white", lw=0.5)
        start = 0
        for holder, run in groupby(holders[row]):
            length = len(list(run))
            if holder >= 0:
                name = _literal(resolved.request.jobs[holder].name[: _LETTERS_ACROSS * length // width])
                ink = "white" if colours[holder] @ (0.3, 0.59, 0.11) < 0.5 else "black"
                ax.text(start + length / 2, row, name, ha="center", va="center", fontsize=8, color=ink)
            start += length
    _name_rows(ax, [label for label, _ in rows])
    ax.set_xlabel("GPUs, node by node")
    return ax


def plot_timeline(request: Source | Path, schedule: Source | Path, ax: Axes | None = None) -> Axes:
    """When each job waits and runs."""
    return _draw(histories.timeline(_history(request, schedule)), ax)


def plot_utilisation(request: Source | Path, schedule: Source | Path, ax: Axes | None = None) -> Axes:
    """The share of the GPUs held, over time."""
    return _draw(histories.utilisation({"schedule": _history(request, schedule)}), ax)


def plot_queue_length(request: Source | Path, schedule: Source | Path, ax: Axes | None = None) -> Axes:
    """The jobs that are queued or paused, over time."""
    return _draw(histories.queue_length({"schedule": _history(request, schedule)}), ax)


def plot_quality(results: Source | Path, ax: Axes | None = None) -> Axes:
    """Each solver's shortfall against its time, from what `placement bench --json` writes."""
    return _draw(charts.quality(_read(results, Results).races), ax)


def plot_latency(results: Source | Path, ax: Axes | None = None) -> Axes:
    """Each solver's time against the size of the cluster."""
    return _draw(charts.latency(_read(results, Results).races), ax)


def _read(source: Source | Path, kind: type[Kind]) -> Kind:
    return read_text(source.read_bytes(), kind) if isinstance(source, Path) else read(source, kind)


def _history(request: Source | Path, schedule: Source | Path) -> History:
    timed, proposal = resolve_timed(_read(request, Request)), _read(schedule, Proposal)
    valid_score(check_schedule(timed, proposal))
    return schedule_history(timed, proposal)


def _new_axes() -> Axes:
    return pyplot.subplots(figsize=(8, 4), layout="constrained")[1]


def _draw(chart: Chart, ax: Axes | None) -> Axes:
    ax = ax or _new_axes()
    for number, series in enumerate(chart.series):
        label, colour = _literal(series.name), COLOURS[number % len(COLOURS)]
        dashes, marker = _DASHES[number % len(_DASHES)], _MARKERS[number % len(_MARKERS)]
        if chart.kind == "timeline":
            height, colour = ((0.15, _GREYS[FOREIGN]), (0.7, COLOURS[0]))[number]
            lengths = np.subtract(series.until, series.x)
            edge = 0.8 * number * (len(chart.rows) <= _MOST_LABELS)
            ax.barh(series.y, lengths, height, series.x, color=colour, edgecolor="white", linewidth=edge, label=label)
        elif chart.kind == "steps":
            ax.step(series.x, series.y, dashes, where="post", color=colour, label=label)
        else:
            ax.plot(
                series.x, series.y, ls=dashes if chart.kind == "lines" else "", marker=marker, color=colour, label=label
            )
    if chart.kind == "timeline":
        _name_rows(ax, chart.rows)
        ax.invert_yaxis()
    ax.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
    for logarithmic, rescale, axis in (chart.log_x, ax.set_xscale, ax.xaxis), (chart.log_y, ax.set_yscale, ax.yaxis):
        if logarithmic:
            rescale("log")
            low, high = axis.get_view_interval()
            axis.set_major_locator(LogLocator(subs=(1,) if high > 1000 * low else (1, 2, 5)))
            axis.set_major_formatter("{x:,g}")
            axis.set_minor_formatter("")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    ax.grid(alpha=0.25)
    if len(chart.series) > 1:
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _name_rows(ax: Axes, labels: list[str]) -> None:
    stride = math.ceil(len(labels) / _MOST_LABELS) or 1
    ax.set_yticks(range(0, len(labels), stride), map(_literal, labels[::stride]), fontsize=8)


def _literal(text: str) -> str:
    """Matplotlib would read what stands between two dollar signs as a formula."""
    return text.replace("$", r"\$")
