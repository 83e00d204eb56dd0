"""The rules on a job's ranks that are not about the tree alone: NVLink domains, and pipeline stages kept apart."""

from collections.abc import Iterator

import numpy as np

from placement.models.answer import Violation
from placement.models.checker.arrays import where
from placement.models.checker.layout import Layout
from placement.models.wording import show


def split_cliques(layout: Layout) -> Iterator[Violation]:
    """Held ranks that are split already ask nothing more."""
    if not any(role.nvlink_unit for role in layout.roles):
        return
    sizes = np.array([role.nvlink_unit or 1 for role in layout.roles])[layout.role_of_task[: layout.new_tasks]]
    label = layout.resolved.fleet.network.nvlink_label
    for task in layout.strays(sizes, layout.clique_of_task[: layout.new_tasks]):
        problem = f"is not in the {show(label)} of its run of {sizes[task]} ranks"
        whole = layout.resolved.request.jobs[layout.jobs[layout.job_of_task[task]]].within == label
        yield layout.task_violation("within" if whole else "segments", task, problem)


def adjacent_stages(layout: Layout) -> Iterator[Violation]:
    """In a role that has held ranks, the rule holds between those and the new ones."""
    if not any(role.stages for role in layout.roles):
        return
    for group in where(layout.job_of_group < layout.new_jobs):
        role, first = layout.roles[layout.role_of_group[group]], layout.first_task[group]
        if role.stages is None:
            continue
        own = slice(first, first + role.count)
        domain, held = layout.domain_of_host[role.stages.level, layout.host_of_task[own]], layout.is_held[own]
        following = role.stages.neighbour(np.arange(role.count), 1)
        judged = held != held[following] if held.any() else True
        for rank in where((domain == domain[following]) & judged):
            problem = f"shares a {layout.resolved.fleet.levels[role.stages.level]} with the next stage"
            yield layout.task_violation("apart", first + rank, f"{problem}, rank {following[rank]}")
