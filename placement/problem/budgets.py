"""Pooled capacity that belongs to no node. A shape is *charged* to some budgets, wherever its tasks go.

Running jobs may have overdrawn a budget. They can all stay, but then no job that is placed anew may be charged to it.
"""

from dataclasses import dataclass, replace

import numpy as np

from placement.problem.arrays import Bools, Ints, floats, ints, starts

_AMPLE = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Budgets:
    """Amounts are in thousandths."""

    budget_left: Ints
    """Before any job in play starts."""
    shape_charges: Ints
    """Where each shape's entries start in the `charge_` arrays."""
    charge_shape: Ints
    charge_budget: Ints
    charge_amount: Ints

    def charges(self, shape: int) -> list[tuple[int, int]]:
        """Pairs of budget and amount."""
        own = slice(self.shape_charges[shape], self.shape_charges[shape + 1])
        return list(zip(self.charge_budget[own].tolist(), self.charge_amount[own].tolist(), strict=True))

    def unaffordable(self) -> Bools:
        """By shape: whether it is too much for some budget even alone."""
        short = self.charge_amount > self.budget_left[self.charge_budget]
        return np.bincount(self.charge_shape[short], minlength=len(self.shape_charges) - 1) > 0

    def binding(self, at_home: Ints) -> "Budgets":
        """With only the charges that always count. `at_home` has the staying shape of each running job in play."""
        if not len(at_home):
            return self
        jobs = np.bincount(at_home, minlength=len(self.shape_charges) - 1)[self.charge_shape]
        held = np.bincount(self.charge_budget, jobs * floats(self.charge_amount), len(self.budget_left))
        excused = (jobs > 0) & (held > self.budget_left)[self.charge_budget]
        return replace(self, charge_amount=self.charge_amount * ~excused, budget_left=self.budget_left.clip(0))

    def waived(self) -> "Budgets":
        """With nothing charged."""
        return replace(self, charge_amount=np.zeros_like(self.charge_amount))


def compile_budgets(left: list[int], charges: list[tuple[int, int, int]], shape_count: int) -> Budgets:
    """`charges` holds shapes, ascending, each with a budget and an amount."""
    shape, budget, amount = ints([(*ends, min(amount, _AMPLE)) for *ends, amount in charges]).reshape(-1, 3).T.copy()
    return Budgets(ints(left), starts(np.bincount(shape, minlength=shape_count)), shape, budget, amount)
