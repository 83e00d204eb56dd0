"""The part of the state that evictions and moves use."""

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Bools, Floats, Ints, ints, starts, stretches
from placement.problem.assignment import NONE
from placement.problem.changes import Changeable, Homes

NEWCOMERS, ABSENT = range(2)
"""Rolls of the jobs that are placed anew, and of the running jobs that are not at home."""
_PER_RANK = 30.0
_RANKS_TOLD_APART = 8
_SHARE_IF_FREE = 1e-6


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
    job_sole_cause: Bools
    """Whether some victim has no other."""
    refuted: bool
    """Whether the assignment last vetted certainly broke a rule. Vetting also changes some that are lawful."""
    node_barred: Bools
    restoring: bool
    """Whether jobs are put where they were without a look at budgets and marks."""

    entangled: bool
    """Whether a job can be in another's way without sharing a node: by a budget or by marks."""
    budget_newcomers: Ints
    """How many jobs that are placed anew are charged to it."""
    payer_start: Ints
    payers: Ints
    """By budget: the evictable jobs that are charged to it, those first that free it most cheaply."""
    roll: Ints
    roll_place: Ints
    roll_length: Ints
    """The jobs on the rolls `NEWCOMERS` and `ABSENT`, and by job where. Kept only while `entangled`."""
    domain_listed: Ints
    domain_listing: int
    cell_stamp: Ints
    cell_toll: Floats
    """What it takes to clear a cell of the marks that bar a displacer."""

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
    toll = _tolls(problem)
    return {
        **_entanglement(problem, toll),
        **vars(changeable),
        **vars(problem.homes),
        "changing": problem.changes_running,
        "any_movable": bool(changeable.job_movable.any()),
        "moved_tier": len(jobs.tiers) - 1 if moves else NONE,
        "move_price": float(problem.resolved.request.options.move_price or 0),
        "wandering": False,
        "restoring": False,
        "refuted": False,
        "job_sole_cause": np.zeros(count, np.bool_),
        "job_toll": toll,
        **{name: np.full(count, NONE) for name in ("job_for", "burden_move", "job_listed", "listed")},
        "job_burden": np.zeros(count),
        "node_barred": np.zeros(problem.tree.node_count, np.bool_),
        **dict.fromkeys(("displacing", "displacer_means", "displacer_rank", "displacer_clock", "listing"), 0),
        **dict.fromkeys(("displacer_cap", "displacer_size"), 0.0),
        "victims": np.zeros(tasks, np.int64),
        "victim_key": np.zeros(tasks),
    }


def _entanglement(problem: Problem, toll: Floats) -> dict[str, object]:
    budgets, markers = problem.budgets, problem.markers
    entangled = problem.changes_running and (markers.marking or len(budgets.budget_left) > 0)
    absent = np.unique(problem.homes.residents) if entangled else ints([])
    absent = absent[~problem.start.placed[absent]]
    roll, place = np.zeros((2, 2, len(toll) * entangled), np.int64)
    roll[ABSENT, : len(absent)], place[ABSENT, absent] = absent, np.arange(len(absent))

    evictable = absent[problem.changeable.job_evictable[absent]]
    shape = problem.shapes.form_shapes[problem.jobs.job_form[evictable]]
    counts = budgets.shape_charges[shape + 1] - budgets.shape_charges[shape]
    payer, charge = np.repeat(evictable, counts), stretches(budgets.shape_charges[shape], counts)
    budget = budgets.charge_budget[charge]
    return {
        "entangled": entangled,
        "budget_newcomers": np.zeros(len(budgets.budget_left), np.int64),
        "payer_start": starts(np.bincount(budget, minlength=len(budgets.budget_left))),
        "payers": payer[np.lexsort((toll[payer] / np.maximum(budgets.charge_amount[charge], 1), budget))],
        "roll": roll,
        "roll_place": place,
        "roll_length": ints([0, len(absent)]),
        "domain_listed": np.zeros(len(problem.tree.parent) * entangled, np.int64),
        "domain_listing": 0,
        "cell_stamp": np.zeros(markers.cell_count * entangled, np.int64),
        "cell_toll": np.zeros(markers.cell_count * entangled),
    }


def _tolls(problem: Problem) -> Floats:
    jobs, evictable = problem.jobs, problem.changeable.job_evictable
    toll = np.zeros(len(evictable))
    if evictable.any():
        ranks, from_lowest = np.unique(problem.homes.job_rank[evictable], return_inverse=True)
        kept = np.array([tier.measures == "kept" for tier in jobs.tiers])[jobs.job_tier]
        loss = (jobs.job_admitted * np.where(kept, 1, _SHARE_IF_FREE))[evictable]
        per_gpu = (np.bincount(from_lowest, loss) / np.bincount(from_lowest, problem.homes.job_size[evictable]))[
            from_lowest
        ]
        toll[evictable] = loss / per_gpu * _PER_RANK ** (from_lowest * min(1, _RANKS_TOLD_APART / len(ranks)))
    return toll
