"""A task that runs already keeps its devices."""

from collections.abc import Iterator
from functools import cache, partial

from placement.models.answer import Violation
from placement.models.checker.arrays import where
from placement.models.checker.layout import Layout
from placement.models.checker.roster import AnyTask
from placement.models.holding import running_devices
from placement.models.wording import show


def changed_devices(layout: Layout, tasks: list[AnyTask]) -> Iterator[Violation]:
    devices_of = cache(partial(running_devices, layout.resolved))
    for number in where(layout.is_held):
        task = tasks[number]
        devices = devices_of(layout.jobs[layout.job_of_task[number]])[task.role, task.rank]
        if task.gpus and sorted(task.gpus) != sorted(devices):
            yield layout.task_violation("held", number, f"runs on devices {show(devices)}, and must keep them")
