"""Our rewrite of the topology-aware rule of Kueue 0.19: count the pods that fit in each domain, then descend.

A job's `within` is Kueue's required level. Any other job prefers the lowest level, which packs it as tightly as the
rule can. Segments are slices, and a role of one task beside one other role is a leader.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from placement.models.resolved import RoleNeeds
from placement.peers.claim import Claim
from placement.peers.room import Integers, Room

_NO_LEADER = 10**15
"""The loss in a domain that cannot hold the leader: more than any domain has."""


class KueueRule:
    def __init__(self, room: Room) -> None:
        self._room = room

    def fill(self, claim: Claim) -> None:
        roles = claim.roles()
        leader = next((role for role in reversed(roles) if role.count == 1), None) if len(roles) == 2 else None
        for workers in (role for role in roles if role is not leader):
            shares = _PodSet(self._room, claim, workers, leader).assign()
            if not shares:
                return
            for domain, size, leads in shares:
                node = int(claim.tree.nodes[domain])
                if leader and leads:
                    claim.take(leader, node)
                for _ in range(size):
                    claim.take(workers, node)


class _Share(NamedTuple):
    domain: int
    size: int
    leads: bool


class _Counts(NamedTuple):
    """By domain: how many fit, and how many fewer if the leader goes there too."""

    alone: Integers
    loss: Integers | None
    """None without a leader."""

    def beside_leader(self) -> Integers:
        """Negative where the leader does not fit."""
        return self.alone if self.loss is None else self.alone - self.loss

    def in_units(self, size: int) -> "_Counts":
        if size == 1:
            return self
        alone = self.alone // size
        return _Counts(alone, None if self.loss is None else alone - self.beside_leader() // size)

    def times(self, size: int) -> "_Counts":
        return self if size == 1 else _Counts(self.alone * size, None if self.loss is None else self.loss * size)


class _PodSet:
    def __init__(self, room: Room, claim: Claim, workers: RoleNeeds, leader: RoleNeeds | None) -> None:
        self._tree = tree = claim.tree
        self._required = claim.gang.within
        self._has_leader = leader is not None
        layers = [(size, level) for size, level in workers.segments if level >= (self._required or 0)]
        self._slice_size, self._slice_level = layers[0] if layers else (1, tree.bottom)
        self._slices_needed = workers.count // self._slice_size
        self._unit = [next((size for size, own in layers if own >= level), 1) for level in range(tree.bottom + 1)]

        allowed = claim.allowed(workers)
        pods = room.slots(workers) * allowed
        loss = None
        if leader:
            leader_fits = allowed & claim.allowed(leader) & (room.slots(leader) > 0)
            loss = np.where(leader_fits, pods - room.slots(workers, beside=leader.amounts), _NO_LEADER)[tree.nodes]
        self._pods = {tree.bottom: _Counts(pods[tree.nodes], loss)}
        for level in reversed(range(tree.bottom)):
            unit = self._unit[level + 1] if level >= self._slice_level else 1
            self._pods[level] = self._summed(level, self._pods[level + 1].in_units(unit)).times(unit)
        self._slices = {self._slice_level: self._pods[self._slice_level].in_units(self._slice_size)}
        for level in reversed(range(self._slice_level)):
            self._slices[level] = self._summed(level, self._slices[level + 1]) if layers else self._pods[level]

    def assign(self) -> list[_Share]:
        """Pods by domain of the bottom level, or nothing."""
        tree = self._tree
        level, shares = self._choose_level()
        while shares and level < self._slice_level:
            # The parents' shares are forgotten: their children compete afresh for the whole job.
            pooled = [child for share in shares for child in tree.children(level, share.domain)]
            level += 1
            shares = _take(self._ordered(level, pooled), self._slices[level], self._slices_needed, self._has_leader)
        shares = [share._replace(size=share.size * self._slice_size) for share in shares]
        while shares and level < tree.bottom:
            level += 1
            shares = [part for share in shares for part in self._split(level, share)]
        return shares

    def _summed(self, level: int, children: _Counts) -> _Counts:
        loss = None if children.loss is None else self._tree.gather(level, children.loss, np.minimum)
        return _Counts(self._tree.gather(level, children.alone), loss)

    def _choose_level(self) -> tuple[int, list[_Share]]:
        need = self._slices_needed
        for level in range(self._slice_level, -1, -1) if self._required is None else [self._required]:
            slices = self._slices[level].beside_leader()
            if len(fitting := (slices >= need).nonzero()[0]):
                held = slices[fitting]
                tightest = fitting[held == held.min()]
                domain = tightest[self._pods[level].beside_leader()[tightest].argmin()]
                return level, [_Share(int(domain), need, self._has_leader)]
        if self._required is not None:
            return level, []
        by_leader = np.lexsort((self._pods[0].beside_leader(), -slices)).tolist()
        return 0, _take(self._ordered(0, range(len(slices))), self._slices[0], need, self._has_leader, by_leader)

    def _ordered(self, level: int, domains: Iterable[int]) -> list[int]:
        """Most slices first, then fewest pods, then by path. Below the slice level that leaves the smallest first."""
        listed = np.fromiter(domains, np.int64)
        slices = self._slices[level].alone[listed] if level <= self._slice_level else np.zeros_like(listed)
        ordered: list[int] = listed[np.lexsort((listed, self._pods[level].alone[listed], -slices))].tolist()
        return ordered

    def _split(self, level: int, parent: _Share) -> list[_Share]:
        unit = self._unit[level]
        children = self._ordered(level, self._tree.children(level - 1, parent.domain))
        shares = _take(children, self._pods[level].in_units(unit), parent.size // unit, parent.leads)
        return [share._replace(size=share.size * unit) for share in shares]


def _take(
    domains: list[int], counts: _Counts, need: int, with_leader: bool, leader_order: list[int] | None = None
) -> list[_Share]:
    """Empty the domains in order until one holds the remainder, which goes to the smallest that does."""
    holds = dict(zip(domains, counts.alone[domains].tolist(), strict=True))
    spare = sum(holds.values()) - need
    if spare < 0:
        return []
    shares = []
    if with_leader:
        order = leader_order or domains
        beside = dict(zip(order, counts.beside_leader()[order].tolist(), strict=True))
        host = next((domain for domain, left in beside.items() if left >= max(0, holds[domain] - spare)), None)
        if host is None:
            return []
        if beside[host] >= need:
            return [_Share(_tightest(beside, need), need, True)]
        shares.append(_Share(host, beside[host], True))
        need -= beside[host]
        del holds[host]
    for domain in list(holds):
        if holds[domain] >= need:
            break
        need -= holds[domain]
        if count := holds.pop(domain):
            shares.append(_Share(domain, count, False))
    return [*shares, _Share(_tightest(holds, need), need, False)]


def _tightest(holds: dict[int, int], need: int) -> int:
    return min((domain for domain, count in holds.items() if count >= need), key=holds.__getitem__)
