"""Lets a caller that may have to kill a solve keep its best answer so far."""

import logging
import time
from collections.abc import Callable
from typing import Protocol

from msgspec.structs import replace

from placement.models.answer import Answer
from placement.models.errors import InternalError

_QUIET_S = 0.05
"""A solve that ends sooner publishes nothing."""
_SEARCH_PER_PUBLICATION = 30
"""So publishing takes about 3% of the time."""

_log = logging.getLogger("placement")


class Supervisor(Protocol):
    """Is told how a solve goes, on the solve's own thread."""

    def grant(self, time_limit_s: float) -> float:
        """The request has been read. Returns the time limit to keep in place of its own."""

    def searching(self, finishing_s: float) -> None:
        """What follows could be left out: with no time, the same request would be answered. That takes a while too."""

    def publish(self, answer: Answer) -> None:
        """A checked answer, at least as good as those before."""


class Publisher:
    """Call it with the best result so far. It publishes new ones, at a rate tied to what one costs."""

    def __init__(self, supervisor: Supervisor, describe: Callable[[], Answer], deadline: float, cost_s: float) -> None:
        self._supervisor, self._describe, self._deadline, self._cost_s = supervisor, describe, deadline, cost_s
        self._since = time.monotonic()
        self._announced = False
        self._published: object = None

    def announce(self) -> None:
        if not self._announced and time.monotonic() < self._deadline:
            self._announced = True
            self._supervisor.searching(self._cost_s)

    def __call__(self, best: object) -> None:
        self.announce()
        now = time.monotonic()
        due = self._since + max(_SEARCH_PER_PUBLICATION * self._cost_s, _QUIET_S)
        if best is self._published or not due < now < self._deadline - 2 * self._cost_s:
            return
        try:
            self._supervisor.publish(replace(self._describe(), stopped_by="time"))
        except InternalError:
            _log.error("The checker refused an interim answer.")
        self._published, self._since = best, time.monotonic()
        self._cost_s = self._since - now
