"""No job may be left waiting if it fits in what remains. Decided exactly, for gangs of one role."""

from collections.abc import Hashable, Iterator
from functools import cached_property

import numpy as np

from placement.models.answer import Violation
from placement.models.checker.arrays import Array, integers, pairs, where
from placement.models.checker.eligibility import Eligibility, demands
from placement.models.checker.layout import Layout
from placement.models.checker.neighbours import Neighbourhood
from placement.models.checker.power import Headroom
from placement.models.checker.room import Room
from placement.models.checker.roster import Roster
from placement.models.draws import CLUSTER
from placement.models.limits import MAX_TASKS
from placement.models.resolved import GPU, WHOLE, Gang, Resolved, RoleNeeds, Sharing

_MAY_FIT = (None, "undecided", "quota", "reserved")


def gangs_said_not_to_fit(resolved: Resolved, roster: Roster) -> dict[int, list[int]]:
    """By gang of one role, the waiting jobs whose reason says that there is no room."""
    jobs_of: dict[int, list[int]] = {}
    for index, reason in roster.reasons.items():
        gang = resolved.gang_of[index]
        if reason not in _MAY_FIT and len(resolved.gangs[gang].roles) == 1 and not resolved.gangs[gang].holds:
            jobs_of.setdefault(gang, []).append(index)
    return jobs_of


def jobs_that_fit(resolved: Resolved, remainder: "Remainder", jobs_of: dict[int, list[int]]) -> Iterator[Violation]:
    """Those of the jobs that do fit."""
    alike: dict[Hashable, list[int]] = {}
    for gang in jobs_of:
        role = resolved.gangs[gang].roles[0]
        alike.setdefault((tuple(role.amounts.items()), demands(role)), []).append(gang)
    for gangs in alike.values():
        nodes, slots = remainder.slots(resolved.gangs[gangs[0]].roles[0])
        total = slots.sum() if len(slots) else 0
        for gang in gangs:
            needs = resolved.gangs[gang]
            if total >= needs.roles[0].count and remainder.holds(needs, nodes, slots):
                for index in jobs_of[gang]:
                    yield Violation("left_waiting", resolved.request.jobs[index].name, "it fits in what remains")


class Remainder:
    """The room that an answer leaves. `layout` must cover the whole cluster, so that hosts are nodes."""

    def __init__(self, layout: Layout, room: Room, eligibility: Eligibility, neighbourhood: Neighbourhood) -> None:
        self._neighbourhood = neighbourhood
        self._layout = layout
        self._room = room
        self._headroom = Headroom(layout)
        self._eligibility = eligibility
        self._by_gpu_amount: dict[tuple[int, Sharing | None], tuple[Array, Array]] = {}

    def slots(self, role: RoleNeeds) -> tuple[Array, Array]:
        """The nodes with room for a task of this role, and for how many. A busy cluster leaves few to look at."""
        nodes, slots = self._gpu_slots(role.amounts.get(GPU, 0), role.sharing)
        others = [
            (self._room.left(name), amount) for name, amount in role.amounts.items() if name != GPU and len(nodes)
        ]
        for left, amount in others:
            enough = (left[nodes] >= amount).nonzero()[0]
            nodes, slots = nodes[enough], slots[enough]
        if not len(nodes):
            return nodes, slots
        for _, _, refused in self._eligibility.refusals(role, nodes):
            slots = slots * ~refused
        for left, amount in others:
            slots = np.minimum(slots, left[nodes] // amount)
        return nodes, slots

    def holds(self, gang: Gang, nodes: Array, slots: Array) -> bool:
        """Whether the gang fits in these slots, beside the jobs that are there."""
        return self.has_room(gang, nodes, slots * self._neighbourhood.open_to(gang, nodes))

    def has_room(self, gang: Gang, nodes: Array, slots: Array) -> bool:
        """Whether it fits in them by its own rules."""
        count = gang.roles[0].count
        if gang.mix_gpu_models or not gang.gpus:
            return self._most_tasks(gang, nodes, slots) >= count
        models = self._layout.model_of_host[nodes]
        return any(
            self._most_tasks(gang, nodes, slots * (models == model)) >= count
            for model in where(np.bincount(models, slots) >= count)
        )

    @cached_property
    def _open_devices(self) -> tuple[Array, Array]:
        """The node and the number of each device that is not full."""
        devices = (self._room.shares < WHOLE).nonzero()[0]
        return self._room.host_of_device[devices], devices

    @cached_property
    def _parents(self) -> list[Array]:
        """By level, then domain: the domain above it, which for the widest is 0, the cluster."""
        domains = self._layout.domain_of_host
        parents = [np.zeros(level.max() + 1, np.int64) for level in domains]
        for parent, level, above in zip(parents[1:], domains[1:], domains, strict=False):
            parent[level] = above
        return parents

    def _gpu_slots(self, amount: int, sharing: Sharing | None) -> tuple[Array, Array]:
        if (amount, sharing) not in self._by_gpu_amount:
            if amount:
                owners, devices = self._open_devices
                held = self._room.room_for(amount, sharing, devices)
                slots = np.bincount(owners, held).astype(np.int64) // max(1, amount // WHOLE)
            else:
                slots = np.full(len(self._layout.hosts), MAX_TASKS)
            self._by_gpu_amount[amount, sharing] = slots.nonzero()[0], slots[slots > 0]
        return self._by_gpu_amount[amount, sharing]

    def _most_tasks_by_clique(self, gang: Gang, nodes: Array, slots: Array) -> int:
        """Such a gang has no other rule but `within`."""
        homes = np.zeros_like(nodes) if gang.within is None else self._layout.domain_of_host[gang.within, nodes]
        home, _, pair = pairs(homes, integers(map(self._layout.resolved.fleet.cliques.__getitem__, nodes.tolist())))
        unit = gang.roles[0].nvlink_unit
        return int(np.bincount(home, np.bincount(pair, slots) // unit * unit).max(initial=0))

    def _most_tasks(self, gang: Gang, nodes: Array, slots: Array) -> int:
        """Count up the tree. A domain holds whole segments only, and `within` is a segment of all the ranks."""
        role = gang.roles[0]
        if role.nvlink_unit:
            return self._most_tasks_by_clique(gang, nodes, slots)
        segments = role.segments if gang.within is None else [(role.count, gang.within), *role.segments]
        domains, held, unit = nodes, slots, 1
        # Under `max_on`, the job's domain holds at most the cap more than its other nodes do.
        selector, cap = gang.neighbours.max_on or ((), role.count)
        uncapped = slots * self._eligibility.unselected(selector, nodes) if selector else slots
        powered = self._headroom.most_tasks(gang, nodes, slots)
        for level in reversed(range(len(self._parents))):
            unit = max([unit, *(size for size, within in segments if within == level)])
            limit, parents = role.max_per.get(level, role.count), self._parents[level][domains]
            most = np.minimum(limit, powered[level][domains]) if level in powered else limit
            if level == gang.within:
                held = np.minimum(held, uncapped + cap)
            held = np.bincount(parents, np.minimum(held, most) // unit * unit).astype(np.int64)
            uncapped = np.bincount(parents, np.minimum(uncapped, most)).astype(np.int64) if selector else held
            domains = np.arange(len(held))
        return int(min(held.sum(), uncapped.sum() + cap, *powered.get(CLUSTER, ())))
