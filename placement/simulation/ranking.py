"""Queue orders that rank rigid jobs anew at every event, and pause those that fall behind."""

import numpy as np

from placement.problem.arrays import Bools, Floats, Ints
from placement.problem.assignment import NONE
from placement.scheduling.floor import Floor
from placement.scheduling.kernel.clock import NEVER
from placement.scheduling.kernel.sizing import SLACK
from placement.scheduling.methods.online import apply_sizes, believed_left

_TIRESIAS_GPU_S = 3600.0 * 4.0 ** np.arange(12)


class Srtf:
    """Shortest remaining time first."""

    def __init__(self, floor: Floor) -> None:
        self._floor = floor

    def decide(self) -> None:
        floor, jobs = self._floor, self._floor.active
        _serve(floor, jobs, believed_left(floor, jobs) / floor.clock.size_rate[floor.clock.job_sizes[jobs]])


class Tiresias:
    """Least attained service in discrete queues (Gu et al., NSDI 2019). It needs no run times.

    A job drops a queue whenever its GPU time passes a threshold. In a queue, running jobs go first, then the oldest.
    """

    def __init__(self, floor: Floor, thresholds: Floats = _TIRESIAS_GPU_S) -> None:
        self._floor, self._thresholds = floor, np.append(thresholds, NEVER)
        self._attained = np.zeros(len(floor.clock.job_work))
        self._running, self._gpus, self._then = floor.active[:0], np.zeros(0), floor.now

    def decide(self) -> float:
        """Returns when the next job drops a queue."""
        floor, clock, jobs = self._floor, self._floor.clock, self._floor.active
        self._attained[self._running] += self._gpus * (floor.now - self._then)
        place = 2 * self._queue(jobs) + (clock.job_variant[jobs] == NONE)
        _serve(floor, jobs, place + clock.job_arrival_s[jobs] / (1 + 2 * floor.now))
        running = jobs[clock.job_variant[jobs] != NONE]
        gpus = clock.size_gpus[clock.job_sizes[running]]
        self._running, self._gpus, self._then = running[gpus > 0], gpus[gpus > 0], floor.now
        if len(running) == len(jobs):
            return NEVER
        to_go = self._thresholds[self._queue(self._running)] - self._attained[self._running]
        return floor.now + float((to_go / self._gpus).min(initial=NEVER))

    def _queue(self, jobs: Ints) -> Ints:
        return np.searchsorted(self._thresholds, self._attained[jobs] * (1 + SLACK), "right")


def admit(floor: Floor, jobs: Ints, gpus: Floats) -> Bools:
    """Which jobs the pooled GPUs hold: those that cannot be paused, and then in order each that still fits."""
    clock = floor.clock
    admitted: Bools = (clock.job_variant[jobs] != NONE) & ~clock.job_pausable[jobs]
    room, rest = clock.pool_gpus + SLACK - gpus[admitted].sum(), np.flatnonzero(~admitted)
    while len(rest := rest[gpus[rest] <= room]):
        taken = np.cumsum(gpus[rest])
        count = np.searchsorted(taken, room, "right")
        admitted[rest[:count]] = True
        room, rest = room - taken[count - 1], rest[count:]
    return admitted


def _serve(floor: Floor, jobs: Ints, key: Floats) -> None:
    """By priority, and then the least key first."""
    clock = floor.clock
    jobs = jobs[np.lexsort((key, clock.job_rank[jobs]))]
    sizes = clock.job_sizes[jobs]
    apply_sizes(floor, jobs, np.where(admit(floor, jobs, clock.size_gpus[sizes]), sizes, NONE))
