"""The loop that every manager runs: one round after another, until a signal."""

import logging
import signal
import time
from collections.abc import Callable

from placement.models.errors import PlacementError

log = logging.getLogger("placement.managers")
log.setLevel(logging.INFO)

_NAP_S = 0.02


class ManagerError(PlacementError):
    """The cluster manager could not be reached, or refused a call."""


def run_rounds(
    play: Callable[[], None], *, once: bool, interval_s: float, due: Callable[[], bool] = lambda: False
) -> None:
    """Plays a round every `interval_s`, or as soon as one is `due`. Call it on the main thread.

    SIGINT and SIGTERM let the round finish, so that no gang is left half started. A round that fails is reported and
    the next one tries again; with `once`, its error is raised.
    """
    signals: list[int] = []
    earlier = {
        number: signal.signal(number, lambda received, _: signals.append(received))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        if once:
            return play()
        while not signals:
            succeeded = _attempt(play)
            next_round = time.monotonic() + interval_s
            while not signals and time.monotonic() < next_round and not (succeeded and due()):
                time.sleep(_NAP_S)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _attempt(play: Callable[[], None]) -> bool:
    try:
        play()
    except PlacementError as error:
        log.warning("This round failed, and the next will try again: %r", str(error))
        return False
    return True
