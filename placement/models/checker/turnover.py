"""Who takes what evicted and moved jobs leave: their nodes, their domains and their part of a queue's limit."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from placement.models.checker.layout import Layout
from placement.models.checker.leavers import Leavers
from placement.models.checker.neighbours import Neighbourhood
from placement.models.checker.quotas import Accounts
from placement.models.checker.roster import AnyTask
from placement.models.checker.tenants import new_tenants
from placement.models.devices import take_lowest
from placement.models.leaving import Footprint, Holding, add_holdings
from placement.models.resolved import GPU, WHOLE, Amounts
from placement.models.tenancy import Tenancy, Tenant, running_tenants

NodeState = tuple[Amounts, list[int]]
"""The amounts taken of a node, and of each of its devices."""


class Turnover:
    """Jobs are indexes into the request's. `layout` is over the load of the jobs that stay."""

    def __init__(self, layout: Layout, tasks: list[AnyTask], leavers: Leavers) -> None:
        self._resolved = layout.resolved
        self.leaving: dict[int, dict[int, list[Holding]]] = {}
        """By node, then job."""
        for index, held in leavers.held.items():
            for node, holdings in held.items():
                self.leaving.setdefault(node, {})[index] = holdings
        self.arriving: dict[int, dict[int, list[Holding]]] = {node: {} for node in self.leaving}
        """By node that some job leaves, then job."""
        columns = layout.node_of_task.tolist(), layout.job_of_task.tolist(), layout.role_of_task.tolist()
        for task, node, job, role, held in zip(tasks, *columns, layout.is_held.tolist(), strict=False):
            if node in self.arriving and not held:
                self.arriving[node].setdefault(layout.jobs[job], []).append((layout.roles[role].amounts, task.gpus))
        self._tenants: defaultdict[int, list[tuple[bool, Tenant]]] = defaultdict(list)
        """By node: those that arrive or leave, each with whether it leaves."""
        self._staying: defaultdict[int, list[Tenant]] = defaultdict(list)
        if self._resolved.sharing:
            for tenant in running_tenants(self._resolved, self._resolved.load.hosts):
                self._staying[tenant.node].append(tenant)
            for leaves, tenants in enumerate(
                (new_tenants(layout, tasks).values(), running_tenants(self._resolved, leavers.held))
            ):
                for tenant in tenants:
                    self._tenants[tenant.node].append((bool(leaves), tenant))
        arrivals = Neighbourhood(layout, running={})
        self.barring = {index: arrivals.against(index, held) for index, held in leavers.held.items()}
        """By job that leaves: the arrivals that a rule about neighbours forbids beside its old place."""
        self.accounts = Accounts(layout, leavers.nodes)

    def state(self, node: int, jobs: Iterable[list[Holding]]) -> NodeState:
        """The node with these tasks beside the jobs that stay. Devices that are not named stay uncounted."""
        load = self._resolved.load
        taken = dict(load.taken[node])
        shares = list(load.devices.get(node) or [0] * (self._resolved.fleet.capacity[node].get(GPU, 0) // WHOLE))
        for holdings in jobs:
            add_holdings(taken, shares, holdings)
        return taken, shares

    def overflows(self, node: int, state: NodeState) -> bool:
        capacity = self._resolved.fleet.capacity[node]
        taken, shares = state
        return any(amount > capacity.get(name, 0) for name, amount in taken.items()) or max(shares, default=0) > WHOLE

    def clashes(self, node: int, shares: list[int], arrived: Collection[int], lingering: Collection[int]) -> bool:
        """Whether a shared device breaks a rule, with the new tasks of some jobs and the old ones of others."""
        if not self._resolved.sharing:
            return False
        present = [each for leaves, each in self._tenants[node] if each.job in (lingering if leaves else arrived)]
        tenancy = Tenancy(self._resolved.fleet, [*self._staying[node], *present])
        return any(tenancy.clash(node, device, taken) for device, taken in enumerate(shares))

    def fits_back(self, held: Footprint, beside: frozenset[int], itself: int) -> bool:
        """Whether a job certainly fits where it was, beside the jobs that stay and the new tasks of `beside`."""
        if not beside.isdisjoint(self.barring[itself]) or self.accounts.keeps_out(itself, beside):
            return False
        for node, holdings in held.items():
            others = {index: new for index, new in self.arriving[node].items() if index in beside and index != itself}
            if not self._fits_on(node, itself, holdings, others):
                return False
        return True

    def _fits_on(self, node: int, itself: int, own: list[Holding], arrived: dict[int, list[Holding]]) -> bool:
        others = arrived.values()
        # Untouched devices are interchangeable, so only a fraction is tied to its device, or keeps a job off one.
        loose = [(amounts, devices if amounts.get(GPU, 0) < WHOLE else []) for amounts, devices in own]
        state = self.state(node, [loose, *others])
        shared = {
            device for each in others for amounts, devices in each if amounts.get(GPU, 0) < WHOLE for device in devices
        }
        if any(amounts.get(GPU, 0) >= WHOLE and not shared.isdisjoint(devices) for amounts, devices in own):
            return False
        if self.overflows(node, state) or self.clashes(node, state[1], arrived, [itself]):
            return False
        unnamed = [amounts.get(GPU, 0) for each in (loose, *others) for amounts, devices in each if not devices]
        # Nothing is certain beside a task whose seat is left open.
        startless = any(each.sharing.mig and each.start is None for _, each in self._tenants[node])
        if self._resolved.sharing and (startless or any(amount % WHOLE for amount in unnamed)):
            return False
        return all(take_lowest(state[1], amount) for amount in unnamed)
