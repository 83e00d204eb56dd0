"""The arguments and flags that several commands take."""

import os
from typing import Annotated, Any

import typer
from msgspec.structs import replace

import placement
from placement.models.decoding import read
from placement.models.errors import InputError
from placement.models.request import Options, Request
from placement.models.wording import placed_under

RequestFile = Annotated[str, typer.Argument(metavar="REQUEST", help="A JSON or YAML request; - is standard input.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print what the HTTP service would send.")]
AllFlag = Annotated[bool, typer.Option("--all", help="Print long lists in full.")]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Share the work among so many local processes.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Share it among this Dask scheduler's workers.")]
Levels = Annotated[
    list[str] | None,
    typer.Option("--level", metavar="KEY", help="A node label that forms the tree. Repeat it, widest first."),
]
ServerUrl = Annotated[str | None, typer.Option(metavar="URL", help="Ask the service there to do the work.")]
SlurmPriorities = Annotated[
    list[str] | None,
    typer.Option("--priority", metavar="KIND:NAME=N", help="Such as qos:high=100 or partition:debug=10. Repeatable."),
]


def override(meaning: str, metavar: str | None = None) -> Any:
    return typer.Option(help=meaning, metavar=metavar, rich_help_panel="In place of the request's own options")


def overridden(request: Request, **flags: object) -> Request:
    """The request, with each flag that was given in place of the option of that name."""
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return replace(request, options=read(replace(request.options, **given), Options))
    except InputError as error:
        raise placed_under("options", error) from None


def connect(server: str) -> "placement.Client":
    """The client for `--server`. Its token comes from the environment, since other users can read a command line."""
    return placement.Client(server, token=os.getenv("PLACEMENT_TOKEN") or None, ca=os.getenv("PLACEMENT_CA") or None)
