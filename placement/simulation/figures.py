"""What a replay reports."""

import numpy as np
from msgspec import Struct

from placement.problem.arrays import Floats
from placement.scheduling.floor import Floor
from placement.scheduling.timetable import Timetable


class Figures(Struct, frozen=True):
    """Times run from a job's arrival, and are over the jobs that finish."""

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


def measure(policy: str, floor: Floor, table: Timetable, alone_s: Floats, estimates_s: Floats, cpu_s: float) -> Figures:
    """Some job must have finished. The arrays are by job, and a job without an estimate has not a number."""
    clock, phases, ends = floor.clock, table.phases, np.isfinite(table.finish_s)
    took_s = (table.finish_s - table.stakes.arrival_s)[ends]
    held_s = phases.finish_s - phases.start_s
    gpu_s = held_s @ clock.size_gpus[clock.variant_size[phases.variant]]
    paces = alone_s[ends] / took_s
    told_s = (estimates_s - table.stakes.arrival_s)[ends]
    told = np.isfinite(told_s) & (told_s > 0)
    return Figures(
        policy=policy,
        finished=len(took_s),
        unfinished=len(floor.timed.jobs) - len(took_s),
        mean_completion_s=table.mean_completion_s,
        median_completion_s=float(np.median(took_s)),
        p99_completion_s=float(np.percentile(took_s, 99)),
        mean_waiting_s=max(float((took_s - np.bincount(phases.job, held_s, len(ends))[ends]).mean()), 0.0),
        makespan_s=table.makespan_s,
        utilisation=float(gpu_s / (clock.pool_gpus * (table.makespan_s - phases.start_s.min()))) if gpu_s else 0.0,
        fairness=float(paces.mean() ** 2 / (paces**2).mean()),
        estimate_error=float(abs(took_s[told] / told_s[told] - 1).sum() / max(told.sum(), 1)),
        restarts=len(phases.job) - int(table.served.sum()),
        cpu_s=round(cpu_s, 3),
    )
