"""Finds the terms of a `training` block that best give some measured step times."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from msgspec.structs import replace

from placement.calibration.modelling import Place, Testbed, place_of
from placement.models.checker.arrays import Array
from placement.models.request import MeasuredStep, Pattern, Training

_UNITS: dict[str, Any] = {"bytes_per_step": 1e9, "node_overhead_s": 1.0, "reduce_s": 1.0, "worker_overhead_s": 1.0}
"""The terms besides computing. Of two that the runs cannot tell apart, the earlier is used."""
_LEAST_COMPUTE_S = 1e-6
_NOISE = 0.02
"""Errors up to this share count by their square, and larger ones by their size, so an odd run pulls little."""
_REWEIGHTINGS = 8


def rounded(value: float) -> float:
    return float(f"{value:.4g}")


class Fitter:
    """A lone job's step time is linear in each term, so the formula is asked once what a unit of each adds."""

    def __init__(self, places: Sequence[Place], pattern: Pattern, testbed: Testbed) -> None:
        self._bare = Training(compute_s=1, bytes_per_step=0, pattern=pattern)
        probes = [testbed.step_s(replace(self._bare, **{term: unit}), places) for term, unit in _UNITS.items()]
        self._added_s = {place: [probe[place] - self._bare.compute_s for probe in probes] for place in places}

    def fit(self, runs: Sequence[MeasuredStep]) -> Training:
        """No term may be negative. There are few, so every subset of them is tried."""
        places, times_s = list(map(place_of, runs)), np.array([[run.step_s] for run in runs])
        spelt = {place.model: run.gpu_model or "" for place, run in zip(places, runs, strict=True)}
        models = sorted(spelt)
        computing = np.array([[place.model == model for model in models] for place in places]) / times_s
        others = np.array([self._added_s[place] for place in places]) / times_s

        fits = []
        for terms in (terms for size in range(len(_UNITS) + 1) for terms in combinations(range(len(_UNITS)), size)):
            shares = np.hstack([computing, others[:, list(terms)]])
            if terms and np.linalg.matrix_rank(shares, rtol=1e-9) < shares.shape[1]:
                continue
            amounts, loss = _least_relative_error(shares)
            if not terms or (amounts.min() > 0 and amounts[: len(models)].min() >= _LEAST_COMPUTE_S):
                fits.append((round(loss, 9), terms, amounts.tolist()))
        _, terms, amounts = min(fits, key=lambda fit: fit[0])

        compute_s, units = dict(zip(models, amounts, strict=False)), list(_UNITS.items())
        fitted: dict[str, Any] = {
            units[term][0]: rounded(amount * units[term][1])
            for term, amount in zip(terms, amounts[len(models) :], strict=True)
        }
        fitted["bytes_per_step"] = round(fitted.get("bytes_per_step", 0))
        speed = {spelt[model]: rounded(amounts[0] / compute_s[model]) for model in models if model}
        return replace(self._bare, compute_s=rounded(amounts[0]), speed=speed, **fitted)


def _least_relative_error(shares: Array) -> tuple[Array, float]:
    """The amounts that bring each row's sum nearest to 1 by Huber's loss, and that loss."""
    weights = np.ones(len(shares))
    for _ in range(_REWEIGHTINGS):
        amounts = np.linalg.lstsq(shares * weights[:, None], weights)[0]
        errors = abs(shares @ amounts - 1)
        weights = np.maximum(errors, _NOISE) ** -0.5
    return amounts, float(np.where(errors < _NOISE, errors**2 / (2 * _NOISE), errors - _NOISE / 2).mean())
