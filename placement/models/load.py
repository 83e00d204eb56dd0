"""Works out what running jobs and `used` take from each node."""

from collections.abc import Iterator

from placement.models.devices import device_count, take_lowest, take_named
from placement.models.errors import InputError
from placement.models.grouping import fingerprint
from placement.models.limits import MAX_QUANTITY
from placement.models.quantities import amounts_of, show_amount
from placement.models.request import Job, Request, RunningTask
from placement.models.resolved import GPU, LOST, WHOLE, Amounts, Fleet, Gang, Load, RoleNeeds
from placement.models.tenancy import UNSEATED, Tenancy, Tenant, start_problem
from placement.models.wording import placed_under, show, suggest

_OVER_ANY_CAPACITY = MAX_QUANTITY * WHOLE + 1

_Slots = dict[str, tuple[RoleNeeds, int, int, list[int]]]
"""By name: a role, where its ranks begin among the job's tasks, how many devices a task sits on, and the lowest."""


class LoadBuilder:
    """Adds up the load. Devices are given to tasks that name them, then to the other tasks, then to `used`."""

    def __init__(self, request: Request, fleet: Fleet, sharing: bool) -> None:
        self._request = request
        self._fleet = fleet
        self._load = Load(taken={}, devices={}, nodes={})
        self._unnamed: list[tuple[int, int, tuple[int, int] | None]] = []
        self._tenancy = Tenancy(fleet) if sharing else None
        self._tenants: dict[tuple[int, int] | None, Tenant] = {}
        """By job and place in its `running` list."""
        self._overbooked: set[int] = set()
        """Nodes whose devices cannot hold what they are said to."""
        self._clashes: dict[int, str] = {}
        self._over_capacity: list[tuple[int, str]] = []
        self._unlisted: dict[str, str] = {}
        """By node name: a job said to run there."""

    def build(self, gangs: list[Gang], gang_of: list[int]) -> Load:
        """The load. Raises `InputError` for running tasks that do not match their job or node."""
        slots: dict[int, tuple[_Slots, int]] = {}
        for index, job in enumerate(self._request.jobs):
            if job.running:
                gang = gang_of[index]
                if gang not in slots:
                    slots[gang] = _slots(gangs[gang])
                try:
                    nodes = self._add_job(index, job, *slots[gang])
                except InputError as error:
                    raise placed_under(f"jobs[{index}]", error) from None
                (self._load.damaged if LOST in nodes else self._load.nodes)[index] = nodes
        if self._tenancy:
            self._seat_named(self._tenancy)
            self._unnamed.sort(key=lambda entry: -entry[1])  # or a small instance might take a large one's only slots
        self._add_used()
        self._take_unnamed()
        if self._overbooked:
            self._refuse_missing_devices()
        self._close_what_is_overfull()
        self._load.overfull.update(node for node, _ in self._over_capacity)
        return self._load

    def warnings(self) -> Iterator[str]:
        """One for each resource of a node that is over capacity, and for each node that is used and not listed."""
        fleet = self._fleet
        for node, name in self._over_capacity:
            taken, capacity = self._load.taken[node][name], fleet.capacity[node].get(name, 0)
            detail = f"{show_amount(taken)} of {show_amount(capacity)} {name} in use"
            if taken <= capacity:
                detail = self._clashes.get(node, "its GPU tasks overfill a device")
            yield f"node {show(fleet.names[node])} is over capacity: {detail}. It gets no more {name}."
        for name, job in self._unlisted.items():
            advice = suggest(name, fleet.index, "List the node if it still runs")
            yield f"job {show(job)} has ranks on {show(name)}, which is not listed, so they count as lost. {advice}."

    def _add_job(self, number: int, job: Job, slots: _Slots, task_count: int) -> list[int]:
        nodes = [LOST] * task_count
        lost = set()
        index, capacity, in_use = self._fleet.index, self._fleet.capacity, self._load.devices
        for position, task in enumerate(job.running):
            if task.role not in slots:
                problem = f"the job has no role {show(task.role)}"
                raise InputError(f"running[{position}].role", problem, suggest(task.role, slots), task.role)
            role, first, devices, lowest = slots[task.role]
            if task.rank >= role.count or nodes[first + task.rank] != LOST or first + task.rank in lost:
                raise _rank_error(f"running[{position}].rank", task, role)
            node = index.get(task.node)
            if node is None:
                lost.add(first + task.rank)
                self._unlisted.setdefault(task.node, job.name)
                continue
            nodes[first + task.rank] = node
            self._add_amounts(node, role.amounts)
            if role.sharing or task.mig_start is not None:
                self._note_tenant(number, position, node, role, task)
            if not task.gpus:
                if devices:
                    self._unnamed.append((node, role.amounts[GPU], (number, position)))
            elif task.gpus == lowest and node not in in_use and capacity[node].get(GPU) == role.amounts[GPU]:
                in_use[node] = [WHOLE] * devices  # a whole node, as most tasks of a large cluster are
            elif len(task.gpus) != devices or (devices > 1 and len(set(task.gpus)) != devices):
                problem = f"the role's tasks each sit on {devices} devices, but this one lists {show(task.gpus)}"
                raise InputError(f"running[{position}].gpus", problem, "List each once, or leave `gpus` out", task.gpus)
            elif not take_named(self._shares(node), task.gpus, role.amounts[GPU]):
                self._overbooked.add(node)
        return nodes

    def _note_tenant(self, job: int, position: int, node: int, role: RoleNeeds, task: RunningTask) -> None:
        gpu, sharing = (self._tenancy or Tenancy(self._fleet)).gpu(node), role.sharing
        if sharing and sharing.mig and sharing.mig not in gpu.mig:
            problem = f"the GPUs of {show(task.node)} have no MIG profile {sharing.mig}"
            remedy = "State the node's `gpu_model` and `gpu_memory`, or correct the role's `mig`"
            raise InputError(f"running[{position}].node", problem, remedy, task.node)
        if fault := start_problem(gpu, role, task.mig_start):
            remedy = "Correct it, or leave it out"
            raise InputError(f"running[{position}].mig_start", f"the task {fault}", remedy, task.mig_start)
        if sharing and sharing.share:
            device = task.gpus[0] if task.gpus else UNSEATED
            self._tenants[job, position] = Tenant(job, task.role, task.rank, sharing, node, device, task.mig_start)

    def _seat_named(self, tenancy: Tenancy) -> None:
        tenancy.join(each for each in self._tenants.values() if each.device != UNSEATED)
        for node, device in tenancy.on:
            if node not in self._overbooked and (fault := tenancy.clash(node, device, self._shares(node)[device])):
                self._overbooked.add(node)
                self._clashes[node] = f"device {device} {fault}"

    def _take_unnamed(self) -> None:
        tenancy, load = self._tenancy, self._load
        for node, amount, task in self._unnamed:
            shares = self._shares(node)
            before = shares.copy()
            if not (
                tenancy.take_lowest(node, shares, amount, self._tenants.get(task))
                if tenancy
                else take_lowest(shares, amount)
            ):
                self._overbooked.add(node)
            elif task is not None:
                load.assumed[task] = [device for device, share in enumerate(shares) if share != before[device]]
        for tenants in tenancy.on.values() if tenancy else ():
            load.assumed_starts.update(((each.job, each.role, each.rank), each.start) for each in tenants if each.start)

    def _add_amounts(self, node: int, amounts: Amounts) -> None:
        taken = self._load.taken.get(node)
        if taken is not None:
            for name, amount in amounts.items():
                taken[name] = taken.get(name, 0) + amount
        elif amounts:
            self._load.taken[node] = amounts.copy()

    def _shares(self, node: int) -> list[int]:
        shares = self._load.devices.get(node)
        if shares is None:
            shares = self._load.devices[node] = [0] * (self._fleet.capacity[node].get(GPU, 0) // WHOLE)
        return shares

    def _add_used(self) -> None:
        known: dict[bytes, Amounts] = {}
        for node, entry in enumerate(self._fleet.entries):
            if not entry.used:
                continue
            key = fingerprint(entry.used)
            if key not in known:
                try:
                    known[key] = amounts_of(entry.used)
                except InputError as error:
                    position = self._request.cluster.nodes.index(entry)
                    raise placed_under(f"cluster.nodes[{position}].used", error) from None
            amounts = known[key]
            self._add_amounts(node, amounts)
            if GPU in amounts:
                self._unnamed.append((node, amounts[GPU], None))

    def _refuse_missing_devices(self) -> None:
        """A device that a node lacks is a mistake, unless the node is short of GPUs: then it has lost one."""
        for index in (*self._load.nodes, *self._load.damaged):
            for position, task in enumerate(self._request.jobs[index].running):
                node = self._fleet.index.get(task.node, LOST)
                if node not in self._overbooked or not task.gpus:
                    continue
                count = len(self._load.devices[node])
                if max(task.gpus) >= count and self._load.taken[node][GPU] <= count * WHOLE:
                    problem = f"node {show(task.node)} has no device {max(task.gpus)}"
                    path = f"jobs[{index}].running[{position}].gpus"
                    raise InputError(path, problem, f"Number its devices from 0 to {count - 1}", task.gpus)

    def _close_what_is_overfull(self) -> None:
        capacities = self._fleet.capacity
        for node, taken in self._load.taken.items():
            capacity = capacities[node]
            for name, amount in taken.items():
                if name != GPU and amount > capacity.get(name, 0):
                    taken[name] = min(amount, _OVER_ANY_CAPACITY)
                    self._over_capacity.append((node, name))
        for node in sorted(self._overbooked):
            self._load.taken[node][GPU] = min(self._load.taken[node][GPU], _OVER_ANY_CAPACITY)
            self._over_capacity.append((node, GPU))
            if count := len(self._load.devices.pop(node)):
                self._load.devices[node] = [WHOLE] * count


def _slots(gang: Gang) -> tuple[_Slots, int]:
    """The gang's slots, and its number of tasks."""
    slots = {}
    first = 0
    for role in gang.roles:
        devices = device_count(role.amounts.get(GPU, 0))
        slots[role.name] = role, first, devices, list(range(devices))
        first += role.count
    return slots, first


def _rank_error(path: str, task: RunningTask, role: RoleNeeds) -> InputError:
    remedy = f"List each rank from 0 to {role.count - 1} once"
    if task.rank >= role.count:
        return InputError(path, f"role {show(role.name)} has no rank {task.rank}", remedy, task.rank)
    return InputError(path, f"duplicate rank {task.rank} of role {show(role.name)}", remedy, task.rank)
