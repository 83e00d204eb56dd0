"""The flat program of a request, for a solver outside this package."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from placement.models.errors import InputError, TooLargeError
from placement.solvers.budget import Budget
from placement.solvers.linear.backend import FLOAT_RESOLUTION
from placement.solvers.linear.goodput import SeenDelays
from placement.solvers.linear.improving import formulate, in_play
from placement.solvers.linear.rows import Program
from placement.solvers.linear.scope import Allowance, OutOfReachError
from placement.solvers.run import Run

_LARGEST_EXPORT = 5_000_000
_LONGEST_NAME = 100


def term_names(run: Run) -> list[str]:
    """In the order in which answers are compared."""
    jobs = run.problem.jobs
    names = [f"{tier.measures}:{tier.reported_as}".removesuffix(":") for tier in jobs.tiers]
    for job in set(jobs.starving.tolist()).difference(run.problem.resolved.load.damaged):
        names[jobs.job_tier[job]] = f"starving:j{job}"
    return [*names, "waited", run.problem.resolved.objective]


def term_named(run: Run, name: str | None) -> int:
    """By default the objective. `admitted` alone means the highest priority."""
    names = term_names(run)
    if name is None:
        return run.objective_term
    if name == "admitted" and run.seniority_term:
        return 0
    if name not in names:
        raise InputError(
            "--term", f"{name!r} is not a term of this request", f"Use one of {', '.join(names[-20:])}", name
        )
    return names.index(name)


def flat_program(run: Run, term: int) -> Program:
    """Maximises a term, with those before it held at the run's values. Raises `TooLargeError`."""
    seen, jobs, nodes = SeenDelays(), in_play(run, term), np.arange(run.problem.tree.node_count)
    run.board.load(run.best)
    seen.note(run.board, range(len(run.best.job_shape)))
    allowance = Allowance(_LARGEST_EXPORT, Budget(math.inf))
    with suppress(OutOfReachError):
        return formulate(run, term, run.problem.start, jobs, nodes, seen, FLOAT_RESOLUTION, allowance).program
    problem = f"the program would have more than about {_LARGEST_EXPORT:,} coefficients"
    raise TooLargeError("jobs", problem, "Export fewer jobs or nodes", len(jobs))


def legend(run: Run, term: int) -> Iterator[str]:
    """What the file asks, and whom the numbers in its names stand for."""
    resolved = run.problem.resolved
    names = term_names(run)
    yield f"score = {'minus the cost' if names[term] == 'cost' else names[term]}; loss = minus the score"
    yield from (f"{names[earlier]} is held at {run.value(earlier):.12g} or more" for earlier in range(term))
    yield from (f"j{number} = {_harmless(job.name)}" for number, job in enumerate(resolved.request.jobs))
    yield from (f"n{number} = {_harmless(name)}" for number, name in enumerate(resolved.fleet.names))


def _harmless(name: str) -> str:
    """Users' names appear only in comments, which a line break or a long line could end."""
    return re.sub(r"[^A-Za-z0-9_./-]", "?", name[:_LONGEST_NAME])
