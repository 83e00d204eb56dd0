"""A task that runs already keeps its devices."""

from collections.abc import Iterator
from functools import cache, partial

from placement.models.answer import Violation
from placement.models.checker.arrays import where
from placement.models.checker.layout import Layout
from placement.models.checker.roster import AnyTask
from placement.models.holding import running_devices
from placement.models.tenancy import running_starts
from placement.models.wording import show


def changed_devices(layout: Layout, tasks: list[AnyTask]) -> Iterator[Violation]:
    devices_of = cache(partial(running_devices, layout.resolved))
    starts_of = cache(partial(running_starts, layout.resolved))
    for number in where(layout.is_held):
        task = tasks[number]
        job = layout.jobs[layout.job_of_task[number]]
        devices, start = devices_of(job)[task.role, task.rank], starts_of(job).get((task.role, task.rank))
        if task.gpus and sorted(task.gpus) != sorted(devices):
            yield layout.task_violation("held", number, f"runs on devices {show(devices)}, and must keep them")
        elif task.mig_start not in (None, start):
            yield layout.task_violation("held", number, f"runs at slot {start}, and must keep it")
