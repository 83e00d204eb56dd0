"""The arguments and flags that several commands take."""

import os
from typing import Annotated

import typer

import placement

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


def connect(server: str) -> "placement.Client":
    """The client for `--server`. Its token comes from the environment, since other users can read a command line."""
    return placement.Client(server, token=os.getenv("PLACEMENT_TOKEN") or None, ca=os.getenv("PLACEMENT_CA") or None)
