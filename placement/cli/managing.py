"""What the commands that drive a cluster manager share."""

from typing import Annotated

import typer

import placement
from placement.cli.parameters import connect
from placement.cli.streams import printable, write_text
from placement.managers.solving import Solver

Once = Annotated[bool, typer.Option("--once", help="Play one round and exit.")]
Apply = Annotated[bool, typer.Option("--apply", help="Carry out the plan. Without this, nothing is changed.")]
Shadow = Annotated[bool, typer.Option("--shadow", help="Compare our choices with the live scheduler's.")]
ReleaseAll = Annotated[bool, typer.Option("--release-all", help="Hand waiting jobs back to the native scheduler.")]
Interval = Annotated[float, typer.Option(min=0.05, metavar="SECONDS", help="The longest pause between rounds.")]
TimeLimit = Annotated[float, typer.Option(min=0, max=3600, metavar="SECONDS", help="For each round's solve.")]
HandBackAfter = Annotated[
    float,
    typer.Option(min=0, metavar="SECONDS", help="How long the solver may be down, or a pinned job fail to start."),
]


def solver_at(server: str | None) -> Solver:
    """The service at `--server`, or else this process."""
    return Solver(placement.solve if server is None else connect(server).solve)


def say(line: str) -> None:
    write_text(printable(line))
