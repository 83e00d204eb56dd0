"""Column generation, with a proved bound at every step.

Any non-negative prices on the rows give a bound: let each job take its best option and each bin its best filling at
those prices, and add what the rows' limits are worth. GLOP only proposes prices, so its tolerances prove nothing.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from placement.problem.arrays import Bools, Floats, Ints, floats, starts
from placement.problem.assignment import NONE
from placement.solvers.budget import Budget
from placement.solvers.kernel.knapsack import create_knapsack, fill_bins
from placement.solvers.linear.glop import GrowingProgram
from placement.solvers.relaxation.options import Options
from placement.solvers.relaxation.packings import Packing
from placement.solvers.relaxation.rows import Rows

MOST_SINGLE_KINDS = 200
_BLOCKS = 32
"""Past `MOST_SINGLE_KINDS`, a column chooses for a whole block of kinds at once, so that the program stays small."""
_FILLINGS_PER_STEP = 250
_ROW_PENALTY, _ITEM_PENALTY = 1000.0, 50.0
"""Beside the greatest value of an option or a bin."""
_LEAST_SEARCH, _MOST_SEARCH = 400_000, 1_600_000
_SEARCH_PER_MICROSECOND = 200
_CONVERGED = 1e-6

Enough = Callable[[float, float], bool]
"""Whether to stop, given a value that the program reaches and the bound."""


@dataclass(frozen=True, eq=False)
class Solved:
    """What is known of the answers that take no `banned` option."""

    bound: float
    prices: Floats
    """Those that gave the bound."""
    solution: Floats
    """By column; empty until the program has been solved."""
    banned: Bools


@dataclass(frozen=True)
class Fillings:
    """Those that a solution uses."""

    packing: Packing
    bins: Floats
    bin_class: Ints
    items: Ints
    """By filling and item."""


class _Bins:
    """A packing's part of the program: a row for each item, and one for each class."""

    def __init__(self, packing: Packing, first_item_row: int, first_class_row: int) -> None:
        self.packing, self.count = packing, np.bincount(packing.bin_class)
        self.item_rows = slice(first_item_row, first_item_row + len(packing.size))
        rounds = max(1, min(_FILLINGS_PER_STEP // len(self.count), len(packing.size) // 2))
        self.class_of = np.repeat(np.arange(len(self.count)), rounds)
        self.class_rows = first_class_row + self.class_of
        self.knapsack = create_knapsack(
            packing.size, packing.supply, packing.most, packing.room, packing.allowed, rounds
        )
        self.added: list[tuple[Ints, Ints, Ints]] = []
        """The columns of each step, with their classes and fillings."""


class Master:
    """Maximises the options' `gain` less the bins' cost. Its rows are the priced ones, then blocks, then classes."""

    def __init__(self, options: Options, gain: Floats, rows: list[Rows], packings: list[Packing]) -> None:
        self.options = options
        self._unit = max([float(gain.max()), *(float(packing.cost.max()) for packing in packings)]) or 1.0
        self._gain = gain / self._unit
        self._usage = np.hstack([each.usage for each in rows] + [each.usage for each in packings])
        plain = np.concatenate([each.limit for each in rows])
        self._limit = np.append(plain, np.zeros(self._usage.shape[1] - len(plain)))
        kinds, priced = len(options.kind_count), len(self._limit)
        blocks = kinds if kinds <= MOST_SINGLE_KINDS else _BLOCKS
        self._block_first = np.arange(blocks) * kinds // blocks
        self._block_of = np.searchsorted(self._block_first, np.arange(kinds), side="right") - 1
        self._block_rows = np.arange(priced, priced + blocks)

        item_rows = len(plain) + starts([len(packing.size) for packing in packings])
        class_rows = priced + blocks + starts([len(packing.room) for packing in packings])
        self._bins = [_Bins(*each) for each in zip(packings, item_rows.tolist(), class_rows.tolist(), strict=False)]
        self._bin_count = np.concatenate([np.zeros(0), *(bins.count for bins in self._bins)])
        self._bin_cost = np.concatenate([np.zeros(0), *(packing.cost for packing in packings)]) / self._unit
        self._program = GrowingProgram(
            np.concatenate([self._limit, np.ones(blocks), self._bin_count]), self._block_rows
        )

        # Any row may be broken for a penalty, so the program is feasible whichever columns it has.
        row = np.arange(priced + blocks)
        penalty = np.where(row < len(plain), _ROW_PENALTY, _ITEM_PENALTY)
        penalty[priced:] = _ROW_PENALTY * np.bincount(self._block_of, options.kind_count)
        self._program.add(-penalty, row, row, np.where(row < priced, -1.0, 1.0))
        self._choices: list[tuple[Ints, Ints]] = []
        """For each step, by kind: the column that has its choice, and that option."""
        self._search = _LEAST_SEARCH

    @property
    def work(self) -> float:
        return self._program.work + sum(bins.knapsack.work for bins in self._bins) / _SEARCH_PER_MICROSECOND

    def begin(self) -> Solved:
        """Makes the first columns. If bins cost anything, items are priced by size, so that they fill them well."""
        prices, banned = np.zeros(len(self._limit)), np.zeros(len(self._gain), np.bool_)
        for bins in self._bins:
            if bins.packing.cost.any():
                prices[bins.item_rows] = _ITEM_PENALTY * (bins.packing.size / (bins.packing.room.max(0) + 1)).mean(1)
        choice, bound = self._price(prices, banned)
        self._add_columns(
            choice, np.concatenate([prices, np.full(len(self._block_rows), -math.inf), self._bin_cost * 0])
        )
        return Solved(bound, prices, np.zeros(0), banned)

    def optimise(self, budget: Budget, work: float, enough: Enough, start: Solved, banned: Bools) -> Solved:
        """Goes on until it converges, `work` or the budget is spent, or it has `enough`. `start` may ban less."""
        column, option = (np.concatenate(each) for each in zip(*self._choices, strict=True))
        self._program.close(column[banned[option]])
        solved = replace(start, banned=banned)
        while not budget.exhausted() and self._program.solve(budget.seconds):
            value, duals = self._program.value() * self._unit, self._program.duals()
            prices = np.maximum(duals[: len(self._limit)], 0)
            solved = replace(solved, solution=self._program.solution())
            while True:
                choice, bound = self._price(prices, banned)
                if bound < solved.bound:
                    solved = replace(solved, bound=bound, prices=prices)
                if enough(value, solved.bound) or self.work > work or budget.exhausted():
                    return solved
                if self._add_columns(choice, duals):
                    break
                if self._search == _MOST_SEARCH or solved.bound - value <= _CONVERGED * abs(value):
                    return solved
                self._search *= 2
        budget.exhausted()  # notes it, if the clock stopped GLOP
        return solved

    def shares(self, solved: Solved) -> Floats:
        """By option: the share of its kind's jobs that take it."""
        column, option = (np.concatenate(each) for each in zip(*self._choices, strict=True))
        known = column < len(solved.solution)
        return floats(np.bincount(option[known], solved.solution[column[known]], len(self._gain)))

    def fillings(self, solved: Solved, packing: Packing) -> Fillings:
        added = next(bins.added for bins in self._bins if bins.packing is packing)
        column, bin_class, items = (np.concatenate(each) for each in zip(*added, strict=True))
        used = np.isin(column, np.flatnonzero(solved.solution > _CONVERGED))
        return Fillings(packing, solved.solution[column[used]], bin_class[used], items[used])

    def charges(self, solved: Solved, first_row: int) -> Floats:
        """By option: what it pays for the rows from this one on."""
        return floats(np.einsum("or,r", self._usage[:, first_row:], solved.prices[first_row:]) * self._unit)

    def _price(self, prices: Floats, banned: Bools) -> tuple[Ints, float]:
        """Each kind's best option, and the bound. Each class's best fillings are left in its knapsack."""
        options = self.options
        profit = np.where(banned, -math.inf, self._gain - np.einsum("or,r", self._usage, prices))
        best = np.maximum.reduceat(profit, options.kind_first)
        choice = np.maximum.reduceat(np.arange(len(profit)) * (profit == best[options.kind]), options.kind_first)
        for bins in self._bins:
            bins.knapsack.value[:], bins.knapsack.fillings[:] = prices[bins.item_rows], 0
            fill_bins(bins.knapsack, self._search // len(bins.count))
        ceiling = np.concatenate([np.zeros(0), *(bins.knapsack.ceiling for bins in self._bins)])
        parts = np.append(best * options.kind_count, prices * self._limit)
        rounding = 1e-13 * (np.abs(parts).sum() + (self._bin_count * ceiling).sum())
        factors = np.array([1.0, self._best_factor(parts.sum(), ceiling)])
        bins_gain = (np.maximum(np.outer(factors, ceiling) - self._bin_cost, 0) * self._bin_count).sum(axis=1)
        return choice, float((factors * (parts.sum() + rounding) + bins_gain).min()) * self._unit

    def _best_factor(self, fixed: float, ceiling: Floats) -> float:
        """All but the bins' cost scales with the prices. The bound is convex in their factor: it starts with a slope
        of `fixed`, which rises wherever a class breaks even."""
        useful = np.flatnonzero(ceiling > _CONVERGED)
        if not self._bin_cost.any() or not len(useful):
            return 1.0
        breaks_even = self._bin_cost[useful] / ceiling[useful]
        order = np.argsort(breaks_even)
        slope = fixed + np.cumsum((self._bin_count * ceiling)[useful[order]])
        return float(breaks_even[order[np.count_nonzero(slope[:-1] < 0)]])

    def _add_columns(self, choice: Ints, duals: Floats) -> bool:
        """Adds those of the columns just priced that would improve the program, and says whether there were any."""
        before, count = self._program.column_count, self.options.kind_count
        gain = np.add.reduceat(self._gain[choice] * count, self._block_first)
        usage = np.add.reduceat(self._usage[choice] * count[:, None], self._block_first)
        column = self._add(gain, usage, 0, self._block_rows, duals)[self._block_of]
        self._choices.append((column[column != NONE], choice[column != NONE]))
        for bins in self._bins:
            fillings, cost = bins.knapsack.fillings, bins.packing.cost[bins.class_of] / self._unit
            column = self._add(-cost, -floats(fillings), bins.item_rows.start, bins.class_rows, duals)
            bins.added.append((column[column != NONE], bins.class_of[column != NONE], fillings[column != NONE]))
        return self._program.column_count > before

    def _add(self, gain: Floats, usage: Floats, first_row: int, own_row: Ints, duals: Floats) -> Ints:
        """Each has `usage` from `first_row` on, and a 1 in its own row. Returns its column, or `NONE` if of no use."""
        paid = np.einsum("cr,r", usage, duals[first_row : first_row + usage.shape[1]]) + duals[own_row]
        useful = gain - paid > _CONVERGED * (1 + np.abs(gain))
        numbers = np.where(useful, self._program.column_count + np.cumsum(useful) - 1, NONE)
        gain, usage, own_row = gain[useful], usage[useful], own_row[useful]
        column, row = np.nonzero(usage)
        self._program.add(
            gain,
            np.append(column, np.arange(len(gain))),
            np.append(first_row + row, own_row),
            np.append(usage[column, row], np.ones(len(gain))),
        )
        return numbers
