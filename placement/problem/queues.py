"""The queues' limits as budgets: one for each key of each `limit`, in the request's order."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from placement.models.resolved import Resolved
from placement.models.usage import limited_usage, usage_on_models, usage_on_nodes
from placement.problem.arrays import Bools, Ints
from placement.problem.budgets import Budgets, compile_budgets
from placement.problem.eligibility import ANY_MODEL
from placement.problem.nodes import Nodes
from placement.problem.shapes import Shapes


def limits_of(resolved: Resolved) -> list[tuple[int, str]]:
    """By budget: its queue and key."""
    return [(queue, key) for queue, share in enumerate(resolved.queues.shares) for key in share.limit]


def limit_traits(resolved: Resolved) -> tuple[Ints, Bools]:
    """By job: the nearest queue that limits it, or -1, and whether its charges depend on the GPU model."""
    queues, count = resolved.queues, len(resolved.gang_of)
    nearest, by_model = np.full(count, -1, np.int64), np.zeros(count, np.bool_)
    for job in queues.queue_of:
        if limiting := queues.limiting(job):
            nearest[job] = limiting[0]
            by_model[job] = queues.limits_models(job) and resolved.gangs[resolved.gang_of[job]].gpus > 0
    return nearest, by_model


def compile_limits(resolved: Resolved, nodes: Nodes, shapes: Shapes, example: Ints) -> Budgets:
    """`example` has a job of each form."""
    queues, limits = resolved.queues, limits_of(resolved)
    if not limits:
        return compile_budgets([], [], len(shapes.shape_form))
    number = {limit: budget for budget, limit in enumerate(limits)}
    charges = []
    for shape, (job, model) in enumerate(zip(example[shapes.shape_form].tolist(), shapes.shape_model, strict=True)):
        gang = shapes.gangs[shapes.shape_form[shape]]
        usage = Counter(usage_on_models(gang, [nodes.models[model]] * int(model != ANY_MODEL)))
        if gang.lent:
            role = gang.roles[-1]
            retaken = role.held[gang.lent.start : role.count]
            usage.update(usage_on_nodes(replace(gang, roles=[role]), resolved.fleet, retaken))
        for queue in queues.limiting(job):
            charges += [(shape, number[queue, key], usage[key]) for key in queues.shares[queue].limit if key in usage]
    taken = limited_usage(resolved, resolved.load.hosts.items())
    left = [max(queues.shares[queue].limit[key] - taken[queue, key], 0) for queue, key in limits]
    return compile_budgets(left, charges, len(shapes.shape_form))
