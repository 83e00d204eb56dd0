"""`placement report`."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

import placement
from placement.cli.parameters import ServerUrl, connect, overridden, override
from placement.cli.streams import (
    STANDARD_STREAM,
    printable,
    read_document,
    read_file,
    require_folders,
    write_bytes,
)
from placement.models.answer import Answer, Proposal
from placement.models.decoding import Kind, parse_text, read
from placement.models.errors import InputError
from placement.models.request import Request


def report(
    file: Annotated[
        str, typer.Argument(metavar="REQUEST", help="A request, or the JSON that `simulate` or `bench` wrote.")
    ],
    answer_file: Annotated[
        str | None, typer.Argument(metavar="[ANSWER]", help="An answer to the request. Without one, it is solved.")
    ] = None,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="- is standard output.")
    ] = "report.html",
    schedule: Annotated[
        bool, typer.Option("--schedule", help="Plan over time, even if all jobs are here now.")
    ] = False,
    server: ServerUrl = None,
    time_limit: Annotated[float | None, override("0 asks for the first valid answer.", "SECONDS")] = None,
) -> None:
    """Draw an answer, replays or benchmark results as one page that works offline."""
    from placement.viewing.answers import answer_view, needs_time
    from placement.viewing.page import report_page

    require_folders([output])
    _refuse_overwriting(output, [file, answer_file])
    source = read_file(file)
    with source.named_in_errors():
        content = parse_text(source.content)
    title, fields = Path(source.name).name, set(content) if isinstance(content, dict) else set()

    def read_as(kind: type[Kind]) -> Kind:
        with source.named_in_errors():
            return read(content, kind)

    is_results = not fields.isdisjoint(("races", "results"))
    if (is_results or answer_file) and (schedule or server or time_limit is not None):
        raise InputError("--schedule, --server, --time-limit", "there is nothing to solve", "Leave them out")
    if is_results and answer_file:
        raise InputError(answer_file, "results need no answer", "Leave it out")
    if "allocations" in fields:
        raise InputError(file, "this is an answer", "Name its request first, and then the answer")

    if "races" in fields:
        from placement.bench.charts import results_view
        from placement.bench.results import Results

        view = results_view(title, read_as(Results))
    elif "results" in fields:
        from placement.viewing.replays import Replays, replays_view

        view = replays_view(title, read_as(Replays))
    elif answer_file:
        view = answer_view(title, read_as(Request), read_document(answer_file, Proposal))
    else:
        request = overridden(read_as(Request), time_limit_s=time_limit)
        answer = msgspec.json.encode(_answer(request, schedule or needs_time(request), server))
        view = answer_view(title, request, read(answer, Proposal), answer)
    write_bytes(report_page(view), output)
    if output != STANDARD_STREAM:
        typer.echo(f"Wrote {printable(output)}", err=True)


def _refuse_overwriting(output: str, inputs: list[str | None]) -> None:
    if Path(output).exists() and any(name and Path(name).exists() and Path(name).samefile(output) for name in inputs):
        raise InputError(output, "is an input, and would be overwritten", "Name another file with -o")


def _answer(request: Request, over_time: bool, server: str | None) -> Answer:
    if server is None:
        return placement.schedule(request) if over_time else placement.solve(request)
    with connect(server) as client:
        return client.schedule(request) if over_time else client.solve(request)
