"""`placement explain`."""

from typing import Annotated

import typer

import placement
from placement.cli.parameters import JsonFlag, RequestFile, ServerUrl, connect, overridden
from placement.cli.streams import read_document, write_json, write_text
from placement.cli.tables import paragraph, table
from placement.models.explanation import Explanation
from placement.models.request import Request


def explain(
    file: RequestFile,
    job: Annotated[str, typer.Argument(metavar="JOB", help="The name of one of its jobs.")],
    json: JsonFlag = False,
    server: ServerUrl = None,
    time_limit: Annotated[float | None, typer.Option(metavar="SECONDS", help="In place of the request's.")] = None,
) -> None:
    """Say why a job waits, and which changes would start it."""
    request = read_document(file, Request)
    request = overridden(request, time_limit_s=time_limit)
    if server is None:
        explanation = placement.explain(request, job)
    else:
        with connect(server) as client:
            explanation = client.explain(request, job)
    if json:
        write_json(explanation)
    else:
        write_text("\n\n".join("\n".join(block) for block in _describe(explanation) if block))


def _describe(explanation: Explanation) -> list[list[str]]:
    reason = f" waits ({explanation.reason})" if explanation.reason else ""
    blocks = [paragraph(f"{explanation.job}{reason}: {explanation.message}")]
    if explanation.blocked_by:
        blocks.append(paragraph(f"Blocked by: {', '.join(explanation.blocked_by)}"))
    rows = [[change.kind, change.message] for change in explanation.changes]
    blocks.append(table(["Change", "Any one of these started it in a trial solve"], rows, "<<"))
    if not explanation.complete:
        blocks.append(paragraph("Time ran out, so there may be other or smaller changes. Raise --time-limit."))
    elif explanation.reason and not rows:
        blocks.append(paragraph("None of the changes that were tried starts it."))
    return [*blocks, [line for warning in explanation.warnings for line in paragraph(f"Warning: {warning}")]]
