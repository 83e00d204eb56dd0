"""When to send a refused call again."""

import random
import time

import httpx

_BUSY = (429, 503)
_FIRST_PAUSE_S = 0.1
_LONGEST_PAUSE_S = 5.0


class Patience:
    """One call's deadline, over all its tries."""

    def __init__(self, timeout_s: float) -> None:
        self._deadline = time.monotonic() + timeout_s
        self._backoff_s = _FIRST_PAUSE_S

    @property
    def left_s(self) -> float:
        return max(self._deadline - time.monotonic(), 0.001)

    def pause_s(self, response: httpx.Response) -> float | None:
        """None if the response stands: it is not a busy service's, or the pause would pass the deadline."""
        if response.status_code not in _BUSY:
            return None
        asked = response.headers.get("Retry-After", "")
        # The jitter keeps callers that were refused together from returning together.
        pause_s = (float(asked) if asked.isdecimal() else 0.0) + self._backoff_s * random.uniform(0.5, 1.5)
        self._backoff_s = min(2 * self._backoff_s, _LONGEST_PAUSE_S)
        return pause_s if pause_s < self.left_s else None
