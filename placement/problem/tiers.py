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


def compile_tiers(resolved: Resolved) -> tuple[list[Tier], Ints]:
    """The tiers, first served first, and each job's. Within a priority, repairs go first."""
    priority = ints(resolved.rank_of)
    intact = np.ones(len(priority), np.bool_)
    intact[list(resolved.load.damaged)] = False
    example, tier = classes([~priority, intact])
    return [Tier(str(each)) for each in priority[example].tolist()], tier
