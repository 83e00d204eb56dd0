"""Minimises the greatest of some linear sums over closed sets: yes-or-no choices of which some imply others.

Any cut of any graph is such a set. One sum alone is a minimum cut. Otherwise the search rules out each choice whose
consequences alone break a limit, bounds what is left by minimum cuts, halves it while that is possible, and gives the
rest to CP-SAT.
"""

import heapq
import math
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from ortools.graph.python.max_flow import SimpleMaxFlow

from placement.planning.layers import ROUNDING
from placement.planning.mixing import Mixture
from placement.problem.arrays import Bools, Floats, Ints, floats, ints
from placement.solvers.budget import Budget
from placement.solvers.linear.cp_sat import CpSat
from placement.solvers.linear.rows import Program

_EXACT, _CLOSE_ENOUGH, _MOST_EXACT = 1e-8, 9e-5, 40
"""The last digits of a balance between tiers are a subset-sum problem, which is solved only for few choices."""
_GRID = 40_000
_FLOW_TOTAL = 2.0**52
_MOST_PROBED = 3000
_MOST_PRICINGS = 20
_FEW = 150


def summed(rows: Floats, yes: Bools) -> Floats:
    """A matrix product would start BLAS's threads, and a plan is to take one core."""
    return np.asarray(np.einsum("...c,c->...", rows, yes))


@dataclass(frozen=True)
class Choices:
    """Each `cause` implies its `effect`, which has a higher number. What `yes` and `free` settle obeys that."""

    cause: Ints
    effect: Ints
    yes: Bools
    free: Ints

    def arcs(self) -> tuple[Ints, Ints]:
        """Those between free choices, as positions in `free`."""
        position = np.full(len(self.yes), -1)
        position[self.free] = np.arange(len(self.free))
        cause, effect = position[self.cause], position[self.effect]
        both = (cause >= 0) & (effect >= 0)
        return cause[both], effect[both]

    def implications(self) -> Bools:
        """Whether each free choice implies each other, or itself."""
        total = len(self.free)
        reach = [1 << choice for choice in range(total)]
        for cause, effect in sorted(zip(*(ends.tolist() for ends in self.arcs()), strict=True), reverse=True):
            reach[cause] |= reach[effect]
        packed = np.frombuffer(b"".join(bits.to_bytes(total // 8 + 1, "little") for bits in reach), np.uint8)
        return np.unpackbits(packed.reshape(total, total // 8 + 1), axis=1, count=total, bitorder="little").view(bool)

    def with_yes(self, chosen: Bools | Ints) -> Bools:
        yes = self.yes.copy()
        yes[self.free[chosen]] = True
        return yes

    def settled(self, yes: Bools, no: Bools) -> "Choices":
        return replace(self, yes=self.with_yes(yes), free=self.free[~(yes | no)])


class Search:
    """Each row of `goals` and of `limits` is a sum over the choices. Every limit is 1; `floor` is good enough."""

    def __init__(self, goals: Floats, limits: Floats, floor: float) -> None:
        self._goals, self._goal_noise = goals, float(_noise(goals).max())
        self._limits, self._floor = limits / (1 + _noise(limits))[:, None], max(floor, self._goal_noise)
        self.best: Bools = np.zeros(0, bool)
        self.peak = math.inf
        self._tolerance = _EXACT

    @property
    def done(self) -> bool:
        return self.peak <= self._floor * (1 + ROUNDING)

    def keeps_limits(self, yes: Bools) -> bool:
        return bool((summed(self._limits, yes) <= 1 + 2 * ROUNDING).all())

    def offer(self, yes: Bools) -> None:
        peak = float(summed(self._goals, yes).max())
        if peak < self.peak * (1 - ROUNDING) and self.keeps_limits(yes):
            self.best, self.peak = yes, peak

    def run(self, choices: Choices, budget: Budget) -> float:
        """Improves on what was offered, which must include a valid set. Returns a bound on the peak."""
        serial, given_up = count(), math.inf
        queue = [(0.0, next(serial), choices)]
        while queue and not self.done and queue[0][0] <= self._wanted:
            bound, turn, part = heapq.heappop(queue)
            if turn and budget.exhausted():
                given_up = min(given_up, bound)
                break
            if not (probed := self._probe(part, budget)):
                continue
            part, implies = probed
            peak, bound = self.peak, max(bound, self._cut_bound(part, budget))
            if bound > self._wanted or self.done:
                continue
            if self.peak < peak or budget.exhausted():
                parts = [part]
            elif len(part.free) > _MOST_EXACT and self._tolerance == _EXACT:
                self._tolerance, parts = _CLOSE_ENOUGH, [part]
            elif not (parts := _halves(part, implies)):
                bound = max(bound, self._solve(part, bound, budget))
                if self.peak < peak:
                    parts = [part]
                else:
                    given_up = min(given_up, bound)
            for each in parts:
                heapq.heappush(queue, (bound, next(serial), each))
        return max(min(given_up, self._wanted, self.peak) - self._goal_noise, 0.0)

    @property
    def _wanted(self) -> float:
        return max(self.peak * (1 - self._tolerance), self._floor * (1 + ROUNDING / 2))

    def _rows(self) -> Floats:
        """All that a better set must keep at or below 1."""
        return np.vstack([self._goals / self._wanted, self._limits / (1 + ROUNDING)])

    def _probe(self, part: Choices, budget: Budget) -> tuple[Choices, Bools | None] | None:
        """The part without its hopeless choices, and their implications. None if it holds nothing better."""
        rows = self._rows()
        while len(part.free) <= _MOST_PROBED and budget.seconds:
            free, implies = rows[:, part.free], part.implications()
            rises, falls = free.clip(min=0), -free.clip(max=0)
            room = (1 + ROUNDING - summed(rows, part.yes) + falls.sum(axis=1))[:, None]
            if (room < 0).any():
                return None
            no = implies[:, _breaks(rises, room, implies)].any(axis=1)
            yes = implies[_breaks(falls, room, implies.T)].any(axis=0)
            if (yes & no).any():
                return None
            if not (yes | no).any():
                return part, implies
            part = part.settled(np.asarray(yes), np.asarray(no))
        return part, None

    def _cut_bound(self, part: Choices, budget: Budget) -> float:
        """A mean of the goals, plus a price on passing each limit, is one sum, and its least is a bound."""
        bound, arcs, scale = 0.0, part.arcs(), self.peak
        mixture = Mixture(len(self._goals), len(self._limits))
        weights, prices = np.eye(len(self._goals))[0], np.zeros(len(self._limits))
        for _ in range(_MOST_PRICINGS):
            row = np.einsum("r,rc->c", weights, self._goals) + np.einsum("r,rc->c", prices * scale, self._limits)
            least, chosen = _least_sum(row[part.free], *arcs)
            self.offer(yes := part.with_yes(chosen))
            allowance = scale * float(prices @ (1 + 2 * ROUNDING + _noise(self._limits)))
            bound = max(bound, least + float(summed(row, part.yes)) - allowance)
            if bound > self._wanted or self.done or budget.exhausted():
                break
            solved = mixture.add(summed(self._goals, yes) / scale, summed(self._limits, yes))
            if not solved or mixture.value * scale <= bound * (1 + _EXACT):
                break
            weights, prices = mixture.prices()
        return bound

    def _solve(self, part: Choices, bound: float, budget: Budget) -> float:
        """The peak is counted in steps of a grid that ends at what is wanted. Returns a bound."""
        program, step = Program(), self._wanted / _GRID
        program.variables("choice", np.ones(len(part.free), int))
        enough = min(int(max(bound * (1 + self._tolerance), self._floor) / step), _GRID)
        peak = program.variable("peak", _GRID, lower=enough)
        for cause, effect in zip(*(ends.tolist() for ends in part.arcs()), strict=True):
            program.row("implies", {cause: 1, effect: -1}, upper=0)
        for number, row in enumerate(self._rows()):
            terms = {choice: value for choice, value in enumerate(row[part.free].tolist()) if value}
            if number < len(self._goals):
                program.row("goal", {**terms, peak: -1 / _GRID}, upper=-float(summed(row, part.yes)))
            else:
                program.row("limit", terms, upper=1 - float(summed(row, part.yes)))
        program.objective = {peak: -1}
        outcome = CpSat(seed=0, threads=1).solve(program, {}, budget)
        if outcome.values is not None:
            self.offer(part.with_yes(ints(outcome.values[:peak]) > 0))
        return (-outcome.bound - 1) * step if -outcome.bound > enough else 0.0


def _noise(rows: Floats) -> Floats:
    """How far rounding may move each row's sum. It shows where some terms are a trillion times the result."""
    return floats(2e-15 * np.abs(rows).sum(axis=1))


def _breaks(costs: Floats, room: Floats, brings: Bools) -> Bools:
    """The choices that bring with them more than some row has room for."""
    tight = costs.sum(axis=1) > room[:, 0]
    breaks: Bools = (np.einsum("rb,cb->rc", costs[tight], brings) > room[tight]).any(axis=0)
    return breaks


def _halves(part: Choices, implies: Bools | None) -> list[Choices]:
    """Both answers to a choice that settles much either way. In one deep graph there is one; across many, none."""
    if implies is None or len(part.free) <= _FEW:
        return []
    settles = np.minimum(implies.sum(axis=0), implies.sum(axis=1))
    if 4 * settles[choice := settles.argmax()] <= len(part.free):
        return []
    nothing = np.zeros(len(part.free), bool)
    return [part.settled(implies[choice], nothing), part.settled(nothing, implies[:, choice])]


def _least_sum(costs: Floats, cause: Ints, effect: Ints) -> tuple[float, Ints]:
    """A bound on the cost of any closed set, exact but for rounding, and the set that has it (Picard, 1976)."""
    if not (costs < 0).any():
        return 0.0, ints([])
    total, scale = len(costs), _FLOW_TOTAL / np.abs(costs).sum()
    whole, choices = ints(np.floor(costs * scale)), np.arange(total)
    source, sink = total, total + 1
    flow = SimpleMaxFlow()
    flow.add_arcs_with_capacity(cause, effect, np.full(len(cause), 2 * int(_FLOW_TOTAL)))
    flow.add_arcs_with_capacity(np.full(total, source), choices, (-whole).clip(min=0))
    flow.add_arcs_with_capacity(choices, np.full(total, sink), whole.clip(min=0))
    flow.solve(source, sink)
    side = ints(flow.get_source_side_min_cut())
    chosen = side[side < total]
    return float(whole[chosen].sum() / scale), chosen
