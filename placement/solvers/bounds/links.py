"""Ceilings on each job's goodput from the links that it must cross."""

import numpy as np

from placement.problem.arrays import Floats, Ints
from placement.solvers.budget import Budget
from placement.solvers.kernel.ceilings import create_uplinks, find_ceilings
from placement.solvers.run import Run

IMPOSSIBLE = -1.0
_NODES_PER_BATCH = 100_000


def goodput_ceilings(run: Run, jobs: Ints, shapes: Ints, budget: Budget) -> Floats | None:
    """For waiting jobs, each in a shape, and by level: the most goodput if that is the narrowest level at which one
    domain has all its GPU tasks. None if the budget ends first."""
    problem, tree, board = run.problem, run.problem.tree, run.board
    ceilings = np.full((len(jobs), tree.node_level + 1), IMPOSSIBLE)
    trains = problem.jobs.job_profile[jobs] >= 0
    silent = jobs[~trains]
    ceilings[~trains, problem.shapes.form_within[problem.jobs.job_form[silent]]] = problem.jobs.job_worth[silent]

    board.load(problem.start)
    board.fill(jobs[:0])  # opens the whole cluster to counting
    uplinks = create_uplinks(tree, board.state.link_busy)
    order = np.flatnonzero(trains)[np.argsort(shapes[trains], kind="stable")]
    batch_of = shapes[order] // max(_NODES_PER_BATCH // tree.node_count, 1)
    for batch in np.split(order, np.flatnonzero(np.diff(batch_of)) + 1):
        if budget.exhausted():
            return None
        found = ceilings[batch]
        find_ceilings(board.state, uplinks, jobs[batch], shapes[batch], found)
        ceilings[batch] = found
    return ceilings
