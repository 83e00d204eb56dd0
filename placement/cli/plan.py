"""`placement plan`."""

from pkgutil import resolve_name
from typing import Annotated

import typer
from msgspec.structs import replace

import placement
from placement.cli.parameters import AllFlag, JsonFlag, RequestFile, ServerUrl, connect
from placement.cli.plan_summary import describe_plan, describe_standing
from placement.cli.streams import read_document, read_file, write_json, write_text
from placement.formats.base import read_base
from placement.models.decoding import parse_text, read
from placement.models.errors import InputError
from placement.models.plans import KINDS, PlanKind, kind_named
from placement.models.plans.base import PlanOptions, PlanRequest
from placement.models.wording import placed_under


def plan(
    kind: Annotated[
        str, typer.Argument(metavar="KIND", help=" ".join(f"{each.name}: {each.about}" for each in KINDS.values()))
    ],
    file: RequestFile,
    data: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Another tool's file that completes the request, such as a profile."),
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Print this cluster or request with the plan's jobs, for `placement solve`."),
    ] = None,
    json: JsonFlag = False,
    full: AllFlag = False,
    server: ServerUrl = None,
    time_limit: Annotated[float | None, typer.Option(metavar="SECONDS", help="In place of the request's.")] = None,
) -> None:
    """Work out how to cut a model or a pipeline, and which resources to ask for."""
    request = _request(kind_named(kind), file, data or [])
    if time_limit is not None:
        try:
            request = replace(request, options=read({"time_limit_s": time_limit}, PlanOptions))
        except InputError as error:
            raise placed_under("options", error) from None
    base = None if cluster is None else read_base(read_file(cluster))
    if server is None:
        found = placement.plan(kind, request)
    else:
        with connect(server) as client:
            found = client.plan(kind, request)
    if base is not None:
        typer.echo("\n".join(describe_standing(found)), err=True)
        write_json(replace(base, jobs=[*base.jobs, *found.jobs]))
    elif json:
        write_json(found)
    else:
        write_text(describe_plan(found, full=full))


def _request(kind: PlanKind, source: str, data: list[str]) -> PlanRequest:
    if not data:
        return read_document(source, kind.request_type)
    if kind.reader is None:
        raise InputError("--data", f"`{kind.name}` reads no other file", "Leave it out")
    file = read_file(source)
    with file.named_in_errors():
        document = parse_text(file.content)
    if isinstance(document, dict):
        document = resolve_name(kind.reader)([read_file(each) for each in data], document)
    with file.named_in_errors():
        return read(document, kind.request_type)
