"""The rules on where a job's ranks lie in the tree."""

from collections.abc import Iterator

import numpy as np

from placement.models.answer import Violation
from placement.models.checker.arrays import integers, where
from placement.models.checker.layout import Layout
from placement.models.checker.ranks import adjacent_stages, split_cliques
from placement.models.wording import show


def misplaced_ranks(layout: Layout, *, contiguous: bool = True) -> Iterator[Violation]:
    """Breaches of `within`, a binding `prefer`, `segments`, `max_per` and contiguous ranks by the jobs that start."""
    for task in where(layout.is_held & (layout.held_on != layout.node_of_task[: layout.new_tasks])):
        node = layout.resolved.fleet.names[layout.held_on[task]]
        yield layout.task_violation("held", task, f"runs on {show(node)}, and must stay there")
    yield from _too_spread(layout)
    yield from _split_segments(layout)
    yield from _too_crowded(layout)
    yield from split_cliques(layout)
    yield from adjacent_stages(layout)
    if contiguous:
        yield from _scattered(layout)


def _too_spread(layout: Layout) -> Iterator[Violation]:
    if all(gang.within is None for gang in layout.gangs):
        return
    within = integers([-1 if gang.within is None else gang.within for gang in layout.gangs])
    level_of_job = within[layout.gang_of_job[: layout.new_jobs]]
    spans = layout.spans[level_of_job, np.arange(layout.new_jobs)]
    for job in where((level_of_job >= 0) & (spans > 1)):
        level = layout.resolved.fleet.levels[level_of_job[job]]
        asked = layout.resolved.request.jobs[layout.jobs[job]]
        together = asked.together is not None and asked.together.level == level
        rule = "within" if asked.within == level else "together" if together else "prefer"
        yield layout.violation(rule, job, f"it must lie in one {level} and spans {spans[job]}")


def _split_segments(layout: Layout) -> Iterator[Violation]:
    for depth in range(max([len(role.segments) for role in layout.roles], default=0)):
        # A segment of one rank holds anywhere.
        rules = np.array([role.segments[depth] if depth < len(role.segments) else (1, 0) for role in layout.roles])
        tasks = np.arange(layout.new_tasks)
        size, level = rules[layout.role_of_task[tasks]].T
        for task in layout.strays(size, layout.domain_of_host[level, layout.host_of_task[tasks]]):
            problem = f"is not in the {layout.resolved.fleet.levels[level[task]]} of its segment of {size[task]}"
            yield layout.task_violation("segments", task, problem)


def _too_crowded(layout: Layout) -> Iterator[Violation]:
    for level in sorted({level for role in layout.roles for level in role.max_per}):
        cells, name = layout.cells[level], layout.resolved.fleet.levels[level]
        most = integers([role.max_per.get(level, role.count) for role in layout.roles])
        role, job = layout.role_of_group[cells.group], layout.job_of_group[cells.group]
        arrivals = np.bincount(cells.of_task[: layout.new_tasks][~layout.is_held], minlength=len(job))
        for cell in where((cells.tasks > most[role]) & (arrivals > 0)):
            message = (
                f"{cells.tasks[cell]} tasks of role {show(layout.roles[role[cell]].name)} share one {name}, "
                f"which may hold {most[role[cell]]}"
            )
            yield layout.violation("max_per", job[cell], message)


def _scattered(layout: Layout) -> Iterator[Violation]:
    if layout.new_tasks == layout.new_jobs:
        return
    for name, cells in zip(layout.resolved.fleet.levels, layout.cells, strict=True):
        for group in dict.fromkeys(cells.group[cells.runs > 1].tolist()):
            job = layout.job_of_group[group]
            role = layout.roles[layout.role_of_group[group]]
            if job < layout.new_jobs and not role.nvlink_unit and not _has_order_of_its_own(layout, job):
                message = f"the ranks of role {show(role.name)} leave a {name} and return"
                yield layout.violation("contiguous", job, message)


def _has_order_of_its_own(layout: Layout, job: int) -> bool:
    profile = layout.resolved.profile_of[layout.jobs[job]]
    return layout.gangs[layout.gang_of_job[job]].holds or (profile >= 0 and layout.resolved.profiles[profile].routed)
