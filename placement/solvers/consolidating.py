"""Lowers the cost of the best answer by packing the same jobs on fewer or cheaper nodes."""

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Floats, Ints, classes, stretches
from placement.problem.assignment import NONE, Assignment
from placement.problem.power import finest_budget_level
from placement.solvers.budget import Budget
from placement.solvers.kernel.bins import Bins, Movable, create_bins
from placement.solvers.kernel.closing import close_nodes
from placement.solvers.run import Run

_WORK_PER_BATCH = 2_000_000
"""About two milliseconds, after which Python reads the clock."""
_ITEMS_PER_BATCH = 400
"""An offer takes time in proportion to the problem, so a large one runs several batches for each."""
_PATIENCE = 200
"""The steps that may bring nothing, per task and kind of task."""
_FEWEST_SPARES = 64


def consolidate(run: Run, budget: Budget) -> None:
    """Empties paid nodes, or exchanges them for cheaper ones, until the cost is proved or nothing more comes of it."""
    problem, start = run.problem, run.best
    if problem.holds_ranks or problem.changes_running:
        return
    if not problem.minimises_cost or run.is_proved(run.objective_term) or budget.exhausted():
        return
    movable = _movable(problem, start)
    price = _prices(problem, start, movable)
    if not price[movable.node].any():
        return
    bins = _bins(run, movable, price)
    patience = _PATIENCE * len(movable.task) * (int(bins.item_kind.max()) + 2)
    offered = bins.best_cost

    def goes_on() -> bool:
        return bins.step - bins.best_step < patience and not budget.exhausted()

    while not run.is_proved(run.objective_term) and goes_on():
        for _ in range(1 + (len(movable.task) + len(price)) // _ITEMS_PER_BATCH):
            if goes_on():
                steps = min(budget.moves, bins.best_step + patience - bins.step)
                budget.spend(close_nodes(bins, int(steps), _WORK_PER_BATCH))
        if bins.best_cost < offered:
            offered = bins.best_cost
            run.offer(_repacked(start, movable, bins))


def warm_consolidation(run: Run) -> None:
    """Loads the kernels. `run` must have started a task that can move."""
    close_nodes(_bins(run, _movable(run.problem, run.best), run.problem.nodes.node_cost), 0, 0)


def _bins(run: Run, movable: Movable, price: Floats) -> Bins:
    run.board.load(run.best, pricing=False)
    free = run.board.state.free
    return create_bins(run.problem, movable, _nodes_in_play(movable, free, price), free, price, run.options.seed)


def _movable(problem: Problem, assignment: Assignment) -> Movable:
    """A task that stays in its domain changes no count at that level or above. So it is kept in the narrowest one that
    a rule speaks of, which leaves only `max_per` on a node to be watched. Fractions stay on their devices."""
    shapes, tree = problem.shapes, problem.tree
    jobs = np.flatnonzero(assignment.placed & ~problem.jobs.job_fixed)
    shape = assignment.job_shape[jobs]
    role_counts = np.diff(shapes.shape_roles)[shape]
    roles, job = stretches(shapes.shape_roles[shape], role_counts), np.repeat(jobs, role_counts)
    part = shapes.role_part[roles]

    most = np.minimum(shapes.part_most, shapes.part_count[:, None])
    ruled = shapes.part_unit > 1
    ruled[:, 1:-1] |= most[:, 1:-1] < most[:, :-2]
    level = (ruled * np.arange(tree.node_level + 1)).max(axis=1)[part]
    has_company = shapes.form_tasks[problem.jobs.job_form[job]] > 1
    level = np.maximum(level, shapes.part_within[part] * has_company)
    level = np.maximum(level, problem.markers.finest_level()[part])
    level = np.maximum(level, finest_budget_level(tree, problem.nodes.power_budget))

    level[problem.caps.form_capped[problem.jobs.job_form[job]] != NONE] = tree.node_level

    count = shapes.part_count[part] * ((level < tree.node_level) & (shapes.part_share[part] == 0))
    task = stretches(problem.jobs.task_start[job] + shapes.role_offset[roles], count)
    role, node = np.repeat(np.arange(len(roles)), count), assignment.task_node[task]
    domain = tree.domain_of[node, level[role]]
    return Movable(task, part[role], role, node, tree.domain_first[domain], tree.domain_end[domain])


def _prices(problem: Problem, assignment: Assignment, movable: Movable) -> Floats:
    """By node: its cost, unless a task that cannot move has it paid for anyway."""
    stays = np.repeat(assignment.placed, np.diff(problem.jobs.task_start))
    stays[movable.task] = False
    price = problem.nodes.node_cost * ~problem.room.hosting
    price[assignment.task_node[stays]] = 0
    return price


def _nodes_in_play(movable: Movable, free: Ints, price: Floats) -> Ints:
    """Those in use or paid for, and spares of every kind. A cluster of idle nodes would only slow each step."""
    playing = price == 0
    playing[movable.node] = True
    spares = np.flatnonzero(~playing)
    kind = classes([price[spares], *free[spares].T])[1]
    order = np.argsort(kind, kind="stable")
    rank = np.arange(len(order)) - np.searchsorted(kind[order], kind[order])
    playing[spares[order[np.argsort(rank, kind="stable")[: max(_FEWEST_SPARES, playing.sum())]]]] = True
    return np.flatnonzero(playing)


def _repacked(start: Assignment, movable: Movable, bins: Bins) -> Assignment:
    node = bins.node_number[bins.best_node[bins.task_item]]
    result = start.copy()
    # Ranks in tree order are contiguous in every domain.
    result.task_node[movable.task] = node[np.lexsort((node, movable.role))]
    return result
