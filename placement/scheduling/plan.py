"""One call of `schedule` in progress."""

from collections.abc import Callable

from placement.models.ledger import Ledger
from placement.models.timed import Timed
from placement.scheduling.bounds import Relaxation
from placement.scheduling.floor import Floor
from placement.scheduling.timetable import Timetable

_CLOSE_ENOUGH = 0.00005


class Plan:
    """Schedulers `offer` timetables and `prove` bounds on the second entry of `Timetable.loss`."""

    def __init__(self, timed: Timed) -> None:
        self.timed, self.options = timed, timed.request.options
        self.floor = Floor(timed)
        """With every job's ladder of sizes. A method may make a floor of its own instead."""
        self.relaxation = Relaxation(self.floor)
        self.best: Timetable | None = None
        self.after_offer: Callable[[Timetable], None] | None = None
        """Is given `best`."""
        self.warnings = list(timed.present.warnings)
        self.ledger: Ledger | None = None
        """From `pd_ors`, where it was asked for by name."""
        self._proved = -float("inf")

    def offer(self, table: Timetable) -> bool:
        """Keeps it if it is the best so far."""
        if better := self.best is None or table.loss < self.best.loss:
            self.best = table
        if self.after_offer and self.best:
            self.after_offer(self.best)
        return better

    def prove(self, least_loss: float) -> None:
        """It must hold for every valid schedule, not only for those of a method's own model."""
        self._proved = max(self._proved, least_loss)

    @property
    def least_loss(self) -> float:
        """Where every job must finish, for the schedules in which each does that could."""
        return max(self._proved, self._pooled)

    @property
    def is_proved(self) -> bool:
        if self.best is None or (self.timed.objective != "utility" and not self.is_complete):
            return False
        return self.best.loss[1] - self.least_loss <= _CLOSE_ENOUGH * abs(self.least_loss)

    @property
    def is_complete(self) -> bool:
        """Whether every job finishes that has not been ruled out."""
        return self.best is not None and bool((self.best.done == 1)[self.relaxation.possible].all())

    @property
    def _pooled(self) -> float:
        relaxation, objective = self.relaxation, self.timed.objective
        if objective == "utility":
            return -relaxation.utility
        return relaxation.makespan_s if objective == "makespan" else relaxation.mean_completion_s
