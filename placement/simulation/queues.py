"""Queue orders that go by arrival, and never disturb a running job."""

import numpy as np

from placement.problem.arrays import Ints
from placement.problem.assignment import NONE
from placement.scheduling.floor import Floor
from placement.scheduling.kernel.clock import NEVER
from placement.scheduling.kernel.sizing import SLACK
from placement.scheduling.methods.online import believed_left


class Fifo:
    """By priority, then arrival. No job passes one that waits."""

    def __init__(self, floor: Floor) -> None:
        self._floor = floor

    def decide(self) -> None:
        self._start_in_turn()

    def _start_in_turn(self) -> Ints:
        """Returns the jobs that are left."""
        floor, clock = self._floor, self._floor.clock
        active = floor.active
        waiting: Ints = active[clock.job_variant[active] == NONE]
        waiting = waiting[np.argsort(clock.job_rank[waiting], kind="stable")]
        running = len(active) - len(waiting)
        for place in range(len(waiting)):
            fits = clock.size_gpus[clock.job_sizes[waiting[place]]] <= clock.pool_gpus - clock.held_gpus + SLACK
            if fits and floor.start(waiting[place : place + 1]).item():
                running += 1
            elif running:  # One that has no place on the idle cluster holds nobody up.
                return waiting[place:]
        return waiting[:0]


class Backfill(Fifo):
    """EASY backfilling: a job may pass if, by the run times told and counting GPUs, the first starts no later."""

    def decide(self) -> None:
        floor, clock = self._floor, self._floor.clock
        waiting = self._start_in_turn()
        if len(waiting) < 2:
            return
        sizes = clock.job_sizes[waiting]
        gpus = clock.size_gpus[sizes]
        fitting = 1 + np.flatnonzero(gpus[1:] <= clock.pool_gpus - clock.held_gpus + SLACK)
        if not len(fitting):
            return
        wait_s, spare = self._shadow(gpus[0])
        lingers = believed_left(floor, waiting[fitting]) / clock.size_rate[sizes[fitting]] > wait_s
        may_pass = ~lingers | (gpus[fitting] <= spare)
        refused = set()
        for place, lingering in zip(fitting[may_pass].tolist(), lingers[may_pass].tolist(), strict=True):
            form = floor.state.job_form[clock.size_variants[sizes[place]]]
            if form in refused or gpus[place] * lingering > spare:
                continue
            if floor.start(waiting[place : place + 1]).item():
                spare -= gpus[place] * lingering
            else:
                refused.add(form)

    def _shadow(self, gpus: float) -> tuple[float, float]:
        """How long until so many GPUs are free, and how many more will be. Scattered ones wait for the next finish."""
        floor, clock = self._floor, self._floor.clock
        active = floor.active
        running = active[clock.job_variant[active] != NONE]
        sizes, free = floor.sizes_of(running), clock.pool_gpus - clock.held_gpus
        rate = np.where(
            clock.job_settled[running] & (clock.job_rate[running] > 0), clock.job_rate[running], clock.size_rate[sizes]
        )
        left_s = believed_left(floor, running) / rate
        order = np.argsort(left_s)
        left_s, freed = left_s[order], free + np.cumsum(clock.size_gpus[sizes[order]])
        if (enough := int(np.searchsorted(freed, gpus - SLACK))) == len(freed):
            return NEVER, 0.0
        together = np.searchsorted(left_s, left_s[enough], "right") - 1
        return float(left_s[enough]), 0.0 if free >= gpus else float(freed[together] - gpus + SLACK)
