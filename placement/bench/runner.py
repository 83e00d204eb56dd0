"""Runs solvers on an instance, and has the checker score every answer."""

import gc
import time
from collections.abc import Callable

from msgspec.structs import replace

from placement.bench.entrants import answer_of
from placement.bench.instances import Instance
from placement.bench.results import Attempt, Race, Settings
from placement.models.answer import Answer, Score
from placement.models.checker import check
from placement.models.errors import PlacementError
from placement.models.resolved import Resolved
from placement.models.resolving import resolve
from placement.peers import CannotExpressError


def run_race(instance: Instance, settings: Settings, on_start: Callable[[str], None] = lambda _: None) -> Race:
    """A solver that fails, or a file that cannot be used, gives attempts with the error, and the run goes on."""
    try:
        resolved = resolve(instance.load())
    except (PlacementError, OSError) as error:
        failed = [Attempt(solver=solver, error=str(error)) for solver in settings.solvers]
        return Race(instance=instance.name, family=instance.family, attempts=failed)
    attempts = []
    for solver in settings.solvers:
        on_start(solver)
        attempts.append(_attempt(solver, resolved, settings))
    return Race(
        instance=instance.name,
        family=instance.family,
        generated_nodes=instance.generated_nodes,
        optimum=_known_optimum(instance, resolved),
        attempts=attempts,
    )


def _attempt(solver: str, resolved: Resolved, settings: Settings) -> Attempt:
    gc.collect()  # One attempt's garbage must not be collected on the next one's clock.
    started = time.perf_counter()
    try:
        answer = answer_of(solver, resolved, settings)
        time_s = round(time.perf_counter() - started, 6)
        verdict = check(resolved, answer)
    except CannotExpressError as reason:
        return Attempt(solver=solver, skipped=str(reason))
    except Exception as error:
        return Attempt(solver=solver, error=f"{type(error).__name__}: {error}")
    if not verdict.valid:
        return Attempt(solver=solver, time_s=time_s, error=f"fails the checker: {verdict.violations[0].message}")
    # Moves that have a price are part of the objective, and must not be ranked ahead of it.
    score = verdict.score if resolved.request.options.move_price is None else replace(verdict.score, moved=None)
    if not isinstance(answer, Answer):
        return Attempt(solver=solver, time_s=time_s, score=score)
    return Attempt(
        solver=solver,
        time_s=time_s,
        score=score,
        bound=answer.bound,
        gap=answer.gap,
        stopped_by=answer.stopped_by,
    )


def _known_optimum(instance: Instance, resolved: Resolved) -> Score | None:
    """Both kinds of instance with a known optimum admit every job, and have one priority and no weights."""
    admitted = sum(resolved.gangs[gang].size for gang in resolved.gang_of)
    if instance.least_cost is not None:
        return Score(admitted={"0": admitted}, cost=instance.least_cost)
    if instance.generated_nodes is not None and instance.family == "perfect":
        return Score(admitted={"0": admitted}, goodput=admitted)
    return None
