"""The queues' limits as budgets: one for each key of each `limit`, in the request's order."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from placement.models.resolved import Amounts, Resolved
from placement.models.usage import limited_usage, usage_on_models, usage_on_nodes
from placement.problem.arrays import Bools, Ints
from placement.problem.budgets import Budgets, compile_budgets
from placement.problem.eligibility import ANY_MODEL
from placement.problem.nodes import Nodes
from placement.problem.shapes import Shapes


def limits_of(resolved: Resolved) -> list[tuple[int, str]]:
    """By budget: its queue and key."""
    return [(queue, key) for queue, share in enumerate(resolved.queues.shares) for key in share.limit]


def limit_traits(resolved: Resolved, changeable: Bools) -> tuple[Ints, Bools]:
    """By job: a number shared only by jobs that are charged alike, and whether its charges depend on the GPU model."""
    queues, count = resolved.queues, len(resolved.gang_of)
    alike, by_model, numbers = np.full(count, -1, np.int64), np.zeros(count, np.bool_), dict[object, int]()
    for job in queues.queue_of:
        if limiting := queues.limiting(job):
            by_model[job] = queues.limits_models(job) and resolved.gangs[resolved.gang_of[job]].gpus > 0
            at_home = _usage_at_home(resolved, job) if by_model[job] and changeable[job] else {}
            alike[job] = numbers.setdefault((limiting[0], *at_home.items()), len(numbers))
    return alike, by_model


def _usage_at_home(resolved: Resolved, job: int) -> Amounts:
    return usage_on_nodes(resolved.gangs[resolved.gang_of[job]], resolved.fleet, resolved.load.nodes[job])


def compile_limits(resolved: Resolved, nodes: Nodes, shapes: Shapes, example: Ints, changeable: Bools) -> Budgets:
    """`example` has a job of each form."""
    queues, limits = resolved.queues, limits_of(resolved)
    if not limits:
        return compile_budgets([], [], len(shapes.shape_form))
    number = {limit: budget for budget, limit in enumerate(limits)}
    charges = []
    for shape, (job, model) in enumerate(zip(example[shapes.shape_form].tolist(), shapes.shape_model, strict=True)):
        gang = shapes.gangs[shapes.shape_form[shape]]
        usage = Counter(usage_on_models(gang, [nodes.models[model]] * int(model != ANY_MODEL)))
        if shapes.shape_stays[shape]:
            usage = Counter(_usage_at_home(resolved, job))
        elif gang.lent:
            role = gang.roles[-1]
            retaken = role.held[gang.lent.start : role.count]
            usage.update(usage_on_nodes(replace(gang, roles=[role]), resolved.fleet, retaken))
        for queue in queues.limiting(job):
            charges += [(shape, number[queue, key], usage[key]) for key in queues.shares[queue].limit if key in usage]
    taken = limited_usage(resolved, (each for each in resolved.load.hosts.items() if not changeable[each[0]]))
    left = [max(queues.shares[queue].limit[key] - taken[queue, key], 0) for queue, key in limits]
    return compile_budgets(left, charges, len(shapes.shape_form))
