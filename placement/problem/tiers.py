"""The order in which jobs get room. Admission is maximised tier by tier, so any rule of precedence is a tier."""

from dataclasses import dataclass

from placement.models.resolved import Resolved
from placement.problem.arrays import Ints, classes, ints


@dataclass(frozen=True)
class Tier:
    """Jobs that compete as equals."""

    reported_as: str
    """Its key in an answer's `admitted`. Tiers with the same key are consecutive, and are added up there."""


def compile_tiers(resolved: Resolved) -> tuple[list[Tier], Ints]:
    """The tiers, first served first, and each job's."""
    priority = ints(resolved.rank_of)
    example, tier = classes([~priority])
    return [Tier(str(each)) for each in priority[example].tolist()], tier
