"""Who takes what evicted and moved jobs leave: their nodes, their domains and their part of a queue's limit."""

from collections.abc import Iterable

from placement.models.checker.layout import Layout
from placement.models.checker.leavers import Leavers
from placement.models.checker.neighbours import Neighbourhood
from placement.models.checker.quotas import Accounts
from placement.models.checker.roster import AnyTask
from placement.models.devices import take_lowest
from placement.models.leaving import Footprint, Holding, add_holdings
from placement.models.resolved import GPU, WHOLE, Amounts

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

    def fits_back(self, held: Footprint, beside: frozenset[int], itself: int) -> bool:
        """Whether a job certainly fits where it was, beside the jobs that stay and the new tasks of `beside`."""
        if not beside.isdisjoint(self.barring[itself]) or self.accounts.keeps_out(itself, beside):
            return False
        for node, holdings in held.items():
            others = [new for index, new in self.arriving[node].items() if index in beside and index != itself]
            if not self._fits_on(node, holdings, others):
                return False
        return True

    def _fits_on(self, node: int, own: list[Holding], others: list[list[Holding]]) -> bool:
        # Untouched devices are interchangeable, so only a fraction is tied to its device, or keeps a job off one.
        loose = [(amounts, devices if amounts.get(GPU, 0) < WHOLE else []) for amounts, devices in own]
        state = self.state(node, [loose, *others])
        shared = {
            device for each in others for amounts, devices in each if amounts.get(GPU, 0) < WHOLE for device in devices
        }
        if any(amounts.get(GPU, 0) >= WHOLE and not shared.isdisjoint(devices) for amounts, devices in own):
            return False
        if self.overflows(node, state):
            return False
        unnamed = [amounts.get(GPU, 0) for each in (loose, *others) for amounts, devices in each if not devices]
        return all(take_lowest(state[1], amount) for amount in unnamed)
