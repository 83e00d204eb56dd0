"""The policy of PCS: weighted fair queues by job size, which tell each job at its arrival when it will finish."""

import math
from typing import NamedTuple, cast

import numpy as np

from placement.problem.arrays import Floats, Ints, floats
from placement.scheduling.floor import Floor
from placement.scheduling.kernel.clock import NEVER
from placement.scheduling.methods.kernel.queueing import Line, run_forward, share_fairly
from placement.scheduling.methods.online import Curves, apply_sizes, believed_left
from placement.solvers.kernel.sharing import share

_MOST_DECAY = 600.0
"""Keeps every weight above 0."""


class Knobs(NamedTuple):
    variation: float = 1.0
    """The greatest squared coefficient of variation of the sizes in one queue."""
    decay: float = 1.0
    """Queue i has the weight exp(−i × decay)."""
    efficiency: float = 0.7
    """A job grows to where it is less efficient than this, beside its best, only on spare GPUs."""


FIFO = Knobs(math.inf, 0.0, 0.0)


class Pcs:
    """The policy, on a floor that someone else advances. The queues' borders suit the sizes of all the floor's jobs."""

    def __init__(self, floor: Floor, knobs: Knobs | None = None) -> None:
        knobs = knobs or Knobs()
        clock, count = floor.clock, len(floor.clock.job_work)
        self._floor, self._curves = floor, Curves(floor)
        history = (clock.job_work + clock.job_error) / self._curves.job_yield
        self._borders = queue_borders(history[clock.by_arrival], knobs.variation)
        self.estimates_s = np.full(count, math.nan)
        """By job: when it was expected to finish at its arrival; not a number before that."""
        queues = np.arange(len(self._borders) + 1)
        values = {
            **{name: np.zeros(count, np.int64) for name in ("jobs", "job_queue", "job_size", "job_held")},
            **{name: np.zeros(count) for name in ("job_left", "job_rate", "job_ready_s")},
            **{name: np.zeros(len(queues)) for name in ("queue_demand", "queue_share")},
            "count": 0,
            "job_least": self._curves.least,
            "job_cap": self._curves.caps(knobs.efficiency),
            "queue_weight": np.exp(-np.minimum(queues * knobs.decay, _MOST_DECAY)),
            "job_begun": np.zeros(count, np.bool_),
            "job_estimate_s": self.estimates_s,
        }
        self._line = cast(Line, share(values))

    def decide(self) -> None:
        floor, clock, line = self._floor, self._floor.clock, self._line
        jobs = floor.active
        if len(new := jobs[np.isnan(self.estimates_s[jobs])]):
            sizes = believed_left(floor, new) / self._curves.job_yield[new]
            line.job_queue[new] = np.searchsorted(self._borders, sizes, "right")
        # Jobs that run at time 0 arrived before any that wait.
        waited = clock.job_first_variant[jobs] < 0
        jobs = jobs[np.lexsort((jobs, waited, clock.job_arrival_s[jobs], line.job_queue[jobs]))]
        line.count, line.jobs[: len(jobs)], line.job_held[jobs] = len(jobs), jobs, floor.sizes_of(jobs)
        share_fairly(clock, line)
        apply_sizes(floor, jobs, line.job_size[jobs], clock.job_pausable[jobs])
        if len(new):
            self._estimate(jobs, new)

    def _estimate(self, jobs: Ints, new: Ints) -> None:
        floor, clock, line = self._floor, self._floor.clock, self._line
        floor.commit()
        line.job_held[jobs], line.job_left[jobs] = floor.sizes_of(jobs), believed_left(floor, jobs)
        line.job_rate[jobs], line.job_begun[jobs] = clock.job_rate[jobs], clock.job_begun[jobs]
        line.job_ready_s[jobs] = np.maximum(clock.job_ready_s[jobs], clock.now)
        self.estimates_s[new] = NEVER
        run_forward(clock, line, len(new))


def queue_borders(sizes: Floats, variation: float) -> Floats:
    """The least size of each queue but the first. A queue takes ever larger jobs while it keeps within `variation`."""
    borders, count, total, squares = [], 0, 0.0, 0.0
    for size, equals in zip(*(part.tolist() for part in np.unique(sizes, return_counts=True)), strict=True):
        count, total, squares = count + equals, total + equals * size, squares + equals * size**2
        if count > equals and count * squares > (1 + variation) * total**2:
            borders.append(size)
            count, total, squares = equals, equals * size, equals * size**2
    return floats(borders)
