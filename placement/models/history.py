"""What a schedule or a replay came to, small enough to keep and to draw."""

import math

import numpy as np
from msgspec import Struct

from placement.models.checker.arrays import Array

MOST_MOMENTS = 200
MOST_JOBS = 200
_PHASES_PER_JOB = 8


class Lifeline(Struct, frozen=True, array_like=True):
    """One job from its arrival. Each phase is a start, a finish and the GPUs held."""

    job: str
    arrival_s: float
    phases: list[tuple[float, float, float]]


class History(Struct, frozen=True):
    """Each value holds from its moment until the next, and is the mean over that time."""

    moments_s: list[float]
    utilisation: list[float]
    waiting: list[float]
    """Jobs that are queued or paused, of those that run at some time."""
    jobs: int
    """How many run at some time."""
    lifelines: list[Lifeline]
    """In order of arrival. An even sample, if there are many."""


class Figures(Struct, frozen=True):
    """What a replay reports. Times run from a job's arrival, and are over the jobs that finish."""

    policy: str
    finished: int
    unfinished: int
    mean_completion_s: float
    """By weight."""
    median_completion_s: float
    p99_completion_s: float
    mean_waiting_s: float
    """Queued or paused."""
    makespan_s: float
    utilisation: float
    """The share of the GPUs held, from the first start to the last finish."""
    fairness: float
    """Jain's index of the time that each job would take alone over the time that it took."""
    estimate_error: float
    """The mean of |true − estimated| / estimated completion time."""
    restarts: int
    cpu_s: float
    history: History | None = None


def history_of(names: list[str], arrival_s: Array, phases: tuple[Array, Array, Array, Array], gpus: float) -> History:
    """`phases` has the job, start, finish and GPUs of each, job by job in order of time. The cluster has `gpus`."""
    job, start_s, finish_s, held = phases
    if not len(job):
        return History([], [], [], 0, [])
    served, first, counts = np.unique(job, return_index=True, return_counts=True)
    arrival_s, ended_s = arrival_s[served], finish_s[first + counts - 1]
    moments_s = np.unique(np.concatenate([arrival_s, start_s, finish_s]))
    if len(moments_s) > MOST_MOMENTS:
        moments_s = np.linspace(moments_s[0], moments_s[-1], MOST_MOMENTS)
    present = _mean_between(moments_s, arrival_s, ended_s, np.ones(len(served)))
    running = _mean_between(moments_s, start_s, finish_s, np.ones(len(job)))
    busy = _mean_between(moments_s, start_s, finish_s, held) / (gpus or 1)

    stride = math.ceil(max(len(served), len(job) / _PHASES_PER_JOB) / MOST_JOBS)
    rows = np.column_stack([start_s, finish_s, held]).round(3)
    lifelines = [
        Lifeline(
            names[served[n]], round(arrival_s.item(n), 3), list(map(tuple, rows[first[n] :][: counts[n]].tolist()))
        )
        for n in np.lexsort((start_s[first], arrival_s))[::stride].tolist()
    ]
    waiting = np.maximum(present - running, 0)
    return History(
        moments_s.round(3).tolist(), busy.round(4).tolist(), waiting.round(2).tolist(), len(served), lifelines
    )


def _mean_between(moments_s: Array, start_s: Array, finish_s: Array, amounts: Array) -> Array:
    """The mean sum of the amounts whose spans are open, from each moment to the next. After the last it is 0."""
    times_s = np.concatenate([start_s, finish_s])
    order = times_s.argsort()
    times_s, level = times_s[order], np.concatenate([amounts, -amounts])[order].cumsum()
    area = np.concatenate([[0], (level[:-1] * np.diff(times_s)).cumsum()])
    return np.append(np.diff(np.interp(moments_s, times_s, area)) / np.diff(moments_s), 0)
