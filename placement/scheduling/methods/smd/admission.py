"""Admission is a knapsack with a row for each resource, into which at most one of each job's bids goes."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import count

import numpy as np
from ortools.linear_solver import pywraplp

from placement.problem.arrays import Floats, Ints, floats, ints
from placement.problem.assignment import NONE
from placement.solvers.budget import Budget
from placement.solvers.linear.backend import built_in_solver
from placement.solvers.linear.glop import GrowingProgram
from placement.solvers.linear.rows import Program

EPSILON = 0.01
_FULL = 1 + 1e-12
_NOISE = 1e-7
_SURE_TURNS = 4
"""Of pricing, for a first answer. One alone would see only each job's largest size."""


@dataclass(frozen=True)
class Bids:
    """Job by job. Each is worth something, and fits alone."""

    job: Ints
    """From 0, without gaps."""
    value: Floats
    shares: Floats
    """By bid and resource, of the pool."""

    def fit(self, chosen: Ints) -> bool:
        return bool((self.shares[chosen].sum(axis=0) <= _FULL).all())


def seeded_choice(bids: Bids, budget: Budget) -> Ints:
    """The published scheme, for one bid a job: within `EPSILON` of the optimum unless the budget ends.

    A seed is a guess at the most valuable jobs admitted. The cheaper jobs are relaxed, and rounded down.
    """
    order = np.argsort(-bids.value, kind="stable")
    relaxed = _Relaxed(bids.value[order] / bids.value.max(), bids.shares[order])
    best, best_value = order[:1], bids.value.max()
    seeds: deque[tuple[tuple[int, ...], int, float]] = deque([((), 0, math.inf)])
    """Each with the first job that may be added to it, and a bound on what that leads to."""
    while seeds:
        seed, free, bound = seeds.popleft()
        if (1 - EPSILON) * bound <= best_value or free == len(order):
            continue
        # The first turn relaxes every job, and each later one grows a seed by one job.
        grown, rest = ((*seed, free), free + 1) if bound < math.inf else ((), 0)
        if grown and budget.exhausted():
            break
        if grown:
            seeds.appendleft((seed, rest, bound))
        budget.spend(len(order))
        if bids.fit(order[list(grown)]) and (taken := relaxed.solve(grown, rest)) is not None:
            seeds.append((grown, rest, float(taken @ bids.value[order])))
            whole = order[taken > 1 - _NOISE]
            if bids.value[whole].sum() > best_value and bids.fit(whole):
                best, best_value = whole, bids.value[whole].sum()
    return best


class _Relaxed:
    """The knapsack in which jobs may be split."""

    def __init__(self, values: Floats, shares: Floats) -> None:
        self._solver = solver = pywraplp.Solver("", pywraplp.Solver.GLOP_LINEAR_PROGRAMMING)
        self._taken = [solver.NumVar(0, 1, "") for _ in values]
        rows = [solver.Objective(), *(solver.Constraint(0, _FULL) for _ in shares.T)]
        for row, coefficients in zip(rows, [values, *shares.T], strict=True):
            for variable, coefficient in zip(self._taken, coefficients.tolist(), strict=True):
                row.SetCoefficient(variable, coefficient)
        solver.Objective().SetMaximization()

    def solve(self, seed: tuple[int, ...], free: int) -> Floats | None:
        """A basic solution in which, of the jobs before `free`, just the seed's are taken."""
        for job, variable in enumerate(self._taken):
            variable.SetBounds(int(job in seed), int(job in seed or job >= free))
        if self._solver.Solve() != self._solver.OPTIMAL:
            return None
        return floats([variable.solution_value() for variable in self._taken])


def best_choice(bids: Bids, budget: Budget) -> Ints:
    """The optimum, unless the budget ends. Prices rule out most bids, and CP-SAT decides among the rest."""
    bids = Bids(bids.job, bids.value / bids.value.max(), bids.shares)
    prices, whole = _priced(bids, budget)
    found = _filled(bids, whole)
    profit = bids.value - bids.shares @ prices
    most_profit = np.maximum(profit[_best_of_each(bids, profit)], 0)
    # A choice falls short of this bound by at least the profit that each of its jobs forgoes.
    gap = prices.sum() * _FULL + most_profit.sum() - bids.value[found].sum()
    if gap <= _NOISE or budget.exhausted():
        return found
    hopeful = np.union1d(np.flatnonzero(most_profit[bids.job] - profit <= gap), found)

    program = Program()
    taken = ints(list(program.variables("bid", [1] * len(hopeful))))
    program.rows("one_bid", (bids.job[hopeful], taken, 1), lower=ints(most_profit > gap + _NOISE), upper=1)
    for shares in bids.shares[hopeful].T:
        program.row("pool", dict(enumerate(shares.tolist())), upper=_FULL)
    program.objective = dict(enumerate(bids.value[hopeful].tolist()))
    hint = dict(enumerate(ints(np.isin(hopeful, found)).tolist()))
    values = built_in_solver(seed=0).solve(program, hint, budget).values
    better = hopeful[ints(values) > 0] if values else found
    return better if bids.value[better].sum() > bids.value[found].sum() and bids.fit(better) else found


def _priced(bids: Bids, budget: Budget) -> tuple[Floats, Ints]:
    """The relaxation, by column generation: a price for each resource, and the bids that it takes whole."""
    resources, jobs = bids.shares.shape[1], bids.job.item(-1) + 1
    program = GrowingProgram(np.ones(resources + jobs), ints([]))
    duals, columns, whole = np.zeros(resources + jobs), ints([]), ints([])
    for turn in count():
        if turn >= _SURE_TURNS and budget.exhausted():
            break
        gain = bids.value - bids.shares @ duals[:resources] - duals[resources + bids.job]
        gain[columns] = 0
        new = _best_of_each(bids, gain)
        if not len(new := new[gain[new] > _NOISE]):
            break
        rows = np.column_stack([np.tile(np.arange(resources), (len(new), 1)), resources + bids.job[new]])
        entries = np.column_stack([bids.shares[new], np.ones(len(new))])
        program.add(bids.value[new], np.arange(len(new)).repeat(resources + 1), rows.ravel(), entries.ravel())
        columns = np.append(columns, new)
        budget.spend(len(columns))
        if not program.solve(math.inf):
            break
        duals, whole = np.maximum(program.duals(), 0), columns[program.solution() > 1 - _NOISE]
    return duals[:resources], whole if bids.fit(whole) else whole[:0]


def _best_of_each(bids: Bids, merit: Floats) -> Ints:
    """By job: its first bid of the greatest merit."""
    first = np.searchsorted(bids.job, np.arange(bids.job[-1] + 1))
    best = np.flatnonzero(merit == np.maximum.reduceat(merit, first)[bids.job])
    return best[np.searchsorted(best, first)]


def _filled(bids: Bids, chosen: Ints) -> Ints:
    """Takes whichever bid gains most and fits, in place of its job's other one, until none does."""
    value, shares = np.append(bids.value, 0), np.vstack([bids.shares, np.zeros(bids.shares.shape[1])])
    held = np.full(bids.job[-1] + 1, NONE)  # which indexes the empty bid at the end
    held[bids.job[chosen]] = chosen
    rivals = np.arange(len(bids.job))
    while True:
        own = held[bids.job[rivals]]
        gain = value[rivals] - value[own]
        usable = (gain > 0) & (shares[rivals] - shares[own] <= _FULL - shares[held].sum(axis=0)).all(axis=1)
        if not usable.any():
            return ints(held[held != NONE])
        winner, rivals = rivals[np.argmax(gain * usable)], rivals[usable]
        held[bids.job[winner]] = winner
