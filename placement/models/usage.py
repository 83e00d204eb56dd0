"""What a job counts for against quotas and limits, by resource and by GPU model."""

from collections import Counter
from collections.abc import Iterable

from placement.models.resolved import GPU, LOST, MODEL_PREFIX, Amounts, Fleet, Gang, Resolved


def usage_on_models(gang: Gang, models: Iterable[str]) -> Amounts:
    """Over the tasks that are not held, with all its GPUs counted under each of these models."""
    usage: Amounts = {}
    for role in gang.roles:
        for name, amount in role.amounts.items() if role.open_count else ():
            usage[name] = usage.get(name, 0) + role.open_count * amount
    if GPU in usage:
        usage.update((MODEL_PREFIX + model, usage[GPU]) for model in models)
    return usage


def usage_on_nodes(gang: Gang, fleet: Fleet, nodes: Iterable[int]) -> Amounts:
    """`nodes` has the node of each task, role by role in rank order. Any beyond the gang's tasks are ignored."""
    usage: Amounts = {}
    for role, node in zip((each for each in gang.roles for _ in range(each.count)), nodes, strict=False):
        if node == LOST:
            continue
        for name, amount in role.amounts.items():
            usage[name] = usage.get(name, 0) + amount
        if GPU in role.amounts:
            key = MODEL_PREFIX + fleet.models[node]
            usage[key] = usage.get(key, 0) + role.amounts[GPU]
    return usage


def limited_usage(resolved: Resolved, placed: Iterable[tuple[int, Iterable[int]]]) -> Counter[tuple[int, str]]:
    """By queue and key of its `limit`: what some jobs take, each given as its index and its tasks' nodes."""
    queues, taken = resolved.queues, Counter[tuple[int, str]]()
    for job, nodes in placed:
        if limiting := queues.limiting(job):
            usage = usage_on_nodes(resolved.gangs[resolved.gang_of[job]], resolved.fleet, nodes)
            for queue in limiting:
                for key in queues.shares[queue].limit:
                    taken[queue, key] += usage.get(key, 0)
    return taken
