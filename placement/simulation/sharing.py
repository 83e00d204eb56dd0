"""Queue orders that give each job its least size, and then hand out the other GPUs one step at a time."""

import heapq
from abc import ABC, abstractmethod

import numpy as np

from placement.problem.arrays import Floats, Ints, floats
from placement.problem.assignment import NONE
from placement.problem.nodes import GPUS
from placement.scheduling.floor import Floor
from placement.scheduling.kernel.sizing import SLACK
from placement.scheduling.methods.online import Curves, apply_sizes, believed_left
from placement.simulation.ranking import admit


class _Sharing(ABC):
    def __init__(self, floor: Floor) -> None:
        self._floor, self._least = floor, Curves(floor).least
        problem, clock = floor.problem, floor.clock
        demand = problem.shapes.form_demand[problem.jobs.job_form[floor.menu.size_variants[:-1]]].astype(float)
        demand[:, GPUS] = clock.size_gpus
        self._share: Floats = (demand / np.maximum(problem.nodes.capacity.sum(axis=0), 1)).max(axis=1, initial=0)
        """By size: the greatest share that it takes of any resource."""

    @abstractmethod
    def _lateness(self, jobs: Ints) -> Floats:
        """Where not all can run, those with the least do."""

    @abstractmethod
    def _step(self, job: int, size: int, faster: Ints) -> tuple[float, int]:
        """Which of the `faster` sizes a job would take next, after a key that is least for the job that gets it."""

    def decide(self) -> None:
        floor, clock, jobs = self._floor, self._floor.clock, self._floor.active
        jobs = jobs[np.lexsort((jobs, self._lateness(jobs), clock.job_rank[jobs]))]
        sizes = self._least[jobs]
        sizes = np.where(admit(floor, jobs, clock.size_gpus[sizes]), sizes, NONE)
        room = clock.pool_gpus + SLACK - clock.size_gpus[sizes[sizes != NONE]].sum()
        steps: list[tuple[int, float, int, int]] = []

        def offer(place: int) -> None:
            job, size = jobs.item(place), sizes.item(place)
            larger = np.arange(size + 1, clock.job_sizes[job + 1])
            fitting = clock.size_gpus[larger] <= clock.size_gpus[size] + room
            if len(faster := larger[fitting & (clock.size_rate[larger] > clock.size_rate[size])]):
                heapq.heappush(steps, (clock.job_rank.item(job), *self._step(job, size, faster), place))

        for place in np.flatnonzero((sizes != NONE) & (sizes < clock.job_top[jobs])).tolist():
            offer(place)
        while steps:
            *_, size, place = heapq.heappop(steps)
            if (more := clock.size_gpus[int(size)] - clock.size_gpus[sizes[place]]) <= room:
                sizes[place], room = size, room - more
            offer(place)
        apply_sizes(floor, jobs, sizes)


class Drf(_Sharing):
    """Dominant resource fairness (Ghodsi et al., NSDI 2011) with each job as a user: the least share grows next."""

    def _lateness(self, jobs: Ints) -> Floats:
        return np.where(self._floor.clock.job_variant[jobs] == NONE, self._share[self._least[jobs]], -1.0)

    def _step(self, job: int, size: int, faster: Ints) -> tuple[float, int]:
        return self._share.item(size), faster.item(0)


class Optimus(_Sharing):
    """The job grows next that saves the most time for its added dominant share (Peng et al., EuroSys 2018)."""

    def _lateness(self, jobs: Ints) -> Floats:
        return floats(believed_left(self._floor, jobs) / self._floor.clock.size_rate[self._least[jobs]])

    def _step(self, job: int, size: int, faster: Ints) -> tuple[float, int]:
        rate = self._floor.clock.size_rate
        gains = (1 / rate[size] - 1 / rate[faster]) / np.maximum(self._share[faster] - self._share[size], SLACK)
        return -believed_left(self._floor, np.array([job])).item() * gains.max(), faster.item(gains.argmax())
