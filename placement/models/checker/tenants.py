"""Shared devices: memory, MIG slots, guaranteed tasks, and how their tenants slow one another."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from placement.models.answer import Violation
from placement.models.checker.arrays import Array, integers, where
from placement.models.checker.layout import Layout
from placement.models.checker.roster import AnyTask
from placement.models.resolved import WHOLE, Sharing
from placement.models.sharing import gpu_kinds
from placement.models.tenancy import UNSEATED, Tenancy, Tenant, memory_taken, running_tenants, start_problem


def new_tenants(layout: Layout, tasks: list[AnyTask]) -> dict[int, Tenant]:
    """By task of the layout."""
    shares = np.array([bool(role.sharing and role.sharing.share) for role in layout.roles], bool)
    found = {}
    for number in where(shares[layout.role_of_task[: layout.new_tasks]] & ~layout.is_held):
        task, sharing = tasks[number], layout.roles[layout.role_of_task[number]].sharing
        assert sharing is not None
        job, node = layout.jobs[layout.job_of_task[number]], layout.node_of_task.item(number)
        device = task.gpus[0] if task.gpus else UNSEATED
        found[number] = Tenant(job, task.role, task.rank, sharing, node, device, task.mig_start)
    return found


def wrong_starts(layout: Layout, tasks: list[AnyTask], required: bool) -> Iterator[Violation]:
    """Tasks whose `mig_start` is not a legal one."""
    if not layout.resolved.sharing and all(task.mig_start is None for task in tasks):
        return
    gpus, kind_of = gpu_kinds(layout.resolved.fleet)
    columns = layout.role_of_task.tolist(), layout.node_of_task.tolist()
    for number, (task, role, node) in enumerate(zip(tasks, *columns, strict=False)):
        needs = layout.roles[role]
        if problem := start_problem(gpus[kind_of[node]], needs, task.mig_start):
            yield layout.task_violation("mig", number, problem)
        elif required and task.mig_start is None and needs.sharing and needs.sharing.mig:
            yield layout.task_violation("mig", number, "states no `mig_start`")


class Tenants:
    """Everyone on a shared device, once the new tasks have come."""

    def __init__(self, layout: Layout, tasks: list[AnyTask]) -> None:
        self._layout = layout
        self._new = new_tenants(layout, tasks)
        resolved = layout.resolved
        self._tenancy = Tenancy(resolved.fleet, running_tenants(resolved, resolved.load.hosts))
        self._tenancy.join(each for each in self._new.values() if each.device != UNSEATED)

    def clashes(self, tasks: Array, numbers: Array, taken: Array) -> Iterator[Violation]:
        """For these new tasks, the devices that they name, and what is taken of those."""
        layout, reported = self._layout, set()
        entries = where(layout.gpu_of_task[tasks] < WHOLE)
        columns = tasks, layout.node_of_task[tasks], numbers, taken
        for task, node, number, share in zip(*(column[entries].tolist() for column in columns), strict=True):
            if (node, number) not in reported and (problem := self._tenancy.clash(node, number, share)):
                yield layout.task_violation("sharing", task, f"uses device {number}, which {problem}")
            reported.add((node, number))

    def take_lowest(self, task: int, shares: list[int], amount: int) -> bool:
        return self._tenancy.take_lowest(self._layout.node_of_task.item(task), shares, amount, self._new.get(task))

    def slowdowns(self) -> dict[int, float]:
        """By job: the factor on its step time, which its slowest task sets."""
        pairs = self._layout.resolved.request.slowdowns
        factors = {(each.gpu_model.casefold(), each.workload, each.beside): each.factor for each in pairs}
        slowed: dict[int, float] = {}
        for (node, _), tenants in self._tenancy.on.items() if factors else ():
            model = self._tenancy.gpu(node).model
            for own in tenants:
                beside = [(own.sharing.workload, other.sharing.workload) for other in tenants if other is not own]
                excess = sum(factors.get((model, *pair), factors.get(("", *pair), 1.0)) - 1 for pair in beside)
                slowed[own.job] = max(slowed.get(own.job, 1.0), 1 + excess)
        return slowed

    def room_for(self, share: int, sharing: Sharing | None, nodes: Array, numbers: Array, free: Array) -> Array:
        """How many more such tasks each of some devices holds, of which `free` thousandths are left."""
        keys, claims = self._claims
        place = np.searchsorted(keys, key := nodes << 32 | numbers)
        excess, slots, guaranteed = claims[place].T * (keys[place] == key)
        gpus, kind = gpu_kinds(self._layout.resolved.fleet)[0], self._kind_of[nodes]
        if sharing and sharing.mig:
            count = np.zeros(len(nodes), np.int64)
            for number, gpu in enumerate(gpus):
                if profile := gpu.mig.get(sharing.mig):
                    for start in profile.starts:
                        count += (kind == number) & (slots >> start & 2**profile.slots - 1 == 0)
            return np.where((slots > 0) | (free == WHOLE), np.minimum(count, free // share), 0)
        count = free // share * (slots == 0)
        if sharing and sharing.guaranteed:
            count = np.minimum(count, guaranteed == 0)
        memory = integers(gpu.memory for gpu in gpus)[kind]
        needed = WHOLE * sharing.memory if sharing and sharing.memory else np.maximum(share * memory, 1)
        return np.asarray(np.where(memory > 0, np.clip((free * memory - excess) // needed, 0, count), count))

    @cached_property
    def _kind_of(self) -> Array:
        return integers(gpu_kinds(self._layout.resolved.fleet)[1])

    @cached_property
    def _claims(self) -> tuple[Array, Array]:
        """Ascending keys of devices, and for each: its memory beyond the shares, its slots and its guaranteed tasks."""
        rows = [(2**62, 0, 0, 0)]
        for (node, device), tenants in self._tenancy.on.items():
            gpu, slots = self._tenancy.gpu(node), 0
            for each in tenants:
                slots |= each.slots(gpu)
            excess = min(memory_taken(gpu, 0, tenants), WHOLE * gpu.memory)
            rows.append((node << 32 | device, excess, slots, sum(each.sharing.guaranteed for each in tenants)))
        table = np.array(sorted(rows), np.int64)
        return table[:, 0], table[:, 1:]
