"""Our rewrite of Kueue's victim rule: evict the lowest and newest until the job fits, then try to give each back."""

import math
from collections.abc import Iterable

import numpy as np

from placement.models.answer import Proposal, ProposedAllocation, ProposedTask
from placement.models.changes import may_evict
from placement.models.resolved import GPU, WHOLE, Resolved, RoleNeeds
from placement.peers.claim import Claim
from placement.peers.errors import CannotExpressError
from placement.peers.kueue import KueueRule
from placement.peers.queue import fastest_first, model_matters, waiting_order
from placement.peers.room import Mask, Room
from placement.peers.tree import Tree

_Seat = tuple[int, RoleNeeds]
_TIDYING_ROUNDS = 20


def preempt_like_kueue(resolved: Resolved, most_tries: float = math.inf) -> Proposal:
    """Devices are only counted, so no job may ask for a fraction of one. A try is one search for a place."""
    if any(role.amounts.get(GPU, 0) % WHOLE for gang in resolved.gangs for role in gang.roles):
        raise CannotExpressError("it takes whole GPUs only")
    if not resolved.fleet.names:
        return Proposal(allocations=[])
    cycle = _Cycle(resolved, most_tries)
    for index in waiting_order(resolved, largest_first=False):
        if not cycle.start(index) and resolved.request.jobs[index].may_preempt:
            cycle.preempt_for(index)
    for _ in range(_TIDYING_ROUNDS):
        if not cycle.undo_needless():
            break
    return cycle.proposal()


class _ClaimOutside(Claim):
    barred: Mask

    def allowed(self, role: RoleNeeds) -> Mask:
        return super().allowed(role) & ~self.barred


class _Cycle:
    def __init__(self, resolved: Resolved, most_tries: float) -> None:
        self._tries_left = most_tries
        self._resolved, self._jobs = resolved, resolved.request.jobs
        self._room, self._tree, self._models = Room(resolved), Tree(resolved.fleet), fastest_first(resolved)
        self._gangs = [resolved.gangs[gang] for gang in resolved.gang_of]
        self._seats = {index: self._seated(index, nodes) for index, nodes in resolved.load.nodes.items()}
        self._started: dict[int, list[ProposedTask]] = {}
        self._evicted_for: dict[int, int] = {}
        candidates = [index for index in resolved.load.nodes if may_evict(resolved, index)]
        self._candidates = sorted(candidates, key=lambda i: (resolved.rank_of[i], self._jobs[i].running_s or 0))

    def start(self, index: int, barred: Iterable[int] = ()) -> bool:
        self._tries_left -= 1
        if self._tries_left < 0:
            raise CannotExpressError("its search for victims would take too long")
        for model in self._models if model_matters(self._resolved, index) else [None]:
            claim = _ClaimOutside(self._room, self._tree, self._gangs[index], model)
            claim.barred = np.zeros(len(self._tree.nodes), np.bool_)
            claim.barred[list(barred)] = True
            KueueRule(self._room).fill(claim)
            if tasks := claim.settle():
                self._started[index] = tasks
                self._seats[index] = self._seated(index, [self._resolved.fleet.index[task.node] for task in tasks])
                return True
        return False

    def preempt_for(self, index: int) -> None:
        removed = []
        for victim in self._candidates:
            if victim not in self._evicted_for and self._may_evict(index, victim):
                self._lift(self._seats[victim])
                removed.append(victim)
                if self.start(index):
                    removed = [each for each in reversed(removed) if not self._spare(each, index)]
                    break
        most = self._resolved.request.options.max_evicted_ratio * self._gangs[index].size
        if index in self._started and sum(self._gangs[victim].size for victim in removed) <= most:
            self._evicted_for |= dict.fromkeys(removed, index)
            return
        if self._started.pop(index, None):
            self._lift(self._seats[index])
        for victim in removed:
            self._put(victim)

    def undo_needless(self) -> bool:
        """Kueue has no such step. Our rules ask for it, where one job's victims left room enough for another."""
        before = dict(self._evicted_for)
        for index in dict.fromkeys(before.values()):
            victims = [victim for victim, cause in self._evicted_for.items() if cause == index]
            self._lift(self._seats[index])
            if not self.start(index, [node for victim in victims for node, _ in self._seats[victim]]):
                self._put(index)
            for victim in victims:
                self._restore_or_blame(victim, index)
        return self._evicted_for != before

    def _restore_or_blame(self, victim: int, index: int) -> None:
        if self._put(victim):
            del self._evicted_for[victim]
        elif not self._share_a_node(index, victim):
            causes = (i for i in self._started if self._may_evict(i, victim) and self._share_a_node(i, victim))
            self._evicted_for[victim] = next(causes, index)

    def proposal(self) -> Proposal:
        jobs, victims = self._jobs, list(self._evicted_for)
        leaving: dict[int, set[int]] = {}
        for turn, victim in enumerate(victims):
            for node, _ in self._seats[victim]:
                leaving.setdefault(node, set()).add(turn)

        def after(index: int) -> list[str]:
            turns = {turn for node, _ in self._seats[index] for turn in leaving.get(node, ())}
            return [jobs[victims[turn]].name for turn in sorted(turns)]

        allocations = [
            ProposedAllocation(
                job=jobs[index].name,
                tasks=[ProposedTask(role=task.role, rank=task.rank, node=task.node) for task in tasks],
                after=after(index),
            )
            for index, tasks in self._started.items()
        ]
        preempted = [{"job": jobs[victim].name, "for": jobs[index].name} for victim, index in self._evicted_for.items()]
        return Proposal(allocations=allocations, preempted=preempted)

    def _spare(self, victim: int, index: int) -> bool:
        """Gives a victim its place back if the job still fits, where it is or anywhere else."""
        if self._put(victim):
            return True
        self._lift(self._seats[index])
        self._put(victim)
        if self.start(index):
            return True
        self._lift(self._seats[victim])
        self._put(index)
        return False

    def _may_evict(self, index: int, victim: int) -> bool:
        return self._jobs[index].may_preempt and self._resolved.rank_of[index] > self._resolved.rank_of[victim]

    def _share_a_node(self, index: int, victim: int) -> bool:
        return not {node for node, _ in self._seats[victim]}.isdisjoint(node for node, _ in self._seats[index])

    def _seated(self, index: int, nodes: list[int]) -> list[_Seat]:
        return list(zip(nodes, (role for role in self._gangs[index].roles for _ in range(role.count)), strict=True))

    def _put(self, index: int) -> bool:
        """Takes a job's seats again, all or none."""
        room, seats = self._room, self._seats[index]
        for position, (node, role) in enumerate(seats):
            devices = room.tightest_devices(node, role)
            if len(devices) * WHOLE < role.amounts.get(GPU, 0) or any(
                room.free[name][node] < amount for name, amount in role.amounts.items()
            ):
                self._lift(seats[:position])
                return False
            room.take(node, role, devices)
        return True

    def _lift(self, seats: list[_Seat]) -> None:
        for node, role in seats:
            busy = [device for device, free in enumerate(self._room.devices[node].tolist()) if not free]
            self._room.release(node, role, busy[: role.amounts.get(GPU, 0) // WHOLE])
