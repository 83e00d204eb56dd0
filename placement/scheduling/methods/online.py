"""What the online policies share. Each says which size it wants for every job, and the floor follows as it can."""

from collections.abc import Callable

import numpy as np

from placement.problem.arrays import Bools, Floats, Ints
from placement.problem.assignment import NONE
from placement.scheduling.floor import Floor
from placement.scheduling.kernel.sizing import LEAST_GPUS, SLACK
from placement.scheduling.methods.scope import PLACING, SIZING
from placement.scheduling.timetable import Timetable
from placement.solvers.budget import Budget

ONLINE = *PLACING, *SIZING, "arrival_s", "running", "permanent", "used"
"""The fields that these policies take."""
_NO_YIELD = 1e-100


class Curves:
    """How the jobs' speeds go with their sizes, at the best placement."""

    def __init__(self, floor: Floor) -> None:
        clock, size_job = floor.clock, floor.menu.size_job
        self._floor = floor
        self._size_yield = clock.size_rate / np.maximum(clock.size_gpus, LEAST_GPUS)
        self.job_yield = np.full(len(clock.job_work), _NO_YIELD)
        """The most work that it does for a second of one GPU."""
        np.maximum.at(self.job_yield, size_job, self._size_yield)
        self.least = np.full(len(clock.job_work), len(size_job))
        """By job that can run: its least size that has a place."""
        usable = np.flatnonzero(clock.size_rate > 0)
        np.minimum.at(self.least, size_job[usable], usable)

    def caps(self, efficiency: float) -> Ints:
        """By job that can run: its fastest size whose yield is at least this share of its best."""
        clock, size_job = self._floor.clock, self._floor.menu.size_job
        rate = clock.size_rate * (self._size_yield >= efficiency * self.job_yield[size_job] * (1 - 1e-9))
        fastest_last = np.lexsort((-np.arange(len(rate)), rate, size_job))
        caps = self.least.copy()
        caps[clock.by_arrival] = fastest_last[clock.job_sizes[clock.by_arrival + 1] - 1]
        return caps


def believed_left(floor: Floor, jobs: Ints) -> Floats:
    """As `kernel.sizing.believed_left`, for many jobs."""
    clock = floor.clock
    left = clock.job_left[jobs] + clock.job_error[jobs]
    return np.where(left > 0, left, clock.job_work[jobs] - clock.job_left[jobs])


def apply_sizes(floor: Floor, jobs: Ints, wanted: Ints, may_pass: Bools | bool = True) -> None:
    """Shrinks and stops, then starts and grows. `jobs` has all that are active, with those that matter most first.

    A job that may not be paused or disturbed keeps its size instead. Where GPUs lie in the wrong places for the wanted
    sizes, they go to the jobs that `may_pass`.
    """
    clock, held = floor.clock, floor.sizes_of(jobs)
    protected = (clock.now - clock.job_since_s[jobs] < clock.protected_s) | ~clock.job_settled[jobs]
    stays = (held != NONE) & (protected | ((wanted == NONE) & ~clock.job_pausable[jobs]))
    floor.reallocate(jobs, np.where(stays, held, wanted))
    if (idle := clock.pool_gpus - clock.held_gpus) > SLACK:
        fits = clock.size_gpus[clock.job_sizes[jobs]] <= idle + SLACK
        waiting = jobs[fits & (clock.job_variant[jobs] == NONE) & (may_pass | (clock.held_gpus <= SLACK))]
        if len(waiting):
            floor.start(waiting[~floor.resume(waiting)])


def run_online(floor: Floor, decide: Callable[[], None], budget: Budget, to_the_end: bool) -> Timetable | None:
    """Decides every moment from time 0. Gives up with the budget, unless it has to go `to_the_end`."""
    floor.rewind()
    while to_the_end or not budget.exhausted():
        decide()
        if not floor.advance():
            table = floor.timetable()
            budget.spend(max(len(table.rows), 1))
            return table
    return None
