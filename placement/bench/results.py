"""What a benchmark run records, and its CSV form."""

import os
import platform
from importlib.metadata import version

from msgspec import Struct

from placement.formats.spreadsheet import csv_bytes
from placement.models.answer import Score, StoppedBy

FORMAT_VERSION = 1


class Settings(Struct, frozen=True, kw_only=True):
    """What a run changes in each request's options. None leaves the request's own value."""

    solvers: list[str]
    time_limit_s: float | None = None
    threads: int | None = None
    max_iterations: int | None = None
    rebalancer_time_limit_s: int = 40


class Attempt(Struct, frozen=True, kw_only=True):
    """One solver on one instance. The score is the checker's. Without one, `error` or `skipped` says why."""

    solver: str
    time_s: float | None = None
    score: Score | None = None
    bound: Score | None = None
    gap: float | None = None
    stopped_by: StoppedBy | None = None
    error: str | None = None
    skipped: str | None = None


class Race(Struct, frozen=True, kw_only=True):
    """Every solver's attempt at one instance."""

    instance: str
    family: str
    nodes: int | None = None
    generated_nodes: int | None = None
    optimum: Score | None = None
    attempts: list[Attempt]


class Results(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    machine: dict[str, str | int | None]
    """With a scheduler, that of one of its workers."""
    workers: int = 1
    options: Settings
    races: list[Race]


def describe_machine() -> dict[str, str | int | None]:
    versions = {package: version(package) for package in ("placement-solver", "numba", "ortools")}
    return {"system": platform.platform(), "cores": os.cpu_count(), "python": platform.python_version(), **versions}


def to_csv(races: list[Race]) -> bytes:
    """One line an attempt, with `admitted` summed over priorities."""
    rows: list[list[object]] = [
        ["instance", "family", "solver", "admitted", "goodput", "cost", "gap", "time_s", "stopped_by", "note"]
    ]
    for race in races:
        for attempt in race.attempts:
            score = attempt.score
            figures = [sum(score.admitted.values()), score.goodput, score.cost] if score else [None] * 3
            cells = [
                race.instance,
                race.family,
                attempt.solver,
                *figures,
                attempt.gap,
                attempt.time_s,
                attempt.stopped_by,
            ]
            rows.append([*cells, attempt.error or attempt.skipped])
    return csv_bytes(rows)
