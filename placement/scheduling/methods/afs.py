"""AFS-L (Hwang et al., NSDI 2021): elastic shares for mean completion time, anew at every arrival and completion."""

from typing import cast

import numpy as np

from placement.problem.assignment import NONE
from placement.scheduling.floor import Floor
from placement.scheduling.methods.kernel.knockout import Contest, hand_out
from placement.scheduling.methods.online import ONLINE, Curves, apply_sizes, believed_left, run_online
from placement.scheduling.methods.scope import refuse_outside
from placement.scheduling.plan import Plan
from placement.solvers.budget import Budget
from placement.solvers.kernel.sharing import share


def afs(plan: Plan, budget: Budget) -> None:
    refuse_outside(plan.timed, "afs", *ONLINE)
    if table := run_online(plan.floor, Afs(plan.floor).decide, budget, plan.best is None):
        plan.offer(table)


class Afs:
    """The policy, on a floor that someone else advances."""

    def __init__(self, floor: Floor) -> None:
        self._floor, self._curves = floor, Curves(floor)
        count = len(floor.clock.job_work)
        arrays = {
            **{name: np.zeros(count, np.int64) for name in ("jobs", "size", "next_size")},
            **{name: np.zeros(count) for name in ("left", "rate", "gain")},
            "winner": np.zeros(2 * count, np.int64),
        }
        self._contest = cast(Contest, share(arrays))

    def decide(self) -> None:
        floor, clock, contest = self._floor, self._floor.clock, self._contest
        jobs = floor.active
        left = believed_left(floor, jobs)
        order = np.lexsort((jobs, left / self._curves.job_yield[jobs]))
        jobs, count = jobs[order], len(jobs)
        least = self._curves.least[jobs]
        assured = (clock.size_gpus[least] == 0) | ((clock.job_variant[jobs] != NONE) & ~clock.job_pausable[jobs])
        contest.jobs[:count], contest.left[:count] = jobs, left[order]
        contest.size[:count] = np.where(assured, least, NONE)
        hand_out(clock, contest, count)
        apply_sizes(floor, jobs, contest.size[:count])
