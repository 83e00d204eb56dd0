"""The order in which jobs get room. Admission is maximised tier by tier, so any rule of precedence is a tier."""

from dataclasses import dataclass

import numpy as np

from placement.models.resolved import Resolved
from placement.problem.arrays import Ints, classes, ints


@dataclass(frozen=True)
class Tier:
    """Jobs that compete as equals."""

    reported_as: str
    """Its key in an answer's `admitted`. Tiers with the same key are consecutive, and are added up there."""


def compile_tiers(resolved: Resolved, starving: Ints) -> tuple[list[Tier], Ints]:
    """The tiers, first served first, and each job's. Within a priority: repairs, each starving job, then the rest."""
    priority = ints(resolved.rank_of)
    turn = np.full(len(priority), len(starving))
    turn[starving] = np.arange(len(starving))
    turn[list(resolved.load.damaged)] = -1
    example, tier = classes([~priority, turn])
    return [Tier(str(each)) for each in priority[example].tolist()], tier
