"""A solver's result."""

from dataclasses import dataclass

from placement.problem.arrays import Bools, Ints

NONE = -1
SLOT_SHIFT = 32
DEVICE_BITS = (1 << SLOT_SHIFT) - 1


def device_of(seat: Ints) -> Ints:
    """Without the slots of MIG instances. No entry may be `NONE`."""
    return seat & DEVICE_BITS


@dataclass(frozen=True)
class Assignment:
    """Where the jobs run, those already running included. A role's tasks must be contiguous in every domain."""

    job_shape: Ints
    """`NONE` for a job left waiting; its tasks' entries then mean nothing."""
    task_node: Ints
    task_device: Ints
    """The device that holds a fraction, else `NONE`. Whole GPUs are alike, so they are numbered only in the answer.

    A MIG instance has its first slot in the bits from `SLOT_SHIFT` up.
    """
    job_for: Ints | None = None
    """By evicted job: the one that it leaves for. Only a vetted assignment has it."""

    @property
    def placed(self) -> Bools:
        return self.job_shape >= 0

    def copy(self) -> "Assignment":
        return Assignment(self.job_shape.copy(), self.task_node.copy(), self.task_device.copy(), self.job_for)
