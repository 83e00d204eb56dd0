"""The utility curves. Each takes a number or a numpy array, and none favours finishing later or doing less."""

import numpy as np

from placement.models.request import Utility
from placement.models.speed import Numbers

_ROUNDING = 1e-9


def of_completion(utility: Utility, completion_s: Numbers) -> Numbers:
    """For a job that ends so long after its arrival. One that never ends is worth nothing."""
    ends = np.isfinite(completion_s)
    seconds = np.where(ends, np.maximum(completion_s, _ROUNDING), 1.0)
    match utility.curve:
        case "linear":
            height = np.maximum(1 - seconds / utility.target, 0)
        case "log":
            height = np.log1p(utility.target / seconds)
        case "sigmoid":
            height = _logistic(utility.steepness * (utility.target - seconds))
        case "deadline":
            height = seconds <= utility.target * (1 + _ROUNDING)
    return utility.value * height * ends


def of_progress(utility: Utility, steps: Numbers) -> Numbers:
    """For a job that has done so many steps. One that has done none is worth nothing."""
    match utility.curve:
        case "linear":
            height = steps / utility.target
        case "log":
            height = np.log1p(steps / utility.target)
        case "sigmoid":
            height = _logistic(utility.steepness * (steps - utility.target))
        case "deadline":
            height = steps >= utility.target * (1 - _ROUNDING)
    return utility.value * height * (steps > 0)


def utility_of(utility: Utility, completion_s: Numbers, steps: Numbers) -> Numbers:
    """Before the job's weight."""
    return of_progress(utility, steps) if utility.of == "progress" else of_completion(utility, completion_s)


def _logistic(x: Numbers) -> Numbers:
    return np.exp(-np.logaddexp(0, -x))
