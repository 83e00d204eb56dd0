"""The ledger of free room that every peer rule reads and takes from."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import NDArray

from placement.models.devices import device_count
from placement.models.resolved import GPU, WHOLE, Amounts, Resolved, RoleNeeds
from placement.peers.errors import CannotExpressError

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

_UNLIMITED = 10**9


class Room:
    """Amounts are in thousandths, and nodes in the request's order."""

    def __init__(self, resolved: Resolved) -> None:
        if resolved.sharing:
            raise CannotExpressError("the rule shares a GPU only by plain fractions")
        self.resolved = resolved
        fleet = resolved.fleet
        asked = {name for gang in resolved.gangs for role in gang.roles for name in role.amounts}
        self.capacity: dict[str, Integers] = {
            name: np.array([amounts.get(name, 0) for amounts in fleet.capacity], np.int64)
            for name in sorted(asked | {GPU})
        }
        self.free = {name: amounts.copy() for name, amounts in self.capacity.items()}
        for node, taken in resolved.load.taken.items():
            for name in taken.keys() & self.free.keys():
                self.free[name][node] = max(0, self.free[name][node] - taken[name])
        gpus = self.capacity[GPU] // WHOLE
        self.devices: Integers = WHOLE * (np.arange(gpus.max(initial=1)) < gpus[:, None])
        """By node, then device: the free share. A device that a node lacks has none."""
        for node, shares in resolved.load.devices.items():
            self.devices[node, : len(shares)] -= shares
        self.idle_devices: Integers = (self.devices == WHOLE).sum(axis=1)
        self.changed: list[int] = []
        """The node of every take and release so far, for rules that keep scores."""
        self.models = np.array(fleet.models, np.str_)
        self.of_model: dict[str, Mask] = {model: self.models == model for model in set(fleet.models)}
        self._eligible: dict[Hashable, Mask] = {}
        self._open_to: dict[frozenset[str], Mask] = {}
        self._schedulable: defaultdict[frozenset[str], list[int]] = defaultdict(list)
        """By their taints."""
        for node, entry in enumerate(fleet.entries):
            if entry.schedulable:
                self._schedulable[frozenset(entry.taints)].append(node)
        self._carriers: dict[str, defaultdict[str | None, list[int]]] = {}

    def eligible(self, role: RoleNeeds) -> Mask:
        """The nodes that the role may use, full or not."""
        key = role.node_rules
        if key not in self._eligible:
            allowed = self._tolerated(role.tolerations).copy()
            if role.gpu_models:
                allowed &= np.any([mask & (model in role.gpu_models) for model, mask in self.of_model.items()], axis=0)
            for label, values in role.selector:
                allowed &= self._labelled(label, values)
            for label, values in role.avoid:
                allowed &= ~self._labelled(label, values)
            self._eligible[key] = allowed
        return self._eligible[key]

    def _tolerated(self, tolerations: frozenset[str]) -> Mask:
        if tolerations not in self._open_to:
            allowed = self._open_to[tolerations] = np.zeros(len(self.models), bool)
            for taints in filter(tolerations.issuperset, self._schedulable):
                allowed[self._schedulable[taints]] = True
        return self._open_to[tolerations]

    def _labelled(self, label: str, values: Iterable[str]) -> Mask:
        entries = self.resolved.fleet.entries
        if label not in self._carriers:
            self._carriers[label] = defaultdict(list)
            for node, entry in enumerate(entries):
                self._carriers[label][entry.labels.get(label)].append(node)
        selected = np.zeros(len(entries), bool)
        selected[[node for value in values for node in self._carriers[label][value]]] = True
        return selected

    def slots(self, role: RoleNeeds, nodes: Integers | slice = slice(None), beside: Amounts | None = None) -> Integers:
        """How many of the role's tasks fit on each node, once room is set aside for a task that needs `beside`."""
        beside = beside or {}
        idle = self.idle_devices[nodes] - device_count(beside.get(GPU, 0))
        slots: Integers = np.full(len(idle), role.max_per.get(len(self.resolved.fleet.levels) - 1, _UNLIMITED))
        for name, amount in role.amounts.items():
            if name != GPU:
                fitting = (self.free[name][nodes] - beside.get(name, 0)) // amount
            elif amount >= WHOLE:
                fitting = idle // (amount // WHOLE)
            else:
                fitting = (self.devices[nodes] // amount).sum(axis=1) - device_count(beside.get(GPU, 0)) * (
                    WHOLE // amount
                )
            np.minimum(slots, fitting, out=slots)
        return np.maximum(slots, 0, out=slots)

    def tightest_devices(self, node: int, role: RoleNeeds) -> list[int]:
        """The fullest devices that have room for one task, the lowest first among equals."""
        amount = role.amounts.get(GPU, 0)
        free = self.devices[node].tolist()
        usable = [device for device, share in enumerate(free) if share >= min(amount, WHOLE)]
        return sorted(usable, key=free.__getitem__)[: device_count(amount)]

    def take(self, node: int, role: RoleNeeds, devices: list[int]) -> None:
        self._add(node, role, devices, -1)

    def release(self, node: int, role: RoleNeeds, devices: list[int]) -> None:
        self._add(node, role, devices, 1)

    def _add(self, node: int, role: RoleNeeds, devices: list[int], sign: int) -> None:
        for name, amount in role.amounts.items():
            self.free[name][node] += sign * amount
        if devices:
            free, change = self.devices[node].tolist(), sign * min(role.amounts[GPU], WHOLE)
            for device in devices:
                free[device] += change
            self.devices[node], self.idle_devices[node] = free, free.count(WHOLE)
        self.changed.append(node)
