"""The second step for a request with elastic jobs: from an answer at the least sizes to one with every extra worker."""

from collections import defaultdict
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from placement.engine.allocations import describe_allocations, describe_jobs
from placement.engine.keeping import TasksOf, with_extras_kept
from placement.engine.scoring import with_objective
from placement.models.answer import Allocation, Answer, Proposal, ProposedAllocation, ProposedTask, Task
from placement.models.applying import applied, benched, lean, not_among, running_tasks
from placement.models.checker import check
from placement.models.lending import kept_from_growing, lenders
from placement.models.resolved import Resolved
from placement.problem import compile_problem
from placement.problem.arrays import ints
from placement.problem.sizes import lending
from placement.solvers.bounds.sizes import most_over_sizes
from placement.solvers.budget import Budget
from placement.solvers.run import Run

Solver = Callable[[Run, Budget], None]


def with_sizes(resolved: Resolved, run: Run, first: Answer, solver: Solver, budget: Budget) -> Answer:
    """`first` is the answer of `run`. Who runs, is evicted or moves stays as it says."""
    grew = run.problem.resolved.growing
    if grew and (
        first.gap == 0
        or all(job in resolved.load.nodes for job in run.problem.elastic[run.best.placed[run.problem.elastic]])
    ):
        return first
    steps = _Steps(resolved, run, first, solver)
    changes = steps.sparing(budget.share(0.4)) or steps.kept
    rigid = kept_from_growing(resolved, first.reserved)
    grown = steps.grown(changes, budget, rigid)
    if steps.has_ring(after := steps.waits(grown)):
        grown = steps.grown(changes, budget, rigid | steps.moved)
        after = steps.waits(grown, among_moves=False)

    final, allocations = carried_out(resolved, grown, after)
    charge = (first.score.moved or 0) * (resolved.request.options.move_price or 0)
    # Extra workers can only add to the cost, so the first step's bound on it stands.
    bound = run.bounds[-1] if grew or run.problem.minimises_cost else most_over_sizes(resolved, run)
    answer = with_objective(first, final, charge, float(bound))
    proved = first.stopped_by == "proof" and answer.gap == 0
    return replace(answer, allocations=allocations, stopped_by=budget.limit_met or ("proof" if proved else "stall"))


def carried_out(resolved: Resolved, changes: TasksOf, after: dict[int, list[str]]) -> tuple[Run, list[Allocation]]:
    """The cluster after the changes, and their allocations."""
    final = Run(compile_problem(replace(_idle(applied(resolved, changes)), growing=False)))
    changed = sorted(index for index, tasks in changes.items() if tasks and tasks != running_tasks(resolved, index))
    final.board.load(final.best)
    return final, describe_jobs(final, ints(changed), [changes[index] for index in changed], after)


class _Steps:
    def __init__(self, resolved: Resolved, run: Run, first: Answer, solver: Solver) -> None:
        self._resolved, self._first, self._solver = resolved, first, solver
        self._index_of = {job.name: index for index, job in enumerate(resolved.request.jobs)}
        self._lenders = lenders(resolved)
        self._lean = lean(resolved, self._lenders)
        self._blind = run.problem.changes_running
        self.moved, self._leavers = set[int](), set[int]()
        if run.problem.resolved.growing:  # nothing is given back
            self.kept = self._changes = {self._index_of[each.job]: each.tasks for each in first.allocations}
            return
        self._changes, preferred = self._split(first.allocations, run)
        self.moved = self._changes.keys() & resolved.load.nodes.keys()
        self._changes |= {self._index_of[entry["job"]]: [] for entry in first.preempted}
        self._leavers = self._changes.keys() & resolved.load.nodes.keys()
        self._allocated = {self._index_of[each.job]: each for each in first.allocations}
        self._ruled_leavers = {job for job in self._leavers if resolved.gangs[resolved.gang_of[job]].neighbours.binds}
        self.kept = with_extras_kept(resolved, self._changes, preferred)

    def _split(self, allocations: list[Allocation], run: Run) -> tuple[TasksOf, dict[int, int]]:
        """The jobs that start or move, and how many tasks the run leaves to those that it shrinks."""
        tasks_of = {self._index_of[each.job]: each.tasks for each in allocations}
        shrunk = tasks_of.keys() & run.problem.resolved.load.resizing.keys()
        sizes = {index: len(tasks_of.pop(index)) for index in shrunk}
        return tasks_of, sizes

    def sparing(self, budget: Budget) -> TasksOf | None:
        """Evictions and moves are chosen blind to extra workers, so this places anew the jobs that depend on none."""
        resolved, changes = self._resolved, self._changes
        if not self._blind or self._first.reserved or self.kept.keys() == changes.keys():
            return None
        left = {task.node for index in self._leavers for task in running_tasks(self._lean, index)}
        free = {
            index: tasks
            for index, tasks in changes.items()
            if index not in self._leavers and left.isdisjoint(task.node for task in tasks)
        }
        if not free:
            return None
        fixed = with_extras_kept(resolved, {index: changes[index] for index in changes.keys() - free.keys()}, {})
        state = benched(applied(resolved, fixed), self._leavers - self.moved)
        state = replace(state, request=replace(state.request, warm_start=self._proposal(free, {})), growing=False)
        self._solver(run := Run(compile_problem(lending(state, self._lenders - self._leavers))), budget)
        placed, preferred = self._split(describe_allocations(run, run.best), run)
        if placed.keys() != free.keys():
            return None
        changes = {index: fixed.get(index) or placed.get(index, []) for index in changes}
        proposal = replace(self._proposal(changes, self.waits(changes, self._lean)), preempted=self._first.preempted)
        lawful = check(replace(self._lean, vacating=None), proposal).valid
        return with_extras_kept(resolved, changes, preferred) if lawful else None

    def grown(self, changes: TasksOf, budget: Budget, rigid: set[int]) -> TasksOf:
        """With the growth that the next request would bring otherwise."""
        state = _idle(applied(self._resolved, changes))
        run = Run(compile_problem(lending(benched(state, rigid), ())))
        if not len(run.problem.elastic):
            return changes
        self._solver(run, budget)
        return changes | {self._index_of[each.job]: each.tasks for each in describe_allocations(run, run.best)}

    def waits(self, changes: TasksOf, before: Resolved | None = None, among_moves: bool = True) -> dict[int, list[str]]:
        """By job: the others that leave a node where it gets a task, or that hold it up from elsewhere.

        Without `among_moves`, a job that moves does not wait for the extra workers of another.
        """
        before = before or self._resolved
        leaving: dict[str, dict[int, None]] = defaultdict(dict)
        arriving: dict[int, dict[str, None]] = {}
        for index, tasks in sorted(changes.items()):
            old = running_tasks(before, index)
            whole = index in self._leavers
            for task in old if whole else not_among(old, tasks):
                leaving[task.node][index] = None
            arriving[index] = dict.fromkeys(task.node for task in (tasks if whole else not_among(tasks, old)))
        waits = {}
        for index, nodes in arriving.items():
            others = {other for node in nodes for other in leaving.get(node, ())} - {index}
            if index in self.moved and not among_moves:
                least = {other: running_tasks(self._lean, other) for other in others & self.moved}
                others -= {other for other, tasks in least.items() if not any(task.node in nodes for task in tasks)}
            waits[index] = others | self._held_up_by(index, changes[index])
        return {index: [before.request.jobs[other].name for other in sorted(each)] for index, each in waits.items()}

    def _held_up_by(self, index: int, tasks: list[Task]) -> set[int]:
        """The evicted and moved jobs that may keep a job from these tasks by a limit or a rule about neighbours."""
        resolved = self._resolved
        if not (tasks and self._leavers):
            return set()
        if (first := self._allocated.get(index)) and _places(first.tasks) == _places(tasks):
            return self._leavers.intersection(map(self._index_of.get, first.after))
        limits = set(resolved.queues.limiting(index))
        if resolved.gangs[resolved.gang_of[index]].neighbours.binds:
            return self._leavers - {index}
        sharing = (other for other in self._leavers if not limits.isdisjoint(resolved.queues.limiting(other)))
        return self._ruled_leavers.union(sharing if limits else ()) - {index}

    def has_ring(self, after: dict[int, list[str]]) -> bool:
        try:
            TopologicalSorter(
                {index: self.moved.intersection(map(self._index_of.get, after[index])) for index in self.moved}
            ).prepare()
        except CycleError:
            return True
        return False

    def _proposal(self, changes: TasksOf, after: dict[int, list[str]]) -> Proposal:
        allocations = [
            ProposedAllocation(
                job=self._resolved.request.jobs[index].name,
                tasks=[
                    ProposedTask(
                        role=task.role, rank=task.rank, node=task.node, gpus=task.gpus, mig_start=task.mig_start
                    )
                    for task in tasks
                ],
                after=after.get(index, []),
            )
            for index, tasks in changes.items()
            if tasks
        ]
        return Proposal(allocations=allocations)


def _places(tasks: list[Task]) -> list[str]:
    return [task.node for task in tasks]


def _idle(resolved: Resolved) -> Resolved:
    """With every job that waits left waiting."""
    waiting = [index for index in range(len(resolved.gang_of)) if index not in resolved.load.nodes]
    return replace(benched(resolved, waiting), request=replace(resolved.request, warm_start=None))
