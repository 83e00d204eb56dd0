"""What every pool does. A task is a function without arguments that can be pickled, and may be run twice."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Self, TypeVar

from placement.models.errors import PlacementError

Result = TypeVar("Result")


class WorkerLostError(PlacementError):
    """A task was given up, because one worker after another died while running it."""

    def __init__(self) -> None:
        super().__init__("Every worker that was given the task died. Look in their output, and at their free memory.")


class Pool:
    """Runs each task at once, in this process. Subclasses have workers, and run a lost worker's task again."""

    in_process = True

    def __init__(self) -> None:
        self._warmed: set[Callable[[], object]] = set()

    @property
    def size(self) -> int:
        """How many tasks run at once."""
        return 1

    def submit(self, task: Callable[[], Result]) -> Future[Result]:
        future = Future[Result]()
        future.set_result(task())
        return future

    def submit_to_each(self, task: Callable[[], Result]) -> list[Future[Result]]:
        return [self.submit(task) for _ in range(self.size)]

    def close(self) -> None:
        """Abandons the tasks that have not finished."""

    def warm(self, load: Callable[[], object]) -> None:
        """Has every worker call `load`, once. A worker that joins later does not, so timed tasks call it too."""
        if load not in self._warmed:
            for future in self.submit_to_each(load):
                future.result()
            self._warmed.add(load)

    def as_finished(self, tasks: Iterable[Callable[[], Result]]) -> Iterator[tuple[int, Future[Result]]]:
        """Each task's number and outcome. Only a few tasks are drawn ahead of the workers, as each may be large."""
        numbers: dict[Future[Result], int] = {}

        def finished(timeout: float | None) -> list[tuple[int, Future[Result]]]:
            return [(numbers.pop(future), future) for future in wait(numbers, timeout, FIRST_COMPLETED).done]

        for number, task in enumerate(tasks):
            numbers[self.submit(task)] = number
            yield from finished(0 if len(numbers) < 2 * self.size else None)
        while numbers:
            yield from finished(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
