"""The view of what `placement simulate` found."""

from msgspec import Struct

from placement.models.history import Figures
from placement.viewing import histories
from placement.viewing.view import Table, View
from placement.viewing.wording import time_span

_HEADER = ["policy", "mean", "p99", "waiting", "makespan", "busy", "fair", "estimate"]
_NO_HISTORY = "These results have no course over time. Run `placement simulate` again to get the charts."


class Replays(Struct, frozen=True):
    """What a view needs of the file that `--json` writes."""

    source: list[str]
    results: list[Figures]


def replays_view(title: str, replays: Replays) -> View:
    drawn = {each.policy: each.history for each in replays.results if each.history}
    charts = [
        histories.timeline(history, f"Timeline under {policy}", drawn.values()) for policy, history in drawn.items()
    ]
    return View(
        title=title,
        subtitle=f"Replays of {' '.join(replays.source)}, in simulated time",
        warnings=unfinished(replays.results) + ([] if drawn else [_NO_HISTORY]),
        charts=[histories.utilisation(drawn), histories.queue_length(drawn), *charts] if drawn else [],
        summary=replays_table(replays.results),
    )


def replays_table(results: list[Figures]) -> Table:
    return Table("Completion times, waiting and use of the GPUs", _HEADER, list(map(_row, results)), "<>>>>>>>")


def unfinished(results: list[Figures]) -> list[str]:
    return [
        f"under {each.policy}, {each.unfinished:,} of the jobs did not finish." for each in results if each.unfinished
    ]


def _row(each: Figures) -> list[str]:
    times = each.mean_completion_s, each.p99_completion_s, each.mean_waiting_s, each.makespan_s
    shares = f"{each.utilisation:.0%}", f"{each.fairness:.2f}", f"±{each.estimate_error:.0%}"
    return [each.policy, *map(time_span, times), *shares]
