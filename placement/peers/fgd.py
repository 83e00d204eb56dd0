"""Our rewrite of Fragmentation Gradient Descent (Weng et al., ATC 2023), as its authors' simulator runs it.

A node's fragmentation is the free GPU share there that a typical pod could not use, averaged over those pods. A pod
goes where that falls most. The fall passes through a logistic curve and is cut to a whole number, which ties most
nodes and sends pods to the first of them: the published results depend on that.
"""

from collections import Counter

import numpy as np

from placement.models.resolved import GPU, WHOLE, Resolved, RoleNeeds
from placement.peers.room import Integers, Room
from placement.peers.scored import TOP_SCORE, ScoredRule

_CPU = "cpu"
_POPULAR_SHARE = 0.95

_Kind = tuple[int, int, frozenset[str]]
"""Thousandths of CPUs and of GPUs, and the GPU models allowed."""


class Fgd(ScoredRule):
    def __init__(self, room: Room) -> None:
        super().__init__(room)
        typical = _typical_pods(room.resolved)
        self._pods = max(1, sum(typical.values()))
        # A pod without GPUs can use no free share, so it counts only in that total.
        kinds = [kind for kind in typical if kind[1]]
        self._counts = np.array([typical[kind] for kind in kinds], np.int64)
        self._cpus = np.array([kind[0] for kind in kinds], np.int64)
        self._gpus = np.array([kind[1] for kind in kinds], np.int64)
        models, model_of_node = np.unique(room.models, return_inverse=True)
        accepts = np.array([[not kind[2] or model in kind[2] for kind in kinds] for model in models], bool)
        self._weights = (accepts * self._counts)[model_of_node]
        """By node, then typical pod: how many there are, or 0 if they refuse the node's GPU model."""
        shares = np.arange(WHOLE + 1)[:, None]
        self._usable = shares * (shares >= np.minimum(self._gpus, WHOLE))
        """By a device's free share, then typical pod."""
        self._free_cpus = room.free.get(_CPU, np.zeros(len(room.devices), np.int64))

    def scores(self, role: RoleNeeds, nodes: Integers) -> Integers:
        best: Integers = self._scores_by_device(role, nodes).max(axis=1)
        return best

    def devices(self, role: RoleNeeds, node: int) -> list[int]:
        if 0 < role.amounts.get(GPU, 0) < WHOLE:
            return [int(self._scores_by_device(role, np.array([node])).argmax())]
        return super().devices(role, node)

    def _scores_by_device(self, role: RoleNeeds, nodes: Integers) -> Integers:
        """By node, then device for a fraction. Any other pod has one choice on each node."""
        gpus, cpus = role.amounts.get(GPU, 0), self._free_cpus[nodes, None, None]
        free, weights = self.room.devices[nodes], self._weights[nodes, None]
        by_device = self._usable[free]
        before = by_device.sum(axis=1, keepdims=True)
        is_fraction = 0 < gpus < WHOLE
        after = before - by_device + self._usable[np.maximum(free - gpus, 0)] if is_fraction else before - gpus
        lost = self._in_reach(before, cpus, weights) - self._in_reach(after, cpus - role.amounts.get(_CPU, 0), weights)
        fall = (gpus - lost / self._pods) / WHOLE
        scores = (TOP_SCORE / (1 + np.exp(-fall))).astype(np.int64)
        return np.where(free >= gpus, scores, -1) if is_fraction else scores

    def _in_reach(self, usable: Integers, cpus: Integers, weights: Integers) -> Integers:
        """The free share that each typical pod could use, summed over those that fit on the node."""
        total: Integers = (usable * weights * ((usable >= self._gpus) & (cpus >= self._cpus))).sum(axis=2)
        return total


def _typical_pods(resolved: Resolved) -> dict[_Kind, int]:
    """The most popular kinds, which together make up 95% of the pods."""
    counts: Counter[_Kind] = Counter()
    for gang, jobs in Counter(resolved.gang_of).items():
        for role in resolved.gangs[gang].roles:
            counts[role.amounts.get(_CPU, 0), role.amounts.get(GPU, 0), role.gpu_models] += jobs * role.count
    typical, wanted = {}, _POPULAR_SHARE * counts.total()
    for kind, count in counts.most_common():
        if wanted <= 0:
            break
        typical[kind] = count
        wanted -= count
    return typical
