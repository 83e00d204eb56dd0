"""The rows that tie jobs together: what a set of nodes has free, and the terms that come before the one bounded."""

from dataclasses import dataclass

import numpy as np

from placement.models.resolved import WHOLE
from placement.problem.arrays import Bools, Floats, floats, stretches
from placement.problem.assignment import NONE
from placement.problem.nodes import GPUS, free_by_node
from placement.solvers.relaxation.options import Options, binding_terms
from placement.solvers.run import Run

_MOST_POOLS = 16
_MOST_BUDGETS = 128
_MOST_TERM_ROWS = 16


@dataclass(frozen=True)
class Rows:
    """Σ usage ≤ limit, over the option that each job takes."""

    usage: Floats
    """By option and row."""
    limit: Floats


def term_rows(run: Run, options: Options, term: int) -> Rows:
    """An answer that counts matches the binding terms, and exceeds no bound."""
    binding = binding_terms(run, term)
    # Of very many tiers, the early ones seldom need a row: all their jobs must start anyway.
    earlier = np.arange(max(binding - _MOST_TERM_ROWS, 0), min(binding + _MOST_TERM_ROWS, term))
    gains = floats([options.gain(each) for each in earlier.tolist()]).reshape(len(earlier), len(options.kind)).T
    start, matched = run.start_worth.terms, earlier[earlier < binding]
    return _that_may_bind(
        options,
        np.hstack((gains, -gains[:, earlier < binding])),
        np.append(run.bounds[earlier] - start[earlier], start[matched] - run.worth.terms[matched]),
    )


def pool_rows(options: Options) -> Rows:
    """A *pool* is the eligible nodes of some role. It must supply every task that cannot go outside it."""
    problem, shapes = options.problem, options.problem.shapes
    option, part = options.roles
    sets, set_of, users = np.unique(shapes.part_eligible[part], return_inverse=True, return_counts=True)
    eligible = shapes.eligible[sets]
    pools = np.vstack((eligible[np.argsort(-users, kind="stable")[:_MOST_POOLS]], np.bitwise_or.reduce(eligible)))
    pools = np.unique(pools.view(f"V{pools.shape[1]}")).view(np.uint8).reshape(-1, pools.shape[1])
    inside: Bools = np.array([~(eligible & ~pool).any(axis=1) for pool in pools]).T

    demand = floats(shapes.part_demand)
    demand[:, GPUS] += shapes.part_share / WHOLE
    demand *= shapes.part_count[:, None]
    usage = np.zeros((len(options.kind), len(pools) * demand.shape[1]))
    by_role = (inside[set_of][:, :, None] * demand[part][:, None, :]).reshape(len(part), -1)
    started, first = np.unique(option, return_index=True)
    usage[started] = np.add.reduceat(by_role, first)
    members = np.unpackbits(pools, axis=1, count=problem.tree.node_count, bitorder="little")
    supply = np.einsum("pn,nr->pr", members, free_by_node(problem.nodes, problem.room))
    return _that_may_bind(options, usage, supply.ravel())


def budget_rows(options: Options) -> Rows:
    """Of the budgets under most pressure."""
    budgets, started = options.problem.budgets, np.flatnonzero(options.shape != NONE)
    counts = np.diff(budgets.shape_charges)[options.shape[started]]
    option, charge = np.repeat(started, counts), stretches(budgets.shape_charges[options.shape[started]], counts)
    budget, amount, left = budgets.charge_budget[charge], floats(budgets.charge_amount[charge]), budgets.budget_left
    asked = np.bincount(budget, amount * options.kind_count[options.kind[option]], len(left))
    order = np.argsort(-asked / np.maximum(left, 1), kind="stable")
    row, limit = np.argsort(order)[budget], floats(left[order[:_MOST_BUDGETS]])
    usage, kept = np.zeros((len(options.kind), len(limit))), row < len(limit)
    usage[option[kept], row[kept]] = amount[kept]
    return _that_may_bind(options, usage, limit)


def _that_may_bind(options: Options, usage: Floats, limit: Floats) -> Rows:
    """Scaled too, so that each row's greatest coefficient is 1."""
    scale = np.abs(usage).max(axis=0)
    kept = (options.most(usage) > limit + 1e-9 * np.abs(limit)) & (scale > 0)
    return Rows(usage[:, kept] / scale[kept], limit[kept] / scale[kept])
