"""Describes the jobs that start: their tasks, the domains that they span and their speed."""

from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from placement.engine.changes import Departures, at_home
from placement.engine.lending import keep_own_devices, without_unchanged
from placement.models.answer import Allocation, Bottleneck, Span, Task
from placement.models.holding import running_devices
from placement.models.resolved import GPU, LOST
from placement.models.tenancy import running_starts
from placement.problem.arrays import Ints, classes, starts, stretches
from placement.problem.assignment import NONE, SLOT_SHIFT, Assignment
from placement.problem.shapes import UNLIMITED
from placement.solvers.board import Board
from placement.solvers.run import Run

MOST_SHARERS_NAMED = 16


def describe_allocations(run: Run, assignment: Assignment) -> list[Allocation]:
    problem, board = run.problem, run.board
    started = np.flatnonzero(assignment.placed & ~at_home(problem, assignment))
    board.load(assignment)
    placed, after = _tasks(run, assignment, started)
    for place in np.flatnonzero(problem.shapes.form_holds[problem.jobs.job_form[started]]).tolist():
        placed[place] = _with_held(board, started.item(place), placed[place])
    return without_unchanged(problem, started.tolist(), describe_jobs(run, started, placed, after))


def describe_jobs(run: Run, started: Ints, placed: list[list[Task]], after: dict[int, list[str]]) -> list[Allocation]:
    """For jobs that are on the board, with these tasks."""
    board, listed, sharers = run.board, run.problem.resolved.request.jobs, _Sharers(run.board)
    step_s = ((board.state.job_compute_s + board.state.job_delay_s) * board.state.job_slowdown)[started].tolist()
    return [
        Allocation(job=listed[job].name, tasks=tasks, after=after.get(job, []), spans=spans)
        if listed[job].training is None
        else Allocation(
            job=listed[job].name,
            tasks=tasks,
            after=after.get(job, []),
            spans=spans,
            step_s=step,
            bottleneck=sharers.bottleneck(job),
        )
        for job, tasks, spans, step in zip(started.tolist(), placed, _spans(run, started), step_s, strict=True)
    ]


def _tasks(run: Run, assignment: Assignment, started: Ints) -> tuple[list[list[Task]], dict[int, list[str]]]:
    """The tasks that each job's shape places and, by job, those that must leave first.

    Beside held ranks, only the tasks' nodes and devices are right.
    """
    problem, board, state = run.problem, run.board, run.board.state
    shapes, resolved = problem.shapes, problem.resolved
    shape = state.job_shape[started]
    role_counts = np.diff(shapes.shape_roles)[shape]
    role = stretches(shapes.shape_roles[shape], role_counts)
    first = np.repeat(problem.jobs.task_start[started], role_counts) + shapes.role_offset[role]
    as_listed = np.argsort(first)
    first, role = first[as_listed], role[as_listed]
    part = shapes.role_part[role]
    counts = shapes.part_count[part]

    task = stretches(first, counts)
    role_first = np.repeat(first, counts)
    rank = task - role_first
    loose = (shapes.role_before[role] == NONE) & (shapes.part_pinned[part] == NONE)
    loose &= ~problem.rank_rules.part_bound[part]
    if len(problem.routes.route_inside):
        loose &= np.append(problem.routes.profile_route, NONE)[state.job_profile[state.task_job[first]]] == NONE
    order = np.where(np.repeat(loose, counts), state.task_node[task], task)
    task = task[np.lexsort((state.task_device[task], order, role_first))]
    wanted = np.repeat(shapes.part_devices[part], counts)
    after: dict[int, list[str]] = {}
    if problem.changes_running:
        departures, node = Departures(problem, assignment, run.prospects.board), state.task_node[task]
        numbered, device_node = board.device_numbers(task, wanted, departures.devices), np.repeat(node, wanted)
        device = problem.nodes.device_start[device_node] + numbered
        after = departures.waits(state.task_job[task], node, np.repeat(part, counts), device_node, device)
    else:
        numbered = keep_own_devices(board, task, wanted, board.device_numbers(task, wanted))
    numbers = numbered.tolist()

    gangs = [shapes.gangs[form] for form in shapes.shape_form[shape].tolist()]
    role_names = [
        name
        for gang, roles in zip(gangs, role_counts.tolist(), strict=True)
        for name in ([""] * roles if gang.holds else [each.name for each in gang.roles])
    ]
    names = np.repeat(np.array(role_names, object), counts).tolist()
    nodes = map(resolved.fleet.names.__getitem__, problem.tree.listed_as[state.task_node[task]].tolist())
    devices = [numbers[begin:end] for begin, end in pairwise(starts(wanted).tolist())]
    tasks = list(map(Task, names, rank.tolist(), nodes, devices))
    if problem.seats.seating:
        for place in np.flatnonzero(np.repeat(problem.seats.sharing_mig[shapes.part_sharing[part]], counts)).tolist():
            tasks[place] = replace(tasks[place], mig_start=max(state.task_device.item(task[place]), 0) >> SLOT_SHIFT)
    return [tasks[begin:end] for begin, end in pairwise(starts(counts)[starts(role_counts)].tolist())], after


def _with_held(board: Board, job: int, placed: list[Task]) -> list[Task]:
    """All of a job's tasks, from those that its shape places."""
    resolved, shapes = board.problem.resolved, board.problem.shapes
    gang = shapes.gangs[board.state.job_form[job]]
    # Extra workers that stay are among the placed tasks too, before any new one.
    retaken = sum(rank < gang.roles[-1].count for rank in gang.lent or ())
    devices, new = running_devices(resolved, job), iter(placed[retaken:])
    mig_starts = running_starts(resolved, job)
    return [
        replace(next(new), role=role.name, rank=rank)
        if node == LOST
        else Task(
            role.name, rank, resolved.fleet.names[node], devices[role.name, rank], mig_starts.get((role.name, rank))
        )
        for role in gang.roles
        for rank, node in enumerate(role.held_nodes())
    ]


def _spans(run: Run, started: Ints) -> list[dict[str, Span]]:
    problem = run.problem
    form, spanned = run.board.state.job_form[started], run.board.state.job_spans[started, 1:]
    # Most jobs span no more than their sheer size demands, which settles the fewest without a look at the cluster.
    fewest = problem.fewest_by_size[form, 1:]
    if (spanned > fewest).any():
        reached = np.full((len(problem.shapes.form_gang), spanned.shape[1]), UNLIMITED)
        np.minimum.at(reached, form, spanned)
        unsure = (reached[form] > fewest).any(axis=1)
        fewest[unsure] = np.maximum(fewest[unsure], run.empty_prospects.fewest(started[unsure])[:, 1:])

    # A repaired job can be no narrower than the ranks that it keeps.
    for place in np.flatnonzero(problem.shapes.form_holds[form]).tolist():
        held = np.concatenate([problem.shapes.held(group) for group in problem.shapes.groups(form[place])])
        kept = [len(set(domains)) for domains in problem.tree.domain_of[held[held != NONE], 1:].T.tolist()]
        fewest[place] = np.maximum(fewest[place], kept)
    # One that ran before may lie where its own rules would not put it now.
    fewest = np.where(problem.jobs.job_fixed[started, None], np.minimum(fewest, spanned), fewest)

    example, alike = classes([*spanned.T, *fewest.T])
    levels = problem.resolved.fleet.levels
    distinct = [
        dict(zip(levels, map(Span, *pair), strict=True))
        for pair in zip(spanned[example].tolist(), fewest[example].tolist(), strict=True)
    ]
    return [distinct[number].copy() for number in alike.tolist()]


class _Sharers:
    """Names each job's bottleneck, and the busiest of the other jobs on it."""

    def __init__(self, board: Board) -> None:
        self._problem, self._state = board.problem, board.state
        self._links: dict[int, tuple[str, list[str], list[str]]] = {}
        self._bottlenecks: list[int] = board.state.job_bottleneck.tolist()

    def bottleneck(self, job: int) -> Bottleneck | None:
        link = self._bottlenecks[job]
        if link == NONE:
            return Bottleneck(GPU, [], []) if self._state.job_delay_s[job] > 0 else None
        if link not in self._links:
            self._links[link] = self._describe(link)
        level, path, users = self._links[link]
        own = self._problem.resolved.request.jobs[job].name
        return Bottleneck(level, path.copy(), [name for name in users if name != own][:MOST_SHARERS_NAMED])

    def _describe(self, link: int) -> tuple[str, list[str], list[str]]:
        state, tree, resolved = self._state, self._problem.tree, self._problem.resolved
        users, flow = [], state.link_head.item(link)
        while flow != NONE:
            users.append((-state.flow_busy.item(flow), state.flow_job.item(flow)))
            flow = state.flow_next.item(flow)
        names = [resolved.request.jobs[job].name for _, job in sorted(users)[: MOST_SHARERS_NAMED + 1]]
        level, node = tree.domain_level.item(link) - 1, tree.listed_as.item(tree.domain_first[link])
        return resolved.fleet.levels[level], resolved.fleet.path(level, node), names
