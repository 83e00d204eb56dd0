"""The queue: who gets the next free worker.

There are `concurrency` full lanes and one for trials. While the full ones are taken, each new request gets a moment in
the trial lane, which is all that a short one needs. A long one then waits for a full lane, ahead of the new ones.
"""

import asyncio
import math
import time
from collections import Counter
from typing import Generic, Literal, NamedTuple, TypeVar

from placement.api.messages import Mode
from placement.api.problems import busy

Worker = TypeVar("Worker")
Line = Literal["rescue", "long", "new"]

_STALE_S = 1.0
"""If a new request has waited this long, a later one does better to ask again or elsewhere."""


class Turn(NamedTuple, Generic[Worker]):
    worker: Worker
    mode: Mode


class Lanes(Generic[Worker]):
    def __init__(self, concurrency: int, max_queue: int) -> None:
        self.count = concurrency + 1
        self._concurrency, self._max_queue = concurrency, max_queue
        self._workers = set[Worker]()
        self._idle: list[Worker] = []
        self._running = Counter[Mode]()
        self._lines: dict[Line, dict[asyncio.Future[Turn[Worker]], float]] = {"rescue": {}, "long": {}, "new": {}}
        """In order of precedence, and with the time at which each ticket was drawn."""
        self.opened_at = math.inf
        """When the first worker came."""

    @property
    def is_open(self) -> bool:
        return self.opened_at < math.inf

    @property
    def waiting(self) -> int:
        return sum(map(len, self._lines.values()))

    @property
    def running(self) -> int:
        return self._running.total()

    def add(self, worker: Worker) -> None:
        self.opened_at = min(self.opened_at, time.monotonic())
        self._workers.add(worker)
        self._idle.append(worker)
        self._dispatch()

    def remove(self, worker: Worker) -> None:
        self._workers.remove(worker)
        if worker in self._idle:
            self._idle.remove(worker)

    def require_room(self, line: Line) -> None:
        """Long requests may fill half of the queue, so that there is room for short ones."""
        tickets = self._lines[line]
        if line != "rescue" and (
            self.waiting >= self._max_queue or (line == "long" and 2 * len(tickets) >= self._max_queue)
        ):
            raise busy(429, "The queue is full")
        if (
            line == "new"
            and tickets
            and time.monotonic() > max(next(iter(tickets.values())), self.opened_at) + _STALE_S
        ):
            raise busy(429, f"The queue is over {_STALE_S:g} s behind")

    async def take(self, line: Line, patience_s: float | None) -> Turn[Worker]:
        """Raises `TimeoutError` if patience ends first. The turn must be given back."""
        if mode := self._open_to(line):
            return self._start(mode)
        self.require_room(line)
        ticket = asyncio.Future[Turn[Worker]]()
        self._lines[line][ticket] = time.monotonic()
        try:
            async with asyncio.timeout(patience_s):
                return await ticket
        except BaseException:
            self._lines[line].pop(ticket, None)
            if ticket.done() and not ticket.cancelled() and not ticket.exception():
                self.give_back(ticket.result())
            raise

    def give_back(self, turn: Turn[Worker]) -> None:
        self._running[turn.mode] -= 1
        if turn.worker in self._workers:
            self._idle.append(turn.worker)
        self._dispatch()

    def refuse_all(self, error: Exception) -> None:
        for tickets in self._lines.values():
            for ticket in tickets:
                if not ticket.done():
                    ticket.set_exception(error)

    def _dispatch(self) -> None:
        for line, tickets in self._lines.items():
            while tickets and (mode := self._open_to(line)):
                del tickets[ticket := next(iter(tickets))]
                if not ticket.done():
                    ticket.set_result(self._start(mode))

    def _open_to(self, line: Line) -> Mode | None:
        if not self._idle:
            return None
        if line == "rescue":
            return "rescue"
        if self._running["full"] < self._concurrency:
            return "full"
        return "trial" if line == "new" and not self._running["trial"] else None

    def _start(self, mode: Mode) -> Turn[Worker]:
        self._running[mode] += 1
        return Turn(self._idle.pop(), mode)  # the last one used has the warmest caches
