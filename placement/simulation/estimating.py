"""What a job could be told of its finish when it arrives, under an order that makes no estimates of its own."""

import heapq

import numpy as np

from placement.problem.arrays import Ints
from placement.problem.assignment import NONE
from placement.scheduling.floor import Floor
from placement.scheduling.kernel.sizing import SLACK
from placement.scheduling.methods.online import believed_left


def estimate_finish_s(floor: Floor, job: int, usual_size: Ints) -> float:
    """Running jobs keep their speed, the queue keeps its order and starts on pooled GPUs, and nothing more arrives."""
    floor.commit()
    clock, jobs = floor.clock, floor.active
    jobs = jobs[np.argsort(clock.job_rank[jobs], kind="stable")]
    runs, own = clock.job_variant[jobs] != NONE, int(np.argmax(jobs == job))
    sizes = np.where(runs, floor.sizes_of(jobs), usual_size[jobs])
    gpus = clock.size_gpus[sizes]
    takes_s = believed_left(floor, jobs) / np.where(runs, clock.job_rate[jobs], clock.size_rate[sizes])
    now, free = floor.now, clock.pool_gpus - clock.held_gpus
    if not runs[own]:
        ends = sorted(zip((now + takes_s[runs]).tolist(), gpus[runs].tolist(), strict=True))
        ahead = np.flatnonzero(~runs[: own + 1])
        for seconds, needed in zip(takes_s[ahead].tolist(), gpus[ahead].tolist(), strict=True):
            while ends and free < needed - SLACK:
                now, freed = heapq.heappop(ends)
                free += freed
            free -= needed
            heapq.heappush(ends, (now + seconds, needed))
    return float(now + takes_s[own])
