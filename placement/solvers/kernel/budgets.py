"""What shapes take from budgets. `budget_left` is kept current."""

from placement.solvers.kernel.compiling import kernel
from placement.solvers.kernel.state import State


@kernel
def affords(s: State, shape: int) -> bool:
    """Running jobs may overdraw a budget, as long as they have it to themselves."""
    for charge in range(s.shape_charges[shape], s.shape_charges[shape + 1]):
        budget = s.charge_budget[charge]
        if s.charge_amount[charge] > s.budget_left[budget] and (not s.shape_stays[shape] or s.budget_newcomers[budget]):
            return False
    return True


@kernel
def spend(s: State, shape: int, sign: int) -> None:
    for charge in range(s.shape_charges[shape], s.shape_charges[shape + 1]):
        s.budget_left[s.charge_budget[charge]] -= sign * s.charge_amount[charge]
        s.budget_newcomers[s.charge_budget[charge]] += 0 if s.shape_stays[shape] else sign


@kernel
def charged(s: State, shape: int, budget: int) -> int:
    for charge in range(s.shape_charges[shape], s.shape_charges[shape + 1]):
        if s.charge_budget[charge] == budget:
            return int(s.charge_amount[charge])
    return 0


@kernel
def stands_in_way(s: State, held: int, wanted: int, lifted: bool) -> bool:
    """Whether one shape is charged to a budget that has too little left for another, or had before it was `lifted`."""
    for charge in range(s.shape_charges[wanted], s.shape_charges[wanted + 1]):
        taken = charged(s, held, s.charge_budget[charge])
        if taken > 0 and s.charge_amount[charge] > s.budget_left[s.charge_budget[charge]] - taken * lifted:
            return True
    return False
