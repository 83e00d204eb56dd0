"""Keeps exact methods to the sizes that they can finish."""

from placement.solvers.budget import Budget

_LONGEST_WORTH_TRYING_S = 20


def affordable(size: float, per_second: float, budget: Budget) -> bool:
    """Whether to start on a program of this size. If only the time is lacking, the budget records that."""
    if size > per_second * _LONGEST_WORTH_TRYING_S:
        return False
    if size > per_second * max(budget.seconds, 1):
        budget.note_hurried()
        return False
    return not budget.exhausted()


class OutOfEffortError(Exception):
    pass


class Effort:
    """The steps that an enumeration may take."""

    def __init__(self, steps: float, budget: Budget) -> None:
        self._left, self._budget = steps, budget

    def spend(self, steps: int = 1) -> None:
        """Raises `OutOfEffortError`."""
        self._left -= steps
        if self._left < 0 or self._budget.exhausted():
            raise OutOfEffortError
