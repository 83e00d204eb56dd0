"""Rules in the manner of kube-scheduler: one pod at a time, to the node with the highest whole-number score."""

from abc import ABC, abstractmethod
from collections.abc import Hashable

import numpy as np

from placement.models.resolved import RoleNeeds
from placement.peers.claim import Claim
from placement.peers.room import Integers, Mask, Room

TOP_SCORE = 100
_NO_ROOM = -1


class ScoredRule(ABC):
    """Scores are kept for each kind of pod, and worked out again only for the nodes that changed since its last."""

    def __init__(self, room: Room) -> None:
        self.room = room
        self._kept: dict[Hashable, tuple[Integers, int]] = {}

    @abstractmethod
    def scores(self, role: RoleNeeds, nodes: Integers) -> Integers:
        """From 0 to `TOP_SCORE`, for nodes that have room for the pod."""

    def devices(self, role: RoleNeeds, node: int) -> list[int]:
        return self.room.tightest_devices(node, role)

    def choose(self, role: RoleNeeds, allowed: Mask) -> tuple[int, list[int]] | None:
        """The best node, the first listed on a tie, and the devices there."""
        scores = np.where(allowed, self._current_scores(role), _NO_ROOM)
        node = int(scores.argmax())
        return None if scores[node] == _NO_ROOM else (node, self.devices(role, node))

    def fill(self, claim: Claim) -> None:
        per_node = claim.tree.bottom
        for role in claim.roles():
            placed = np.zeros(len(self.room.devices), np.int64)
            for _ in range(role.count):
                choice = self.choose(role, claim.allowed(role) & (placed < role.max_per.get(per_node, role.count)))
                if choice is None:
                    return
                claim.take(role, *choice)
                placed[choice[0]] += 1

    def _current_scores(self, role: RoleNeeds) -> Integers:
        room, kind = self.room, tuple(role.amounts.items())
        if kind in self._kept:
            scores, seen = self._kept[kind]
            stale = np.fromiter(set(room.changed[seen:]), np.int64)
        else:
            stale = np.arange(len(room.devices))
            scores = np.empty_like(stale)
        scores[stale] = _NO_ROOM
        if len(fitting := stale[room.slots(role, stale) > 0]):
            scores[fitting] = self.scores(role, fitting)
        self._kept[kind] = scores, len(room.changed)
        return scores
