"""The view of a benchmark run."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, median

from placement.bench import report
from placement.bench.results import Race, Results
from placement.models import comparing
from placement.models.wording import counted
from placement.viewing.view import Chart, Series, Table, View

_TITLES = "Our solvers", "Against the best peer", "Evictions and moves"


def results_view(title: str, results: Results) -> View:
    races = results.races
    machine = ", ".join(f"{key} {value}" for key, value in results.machine.items() if key in ("cores", "python"))
    tables = [
        *zip(_TITLES, report.summary_tables(races), strict=True),
        ("Every attempt", report.attempts_table(races, None)),
    ]
    return View(
        title=title,
        subtitle=f"{counted(len(races), 'instance')}; {machine}. The peer rules are our rewrites.",
        warnings=report.notes(races),
        charts=[chart for chart in (quality(races), latency(races)) if any(each.x for each in chart.series)],
        tables=[Table(name, each.header, each.rows, "<<".ljust(len(each.header), ">")) for name, each in tables],
    )


def quality(races: Sequence[Race]) -> Chart:
    """A point for each solver."""
    found: dict[str, list[tuple[float, float]]] = {solver: [] for solver in _solvers(races)}
    for race in races:
        best = comparing.best(attempt.score for attempt in race.attempts if attempt.score)
        for attempt in race.attempts:
            if best and attempt.score and attempt.time_s:
                found[attempt.solver].append((attempt.time_s, 100 * comparing.shortfall(attempt.score, best)))
    series = []
    for solver, pairs in found.items():
        time_s, behind = [median(t for t, _ in pairs)] if pairs else [], [fmean(s for _, s in pairs)] if pairs else []
        # A mean over other instances is no fair match, so the name must tell.
        name = solver if len(pairs) == len(races) else f"{solver} ({len(pairs):,} of {len(races):,})"
        series.append(Series(name, time_s, behind))
    caption = (
        "How far each solver falls short of the best answer that any found, on the term of the score where it is "
        "furthest behind. Lower and further left is better."
    )
    return Chart("points", "Quality against time", caption, "Median time, s", "Mean shortfall, %", series, log_x=True)


def latency(races: Sequence[Race]) -> Chart:
    """A line for each solver."""
    times_s: dict[str, dict[int, list[float]]] = {solver: defaultdict(list) for solver in _solvers(races)}
    for race in races:
        for attempt in race.attempts:
            if (nodes := race.nodes or race.generated_nodes) and attempt.score and attempt.time_s:
                times_s[attempt.solver][nodes].append(attempt.time_s)
    series = [
        Series(solver, [*sorted(by_size)], [median(by_size[nodes]) for nodes in sorted(by_size)])
        for solver, by_size in times_s.items()
    ]
    caption = "A solver that searches goes on until it has a proof, stalls or reaches its time limit."
    return Chart("lines", "Latency against size", caption, "Nodes", "Median time, s", series, log_x=True, log_y=True)


def _solvers(races: Sequence[Race]) -> list[str]:
    """In one order for both charts, so that each keeps its colour and marker."""
    return list(dict.fromkeys(attempt.solver for race in races for attempt in race.attempts))
