"""Runs for tests that look inside a solver."""

from placement.models import Request
from placement.models.decoding import Source, read
from placement.models.resolving import resolve
from placement.problem import compile_problem
from placement.solvers.bounds.pooled import prove_pooled
from placement.solvers.run import Run


def start(source: Source) -> Run:
    """With the best-fit answer and the pooled bounds."""
    run = Run(compile_problem(resolve(read(source, Request))))
    prove_pooled(run)
    return run
