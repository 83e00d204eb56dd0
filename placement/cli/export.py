"""`placement export`: write a request's integer program for another solver."""

import time
from pathlib import Path
from typing import Annotated

import typer

from placement.cli.parameters import RequestFile
from placement.cli.streams import read_document, write_bytes
from placement.models.errors import InputError, UnsupportedError
from placement.models.request import Request

_TERM_HELP = "What to maximise: admitted, admitted:PRIORITY or waited. By default, the request's objective."


def export(
    request_file: RequestFile,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Ends in .mps or .lp.")],
    term: Annotated[str | None, typer.Option(help=_TERM_HELP)] = None,
) -> None:
    """Write a request's integer program as MPS or LP.

    The request is solved first, and the terms that come before the chosen one are held at the values found.
    """
    from placement.engine import warm_up
    from placement.engine.starting import first_run
    from placement.models.resolving import resolve
    from placement.solvers.budget import Budget
    from placement.solvers.linear import exporting, files
    from placement.solvers.portfolio import SOLVERS
    from placement.solvers.reserving import solve_in_turn

    lines = {".mps": files.mps_lines, ".lp": files.lp_lines}.get(output.suffix.lower())
    if lines is None:
        raise InputError("--output", f"{str(output)!r} names no format", "End it in .mps or .lp", str(output))
    resolved = resolve(read_document(request_file, Request))
    warm_up()
    run, options = first_run(resolved), resolved.request.options
    number = exporting.term_named(run, term)
    if resolved.power and number == run.objective_term and not run.problem.minimises_cost:
        problem = "with `cluster.power` the objective depends on settings, which the program does not choose"
        raise UnsupportedError("--term", problem, "Export admitted or waited", term)
    reserved = solve_in_turn(
        run, SOLVERS[options.solver], Budget(time.monotonic() + options.time_limit_s, options.most_moves)
    )
    if reserved and number > run.problem.jobs.job_tier[reserved.hold.job]:
        run = reserved.below
    text = lines(exporting.flat_program(run, number), exporting.legend(run, number))
    write_bytes("".join(f"{line}\n" for line in text).encode("ascii"), output)
