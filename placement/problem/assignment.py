"""A solver's result."""

from dataclasses import dataclass

from placement.problem.arrays import Bools, Ints

NONE = -1


@dataclass(frozen=True)
class Assignment:
    """Where the jobs run, those already running included. A role's tasks must be contiguous in every domain."""

    job_shape: Ints
    """`NONE` for a job left waiting; its tasks' entries then mean nothing."""
    task_node: Ints
    task_device: Ints
    """The device that holds a fraction, else `NONE`. Whole GPUs are alike, so they are numbered only in the answer."""
    job_for: Ints | None = None
    """By evicted job: the one that it leaves for. Only a vetted assignment has it."""

    @property
    def placed(self) -> Bools:
        return self.job_shape >= 0

    def copy(self) -> "Assignment":
        return Assignment(self.job_shape.copy(), self.task_node.copy(), self.task_device.copy(), self.job_for)
