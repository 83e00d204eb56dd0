"""Proves how few GPUs a tolerance can need, and so how great a tolerance some GPUs can give."""

import math
from collections import defaultdict

import numpy as np

from placement.planning.serving.demand import NEARLY, Demand
from placement.problem.arrays import Floats, floats, ints

_HALVINGS = 36


class Bounds:
    def __init__(self, demand: Demand) -> None:
        self._families = [_Family(demand, streams) for streams in _families(demand)]
        self._ceiling = min(
            max(demand.group_limit // width / load for width, load in loads.items()) for loads in demand.loads
        )

    def gpus(self, tolerance: float) -> float:
        return sum(family.gpus(max(tolerance, 1)) for family in self._families)

    def tolerance(self, gpus: int) -> float:
        low, high = 1.0, max(self._ceiling, 1.0)
        for _ in range(_HALVINGS):
            middle = math.sqrt(low * high)
            low, high = (middle, high) if self.gpus(middle) <= gpus else (low, middle)
        return high


def _families(demand: Demand) -> list[list[int]]:
    """Streams of different families never share a group: they differ in affinity, or no widths connect them."""
    kin: dict[tuple[str, int], frozenset[int]] = {}
    for affinity, widths in {
        (each, frozenset(loads)) for each, loads in zip(demand.affinity, demand.loads, strict=True)
    }:
        joined = widths.union(*(kin.get((affinity, width), ()) for width in widths))
        kin |= {(affinity, width): joined for width in joined}
    families = defaultdict(list)
    for stream, (affinity, loads) in enumerate(zip(demand.affinity, demand.loads, strict=True)):
        families[affinity, kin[affinity, min(loads)]].append(stream)
    return list(families.values())


class _Family:
    def __init__(self, demand: Demand, streams: list[int]) -> None:
        widths = sorted({width for stream in streams for width in demand.loads[stream]})
        self._widths, self._unit, self._limit = floats(widths), math.gcd(*widths), demand.group_limit
        self._loads = floats([[demand.loads[stream].get(width, math.inf) for width in widths] for stream in streams])
        # A model's heaviest stream stands for it.
        heaviest = {demand.model[streams[at]]: at for at in np.argsort(self._loads.min(axis=1)).tolist()}
        self._leaders = ints(list(heaviest.values()))
        memory = floats([demand.memory[streams[at]] / demand.gpu_memory for at in heaviest.values()])
        by_width = _rounded_shares(memory[:, None] / self._widths * NEARLY) * self._widths
        self._footprints = np.where(np.isfinite(self._loads[self._leaders]), by_width, math.inf).min(axis=2)

    def gpus(self, tolerance: float) -> float:
        """Count the GPUs replica by replica. The groups that have a t-th replica hold every model that needs t."""
        needs = np.ceil(self._loads * (tolerance * NEARLY))
        needs[needs * self._widths > self._limit] = math.inf
        alone = float((needs * self._widths).min(axis=1).max())
        if alone == math.inf:
            return alone
        busy = np.where(np.isfinite(needs), self._loads * self._widths, math.inf).min(axis=1).sum()
        depth = needs[self._leaders].min(axis=1)
        order = np.argsort(-depth)
        held = self._footprints[:, order].cumsum(axis=1).max(axis=0)
        by_memory = self._unit * np.ceil(held * NEARLY / self._unit) @ -np.diff(depth[order], append=0)
        return float(max(alone, by_memory, self._unit * math.ceil(busy * NEARLY / self._unit)))


def _rounded_shares(shares: Floats) -> Floats:
    """Ways to round shares of a replica's memory such that those which fit together still sum to at most 1.

    Small ones may count for nothing if those that leave no room for them count in full. And at most k of the k + 1
    equal parts of a replica can be overfilled.
    """
    evened = [
        np.where(shares > 1 - least, 1, shares * (shares >= least)) for least in np.arange(0, 0.51, 0.05) * NEARLY
    ]
    parts = [np.maximum(np.ceil(shares * (k + 1)) - 1, 0) / k for k in range(1, 13)]
    return floats(evened + parts)
