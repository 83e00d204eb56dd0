"""Gives whole GPUs their device numbers, once the search is over."""

from placement.models.resolved import WHOLE
from placement.problem.arrays import Ints
from placement.problem.assignment import NONE
from placement.solvers.kernel.compiling import entry
from placement.solvers.kernel.state import State


@entry
def number_devices(s: State, tasks: Ints, wanted: Ints, passed: Ints, numbers: Ints) -> None:
    """Writes each task's `wanted` devices to `numbers`, lowest first. `passed` is scratch: a zero for each node."""
    written = 0
    for index, task in enumerate(tasks):
        node = s.task_node[task]
        first = s.device_start[node]
        for _ in range(wanted[index]):
            if s.task_device[task] != NONE:
                numbers[written] = s.task_device[task] - first
            else:
                while s.device_free[first + passed[node]] < WHOLE:
                    passed[node] += 1
                numbers[written] = passed[node]
                passed[node] += 1
            written += 1
