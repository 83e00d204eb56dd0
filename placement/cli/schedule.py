"""`placement schedule`."""

from typing import Annotated

import placement
from placement.cli.parameters import AllFlag, JsonFlag, RequestFile, ServerUrl, connect, overridden, override
from placement.cli.streams import read_document, write_json, write_text
from placement.cli.summary import describe_schedule
from placement.models.request import Request, ScheduleObjective


def schedule(
    file: RequestFile,
    json: JsonFlag = False,
    all: AllFlag = False,
    server: ServerUrl = None,
    solver: Annotated[str | None, override("auto, best_fit, search, or a published method.", "NAME")] = None,
    objective: Annotated[ScheduleObjective | None, override("completion_time, makespan or utility.", "NAME")] = None,
    time_limit: Annotated[float | None, override("0 asks for the first valid schedule.", "SECONDS")] = None,
    seed: Annotated[int | None, override("Seeds the random choices.")] = None,
    max_iterations: Annotated[int | None, override("Stop after this many, for a repeatable answer.")] = None,
) -> None:
    """Plan when and where a request's jobs run."""
    request = read_document(file, Request)
    request = overridden(
        request, solver=solver, objective=objective, time_limit_s=time_limit, seed=seed, max_iterations=max_iterations
    )
    if server is None:
        answer = placement.schedule(request)
    else:
        with connect(server) as client:
            answer = client.schedule(request)
    if json:
        write_json(answer)
    else:
        write_text(describe_schedule(request, answer, full=all))
