"""Our own order: the engine's dispatcher, with prices that need no knowledge of jobs to come."""

import numpy as np

from placement.scheduling.floor import Floor
from placement.scheduling.methods.online import Curves, believed_left


class Auto:
    """A second of GPU time spent on a job is worth the weight of all the jobs that it holds up, its own included.

    Those are the jobs behind it when the least GPU time for its weight goes first. On one machine that is Smith's rule,
    and for elastic jobs it gives shares like those of heSRPT (Berg et al., 2020).
    """

    def __init__(self, floor: Floor) -> None:
        self._floor, self._yield = floor, Curves(floor).job_yield
        floor.clock.haste = 0.0

    def decide(self) -> None:
        floor, weight = self._floor, self._floor.stakes.weight
        jobs = floor.active
        jobs = jobs[np.argsort(believed_left(floor, jobs) / (self._yield[jobs] * weight[jobs]), kind="stable")[::-1]]
        floor.clock.job_price[jobs] = np.cumsum(weight[jobs]) / self._yield[jobs]
        floor.dispatch()
