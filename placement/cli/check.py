"""`placement check`."""

from typing import Annotated

import typer

import placement
from placement.cli.parameters import AllFlag, JsonFlag, RequestFile, ServerUrl, connect
from placement.cli.streams import EXIT_FAULT, read_document, write_json, write_text
from placement.cli.summary import describe_verdict
from placement.models.answer import Proposal
from placement.models.request import Request


def check(
    request_file: RequestFile,
    answer_file: Annotated[str, typer.Argument(metavar="ANSWER", help="An answer to it; allocations are enough.")],
    json: JsonFlag = False,
    all: AllFlag = False,
    server: ServerUrl = None,
) -> None:
    """Check and score anyone's answer. Exits with status 1 if it breaks a rule."""
    request, answer = read_document(request_file, Request), read_document(answer_file, Proposal)
    if server is None:
        verdict = placement.check(request, answer)
    else:
        with connect(server) as client:
            verdict = client.check(request, answer)
    # The status still tells the verdict to a pipeline that has stopped reading.
    try:
        if json:
            write_json(verdict)
        else:
            write_text(describe_verdict(request, verdict, full=all))
    except BrokenPipeError:
        if verdict.valid:
            raise
    if not verdict.valid:
        raise typer.Exit(EXIT_FAULT)
