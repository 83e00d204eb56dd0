"""Takes all power budgets for one pool and every job at its ideal speed, which bounds any placement's value."""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np

from placement.models.drawing import gpu_hosts
from placement.models.draws import Mode
from placement.models.resolved import WHOLE
from placement.problem.arrays import Floats, Ints, floats, ints, starts
from placement.problem.nodes import GPUS, free_by_node
from placement.problem.power import pooled_power
from placement.solvers.bounds.knapsacks import most_value
from placement.solvers.bounds.pooled import ideal_goodput
from placement.solvers.budget import Budget
from placement.solvers.energy.knapsack import Item, choose
from placement.solvers.run import Run

_HALVINGS = 50
_MOST_OPTIONS_EXACTLY = 200


class Pool:
    """The running jobs and some waiting ones, of which the `sure` start. An *option* is a job in one mode."""

    def __init__(self, run: Run, sure: Ints, optional: Ints) -> None:
        problem, resolved = run.problem, run.problem.resolved
        assert resolved.power
        run.board.load(problem.start)
        # A job that starts can only slow those that run.
        self.goodput: Floats = run.board.state.job_goodput.copy()
        waiting, running = np.append(sure, optional), np.flatnonzero(problem.jobs.job_fixed)
        self.goodput[waiting] = ideal_goodput(problem, waiting)
        jobs, self._certain = np.append(running, waiting), len(running) + len(sure)
        menus = resolved.power.menus
        modes: list[list[Mode]] = [[mode for each in menus[job].values() for mode in each] for job in jobs.tolist()]
        self._first = starts([len(each) for each in modes])
        job = np.repeat(jobs, np.diff(self._first))
        draw = ints([mode.draw for each in modes for mode in each])
        self._values = problem.curves.value(job, self.goodput[job] * floats([m.gain for each in modes for m in each]))

        # Tasks that run have their least draw taken off the budgets already.
        free = free_by_node(problem.nodes, problem.room)[:, GPUS]
        wanted, held = free * WHOLE * draw.max(initial=0), np.zeros(len(menus), np.int64)
        least = ints([min(resolved.gangs[gang].draws.values()) for gang in resolved.gang_of])
        for each, nodes in resolved.load.hosts.items():
            if spread := next(iter(menus[each].values()))[-1].draw - least.item(each):
                for node, amount in gpu_hosts(resolved.gangs[resolved.gang_of[each]], nodes):
                    held[each] += amount
                    wanted[problem.tree.position[node]] += amount * spread
        gpus = problem.shapes.form_demand[problem.jobs.job_form, GPUS] * ~problem.jobs.job_fixed
        self._draws = np.round(gpus * WHOLE)[job] * draw + held[job] * (draw - least[job])
        self._gpus, self._spare_gpus = gpus[optional], max(float(free.sum() - gpus[sure].sum()), 0) * (1 + 1e-12)
        self.power = pooled_power(problem.tree, problem.room.power_left, wanted) * (1 + 1e-12)

    def _bound_at(self, price: float) -> float:
        """Holds at any price of a microwatt."""
        net = np.maximum.reduceat(self._values - price * self._draws, self._first[:-1])
        chosen = most_value(net[self._certain :].clip(0), self._gpus, self._spare_gpus)
        return float(price * self.power + net[: self._certain].sum() + chosen)

    @cached_property
    def price(self) -> float:
        """The one that gives the least bound, which is convex in it. 0 if there is power for every job's best mode."""
        low, high = 0.0, float(self._values.sum()) / max(self.power, 1)
        for _ in range(_HALVINGS):
            middle, step = (low + high) / 2, (high - low) / 64
            rises = self._bound_at(middle + step) >= self._bound_at(middle - step)
            low, high = (low, middle + step) if rises else (middle - step, high)
        return high if self._bound_at(high) < self._bound_at(0) else 0.0

    def bound(self, budget: Budget | None) -> float:
        """A price lets jobs mix two modes, so a small pool without optional jobs is solved exactly."""
        priced = self._bound_at(self.price)
        if len(self._gpus) or not self.price or len(self._values) > _MOST_OPTIONS_EXACTLY:
            return priced
        items, left = [], math.ceil(self.power)
        for first, end in pairwise(self._first.tolist()):
            order = first + np.argsort(self._draws[first:end])
            draws = list(map(int, self._draws[order]))
            items.append(Item(self._values[order].tolist(), [draw - draws[0] for draw in draws], {0: 1}))
            left -= draws[0]
        return min(priced, choose(items, {0: max(left, 0)}, budget)[1])


def most_over_placements(run: Run, budget: Budget | None) -> float:
    """For the answers that admit as much as the run's best, in any settings."""
    problem, hopeful = run.problem, run.hopeful()
    assert problem.resolved.power
    tier = problem.jobs.job_tier[hopeful]
    # Any answer as good runs the whole of each tier that ours does, down to the first that it does not.
    sure = tier < tier[~run.best.placed[hopeful]].min(initial=len(run.bounds))
    gain = max(mode.gain for menu in problem.resolved.power.menus for modes in menu.values() for mode in modes)
    # A value curve is concave from 0, so it rises by no more than a gain above 1 does.
    scaled = float(run.bounds[-1]) * (max(gain, 1) if len(problem.curves.curve_rate) else gain)
    if not (len(hopeful) or problem.jobs.job_fixed.any()):
        return 0.0
    return min(scaled, Pool(run, hopeful[sure], hopeful[~sure]).bound(budget))
