"""Charts over time, for schedules and replays alike."""

from collections.abc import Iterable, Mapping

from placement.models.history import MOST_MOMENTS, History
from placement.models.wording import counted
from placement.viewing.view import Chart, Series
from placement.viewing.wording import time_span, time_unit


def timeline(history: History, title: str = "Timeline", beside: Iterable[History] = ()) -> Chart:
    """A row for each job, on a time axis that also suits the histories `beside` it."""
    size, x_label, end = _axis([history, *beside])
    waiting, running = (Series(name, [], [], [], []) for name in ("waiting", "running"))

    def add(series: Series, row: int, start_s: float, finish_s: float, doing: str) -> None:
        series.x.append(start_s / size)
        series.until.append(finish_s / size)
        series.y.append(row)
        series.notes.append(f"{history.lifelines[row].job} {doing} for {time_span(finish_s - start_s)}")

    for row, line in enumerate(history.lifelines):
        since_s = line.arrival_s
        for start_s, finish_s, gpus in line.phases:
            if start_s > since_s:
                add(waiting, row, since_s, start_s, "waits")
            add(running, row, start_s, finish_s, f"runs on {counted(gpus, 'GPU')}")
            since_s = finish_s
    rows = [line.job for line in history.lifelines]
    shown = "Jobs" if len(rows) == history.jobs else f"An even sample of {len(rows):,} of the {history.jobs:,} jobs,"
    caption = f"{shown} in order of arrival. A new bar begins where a job resumes, moves or changes size."
    return Chart("timeline", title, caption, x_label, "", [waiting, running], rows=rows, x_end=end)


def utilisation(histories: Mapping[str, History]) -> Chart:
    """A line for each name."""
    values = {name: [round(100 * share, 2) for share in each.utilisation] for name, each in histories.items()}
    return _over_time(histories, values, "Utilisation", "The share of the GPUs that these jobs hold.", "GPUs held, %")


def queue_length(histories: Mapping[str, History]) -> Chart:
    """A line for each name."""
    values = {name: each.waiting for name, each in histories.items()}
    return _over_time(histories, values, "Queue length", "Jobs that are queued or paused, and run later.", "Jobs")


def _over_time(
    histories: Mapping[str, History], values: Mapping[str, list[float]], title: str, caption: str, y_label: str
) -> Chart:
    size, x_label, end = _axis(histories.values())
    if any(len(each.moments_s) == MOST_MOMENTS for each in histories.values()):
        caption += " Each step is a mean."
    series = [Series(name, [at_s / size for at_s in each.moments_s], values[name]) for name, each in histories.items()]
    return Chart("steps", title, caption, x_label, y_label, series, x_end=end)


def _axis(histories: Iterable[History]) -> tuple[int, str, float]:
    """The seconds in its unit, its label and its end."""
    end_s = max((each.moments_s[-1] for each in histories if each.moments_s), default=0)
    size, unit = time_unit(end_s)
    return size, f"Modelled time, {unit}", end_s / size
