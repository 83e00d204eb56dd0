"""Gives whole GPUs their device numbers, once the search is over."""

from placement.models.resolved import WHOLE
from placement.problem.arrays import Bools, Ints
from placement.problem.assignment import DEVICE_BITS, NONE
from placement.solvers.kernel.compiling import entry, leaf
from placement.solvers.kernel.state import State


@leaf
def _is_open(s: State, device: int, second_pass: bool, vacated: Bools) -> bool:
    return bool(s.device_free[device] == WHOLE and vacated[device] == second_pass)


@entry
def number_devices(s: State, tasks: Ints, wanted: Ints, vacated: Bools, passed: Ints, numbers: Ints) -> None:
    """Writes each task's `wanted` devices to `numbers`, lowest first. `passed` is scratch: a zero for each node."""
    written = 0
    for index, task in enumerate(tasks):
        node = s.task_node[task]
        first = s.device_start[node]
        for _ in range(wanted[index]):
            if s.task_device[task] != NONE:
                numbers[written] = (s.task_device[task] & DEVICE_BITS) - first
            else:
                # Two passes: the devices that are free now, and then those that another job has yet to leave.
                count = s.device_start[node + 1] - first
                while not _is_open(s, first + passed[node] % count, passed[node] >= count, vacated):
                    passed[node] += 1
                numbers[written] = passed[node] % count
                passed[node] += 1
            written += 1
