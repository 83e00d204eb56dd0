"""The arguments and flags that several commands take."""

from typing import Annotated

import typer

RequestFile = Annotated[str, typer.Argument(metavar="REQUEST", help="A JSON or YAML request; - is standard input.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print what the HTTP service would send.")]
AllFlag = Annotated[bool, typer.Option("--all", help="Print long lists in full.")]
ServerUrl = Annotated[str | None, typer.Option(metavar="URL", help="Ask the service there to do the work.")]
