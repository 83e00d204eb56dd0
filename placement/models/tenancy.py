"""The tasks that share a device by more than a plain fraction, and the rules between them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from placement.models.devices import take_lowest
from placement.models.quantities import show_amount
from placement.models.request import RunningTask
from placement.models.resolved import GPU, WHOLE, Fleet, Resolved, RoleNeeds, Sharing
from placement.models.sharing import Gpu, gpu_kinds

UNSEATED = -1
"""In place of the device of a task that names none."""


class Tenant(NamedTuple):
    """A task with `sharing` on part of a device. Whatever else is taken of that device counts as plain fractions."""

    job: int
    role: str
    rank: int
    sharing: Sharing
    node: int
    device: int
    start: int | None
    """Its instance's first slot, once known."""

    def slots(self, gpu: Gpu) -> int:
        """As a bit mask."""
        profile = gpu.mig.get(self.sharing.mig)
        return 0 if profile is None or self.start is None else (2**profile.slots - 1) << self.start


def memory_taken(gpu: Gpu, taken: int, tenants: list[Tenant]) -> int:
    """In thousandths of a byte, with `taken` of the device in use. A task that states none takes its share of it."""
    stated = [each.sharing for each in tenants if each.sharing.memory]
    return WHOLE * sum(each.memory for each in stated) + gpu.memory * (taken - sum(each.share for each in stated))


def clash(gpu: Gpu, taken: int, tenants: list[Tenant]) -> str | None:
    """The rule that the tasks of one device break, if any."""
    if instances := [each for each in tenants if each.sharing.mig]:
        if sum(each.sharing.share for each in instances) < taken:
            return "holds both MIG instances and other tasks"
        slots = 0
        for each in instances:
            if slots & each.slots(gpu):
                return f"has MIG instances that overlap: {each.sharing.mig} at slot {each.start} and another"
            slots |= each.slots(gpu)
    if sum(each.sharing.guaranteed for each in tenants) > 1:
        return "holds more than one guaranteed task"
    if gpu.memory and (memory := memory_taken(gpu, taken, tenants)) > WHOLE * gpu.memory:
        return f"has {show_amount(WHOLE * gpu.memory)} of memory, and its tasks take {show_amount(memory)}"
    return None


def start_problem(gpu: Gpu, role: RoleNeeds, start: int | None) -> str | None:
    """Why a task of this role cannot state this `mig_start`, if it cannot."""
    if start is None:
        return None
    if role.sharing is None or not role.sharing.mig:
        return "states a `mig_start`, but its role has no `mig`"
    profile = gpu.mig.get(role.sharing.mig)
    if profile and start not in profile.starts:
        return f"starts at slot {start}, but {profile.name} starts only at {', '.join(map(str, profile.starts))}"
    return None


class Tenancy:
    """Who is on each device. The devices' shares are kept by the caller."""

    def __init__(self, fleet: Fleet, tenants: Iterable[Tenant] = ()) -> None:
        self._gpus, self._kind_of = gpu_kinds(fleet)
        self.on: defaultdict[tuple[int, int], list[Tenant]] = defaultdict(list)
        """By node and device."""
        for tenant in tenants:
            self.on[tenant.node, tenant.device].append(tenant)

    def gpu(self, node: int) -> Gpu:
        return self._gpus[self._kind_of[node]]

    def clash(self, node: int, device: int, taken: int) -> str | None:
        return clash(self.gpu(node), taken, self.on.get((node, device), []))

    def join(self, tenants: Iterable[Tenant]) -> None:
        """Adds tasks that name their devices. An instance that names no start gets one, the largest first."""
        for tenant in sorted(tenants, key=lambda each: (each.start is None, -each.sharing.share)):
            self.on[tenant.node, tenant.device].append(self._at_free_start(tenant))

    def take_lowest(self, node: int, shares: list[int], amount: int, tenant: Tenant | None) -> bool:
        """As `devices.take_lowest`, passing over the devices on which the fraction would break a rule."""
        fraction = amount % WHOLE
        if not take_lowest(shares, amount - fraction):
            return False
        for device, taken in enumerate(shares if fraction else ()):
            new = [self._at_free_start(tenant._replace(device=device))] if tenant else []
            everyone = self.on.get((node, device), []) + new
            if taken + fraction <= WHOLE and not clash(self.gpu(node), taken + fraction, everyone):
                shares[device] += fraction
                self.on[node, device] = everyone
                return True
        return not fraction

    def _at_free_start(self, tenant: Tenant) -> Tenant:
        """The highest, which spares slot 0 for the profiles that can start nowhere else."""
        gpu = self.gpu(tenant.node)
        if tenant.start is not None or tenant.sharing.mig not in gpu.mig:
            return tenant
        others = self.on.get((tenant.node, tenant.device), [])
        options = [tenant._replace(start=start) for start in reversed(gpu.mig[tenant.sharing.mig].starts)]
        return min(options, key=lambda each: any(each.slots(gpu) & other.slots(gpu) for other in others))


def running_start(resolved: Resolved, index: int, role: RoleNeeds, task: RunningTask) -> int | None:
    """The `mig_start` that a running task states, or is assumed to have."""
    if task.mig_start is not None or role.sharing is None or not role.sharing.mig:
        return task.mig_start
    return resolved.load.assumed_starts.get((index, task.role, task.rank), 0)


def running_starts(resolved: Resolved, index: int) -> dict[tuple[str, int], int | None]:
    """`running_start` by role and rank. Empty where nothing in the request shares."""
    if not resolved.sharing:
        return {}
    roles = {role.name: role for role in resolved.gangs[resolved.gang_of[index]].roles}
    running = resolved.request.jobs[index].running
    return {(task.role, task.rank): running_start(resolved, index, roles[task.role], task) for task in running}


def running_tenants(resolved: Resolved, jobs: Iterable[int]) -> Iterator[Tenant]:
    """Those of these jobs, but for any that has no device on a node over capacity."""
    fleet, assumed = resolved.fleet, resolved.load.assumed
    for index in jobs:
        roles = {role.name: role for role in resolved.gangs[resolved.gang_of[index]].roles if role.sharing}
        for position, task in enumerate(resolved.request.jobs[index].running if roles else ()):
            role, node = roles.get(task.role), fleet.index.get(task.node)
            if role and role.sharing and role.sharing.share and node is not None:
                for device in task.gpus or assumed.get((index, position), []):
                    if device < fleet.capacity[node].get(GPU, 0) // WHOLE:
                        start = running_start(resolved, index, role, task)
                        yield Tenant(index, task.role, task.rank, role.sharing, node, device, start)
