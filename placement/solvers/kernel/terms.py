"""The last two terms of the score, from a state's totals."""

from placement.solvers.kernel.compiling import leaf
from placement.solvers.kernel.packing import WHOLENESS_WEIGHT
from placement.solvers.kernel.state import COST, LATENESS, MOVED, SPREAD, USABLE, VALUE, WHOLENESS, State

_SPREAD_WEIGHT = 100.0
_LATENESS_WEIGHT = 1e-4


@leaf
def objective_of(s: State) -> float:
    return float((-s.totals[COST] if s.paying else s.totals[VALUE]) - s.move_price * s.totals[MOVED])


@leaf
def tidiness_of(s: State) -> float:
    """The small terms, in usable GPUs: few domains per job, then usable and whole room, then earlier jobs first."""
    packing = s.totals[USABLE] + WHOLENESS_WEIGHT * s.totals[WHOLENESS]
    return float(packing - _SPREAD_WEIGHT * s.totals[SPREAD] - _LATENESS_WEIGHT * s.totals[LATENESS])
