"""A round's decision in words."""

from collections.abc import Callable, Iterable
from itertools import groupby

from placement.managers.solving import Decision
from placement.models.answer import Allocation


def plan_lines(decision: Decision) -> list[str]:
    """One line for each job that starts, is evicted, waits or is malformed."""
    answer = decision.answer
    return [
        *(f"start {allocation.job} on {_nodes(allocation)}" for allocation in answer.allocations),
        *(f"evict {victim['job']} for {victim['for']}" for victim in answer.preempted),
        *(f"wait  {job.job} ({job.reason}): {job.message}" for job in answer.unplaced),
        *(f"skip  {job}: {problem}" for job, problem in decision.rejected.items()),
    ]


def _nodes(allocation: Allocation) -> str:
    """In rank order."""
    runs = [(node, len(list(tasks))) for node, tasks in groupby(task.node for task in allocation.tasks)]
    return ", ".join(node if count == 1 else f"{node} x{count}" for node, count in runs)


class News:
    """Says only what the round before did not, so that a job that waits for a day takes one line."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._said: dict[str, None] = {}

    def tell(self, lines: Iterable[str]) -> None:
        """Takes all of one round's lines."""
        earlier, self._said = self._said, dict.fromkeys(lines)
        for line in self._said:
            if line not in earlier:
                self._say(line)
