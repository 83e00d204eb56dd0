"""Renumbers an answer's whole GPUs on the nodes that state their wiring.

Only devices that the rules cannot tell apart are exchanged, so the score, the evictions and `after` all stand.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from placement.engine.device_sets import Want, as_set, choose, share_out
from placement.models.answer import Allocation, Answer, Task
from placement.models.applying import not_among, running_tasks
from placement.models.resolved import GPU, WHOLE, Resolved, Wiring


class _Claim(NamedTuple):
    """What one job has of one node."""

    node: int
    wiring: Wiring
    own: int
    """The devices that stay as they are."""
    places: list[int]
    """Where the tasks to be renumbered stand among the job's."""
    sizes: tuple[int, ...]


def choose_wired_devices(resolved: Resolved, answer: Answer) -> None:
    """Changes the answer's tasks in place. The jobs that take most of a node choose first."""
    if not resolved.fleet.wirings:
        return
    nodes, jobs = _Nodes(resolved, answer), []
    for allocation in answer.allocations:
        places: dict[str, list[int]] = defaultdict(list)
        for place, task in enumerate(allocation.tasks):
            places[task.node].append(place)
        claims = list(nodes.claims(allocation, places))
        if most := max([sum(claim.sizes) for claim in claims], default=0):
            jobs.append((most, len(places) > 1, allocation.tasks, claims))
    jobs.sort(key=lambda job: job[:2], reverse=True)
    for _, spans, tasks, claims in jobs:
        wants = [Want(each.wiring, nodes.free[each.node], each.own, sum(each.sizes)) for each in claims]
        for claim, devices in zip(claims, choose(wants, spans), strict=True):
            nodes.free[claim.node] &= ~devices
            for place, numbers in zip(claim.places, share_out(claim.wiring, devices, claim.sizes), strict=True):
                tasks[place] = replace(tasks[place], gpus=list(numbers))


class _Nodes:
    def __init__(self, resolved: Resolved, answer: Answer) -> None:
        self._resolved, self._fleet = resolved, resolved.fleet
        self._index_of = {job.name: index for index, job in enumerate(resolved.request.jobs)}
        self._whole_roles = [
            {role.name for role in gang.roles if role.amounts.get(GPU, 0) >= WHOLE} for gang in resolved.gangs
        ]
        self.free: dict[int, int] = {}
        """By node that has been looked at: the devices that may still be chosen."""
        self._vacated = self._open_to_all(answer)
        self._shared: dict[str, int] = defaultdict(int)
        """By node: the devices that the answer gives to fractions."""
        for allocation in answer.allocations:
            whole = self._whole(allocation.job)
            for task in allocation.tasks:
                if task.role not in whole:
                    self._shared[task.node] |= as_set(task.gpus)

    def claims(self, allocation: Allocation, places: dict[str, list[int]]) -> Iterator[_Claim]:
        """On the nodes where its numbers matter. `places` has its tasks by node."""
        for name, here in places.items():
            node = self._fleet.index[name]
            wiring = self._fleet.wirings[node]
            if wiring is None or len(allocation.tasks[here[0]].gpus) == len(wiring.gpus):
                continue
            if node not in self.free:
                taken = as_set(gpu for gpu, share in enumerate(self._resolved.load.devices.get(node, ())) if share)
                idle = (1 << len(wiring.gpus)) - 1 & ~taken
                self.free[node] = (idle | self._vacated.get(name, 0)) & ~self._shared.get(name, 0)
            own, loose, sizes = 0, [], []
            for place in here:
                gpus = allocation.tasks[place].gpus
                if (devices := as_set(gpus)) & ~self.free[node]:
                    own |= devices
                elif devices:
                    loose.append(place)
                    sizes.append(len(gpus))
            self.free[node] &= ~own
            if own or loose:
                yield _Claim(node, wiring, own, loose, tuple(sizes))

    def _whole(self, job: str) -> set[str]:
        """Its roles that take whole GPUs."""
        return self._whole_roles[self._resolved.gang_of[self._index_of[job]]]

    def _running(self, job: str) -> list[Task]:
        index = self._index_of[job]
        return running_tasks(self._resolved, index) if self._resolved.request.jobs[index].running else []

    def _open_to_all(self, answer: Answer) -> dict[str, int]:
        """By node: the whole GPUs that jobs leave, where some are needed and every new task waits for them anyway."""
        if not any(allocation.after for allocation in answer.allocations):
            return {}
        leavers: dict[str, set[str]] = defaultdict(set)
        vacated: dict[str, int] = defaultdict(int)
        afterwards = {entry["job"]: list[Task]() for entry in answer.preempted}
        for job, tasks in (afterwards | {each.job: each.tasks for each in answer.allocations}).items():
            for task in not_among(self._running(job), tasks):
                leavers[task.node].add(job)
                vacated[task.node] |= as_set(task.gpus) if task.role in self._whole(job) else 0
        needed, closed = set(), set()
        for allocation in answer.allocations:
            awaited = {allocation.job, *allocation.after}
            for task in not_among(allocation.tasks, self._running(allocation.job)):
                if not leavers[task.node] <= awaited:
                    closed.add(task.node)
                elif vacated[task.node] & as_set(task.gpus):
                    needed.add(task.node)
        return {node: vacated[node] for node in needed - closed}
