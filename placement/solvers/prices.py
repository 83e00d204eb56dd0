"""What free resources are worth to the jobs of a request."""

from dataclasses import dataclass

import numpy as np

from placement.models.resolved import WHOLE
from placement.problem import Problem
from placement.problem.arrays import Floats


@dataclass(frozen=True)
class Prices:
    """They steer the choice of nodes, devices and models. No rule depends on them."""

    remainder_value: Floats
    """By the thousandths left on a device: the share of a whole device that this is worth."""
    need_per_gpu: Floats
    """By resource: how much of it a GPU needs beside it to be of use."""
    model_price: Floats
    """By model: the goodput that one GPU would bring elsewhere."""


def plain_prices(problem: Problem) -> Prices:
    left = np.arange(WHOLE + 1) / WHOLE
    return Prices(
        remainder_value=0.95 * left + 0.05 * left**2,
        need_per_gpu=np.zeros(len(problem.nodes.resources)),
        model_price=np.zeros(len(problem.nodes.models)),
    )
