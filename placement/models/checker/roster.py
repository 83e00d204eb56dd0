"""Matches an answer's jobs and tasks to the request's."""

from collections.abc import Collection, Sequence
from itertools import chain

from placement.models.answer import Answer, Proposal, ProposedTask, Reason, Task, Violation
from placement.models.resolved import Fleet, Gang, Resolved
from placement.models.wording import show

AnyTask = Task | ProposedTask


class Roster:
    """Which jobs start, as whole gangs on listed nodes, and which wait. A job that moves starts anew."""

    def __init__(self, resolved: Resolved, answer: Answer | Proposal, evicted: Collection[int] = ()) -> None:
        self._resolved = resolved
        running = resolved.load.nodes
        self._unmentioned = {job.name: index for index, job in enumerate(resolved.request.jobs) if index not in running}
        for victim in evicted:
            del self._unmentioned[resolved.request.jobs[victim].name]
        self.violations: list[Violation] = []
        self.started: list[int] = []
        """Job indexes, in the answer's order."""
        self.tasks: list[AnyTask] = []
        """Of the jobs that start: job by job, role by role, in rank order."""
        self.nodes: list[int] = []
        """By task."""
        self.reasons: dict[int, Reason | None] = {}
        """By the index of each job that waits."""

        task_lists: list[Sequence[AnyTask]] = []
        for allocation in answer.allocations:
            index = self._unmentioned.pop(allocation.job, None)
            if index is None:
                self._report_not_waiting(allocation.job)
            else:
                self.started.append(index)
                task_lists.append(allocation.tasks)
        if not self._take_if_in_order(task_lists):
            self._take_one_by_one(task_lists)
        self._note_waiting(answer)

    def _report_not_waiting(self, name: str) -> None:
        message = "it is neither a waiting job of the request nor one that may move, or the answer lists it twice"
        self.violations.append(Violation("job", name, message))

    def _note_waiting(self, answer: Answer | Proposal) -> None:
        for unplaced in answer.unplaced or ():
            index = self._unmentioned.pop(unplaced.job, None)
            if index is None:
                self._report_not_waiting(unplaced.job)
            else:
                self.reasons[index] = unplaced.reason
        for name, index in self._unmentioned.items():
            self.reasons[index] = None
            if answer.unplaced is not None:
                self.violations.append(Violation("job", name, "it is in neither `allocations` nor `unplaced`"))

    def _take_if_in_order(self, task_lists: list[Sequence[AnyTask]]) -> bool:
        """Take all tasks at once, if they are complete and in order, as a solver's are."""
        resolved = self._resolved
        gangs = [resolved.gang_of[index] for index in self.started]
        roles = {gang: _role_names(resolved.gangs[gang]) for gang in set(gangs)}
        if [len(tasks) for tasks in task_lists] != [len(roles[gang]) for gang in gangs]:
            return False
        ranks = {gang: [rank for role in resolved.gangs[gang].roles for rank in range(role.count)] for gang in roles}
        tasks = list(chain.from_iterable(task_lists))
        index = resolved.fleet.index
        nodes = [index.get(task.node, -1) for task in tasks]
        if (
            -1 in nodes
            or [task.role for task in tasks] != list(chain.from_iterable(map(roles.__getitem__, gangs)))
            or [task.rank for task in tasks] != list(chain.from_iterable(map(ranks.__getitem__, gangs)))
        ):
            return False
        self.tasks, self.nodes = tasks, nodes
        return True

    def _take_one_by_one(self, task_lists: list[Sequence[AnyTask]]) -> None:
        resolved = self._resolved
        listed, self.started = self.started, []
        for index, tasks in zip(listed, task_lists, strict=True):
            gang = resolved.gangs[resolved.gang_of[index]]
            if fault := gang_fault(gang, tasks, resolved.fleet):
                self.violations.append(Violation(fault[0], resolved.request.jobs[index].name, fault[1]))
                continue
            order = {role.name: position for position, role in enumerate(gang.roles)}
            self.started.append(index)
            self.tasks += sorted(tasks, key=lambda task: (order[task.role], task.rank))
        self.nodes = [resolved.fleet.index[task.node] for task in self.tasks]


def gang_fault(gang: Gang, tasks: Sequence[AnyTask], fleet: Fleet) -> tuple[str, str] | None:
    """The rule and the message, if these are not exactly the gang's tasks on listed nodes."""
    counts = {role.name: role.count for role in gang.roles}
    seen = set()
    for task in tasks:
        if not 0 <= task.rank < counts.get(task.role, 0):
            return "gang", f"the job has no rank {task.rank} of role {show(task.role)}"
        if (task.role, task.rank) in seen:
            return "gang", f"rank {task.rank} of role {show(task.role)} is listed twice"
        if task.node not in fleet.index:
            return "node", f"node {show(task.node)} is not in the cluster"
        seen.add((task.role, task.rank))
    if len(seen) < sum(counts.values()):
        return "gang", f"only {len(seen)} of its {sum(counts.values())} tasks are placed"
    return None


def _role_names(gang: Gang) -> list[str]:
    return list(chain.from_iterable([role.name] * role.count for role in gang.roles))
