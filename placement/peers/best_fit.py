"""Our rewrite of the best-fit baseline in FGD's simulator (Weng et al., ATC 2023): leave the least room."""

import numpy as np

from placement.models.resolved import GPU, RoleNeeds
from placement.peers.room import Integers, Room
from placement.peers.scored import TOP_SCORE, ScoredRule


class BestFit(ScoredRule):
    """Weighs GPUs and CPUs equally, as shares of the largest node's. Without GPUs, it weighs every resource."""

    def __init__(self, room: Room) -> None:
        super().__init__(room)
        largest = {name: int(amounts.max()) for name, amounts in room.capacity.items() if amounts.any()}
        self._largest = {name: most for name, most in largest.items() if GPU not in largest or name in (GPU, "cpu")}

    def scores(self, role: RoleNeeds, nodes: Integers) -> Integers:
        left = np.zeros(len(nodes))
        for name, most in self._largest.items():
            left += (self.room.free[name][nodes] - role.amounts.get(name, 0)) / most / len(self._largest)
        return (TOP_SCORE * (1 - left)).astype(np.int64)
