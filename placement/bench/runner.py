"""Runs solvers on an instance, and has the checker score every answer."""

import gc
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from placement.bench.entrants import answer_of, warm_up
from placement.bench.instances import Instance
from placement.bench.journal import Journal
from placement.bench.results import Attempt, Race, Settings
from placement.distributed import Pool, WorkerLostError
from placement.models.answer import Answer, Score
from placement.models.checker import check
from placement.models.errors import PlacementError
from placement.models.resolved import Resolved
from placement.models.resolving import resolve
from placement.peers import CannotExpressError


def run_races(
    instances: Mapping[int, Instance], settings: Settings, pool: Pool, journal: Journal | None = None
) -> Iterator[tuple[int, Race]]:
    """Each race with its instance's number, as it finishes. A race is one task, so its solvers share a machine."""
    numbers, keys = list(instances), []

    def tasks() -> Iterator[Callable[[], Race]]:
        for instance in map(Instance.detached, instances.values()):
            keys.append(journal.key(instance) if journal else "")
            yield partial(_warm_race, instance, settings)

    if instances:
        pool.warm(partial(warm_up, settings.solvers))  # or one worker's loading would slow another's race
    for task, future in pool.as_finished(tasks()):
        try:
            race = future.result()
        except WorkerLostError as error:
            race = _failed(instances[numbers[task]], settings, error)
        # A failure is worth another try.
        if journal and not any(attempt.error for attempt in race.attempts):
            journal.add(keys[task], race)
        yield numbers[task], race


def _warm_race(instance: Instance, settings: Settings) -> Race:
    warm_up(settings.solvers)
    return run_race(instance, settings)


def run_race(instance: Instance, settings: Settings) -> Race:
    """A solver that fails, or a file that cannot be used, gives attempts with the error, and the run goes on."""
    try:
        resolved = resolve(instance.load())
    except (PlacementError, OSError) as error:
        return _failed(instance, settings, error)
    return Race(
        instance=instance.name,
        family=instance.family,
        nodes=len(resolved.fleet.names),
        generated_nodes=instance.generated_nodes,
        optimum=_known_optimum(instance, resolved),
        attempts=[_attempt(solver, resolved, settings) for solver in settings.solvers],
    )


def _failed(instance: Instance, settings: Settings, error: Exception) -> Race:
    attempts = [Attempt(solver=solver, error=str(error)) for solver in settings.solvers]
    return Race(instance=instance.name, family=instance.family, attempts=attempts)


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
