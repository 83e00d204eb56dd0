"""How close modelled step times come to measured ones."""

from collections.abc import Sequence

import numpy as np

from placement.models.calibration import Accuracy, Prediction
from placement.models.checker.arrays import Array


def accuracy(predictions: Sequence[Prediction]) -> Accuracy:
    median, p90 = np.quantile([abs(each.error) for each in predictions], [0.5, 0.9]).tolist()
    ranked = rank_correlation([each.run.step_s for each in predictions], [each.step_s for each in predictions])
    return Accuracy(median, p90, ranked)


def rank_correlation(some: Sequence[float], others: Sequence[float]) -> float | None:
    """Spearman's, or None if either side is constant."""
    if len(set(some)) < 2 or len(set(others)) < 2:
        return None
    return float(np.corrcoef(_ranks(some), _ranks(others))[0, 1])


def _ranks(values: Sequence[float]) -> Array:
    """Equals share the mean of their ranks."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Array = (counts.cumsum() - (counts - 1) / 2)[which]
    return ranks
