"""Column generation, with a proved bound at every step.

Any non-negative prices on the rows give a bound: let each job take its best option and each bin its best filling at
those prices, and add what the rows' limits are worth. GLOP only proposes prices, so its tolerances prove nothing.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from placement.problem.arrays import Floats, Ints, floats, starts
from placement.solvers.budget import Budget
from placement.solvers.kernel.knapsack import create_knapsack, fill_bins
from placement.solvers.linear.glop import GrowingProgram
from placement.solvers.relaxation.options import Options
from placement.solvers.relaxation.packings import Packing
from placement.solvers.relaxation.rows import Rows

_MOST_SINGLE_KINDS = 200
_BLOCKS = 32
"""Past `_MOST_SINGLE_KINDS`, a column chooses for a whole block of kinds at once, so that the program stays small."""
_FILLINGS_PER_STEP = 48
_ROW_PENALTY, _ITEM_PENALTY = 1000.0, 50.0
"""What a row may be overdrawn for, in the greatest value of an option or a bin. It keeps the program feasible."""
_LEAST_SEARCH, _MOST_SEARCH = 50_000, 1_600_000
_SEARCH_PER_MICROSECOND = 200
_SMOOTHING = 0.5
_CONVERGED = 1e-6


@dataclass(frozen=True)
class Filling:
    """So many bins of a class hold these items."""

    bins: float
    bin_class: int
    items: Ints


class _Bins:
    """A packing's part of the program: a row for each item, and one for each class."""

    def __init__(self, packing: Packing, first_item_row: int, first_class_row: int) -> None:
        self.packing, self.count = packing, np.bincount(packing.bin_class)
        self.item_rows = slice(first_item_row, first_item_row + len(packing.size))
        self.first_class_row = first_class_row
        rounds = max(1, min(_FILLINGS_PER_STEP // len(self.count), len(packing.size) // 2))
        self.class_of = np.repeat(np.arange(len(self.count)), rounds)
        self.knapsack = create_knapsack(
            packing.size, packing.supply, packing.most, packing.room, packing.allowed, rounds
        )
        self.columns: list[tuple[int, int, Ints]] = []


class Master:
    """Maximises the options' `gain` less the bins' cost."""

    def __init__(self, options: Options, gain: Floats, rows: list[Rows], packings: list[Packing]) -> None:
        self._options = options
        self._unit = max([float(gain.max()), *(float(packing.cost.max()) for packing in packings)]) or 1.0
        self._gain = gain / self._unit
        self._usage = np.hstack([each.usage for each in rows] + [each.usage for each in packings])
        plain = np.concatenate([each.limit for each in rows])
        self._limit = np.append(plain, np.zeros(self._usage.shape[1] - len(plain)))
        kinds, priced = len(options.kind_count), len(self._limit)
        blocks = kinds if kinds <= _MOST_SINGLE_KINDS else _BLOCKS
        self._block_first = np.arange(blocks + 1) * kinds // blocks
        self._block_rows = slice(priced, priced + blocks)

        item_rows = len(plain) + starts([len(packing.size) for packing in packings])
        class_rows = priced + blocks + starts([len(packing.room) for packing in packings])
        self._bins = [_Bins(*each) for each in zip(packings, item_rows.tolist(), class_rows.tolist(), strict=False)]
        limits = np.concatenate([self._limit, np.ones(blocks), *(bins.count for bins in self._bins)])
        self._program = GrowingProgram(limits, equal=self._block_rows)
        every = np.arange(priced)
        self._program.add(np.where(every < len(plain), -_ROW_PENALTY, -_ITEM_PENALTY), every, every, -np.ones(priced))
        self._choices: list[tuple[int, Ints, Ints]] = []
        self._solution = np.zeros(0)
        self._search = _LEAST_SEARCH
        self._least = math.inf
        self.prices = np.zeros(priced)
        """Those that gave `bound`, by row, in `_unit`s."""

    @property
    def bound(self) -> float:
        return self._least * self._unit

    @property
    def work(self) -> float:
        return self._program.work + sum(bins.knapsack.work for bins in self._bins) / _SEARCH_PER_MICROSECOND

    @property
    def is_solved(self) -> bool:
        """Whether there is a solution to read."""
        return len(self._solution) > 0

    def optimise(self, budget: Budget, work: float, enough: Callable[[float], bool]) -> None:
        """Goes on until it converges, `work` or the budget is spent, or the bound is `enough`."""
        self._add_columns(self._price(self.prices), None)
        while not budget.exhausted():
            if not self._program.solve(budget.seconds):
                budget.exhausted()
                return
            value, duals, self._solution = self._program.value(), self._program.duals(), self._program.solution()
            proposed = np.maximum(duals[: len(self._limit)], 0)
            # Prices swing wildly from step to step, so those between the best and the latest find better columns.
            smoothing = _SMOOTHING
            while True:
                choice = self._price(smoothing * self.prices + (1 - smoothing) * proposed)
                if self._least - value <= 1e-11 * abs(value) or enough(self.bound):
                    return
                if self.work > work or budget.exhausted():
                    return
                if self._add_columns(choice, duals):
                    break
                if smoothing == 0:
                    if self._search == _MOST_SEARCH or self._least - value <= _CONVERGED * abs(value):
                        return
                    self._search *= 2
                smoothing = 0

    def shares(self) -> Floats:
        """By option: the share of its kind's jobs that take it."""
        shares = np.zeros(len(self._gain))
        for first, blocks, choice in self._choices:
            if first < len(self._solution):
                weight = np.zeros(len(self._block_first) - 1)
                weight[blocks] = self._solution[first : first + len(blocks)]
                shares[choice] += np.repeat(weight, np.diff(self._block_first))
        return shares

    def fillings(self, packing: Packing) -> list[Filling]:
        columns = next(bins.columns for bins in self._bins if bins.packing is packing)
        used = (each for each in columns if each[0] < len(self._solution) and self._solution[each[0]] > 1e-6)
        return [Filling(float(self._solution[column]), bin_class, items) for column, bin_class, items in used]

    def charges(self, first_row: int) -> Floats:
        """By option: what it pays for the rows from this one on."""
        return floats(np.einsum("or,r", self._usage[:, first_row:], self.prices[first_row:]) * self._unit)

    def _price(self, prices: Floats) -> Ints:
        """Finds each kind's best option and each class's best fillings, and keeps the bound that they give."""
        options = self._options
        profit = self._gain - np.einsum("or,r", self._usage, prices)
        best = np.maximum.reduceat(profit, options.kind_first)
        choice = np.maximum.reduceat(np.arange(len(profit)) * (profit == best[options.kind]), options.kind_first)
        for bins in self._bins:
            bins.knapsack.value[:] = prices[bins.item_rows]
            bins.knapsack.fillings[:] = 0
            fill_bins(bins.knapsack, self._search // len(bins.count))
        parts = np.append(best * options.kind_count, prices * self._limit)
        ceiling, cost, count = (
            np.concatenate([np.zeros(0), *each])
            for each in (
                [bins.knapsack.ceiling for bins in self._bins],
                [bins.packing.cost / self._unit for bins in self._bins],
                [bins.count for bins in self._bins],
            )
        )
        factors = np.ones(1)
        if not self._gain.any():
            # All but the bins' cost then scales with the prices, and at the best factor some class breaks even.
            factors = np.append(factors, cost[ceiling > 1e-6] / ceiling[ceiling > 1e-6])
        rounding = 1e-13 * (np.abs(parts).sum() + (count * ceiling).sum())
        bounds = factors * (parts.sum() + rounding) + (np.maximum(np.outer(factors, ceiling) - cost, 0) * count).sum(1)
        if bounds.min() < self._least:
            self._least, self.prices = float(bounds.min()), prices * factors[bounds.argmin()]
        return choice

    def _add_columns(self, choice: Ints, duals: Floats | None) -> bool:
        """Adds those of the columns just priced that would improve the program, and says whether there were any."""
        before, count, first = self._program.column_count, self._options.kind_count, self._block_first[:-1]
        gain = np.add.reduceat(self._gain[choice] * count, first)
        usage = np.add.reduceat(self._usage[choice] * count[:, None], first)
        added = self._add(gain, usage, 0, self._block_rows.start + np.arange(len(first)), duals)
        self._choices.append((before, added, choice))
        for bins in self._bins if duals is not None else ():
            column, fillings = self._program.column_count, bins.knapsack.fillings
            cost, class_rows = bins.packing.cost[bins.class_of] / self._unit, bins.first_class_row + bins.class_of
            added = self._add(-cost, -fillings.astype(float), bins.item_rows.start, class_rows, duals)
            bins.columns += zip(range(column, column + len(added)), bins.class_of[added], fillings[added], strict=True)
        return self._program.column_count > before

    def _add(self, gain: Floats, usage: Floats, first_row: int, own_row: Ints, duals: Floats | None) -> Ints:
        """Each column has `usage` from `first_row` on, and a 1 in its own row."""
        added = np.arange(len(gain))
        if duals is not None:
            paid = np.einsum("cr,r", usage, duals[first_row : first_row + usage.shape[1]]) + duals[own_row]
            added = added[gain - paid > _CONVERGED * (1 + np.abs(gain))]
        column, row = np.nonzero(usage[added])
        self._program.add(
            gain[added],
            np.append(column, np.arange(len(added))),
            np.append(first_row + row, own_row[added]),
            np.append(usage[added[column], row], np.ones(len(added))),
        )
        return added
