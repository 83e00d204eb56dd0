"""Reports for the methods that make schedules."""

import statistics
import time
from collections.abc import Callable

from msgspec.structs import replace

from placement.models.answer import Answer
from placement.models.request import Request
from placement.scheduling import schedule, warm_up

SEEDS = range(3)


def solved(request: Request, **options: object) -> Answer:
    return schedule(replace(request, options=replace(request.options, **options)))


def report(title: str, figure: str, requests: list[Request], entrants: dict[str, Callable[[Request], float]]) -> None:
    """The entrants, then `auto` at default options and the proved bound."""
    warm_up()
    print(f"{title}: {figure}, and seconds of CPU; means over {len(requests)} seeds")
    common = {
        "auto": lambda request: getattr(solved(request).score, figure),
        "proved bound": lambda request: getattr(solved(request, solver="best_fit", slot_s=None).bound, figure),
    }
    for name, entrant in (entrants | common).items():
        began = time.process_time()
        mean = statistics.fmean(map(entrant, requests))
        print(f"  {name:28}{mean:8.0f}{(time.process_time() - began) / len(requests):8.2f}", flush=True)
