"""Re-solves a few nodes at a time with CP-SAT, with every job outside them left where it is."""

import numpy as np

from placement.problem.arrays import Bools, Ints, starts
from placement.problem.assignment import NONE, Assignment
from placement.solvers.budget import Budget
from placement.solvers.linear.backend import Solver, built_in_solver
from placement.solvers.linear.goodput import SeenDelays
from placement.solvers.linear.improving import capped, formulate, in_play, solve_and_offer
from placement.solvers.linear.scope import Allowance, OutOfReachError
from placement.solvers.run import Run

_FIRST_SIZE, _LEAST_SIZE = 8.0, 2.0
"""In nodes."""
_GROWTH = 1.15
_PIECES = 3
_WAITING_TRIED = 12
_MOVES_EACH = 20_000
_LARGEST_PROGRAM = 20_000
_PATIENCE = 30
"""How many neighbourhoods in a row may bring nothing, beside one for every few nodes."""


def polish(run: Run, term: int, budget: Budget) -> None:
    """Improves one term until it stalls. Neighbourhoods grow while they are solved in full, and shrink when not."""
    if len(run.problem.elastic):
        return
    node_count, jobs = run.problem.tree.node_count, in_play(run, term)
    random = np.random.default_rng([run.options.seed % 2**64, term])
    size, idle = _FIRST_SIZE, 0
    while (
        len(jobs)
        and not run.problem.changes_running
        and idle < _PATIENCE + node_count // 4
        and not run.is_proved(term)
        and not budget.exhausted()
    ):
        before, nodes = run.worth, _draw_nodes(run, jobs, round(size), random)
        with capped(budget, _MOVES_EACH) as effort:
            finished = _solve(run, term, jobs, nodes, built_in_solver(int(random.integers(2**31))), random, effort)
        size = min(size * _GROWTH, node_count) if finished else max(size / _GROWTH**2, _LEAST_SIZE)
        idle = 0 if run.worth.compare(before, term + 1) > 0 else idle + 1


def _draw_nodes(run: Run, jobs: Ints, size: int, random: np.random.Generator) -> Bools:
    """A few pieces, each the nodes of one placed job, or one node, with some of the nodes nearest to them."""
    tree, task_start = run.problem.tree, run.problem.jobs.task_start
    placed = jobs[run.best.placed[jobs]]
    chosen = np.zeros(tree.node_count, np.bool_)
    pieces = int(random.integers(1, _PIECES + 1))
    for _ in range(pieces):
        hosts = random.integers(tree.node_count, size=1)
        if len(placed) and random.random() < 0.7:
            job = random.choice(placed)
            hosts = np.unique(run.best.task_node[task_start[job] : task_start[job + 1]])[:size]
        wanted = max(size // pieces - len(hosts), 0)
        around = hosts[0]
        while around != tree.root and tree.domain_end[around] - tree.domain_first[around] < wanted + len(hosts):
            around = tree.parent[around]
        chosen[hosts] = True
        near = np.arange(tree.domain_first[around], tree.domain_end[around])
        chosen[random.permutation(near[~chosen[near]])[:wanted]] = True
    return chosen


def _solve(
    run: Run, term: int, jobs: Ints, nodes: Bools, solver: Solver, random: np.random.Generator, budget: Budget
) -> bool:
    """Whether the neighbourhood was solved in full."""
    problem, best = run.problem, run.best
    inside = np.diff(starts(nodes[best.task_node])[problem.jobs.task_start])
    freed = jobs[best.placed[jobs] & (inside == np.diff(problem.jobs.task_start))[jobs]]
    # Jobs of lower priority give way, and are put back in whatever room is left.
    yielding = (inside > 0) & (problem.jobs.job_tier > term) & ~problem.jobs.job_fixed
    shape = np.where(yielding, NONE, best.job_shape)
    shape[freed] = NONE

    waiting = jobs[~best.placed[jobs]]
    demand = problem.shapes.form_demand[problem.jobs.job_form[waiting]]
    waiting = waiting[(demand <= problem.nodes.capacity[nodes].sum(axis=0, dtype=np.float64)).all(axis=1)]
    tried = np.append(freed, random.permutation(waiting)[:_WAITING_TRIED])

    fixed, seen = Assignment(shape, best.task_node, best.task_device), SeenDelays()
    while budget.moves >= 1:
        allowance = Allowance(_LARGEST_PROGRAM, budget)
        try:
            formulation = formulate(run, term, fixed, tried, np.flatnonzero(nodes), seen, solver.resolution, allowance)
        except OutOfReachError:
            break
        outcome, overrated = solve_and_offer(run, term, formulation, solver, seen, budget)
        if not (outcome.finished and overrated) or run.best is not best:
            return outcome.finished
    return False
