"""The objective `fairness`, as docs/model.md states it."""

import math
from functools import cache

from placement.models.profiles import at_size
from placement.models.resolved import GPU, Resolved

STEEPNESS = 99
"""Keeps the curve near a pure logarithm down to a few hundredths of full speed, and at 0 for a job at rest."""


def fair_value(pace: float) -> float:
    """What a job of weight 1 is worth at this share of its full speed."""
    return math.log1p(STEEPNESS * pace) / math.log1p(STEEPNESS)


def full_goodputs(resolved: Resolved) -> list[float]:
    """By job: its goodput at `count` on the cluster's fastest GPU model for it, with no time spent but on computing."""
    fleet = resolved.fleet
    models = {model for model, capacity in zip(fleet.models, fleet.capacity, strict=True) if GPU in capacity}

    @cache
    def full(gang: int, profile: int) -> float:
        least = resolved.gangs[gang].least
        speed = at_size(resolved.profiles[profile], least).speed if profile >= 0 else {}
        return least.gpus * max((speed.get(model, 1.0) for model in models), default=1.0)

    return [
        job.weight * full(gang, profile)
        for job, gang, profile in zip(resolved.request.jobs, resolved.gang_of, resolved.profile_of, strict=True)
    ]
