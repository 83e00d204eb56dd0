"""Gives the room of a large, slow job to many waiting ones. The search moves too few jobs at a time to find that."""

import numpy as np

from placement.problem.assignment import NONE
from placement.solvers.bounds.pooled import ideal_goodput
from placement.solvers.budget import Budget
from placement.solvers.run import Run

_MOST_TRIES = 3
_SHARE_OF_GAP = 0.2


def replace_slow_jobs(run: Run, budget: Budget) -> None:
    """For the objective. Only a job that accounts for much of the gap is tried, and `offer` judges the result."""
    problem, board, term = run.problem, run.board, run.objective_term
    if problem.minimises_cost or problem.changes_running or run.best.placed[run.hopeful()].all():
        return
    board.load(run.best)
    started = run.queue[run.best.placed[run.queue]]
    lost = problem.jobs.job_worth[started] - board.state.job_goodput[started]
    for place in np.argsort(-lost)[:_MOST_TRIES].tolist():
        if (
            budget.exhausted()
            or run.is_proved(term)
            or lost[place] < _SHARE_OF_GAP * (run.bounds[term] - run.value(term))
        ):
            return
        trial, others = problem.lean(run.best).copy(), run.queue[run.queue != started[place]]
        trial.job_shape[started[place]] = NONE
        board.load(trial)
        pace = ideal_goodput(problem, others) / np.maximum(problem.jobs.job_worth[others], 1e-9)
        board.fill(others[np.lexsort((-np.round(pace, 1), problem.jobs.job_tier[others]))])
        run.offer(board.assignment())
