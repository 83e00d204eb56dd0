"""Who holds each GPU once a valid answer has been carried out. Every kind of map is drawn from this."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate

from placement.models.answer import Answer, Proposal, ProposedTask, Task
from placement.models.applying import not_among, running_tasks
from placement.models.devices import take_lowest
from placement.models.resolved import GPU, WHOLE, Fleet, Resolved
from placement.viewing.view import FOREIGN, FREE, SHARED, Level, State, Tree


class Seating:
    """Jobs are indexes into the request's."""

    def __init__(self, resolved: Resolved, answer: Answer | Proposal) -> None:
        self.resolved = resolved
        self.tree, self.position = _tree(resolved.fleet)
        """`position` has each node's place in the tree, by name."""
        self.before = {job: running_tasks(resolved, job) for job in resolved.load.hosts}
        index_of = {job.name: index for index, job in enumerate(resolved.written.jobs)}
        self.evicted = {index_of[entry["job"]]: entry["for"] for entry in answer.preempted}
        self.changed: dict[int, list[Task]] = {
            index_of[each.job]: self._in_order(index_of[each.job], each.tasks) for each in answer.allocations
        } | {job: [] for job in self.evicted}
        self.after = self.before | self.changed
        self.closed = {self.position[node]: why for node, why in _closed(resolved, answer)}

        self.taken = [0] * self.tree.first_gpu[-1]
        """By GPU, in thousandths."""
        self.holders = [FREE] * len(self.taken)
        self.fractions: dict[int, list[tuple[int, float]]] = {}
        self._seat_foreign_load()
        self._seat_jobs()

    def state(self, job: int) -> State:
        if job in self.evicted:
            return "evicted"
        if job not in self.changed:
            return "running" if job in self.resolved.load.nodes else "waiting"
        if job not in self.before:
            return "started"
        if job in self.resolved.load.damaged:
            return "repaired"
        ranks = {(task.role, task.rank) for task in self.changed[job]}
        shifted = any((task.role, task.rank) in ranks for task in self.left(job))
        return "moved" if shifted and self.resolved.request.jobs[job].movable else "resized"

    def left(self, job: int) -> list[Task]:
        """The tasks that a job had, and has no longer."""
        return not_among(self.before.get(job, ()), self.changed[job]) if job in self.changed else []

    def gpus(self, job: int) -> float:
        """What a job holds afterwards. If it does not run: what it had, or asks for."""
        if not self.changed.get(job):
            return self.resolved.gangs[self.resolved.gang_of[job]].gpus
        amounts = self._amounts(job)
        return sum([amounts[task.role] for task in self.changed[job]]) / WHOLE

    def rows(self, most: int) -> list[tuple[str, range]]:
        """A label and the nodes of each domain, at the narrowest level above the nodes that has at most so many."""
        for level in reversed(self.tree.levels[:-1]):
            if len(level.labels) <= most:
                return list(zip(self._paths(level), map(range, level.first_node, level.first_node[1:]), strict=True))
        return [("", range(len(self.position)))]

    def _paths(self, level: Level) -> list[str]:
        """The domains' own labels where those differ, and else their whole paths."""
        if len(set(level.labels)) == len(level.labels):
            return level.labels
        fleet, names = self.resolved.fleet, self.tree.levels[-1].labels
        depth = fleet.levels.index(level.name)
        return ["/".join(fleet.path(depth, fleet.index[names[first]])) for first in level.first_node[:-1]]

    def _amounts(self, job: int) -> dict[str, int]:
        return {role.name: role.amounts.get(GPU, 0) for role in self.resolved.gangs[self.resolved.gang_of[job]].roles}

    def _in_order(self, job: int, tasks: Sequence[Task | ProposedTask]) -> list[Task]:
        """Role by role in rank order. A task that stays and names no devices keeps its own."""
        order = list(self._amounts(job))
        held = {(task.role, task.rank, task.node): task.gpus for task in self.before.get(job, ())}
        keeps = held if job in self.resolved.load.damaged or not self.resolved.request.jobs[job].movable else {}
        return [
            Task(task.role, task.rank, task.node, task.gpus or keeps.get((task.role, task.rank, task.node), []))
            for task in sorted(tasks, key=lambda task: (order.index(task.role), task.rank))
        ]

    def _shares(self, job: int, tasks: list[Task]) -> Iterator[tuple[int, int]]:
        """Each GPU that these tasks name, with the thousandths that they take of it. A node may have lost one."""
        amounts, first_gpu = self._amounts(job), self.tree.first_gpu
        for task in tasks:
            node, share = self.position[task.node], min(amounts[task.role], WHOLE)
            for device in task.gpus:
                if (gpu := first_gpu[node] + device) < first_gpu[node + 1]:
                    yield gpu, share

    def _seat_foreign_load(self) -> None:
        fleet = self.resolved.fleet
        unexplained = {
            gpu: share
            for node, shares in self.resolved.load.devices.items()
            if fleet.entries[node].used or node in self.resolved.load.overfull
            for gpu, share in enumerate(shares, self.tree.first_gpu[self.position[fleet.names[node]]])
        }
        for job, tasks in self.before.items() if unexplained else ():
            for gpu, share in self._shares(job, tasks):
                unexplained[gpu] = unexplained.get(gpu, 0) - share
        for gpu, share in unexplained.items():
            if share > 0:
                self._take(gpu, FOREIGN, share)

    def _seat_jobs(self) -> None:
        """Named devices first, then the lowest free ones for the rest, as the checker takes them."""
        for job, tasks in self.after.items():
            for gpu, share in self._shares(job, tasks):
                self._take(gpu, job, share)
        for job, tasks in self.changed.items():
            amounts = self._amounts(job)
            for number, task in enumerate(tasks):
                if amounts[task.role] and not task.gpus:
                    tasks[number] = Task(task.role, task.rank, task.node, self._lowest(task.node, amounts[task.role]))
                    for gpu, share in self._shares(job, [tasks[number]]):
                        self._take(gpu, job, share)

    def _lowest(self, node: str, amount: int) -> list[int]:
        first, end = self.tree.first_gpu[self.position[node] : self.position[node] + 2]
        shares = self.taken[first:end]
        take_lowest(shares, amount)
        return [device for device, share in enumerate(shares) if share != self.taken[first + device]]

    def _take(self, gpu: int, holder: int, share: int) -> None:
        self.taken[gpu] += share
        self.holders[gpu] = holder if share == WHOLE else SHARED
        if share < WHOLE:
            self.fractions.setdefault(gpu, []).append((holder, share / WHOLE))


def _tree(fleet: Fleet) -> tuple[Tree, dict[str, int]]:
    order = [path[-1] for path in sorted(zip(*fleet.domains, strict=True))]
    levels = []
    for depth, (name, domain_of) in enumerate(zip(fleet.levels, fleet.domains, strict=True)):
        firsts: dict[int, int] = {}
        for position, node in enumerate(order):
            firsts.setdefault(domain_of[node], position)
        speeds = map(fleet.uplink_gbps[depth].__getitem__, firsts)
        labels = [fleet.path(depth, order[first])[-1] for first in firsts.values()]
        levels.append(
            Level(name, labels, [*firsts.values(), len(order)], [s if s < math.inf else None for s in speeds])
        )
    first_gpu = list(accumulate((fleet.capacity[node].get(GPU, 0) // WHOLE for node in order), initial=0))
    models = [fleet.entries[node].gpu_model or "" for node in order]
    return Tree(levels, first_gpu, models), {name: position for position, name in enumerate(levels[-1].labels)}


def _closed(resolved: Resolved, answer: Answer | Proposal) -> Iterator[tuple[str, str]]:
    """The nodes whose free GPUs are not on offer, and why."""
    fleet = resolved.fleet
    yield from ((fleet.names[node], "overfull") for node in resolved.load.overfull)
    yield from (
        (name, "cordoned") for name, node in zip(fleet.names, fleet.entries, strict=True) if not node.schedulable
    )
    for room in answer.reserved:
        kept = fleet.index.keys() & room.nodes
        yield from ((name, f"reserved for {room.job}") for name in kept.difference(room.released))
    yield from ((name, "vacated") for name in answer.vacated)
