"""Value curves: what a job's goodput adds to the objective. Each rises from 0, so a ceiling on goodput bounds it."""

from dataclasses import dataclass

import numpy as np

from placement.models.fairness import STEEPNESS, full_goodputs
from placement.models.resolved import Resolved
from placement.problem.arrays import Floats, Ints, floats


@dataclass(frozen=True)
class Curves:
    """By job, a value is `curve_height` × log(1 + `curve_rate` × goodput). Both are empty where it is the goodput."""

    curve_height: Floats
    curve_rate: Floats

    def value(self, jobs: Ints | int, goodput: Floats | float) -> Floats:
        if not len(self.curve_rate):
            return np.asarray(goodput, np.float64)
        return np.asarray(self.curve_height[jobs] * np.log1p(self.curve_rate[jobs] * goodput))


def compile_curves(resolved: Resolved) -> Curves:
    if resolved.request.options.objective != "fairness":
        return Curves(np.zeros(0), np.zeros(0))
    full = floats(full_goodputs(resolved))
    height = floats([job.weight for job in resolved.request.jobs]) / np.log1p(STEEPNESS)
    return Curves(height, STEEPNESS / np.where(full > 0, full, np.inf))
