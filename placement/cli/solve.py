"""`placement solve`."""

from typing import Annotated, Literal

import typer
from msgspec.structs import replace

from placement.cli.convert import FORMAT, Format, OnlyJob, write_answer
from placement.cli.parameters import (
    AllFlag,
    JsonFlag,
    RequestFile,
    Scheduler,
    ServerUrl,
    Workers,
    connect,
    overridden,
    override,
)
from placement.cli.streams import read_document, write_json, write_text
from placement.cli.summary import describe_answer
from placement.models.answer import Answer, Proposal
from placement.models.errors import InputError
from placement.models.request import Backend, Objective, Request, SolverName
from placement.models.resolved import Resolved
from placement.models.resolving import resolve


def solve(
    file: RequestFile,
    json: JsonFlag = False,
    all: AllFlag = False,
    format: Annotated[Format | None, FORMAT] = None,
    job: OnlyJob = None,
    server: ServerUrl = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    split: Annotated[
        Literal["seed", "tree"] | None,
        typer.Option(help="What each worker gets: a seed of its own, or part of the cluster.", show_default="seed"),
    ] = None,
    solver: Annotated[SolverName | None, override("auto, best_fit, search, rounding or ilp.", "NAME")] = None,
    objective: Annotated[Objective | None, override("goodput, cost, fairness or efficiency.", "NAME")] = None,
    time_limit: Annotated[float | None, override("0 asks for the first valid answer.", "SECONDS")] = None,
    seed: Annotated[int | None, override("Seeds the random choices.")] = None,
    threads: Annotated[int | None, override("How many cores the solve may use.")] = None,
    max_iterations: Annotated[int | None, override("Stop after this many, for a repeatable answer.")] = None,
    backend: Annotated[Backend | None, override("For ilp: cp_sat, cbc, gurobi or cplex.", "NAME")] = None,
    warm_start: Annotated[str | None, override("An earlier answer to start from.", "ANSWER")] = None,
) -> None:
    """Place a request's waiting jobs."""
    if json and format:
        raise InputError("--format", "--json asks for another format", "Leave out one of them")
    if job is not None and not format:
        raise InputError("--job", "only --format picks out a job", "Add --format, or use `placement explain`")
    request = read_document(file, Request)
    request = overridden(
        request,
        solver=solver,
        objective=objective,
        time_limit_s=time_limit,
        seed=seed,
        threads=threads,
        max_iterations=max_iterations,
        backend=backend,
    )
    if warm_start is not None:
        request = replace(request, warm_start=read_document(warm_start, Proposal))
    resolved = resolve(request)
    if workers is None and scheduler is None:
        if split is not None:
            raise InputError("--split", "there are no workers to split among", "Add --workers or --scheduler")
        answer = _answer(resolved, server)
    elif server is not None:
        raise InputError("--server", "the service has its own workers", "Leave out --workers and --scheduler")
    else:
        from placement.distributed import open_pool, solve_split

        with open_pool(workers, scheduler) as pool:
            answer = solve_split(request, pool, split or "seed")
    if format:
        write_answer(answer, format, job)
    elif json:
        write_json(answer)
    else:
        write_text(describe_answer(resolved, answer, full=all))


def _answer(resolved: Resolved, server: str | None) -> Answer:
    if server is not None:
        with connect(server) as client:
            return client.solve(resolved.written)
    from placement import engine

    return engine.solve(resolved)
