"""What a replay reports."""

import numpy as np

from placement.models.history import Figures, history_of
from placement.problem.arrays import Floats
from placement.scheduling.floor import Floor
from placement.scheduling.timetable import Timetable


def measure(policy: str, floor: Floor, table: Timetable, alone_s: Floats, estimates_s: Floats, cpu_s: float) -> Figures:
    """Some job must have finished. The arrays are by job, and a job without an estimate has not a number."""
    clock, phases, ends = floor.clock, table.phases, np.isfinite(table.finish_s)
    took_s = (table.finish_s - table.stakes.arrival_s)[ends]
    held_s = phases.finish_s - phases.start_s
    gpus = clock.size_gpus[clock.variant_size[phases.variant]]
    gpu_s, names = held_s @ gpus, [job.name for job in floor.timed.request.jobs]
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
        history=history_of(
            names, table.stakes.arrival_s, (phases.job, phases.start_s, phases.finish_s, gpus), clock.pool_gpus
        ),
    )
