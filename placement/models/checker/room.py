"""Capacity: what is left of each node's resources and devices once the new tasks have taken theirs."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from placement.models.answer import Violation
from placement.models.checker.arrays import Array, blocks, integers, totals, where
from placement.models.checker.layout import Layout
from placement.models.checker.roster import AnyTask
from placement.models.checker.tenants import Tenants, wrong_starts
from placement.models.devices import device_count, take_lowest
from placement.models.limits import MAX_INTEGER, MAX_VIOLATIONS
from placement.models.quantities import show_amount
from placement.models.resolved import GPU, WHOLE, Amounts, Sharing
from placement.models.wording import show

_NOTHING: Amounts = {}
_NEARLY_OVERFLOWING = 0.99 * MAX_INTEGER


class Room:
    """Arrays are by host, or by device, host after host."""

    def __init__(self, layout: Layout, tasks: list[AnyTask], devices_required: bool) -> None:
        self._layout = layout
        self._named = [task.gpus for task in tasks]
        for task in where(layout.is_held):
            self._named[task] = []
        self._devices_required = devices_required
        self._host_of_task = layout.host_of_task[: layout.new_tasks]
        fleet, load = layout.resolved.fleet, layout.resolved.load
        self._capacity = [fleet.capacity[node] for node in layout.hosts]
        self._loaded = [host for host, node in enumerate(layout.hosts) if node in load.taken]
        self._taken = [load.taken[layout.hosts[host]] for host in self._loaded]
        self._left: dict[str, Array] = {}

        self._gpus = integers([capacity.get(GPU, 0) for capacity in self._capacity]) // WHOLE
        self._first_device, self.host_of_device = blocks(self._gpus)
        self.shares = np.zeros(len(self.host_of_device), np.int64)
        """The thousandths taken of each device."""
        in_use = np.zeros(len(layout.hosts), bool)
        in_use[[host for host in self._loaded if layout.hosts[host] in load.devices]] = True
        lists = [load.devices[layout.hosts[host]] for host in where(in_use)]
        self.shares[in_use[self.host_of_device]] = integers(chain.from_iterable(lists))
        self.tenants = Tenants(layout, tasks) if layout.resolved.sharing else None
        self._wrong_starts = wrong_starts(layout, tasks, devices_required)
        self._device_violations = list(islice(self._take_devices(), MAX_VIOLATIONS))

    def room_for(self, amount: int, sharing: Sharing | None, devices: Array) -> Array:
        """How many more tasks each of these devices holds, counting a whole one once. Hosts must be nodes."""
        free, hosts = WHOLE - self.shares[devices], self.host_of_device[devices]
        if self.tenants and amount < WHOLE:
            return self.tenants.room_for(amount, sharing, hosts, devices - self._first_device[hosts], free)
        return free // min(amount, WHOLE)

    def left(self, name: str) -> Array:
        """The thousandths of a resource that remain; negative where the new tasks take more than there was."""
        if name not in self._left:
            free = integers([capacity.get(name, 0) for capacity in self._capacity])
            free[self._loaded] -= integers([taken.get(name, 0) for taken in self._taken])
            asked = self._asked(name)
            left = np.maximum(free, 0) - totals(self._host_of_task, asked, len(free))
            # Sums that wrapped round are above any capacity.
            left[np.bincount(self._host_of_task, asked, len(free)) > _NEARLY_OVERFLOWING] = -1
            self._left[name] = left
        return self._left[name]

    def violations(self) -> Iterator[Violation]:
        """Resources and devices that the new tasks overfill."""
        for name in dict.fromkeys([name for role in self._layout.roles for name in role.amounts]):
            for host in where(self.left(name) < 0):
                yield self._over_capacity(name, host)
        yield from self._wrong_starts
        yield from self._device_violations

    def _asked(self, name: str) -> Array:
        layout = self._layout
        of_role = integers([role.amounts.get(name, 0) for role in layout.roles])
        asked: Array = of_role[layout.role_of_task[: layout.new_tasks]] * ~layout.is_held
        return asked

    def _over_capacity(self, name: str, host: int) -> Violation:
        layout, asked = self._layout, self._asked(name)
        node = layout.hosts[host]
        tasks = where((self._host_of_task == host) & (asked > 0))
        free = self._capacity[host].get(name, 0) - layout.resolved.load.taken.get(node, _NOTHING).get(name, 0)
        message = (
            f"new tasks on {show(layout.resolved.fleet.names[node])} ask for {show_amount(sum(asked[tasks].tolist()))} "
            f"{name}, and {show_amount(max(free, 0))} is free"
        )
        return layout.violation("capacity", layout.job_of_task[tasks[-1]], message)

    def _take_devices(self) -> Iterator[Violation]:
        layout = self._layout
        amount = layout.gpu_of_task[: layout.new_tasks] * ~layout.is_held
        listed = integers(map(len, self._named))
        unnamed = (listed == 0) & (amount > 0) & (not self._devices_required)
        for task in where((listed != device_count(amount)) & ~unnamed):
            problem = f"needs {device_count(amount[task])} devices and lists {listed[task]}"
            yield layout.task_violation("devices", task, problem)

        task_of_entry = blocks(listed)[1]
        numbers = integers(chain.from_iterable(self._named))
        host = self._host_of_task[task_of_entry]
        missing = (numbers < 0) | (numbers >= self._gpus[host])
        if missing.any():
            for entry in where(missing):
                problem = f"lists device {numbers[entry]}, which the node does not have"
                yield layout.task_violation("devices", task_of_entry[entry], problem)
            task_of_entry, numbers, host = task_of_entry[~missing], numbers[~missing], host[~missing]
        device = self._first_device[host] + numbers
        np.add.at(self.shares, device, np.minimum(amount, WHOLE)[task_of_entry])
        for entry in where(self.shares[device] > WHOLE):
            problem = (
                f"uses device {numbers[entry]}, whose shares sum to {show_amount(int(self.shares[device[entry]]))}"
            )
            yield layout.task_violation("devices", task_of_entry[entry], problem)
        lowest = where(unnamed)
        if self.tenants:
            yield from self.tenants.clashes(task_of_entry, numbers, self.shares[device])
            lowest.sort(key=lambda task: -amount[task])  # as for running tasks
        yield from self._take_lowest_devices(lowest)

    def _take_lowest_devices(self, tasks: list[int]) -> Iterator[Violation]:
        if not tasks:
            return
        hosts = self._host_of_task[tasks]
        starts, ends = self._first_device[hosts], self._first_device[hosts] + self._gpus[hosts]
        shares = self.shares.tolist()
        amounts = self._layout.gpu_of_task[tasks]
        for task, start, end, amount in zip(tasks, starts.tolist(), ends.tolist(), amounts.tolist(), strict=True):
            on_host = shares[start:end]
            if not (self.tenants.take_lowest(task, on_host, amount) if self.tenants else take_lowest(on_host, amount)):
                yield self._layout.task_violation("devices", task, "finds no devices with room for it")
            shares[start:end] = on_host
        self.shares = integers(shares)
