"""What shapes take from budgets. `budget_left` is kept current."""

from placement.solvers.kernel.compiling import kernel
from placement.solvers.kernel.state import State


@kernel
def affords(s: State, shape: int) -> bool:
    for charge in range(s.shape_charges[shape], s.shape_charges[shape + 1]):
        if s.charge_amount[charge] > s.budget_left[s.charge_budget[charge]]:
            return False
    return True


@kernel
def spend(s: State, shape: int, sign: int) -> None:
    for charge in range(s.shape_charges[shape], s.shape_charges[shape + 1]):
        s.budget_left[s.charge_budget[charge]] -= sign * s.charge_amount[charge]


@kernel
def stands_in_way(s: State, held: int, wanted: int) -> bool:
    """Whether one shape is charged to a budget that has too little left for another."""
    for charge in range(s.shape_charges[wanted], s.shape_charges[wanted + 1]):
        if s.charge_amount[charge] > s.budget_left[s.charge_budget[charge]]:
            for other in range(s.shape_charges[held], s.shape_charges[held + 1]):
                if s.charge_budget[other] == s.charge_budget[charge]:
                    return True
    return False
