"""The part of the state that evictions and moves use."""

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Bools, Floats, Ints
from placement.problem.assignment import NONE
from placement.problem.changes import Changeable, Homes

_PER_RANK = 30.0
_RANKS_TOLD_APART = 8


class Displacement(Changeable, Homes):
    changing: bool
    """Whether any running job is in play."""
    any_movable: bool
    moved_tier: int
    move_price: float
    """0 where moves have a tier instead."""
    wandering: bool
    """Whether a movable job looks elsewhere before it looks at home."""
    job_toll: Floats
    """How unwelcome its eviction is, with its rank. It only steers the choice of victims."""
    job_for: Ints
    job_burden: Floats
    burden_move: Ints
    node_barred: Bools

    displacing: int
    """While not 0, counts include the room of the jobs that the displacer may move or evict."""
    displacer_means: int
    displacer_rank: int
    displacer_cap: float
    displacer_size: float
    displacer_clock: int
    victims: Ints
    victim_key: Floats
    listing: int
    job_listed: Ints
    listed: Ints


def displacement(problem: Problem) -> dict[str, object]:
    jobs, changeable = problem.jobs, problem.changeable
    # Kernels look at these only when `changing`.
    count, tasks = len(jobs.job_form) * problem.changes_running, jobs.task_start[-1] * problem.changes_running
    moves = bool(jobs.tiers) and jobs.tiers[-1].measures == "moved"
    return {
        **vars(changeable),
        **vars(problem.homes),
        "changing": problem.changes_running,
        "any_movable": bool(changeable.job_movable.any()),
        "moved_tier": len(jobs.tiers) - 1 if moves else NONE,
        "move_price": float(problem.resolved.request.options.move_price or 0),
        "wandering": False,
        "job_toll": _tolls(problem),
        **{name: np.full(count, NONE) for name in ("job_for", "burden_move", "job_listed", "listed")},
        "job_burden": np.zeros(count),
        "node_barred": np.zeros(problem.tree.node_count, np.bool_),
        **dict.fromkeys(("displacing", "displacer_means", "displacer_rank", "displacer_clock", "listing"), 0),
        **dict.fromkeys(("displacer_cap", "displacer_size"), 0.0),
        "victims": np.zeros(tasks, np.int64),
        "victim_key": np.zeros(tasks),
    }


def _tolls(problem: Problem) -> Floats:
    jobs, evictable = problem.jobs, problem.changeable.job_evictable
    toll = np.zeros(len(evictable))
    if evictable.any():
        ranks, from_lowest = np.unique(problem.homes.job_rank[evictable], return_inverse=True)
        loss = jobs.job_admitted[evictable]
        per_gpu = (np.bincount(from_lowest, loss) / np.bincount(from_lowest, problem.homes.job_size[evictable]))[
            from_lowest
        ]
        toll[evictable] = loss / per_gpu * _PER_RANK ** (from_lowest * min(1, _RANKS_TOLD_APART / len(ranks)))
    return toll
