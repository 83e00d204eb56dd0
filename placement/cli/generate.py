"""`placement generate`: write one request of a seeded family."""

from typing import Annotated

import typer

from placement.cli.streams import STANDARD_STREAM, write_json

Output = Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="Where to write the request, as JSON.")]


def generate(
    family: Annotated[str, typer.Argument(help="churn, perfect, thin, congested, mixed, easy or large.")],
    nodes: Annotated[int, typer.Option(help="The size of the cluster, in 8-GPU nodes.")] = 128,
    seed: Annotated[int, typer.Option(help="The same seed gives the same request.")] = 0,
    jobs: Annotated[int | None, typer.Option(help="Waiting jobs. By default, as many as suit the family.")] = None,
    output: Output = STANDARD_STREAM,
) -> None:
    """Write a benchmark request from a seeded family."""
    from placement.bench import families

    write_json(families.generate(family, nodes, seed, jobs), output)
