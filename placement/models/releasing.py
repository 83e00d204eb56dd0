"""What running tasks would give back if their jobs ended."""

from collections.abc import Iterable, Iterator

from placement.models.resolved import Amounts, Resolved


def held_by(resolved: Resolved, jobs: Iterable[int]) -> Iterator[tuple[int, int, Amounts, list[int]]]:
    """The job, node, amounts and devices of each task. What a node over capacity would get back is unknown: nothing."""
    load, node_named = resolved.load, resolved.fleet.index
    for index in jobs:
        roles = {role.name: role for role in resolved.gangs[resolved.gang_of[index]].roles}
        for position, task in enumerate(resolved.request.jobs[index].running):
            if task.rank >= roles[task.role].count:  # an extra worker that is lent
                continue
            node = node_named.get(task.node)
            if node in load.overfull:
                yield index, node_named[task.node], {}, []
            elif node is not None:
                yield index, node, roles[task.role].amounts, task.gpus or load.assumed.get((index, position), [])
