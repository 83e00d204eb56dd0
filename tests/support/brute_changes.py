"""The rules of preemption and moves, restated for brute force."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from placement.models import Score
from placement.models.changes import eviction_cost, may_evict, may_move
from placement.models.resolved import Resolved

if TYPE_CHECKING:
    from tests.support.brute_force import Nodes, Placement, _World


class Changes(NamedTuple):
    evicted: tuple[int, ...] = ()
    moved: tuple[int, ...] = ()

    @property
    def leavers(self) -> tuple[int, ...]:
        return *self.evicted, *self.moved

    def sparing(self, index: int) -> "Changes":
        return Changes(*(tuple(other for other in jobs if other != index) for jobs in self))


NO_CHANGES = Changes()


def every_change(resolved: Resolved) -> Iterator[Changes]:
    running = list(resolved.load.nodes)
    fates = [["stays"] + ["evicted"] * may_evict(resolved, i) + ["moved"] * may_move(resolved, i) for i in running]
    for chosen in product(*fates):
        fate_of = dict(zip(running, chosen, strict=True))
        yield Changes(*(tuple(index for index in running if fate_of[index] == fate) for fate in Changes._fields))


class Rules:
    def __init__(self, world: "_World") -> None:
        self._world, self._changes, self._resolved = world, world.changes, world.resolved
        self._jobs, self._old = world.resolved.request.jobs, world.resolved.load.nodes
        self._options = world.resolved.request.options

    def allow(self, placement: "Placement") -> bool:
        return not self._changes.leavers or (
            all(self._had_to_move(index, placement) for index in self._changes.moved)
            and not self._has_ring(placement)
            and all(self._had_to_go(index, placement) for index in self._changes.evicted)
            and self._blame(placement) is not None
        )

    def evicted(self) -> dict[str, float]:
        lost: dict[str, float] = {}
        for index in self._changes.evicted:
            key = str(self._resolved.rank_of[index])
            lost[key] = lost.get(key, 0) + eviction_cost(self._jobs[index], self._size(index))
        return {key: loss for key, loss in lost.items() if loss}

    def moved(self) -> float:
        return sum(map(self._size, self._changes.moved))

    def charged(self, score: Score) -> Score:
        """`score` with the losses, and with the price of the moves in its objective."""
        score = replace(score, evicted=self.evicted() or None, moved=self.moved() or None)
        charge = self.moved() * (self._options.move_price or 0)
        if score.fairness is not None:
            return replace(score, fairness=score.fairness - charge)
        if score.cost is None:
            return replace(score, goodput=(score.goodput or 0) - charge)
        return replace(score, cost=score.cost + charge)

    def after(self, index: int, nodes: "Nodes") -> list[str]:
        limited = index not in self._old and self._resolved.queues.limiting(index)
        awaited = [other for other in self._changes.leavers if limited or self._takes_from(index, nodes, other)]
        return [self._jobs[other].name for other in awaited]

    def preempted(self, placement: "Placement") -> list[dict[str, str]]:
        pairs = zip(self._changes.evicted, self._blame(placement) or (), strict=True)
        return [{"job": self._jobs[victim].name, "for": self._jobs[index].name} for victim, index in pairs]

    @cached_property
    def _sparing(self) -> dict[int, "_World"]:
        return {index: self._world.with_changes(self._changes.sparing(index)) for index in self._changes.leavers}

    def _size(self, index: int) -> float:
        return self._resolved.gangs[self._resolved.gang_of[index]].size

    def _takes_from(self, index: int, nodes: "Nodes", leaver: int) -> bool:
        shares_a_node = not set(nodes).isdisjoint(self._old[leaver])
        return index != leaver and (shares_a_node or self._world.bars(leaver, index, nodes))

    def _fits_back(self, index: int, beside: "Placement") -> bool:
        return self._sparing[index].can_join(index, tuple(self._old[index]), beside)

    def _had_to_move(self, index: int, placement: "Placement") -> bool:
        if self._options.move_price and list(placement[index]) != self._old[index]:
            return True
        return not self._fits_back(index, {other: nodes for other, nodes in placement.items() if other != index})

    def _has_ring(self, placement: "Placement") -> bool:
        left = set(self._changes.moved)
        while free := {one for one in left if not any(self._takes_from(one, placement[one], other) for other in left)}:
            left -= free
        return bool(left)

    def _is_entitled(self, index: int, victim: int) -> bool:
        rank_of = self._resolved.rank_of
        return index not in self._old and self._jobs[index].may_preempt and rank_of[index] > rank_of[victim]

    def _had_to_go(self, victim: int, placement: "Placement") -> bool:
        beside = {i: nodes for i, nodes in placement.items() if i in self._old or self._is_entitled(i, victim)}
        return not self._fits_back(victim, beside)

    def _blame(self, placement: "Placement") -> tuple[int, ...] | None:
        """For each victim a job to be evicted for, if there is any way to choose them."""
        evicted = self._changes.evicted
        candidates = [
            [
                index
                for index, nodes in placement.items()
                if self._is_entitled(index, victim)
                and (self._takes_from(index, nodes, victim) or self._world.lacks_limit([victim], index, placement))
            ]
            for victim in evicted
        ]
        for chosen in product(*candidates):
            victims_of = {i: [victim for victim, its in zip(evicted, chosen, strict=True) if its == i] for i in chosen}
            if all(self._may_evict_all(index, victims, placement) for index, victims in victims_of.items()):
                return chosen
        return None

    def _may_evict_all(self, index: int, victims: list[int], placement: "Placement") -> bool:
        if sum(map(self._size, victims)) > self._options.max_evicted_ratio * self._size(index) + 1e-9:
            return False
        others = {other: nodes for other, nodes in placement.items() if other != index}
        evicted = self._changes.evicted
        return not any(
            self._world.can_join(index, nodes, others)
            and not self._world.lacks_limit(evicted, index, others | {index: nodes})
            for nodes in self._world.options[index]
            if not any(self._takes_from(index, nodes, victim) for victim in evicted)
        )
