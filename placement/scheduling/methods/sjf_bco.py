"""SJF-BCO (Yu et al., MobiHoc 2022): the smallest job first, on GPUs whose loads are kept level, for makespan.

A GPU's load is the sum of the least run times of the jobs that it was given.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from placement.models.resolved import GPU, WHOLE
from placement.models.timed import Timed
from placement.problem.arrays import Floats, Ints
from placement.problem.assignment import NONE
from placement.problem.nodes import GPUS
from placement.scheduling.methods.scope import refuse, refuse_outside
from placement.scheduling.plan import Plan
from placement.scheduling.timetable import Timetable
from placement.solvers.budget import Budget

Choice = Callable[[Floats, int], Ints]
"""From every GPU's load and a job's number of workers: the GPUs that it may take, the best first."""

_PRECISION = 0.01


def sjf_bco(plan: Plan, budget: Budget) -> None:
    _refuse_other_models(plan.timed)
    balancer = Balancer(plan, budget)
    # The largest threshold comes first: with no limit on load, that is the schedule for which the guarantee holds.
    thresholds = sorted({1, *balancer.workers[balancer.jobs].tolist()}, reverse=True)
    balancer.bisect(balancer.smallest_first(), [partial(balancer.by_size, threshold) for threshold in thresholds])


class Balancer:
    """Starts jobs in a fixed order, each as soon as enough of its chosen GPUs are free. GPUs are in tree order."""

    def __init__(self, plan: Plan, budget: Budget) -> None:
        self._plan, self._budget = plan, budget
        self.jobs = np.flatnonzero(plan.relaxation.possible)
        self.workers = np.array([job.roles[0].count for job in plan.timed.request.jobs], np.int64)
        self._capacity = plan.floor.problem.nodes.capacity[:, GPUS]
        self._node = np.repeat(np.arange(len(self._capacity)), self._capacity)

    def smallest_first(self) -> Ints:
        return self.jobs[np.argsort(self.workers[self.jobs], kind="stable")]

    def by_size(self, threshold: int, load_s: Floats, workers: int) -> Ints:
        """The least loaded GPUs: anywhere for a small job (FA-FFP), on the fewest idlest nodes for a large (LBSGF)."""
        node_load_s = np.bincount(self._node, load_s, len(self._capacity)) / np.maximum(self._capacity, 1)
        gpus = np.arange(len(load_s))
        if workers > threshold:
            nodes = np.lexsort((-self._capacity, node_load_s))
            enough = nodes[: np.searchsorted(np.cumsum(self._capacity[nodes]), workers) + 1]
            gpus = gpus[np.isin(self._node, enough, kind="table")]
        return gpus[np.lexsort((-node_load_s[self._node[gpus]], load_s[gpus]))]

    def bisect(self, order: Ints, choices: Sequence[Choice]) -> None:
        """Offers the best that it finds over limits on a GPU's load. One that brings a gain is lowered."""
        plan = self._plan
        best_s = self._least_makespan_s(order, choices, math.inf, math.inf)
        low_s, high_s = plan.least_loss, best_s
        while low_s * (1 + _PRECISION) < high_s < math.inf and not plan.is_proved:
            limit_s = (low_s + high_s) / 2
            if (found_s := self._least_makespan_s(order, choices, limit_s, best_s)) < best_s:
                best_s, high_s = found_s, limit_s
            else:
                low_s = limit_s

    def _least_makespan_s(self, order: Ints, choices: Iterable[Choice], limit_s: float, best_s: float) -> float:
        for choice in choices:
            if not self._plan.is_proved and (table := self.run(order, choice, limit_s, best_s)):
                self._plan.offer(table)
                best_s = min(best_s, table.makespan_s)
        return best_s

    def run(self, order: Ints, choice: Choice, limit_s: float = math.inf, best_s: float = math.inf) -> Timetable | None:
        """Nothing if a job cannot keep within the limit, the makespan cannot beat `best_s`, or the budget ends."""
        plan, floor = self._plan, self._plan.floor
        floor.rewind()
        load_s, holder = np.zeros(len(self._node)), np.full(len(self._node), NONE)
        for job in order.tolist():
            if plan.best and self._budget.exhausted():
                return None
            self._budget.spend(2)
            workers, lasts_s = self.workers.item(job), plan.relaxation.time_s.item(job)
            gpus = choice(load_s, workers)
            if len(gpus := gpus[load_s[gpus] + lasts_s <= limit_s]) < workers:
                return None
            while len(free := gpus[(holder[gpus] == NONE) | (floor.clock.job_variant[holder[gpus]] == NONE)]) < workers:
                floor.advance()
            if floor.now + lasts_s >= best_s:
                return None
            taken = np.sort(free[:workers])
            started = floor.start_on(job, floor.menu.job_sizes[job], floor.problem.tree.listed_as[self._node[taken]])
            assert started
            load_s[taken] += lasts_s
            holder[taken] = job
        while floor.advance():
            pass
        return floor.timetable()


def _refuse_other_models(timed: Timed) -> None:
    refuse_outside(timed, "sjf_bco", "weight", "may_preempt", "protected_s")
    present = timed.present
    for index, gang in enumerate(present.gang_of):
        roles = present.gangs[gang].roles
        if len(roles) > 1:
            refuse("sjf_bco", f"jobs[{index}].roles", "takes one role for each job", remedy="Keep only the workers")
        if roles[0].amounts != {GPU: WHOLE}:
            path, remedy = f"jobs[{index}].roles[0].resources", "Ask for {gpu: 1} in each of more tasks"
            refuse("sjf_bco", path, "gives each worker one GPU and nothing else", remedy=remedy)
    fleet = present.fleet
    hosts = [node for node, capacity in enumerate(fleet.capacity) if GPU in capacity]
    if other := next((fleet.entries[node] for node in hosts if fleet.models[node] != fleet.models[hosts[0]]), None):
        path = f"cluster.nodes[{timed.request.cluster.nodes.index(other)}].gpu_model"
        refuse("sjf_bco", path, "needs GPUs of one model", other.gpu_model, "Send each model's nodes on their own")
