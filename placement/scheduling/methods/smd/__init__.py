"""SMD (Yu et al., INFOCOM 2021): worker and server counts, and admission, on a cluster taken as one pool.

`smd` is the published decomposition. `exact_smd` finds the optimum of a stronger model, which charges a job for what it
uses in place of its owner's cap.
"""

from collections.abc import Callable

import numpy as np

from placement.models.timed import Size
from placement.problem.arrays import Ints, floats, ints
from placement.scheduling.floor import Floor
from placement.scheduling.methods.smd.admission import Bids, best_choice, seeded_choice
from placement.scheduling.methods.smd.applicants import Applicant, Pool
from placement.scheduling.methods.smd.ratios import relaxed_counts, rounded
from placement.scheduling.plan import Plan
from placement.solvers.budget import Budget

Choice = Callable[[Bids, Budget], Ints]

_SHARE_OF_STAGE = 0.6
"""Of the budget that is left. Placing comes after every stage."""
_MOST_COUNTS, _COUNTS_IN_HASTE = 256, 16
"""That the exact form tries for one role."""


def smd(plan: Plan, budget: Budget) -> None:
    pool, random, sizing = Pool(plan), np.random.default_rng(plan.options.seed), budget.share(_SHARE_OF_STAGE)
    _prove_each_alone(plan, pool)
    counts = [rounded(each, relaxed_counts(each, sizing), random)[None] for each in pool.applicants]
    admit(plan, pool, counts, seeded_choice, budget, charging_caps=True)


def exact_smd(plan: Plan, budget: Budget) -> None:
    pool = Pool(plan)
    _prove_each_alone(plan, pool)
    counts, sizing = [], budget.share(_SHARE_OF_STAGE)
    for each in pool.applicants:
        counts.append(each.undominated(_COUNTS_IN_HASTE if sizing.exhausted() else _MOST_COUNTS))
        budget.spend(len(counts[-1]))
    admit(plan, pool, counts, best_choice, budget, charging_caps=False)


def admit(plan: Plan, pool: Pool, counts: list[Ints], choose: Choice, budget: Budget, *, charging_caps: bool) -> None:
    """Offers a timetable in which each applicant has one of its rows of `counts`, or is left out."""
    chosen: list[tuple[Applicant, Ints]] = []
    if pool.applicants:
        offered = list(zip(pool.applicants, counts, strict=True))
        charges = np.concatenate([each.charge(own) if charging_caps else each.use(own) for each, own in offered])
        owner = np.repeat(np.arange(len(counts)), [len(own) for own in counts])
        values, shares = (
            np.concatenate([each.utility(own) for each, own in offered]),
            charges / np.maximum(pool.free, 1),
        )
        if len(worthy := np.flatnonzero((values > 0) & (charges <= pool.free).all(axis=1))):
            bids = Bids(np.unique(owner[worthy], return_inverse=True)[1], values[worthy], shares[worthy])
            won, rows = worthy[choose(bids, budget.share(_SHARE_OF_STAGE))], np.concatenate(counts)
            chosen = [(pool.applicants[owner[bid]], rows[bid]) for bid in won[np.argsort(-values[won], kind="stable")]]
    _place(plan, {each.job: each.size(own) for each, own in chosen}, budget)


def _place(plan: Plan, sizes: dict[int, Size], budget: Budget) -> None:
    """In the order given, at time 0. A job that fits the pool but not the nodes starts as soon as it can."""
    floor = plan.floor
    if sizes:
        floor = Floor(plan.timed, [[sizes[job]] if job in sizes else [] for job in range(len(plan.timed.courses))])
    floor.rewind()
    waiting = ints(list(sizes))
    while True:
        budget.spend(1 + len(waiting))
        waiting = waiting[~floor.start(waiting)]
        if not floor.advance():
            break
    plan.offer(floor.timetable())


def _prove_each_alone(plan: Plan, pool: Pool) -> None:
    """In this model speed depends on size alone, so in no schedule does a job beat its fastest size."""
    plan.prove(-floats([each.utility(each.fastest) for each in pool.applicants]).sum().item() * (1 + 1e-9))
