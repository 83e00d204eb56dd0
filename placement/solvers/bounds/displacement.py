"""Lower bounds on what must be evicted or moved, for the waiting jobs that are sure to start.

A *slot* is one size of task in one resource. A running job's cost is shared out over what it holds of that resource, so
that each node can be priced alone: first its free room, then the parts of its jobs, cheapest first. No answer pays less
than the cheapest slots, since it must take whole jobs where this takes parts.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from placement.models.resolved import WHOLE
from placement.problem import Problem
from placement.problem.arrays import Bools, Floats, Ints, floats, ints, starts, stretches
from placement.problem.nodes import GPUS, free_by_node
from placement.solvers.bounds.knapsacks import Groups, least_weight, round_down
from placement.solvers.run import Run

_SIZES_TRIED = 4
_MOST_SLOTS_ON_A_NODE = 16
_JOBS_TRIED_ALONE = 3
_SLACK = 1e-9


def prove_displacement(run: Run, tier: int) -> None:
    """Bounds a `kept` or `moved` tier. The tiers before it must have their bounds already."""
    problem, jobs = run.problem, run.problem.jobs
    changeable, running = problem.changeable, run.start_worth.admitted
    # An answer that is better at an unproved tier may be worse at those after it.
    sure = min(int(run.unproved().min(initial=tier)) + 1, tier)
    lost = np.bincount(jobs.job_tier[changeable.either & ~run.best.placed], minlength=len(jobs.tiers))
    # A job whose eviction loses nothing shares its tier with waiting jobs, which could take its place.
    free = changeable.job_evictable & np.array([each.measures != "kept" for each in jobs.tiers])[jobs.job_tier]
    none_lost = (jobs.job_tier < sure) & (lost[jobs.job_tier] == 0) & ~free
    if jobs.tiers[tier].measures == "moved":
        charged, cost = changeable.job_movable & none_lost, problem.homes.job_size
        most = 0.0
    else:
        charged, cost = (jobs.job_tier == tier) & changeable.either, jobs.job_admitted
        most = running[tier] + float(cost[charged].sum())
        charged &= ~changeable.job_movable
    waiting = run.queue[~changeable.either[run.queue] & (jobs.job_tier[run.queue] < sure)]
    if charged.any() and run.best.placed[waiting].any():
        demand = _Demand(run, waiting)
        pinned = changeable.either & ~changeable.job_movable & none_lost
        least = max(_least_costs(problem, demand, charged, pinned, cost), default=0.0)
        run.prove(tier, max(most + float(round_down(-least, cost[charged])), run.value(tier)))


@dataclass(frozen=True)
class _Roles:
    """Those of some jobs' first shapes."""

    owner: Ints
    """Positions among those jobs."""
    part: Ints
    offset: Ints
    amounts: Floats
    """By role and resource, for one task. Fractions of a GPU count at face value."""


def _roles(problem: Problem, jobs: Ints) -> _Roles:
    shapes = problem.shapes
    shape = shapes.form_shapes[problem.jobs.job_form[jobs]]
    counts = np.diff(shapes.shape_roles)[shape]
    roles = stretches(shapes.shape_roles[shape], counts)
    part = shapes.role_part[roles]
    amounts = floats(shapes.part_demand[part])
    amounts[:, GPUS] += shapes.part_share[part] / WHOLE
    return _Roles(np.repeat(np.arange(len(jobs)), counts), part, shapes.role_offset[roles], amounts)


class _Demand:
    """The waiting jobs of the tiers that must admit as much as the best answer does, in order of tier."""

    def __init__(self, run: Run, jobs: Ints) -> None:
        self._problem, self._jobs, self._started = run.problem, jobs, run.best.placed[jobs]
        self._roles = _roles(run.problem, jobs)
        tiers, self._tier = np.unique(run.problem.jobs.job_tier[jobs], return_inverse=True)
        self._tiers, self._admits = Groups(self._tier, len(tiers)), np.bincount(self._tier, self._started) > 0
        every, out = run.problem.jobs, run.queue[~run.best.placed[run.queue]]
        forgone = np.bincount(every.job_tier[out], every.job_admitted[out], len(every.tiers)) + every.second_worth(out)
        self._forgone = forgone[tiers]

    def sizes(self, resource: int) -> list[float]:
        """The largest that a started task asks for."""
        asked = np.unique(self._roles.amounts[self._started[self._roles.owner], resource])
        largest = self._problem.nodes.capacity[:, resource].max()
        sizes: list[float] = asked[(asked > 0) & (asked >= largest / _MOST_SLOTS_ON_A_NODE)][-_SIZES_TRIED:].tolist()
        return sizes

    def needs(self, resource: int, size: float) -> Iterator[tuple[int, int, Bools]]:
        """Slots that must be found in one domain of a level, on some nodes: for all jobs, then for a few alone."""
        problem, roles = self._problem, self._roles
        per_role = np.floor(roles.amounts[:, resource] / size) * problem.shapes.part_count[roles.part]
        slots, worth = floats(np.bincount(roles.owner, per_role)), problem.jobs.job_admitted[self._jobs]
        total = self._tiers.each(least_weight, worth, slots, self._forgone)[self._admits].sum()
        certain = self._admits[self._tier] & (worth > self._forgone[self._tier] * (1 + _SLACK))
        yield int(np.ceil(total * (1 - _SLACK))), 0, self._eligible(self._jobs[slots > 0])
        within = problem.shapes.form_within[problem.jobs.job_form[self._jobs]]
        confined = np.flatnonzero(certain & (within > 0) & (slots > 0))
        for position in confined[np.argsort(-slots[confined])[:_JOBS_TRIED_ALONE]].tolist():
            yield int(slots[position]), within.item(position), self._eligible(self._jobs[[position]])

    def _eligible(self, jobs: Ints) -> Bools:
        """The nodes that any role of these jobs may use, in any shape."""
        shapes, forms = self._problem.shapes, np.unique(self._problem.jobs.job_form[jobs])
        first, end = (shapes.shape_roles[shapes.form_shapes[each]] for each in (forms, forms + 1))
        rows = np.unique(shapes.part_eligible[shapes.role_part[stretches(first, end - first)]])
        bits = np.bitwise_or.reduce(shapes.eligible[rows])
        return np.unpackbits(bits, count=self._problem.tree.node_count, bitorder="little").view(np.bool_)


def _least_costs(problem: Problem, demand: _Demand, charged: Bools, pinned: Bools, cost: Floats) -> Iterator[float]:
    """`charged` jobs make way at their `cost`, `pinned` ones never, and other changeable jobs for nothing."""
    jobs, node_count = np.flatnonzero(charged | pinned), problem.tree.node_count
    roles = _roles(problem, jobs)
    counts = problem.shapes.part_count[roles.part]
    node = problem.homes.home_node[stretches(problem.jobs.task_start[jobs[roles.owner]] + roles.offset, counts)]
    job = np.repeat(jobs[roles.owner], counts)
    for resource, room in enumerate(free_by_node(problem.nodes, problem.room).T):
        if not (sizes := demand.sizes(resource)):
            continue
        held = np.repeat(roles.amounts[:, resource], counts)
        sold = np.flatnonzero(charged[job] & (held > 0))
        price = cost[job[sold]] / np.bincount(job, held)[job[sold]]
        market = _Market(room - np.bincount(node, held, node_count), node[sold], held[sold], price)
        for size in sizes:
            slot_node, slot_price = market.slots(size)
            for needed, level, eligible in demand.needs(resource, size):
                usable = eligible[slot_node]
                yield _cheapest(problem.tree.domain_of[slot_node[usable], level], slot_price[usable], needed)


class _Market:
    """One resource: what is free on each node, and the amounts that are to be had there at a price for each unit."""

    def __init__(self, free: Floats, node: Ints, amount: Floats, price: Floats) -> None:
        order = np.lexsort((price, node))
        self._free, self._on_offer = free, np.bincount(node, amount, len(free))
        self._amounts = np.append(0, np.cumsum(amount[order]))
        self._costs = np.append(0, np.cumsum((amount * price)[order]))
        self._first = self._amounts[starts(np.bincount(node, minlength=len(free)))[:-1]]

    def slots(self, size: float) -> tuple[Ints, Floats]:
        """The node of every slot, and what it adds to the cost of that node's earlier ones."""
        counts = ints(np.maximum((self._free + self._on_offer) / size + _SLACK, 0))
        node = np.repeat(np.arange(len(counts)), counts)
        earlier = np.arange(len(node)) - starts(counts)[node]
        before, after = (
            np.clip(slots * size - self._free[node], 0, self._on_offer[node]) + self._first[node]
            for slots in (earlier, earlier + 1)
        )
        return node, np.interp(after, self._amounts, self._costs) - np.interp(before, self._amounts, self._costs)


def _cheapest(domain: Ints, price: Floats, needed: int) -> float:
    """The least that `needed` slots of one domain cost."""
    totals = np.append(0, np.cumsum(price[np.lexsort((price, domain))]))
    edges = starts(np.bincount(domain))
    first = edges[:-1][np.diff(edges) >= needed]
    return float((totals[first + needed] - totals[first]).min()) if len(first) else 0.0
