"""The order of a job's pieces, as in SYNDICATE: pieces that share no link run together, the most urgent first."""

import heapq
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from placement.models.plans.graphs import successors
from placement.planning.effort import Effort
from placement.planning.fabric.traffic import Traffic
from placement.problem.arrays import Floats, floats
from placement.solvers.budget import Budget

GAIN = 1 - 1e-9
"""Anything closer is a tie."""
_PATIENCE = 30


class Order(NamedTuple):
    time: float
    starts: list[float]


class Contest:
    """Pieces that compete for links and for servers' GPUs."""

    def __init__(self, traffic: Traffic, busy: Floats) -> None:
        """`busy` is by bundle and resource. A piece holds those of its bundle for as long as the busiest needs."""
        self.work = np.zeros((len(traffic.pieces), busy.shape[1] + traffic.servers))
        for row, piece in zip(self.work, traffic.pieces, strict=True):
            if piece.bundle is None:
                row[busy.shape[1] + piece.servers] = piece.amount
            else:
                row[: busy.shape[1]] = piece.amount * busy[piece.bundle]
        self.durations: list[float] = self.work.max(axis=1).tolist()
        self._before = [piece.before for piece in traffic.pieces]
        self._later = successors(self._before)
        self._heads = self._longest(self._before, range(len(self.work)))
        self._tails = self._longest(self._later, range(len(self.work))[::-1])
        self._listed = [piece.step for piece in traffic.pieces]

    @cached_property
    def _masks(self) -> list[int]:
        return [int.from_bytes(row.tobytes()) for row in np.packbits(self.work > 0, axis=1)]

    def bound(self, *, exclusive: bool) -> float:
        """The longest chain, or for a resource the work of the pieces that come late, and the least that follows it.

        Unless `exclusive`, a piece is charged only its own work on a resource, and not its whole duration.
        """
        piece, resource = np.nonzero(self.work)
        work = floats(self.durations)[piece] if exclusive else self.work[piece, resource]
        heads, tails = floats(self._heads), floats(self._tails)
        bound = (heads + self.durations + tails).max()
        for first, last in (heads, tails), (tails, heads):
            order = np.lexsort((-first[piece], resource))
            user, used, done = piece[order], resource[order], work[order].cumsum()
            done -= (done - work[order])[np.searchsorted(used, used)]
            # Each resource's ranks lie below those of the one before, so one running minimum serves them all.
            values, rank = np.unique(last, return_inverse=True)
            follows = values[np.minimum.accumulate(rank[user] - used * len(values)) % len(values)]
            bound = max(bound, (first[user] + done + follows).max())
        return float(bound)

    def as_listed(self) -> Order:
        return self._dispatch([-step for step in self._listed], self._before, self._later)

    def quick(self) -> Order:
        return min(self._there_and_back(floats(self._tails) + self.durations), self.as_listed())

    def improved(self, best: Order, enough: float, dice: np.random.Generator, budget: Budget) -> Order:
        failures = 0
        while failures < _PATIENCE and best.time * GAIN > enough and not budget.exhausted():
            blur = dice.normal(0, best.time * 0.2 * dice.random() ** 2, len(best.starts))
            found = self._there_and_back(blur - best.starts)
            failures = 0 if found.time < best.time * GAIN else failures + 1
            best = found if found.time <= best.time else best
        return best

    def _there_and_back(self, urgency: Floats) -> Order:
        """Ordering backwards in time, by when each piece ended, finds waits that pay. A greedy order never waits."""
        first = self._dispatch(urgency.tolist(), self._before, self._later)
        back = self._dispatch((floats(first.starts) + self.durations).tolist(), self._later, self._before)
        ends = floats(back.starts) + self.durations
        mirrored = Order(back.time, (back.time - ends).tolist())
        return min(
            first, self._dispatch(ends.tolist(), self._before, self._later), mirrored, key=lambda each: each.time
        )

    def _dispatch(self, urgency: Sequence[float], before: list[list[int]], later: list[list[int]]) -> Order:
        masks, waiting, starts = self._masks, [len(each) for each in before], [0.0] * len(before)
        ready, now, held = [piece for piece, count in enumerate(waiting) if not count], 0.0, 0
        running: list[tuple[float, int]] = []
        while ready or running:
            ready.sort(key=urgency.__getitem__, reverse=True)
            blocked = []
            for piece in ready:
                if masks[piece] & held:
                    blocked.append(piece)
                else:
                    starts[piece], held = now, held | masks[piece]
                    heapq.heappush(running, (now + self.durations[piece], piece))
            ready, now = blocked, running[0][0]
            while running and running[0][0] <= now:
                done = heapq.heappop(running)[1]
                held ^= masks[done]
                for piece in later[done]:
                    waiting[piece] -= 1
                    if not waiting[piece]:
                        ready.append(piece)
        return Order(now, starts)

    def better_than(self, limit: float, effort: Effort) -> Order | None:
        """Some order that takes less, or None if there is none. Tries each in which no piece could start sooner."""
        durations, masks, count = self.durations, self._masks, len(self.durations)
        users = {tuple(np.flatnonzero(column).tolist()) for column in self.work.T}
        starts: dict[int, float] = {}

        def extend(earliest: list[float], last: tuple[float, int]) -> bool:
            effort.spend(count)
            left = [piece for piece in range(count) if piece not in starts]
            for sharing in users:
                if queue := [piece for piece in sharing if piece not in starts]:
                    first = max(min(earliest[piece] for piece in queue), last[0])
                    rest = sum(durations[piece] for piece in queue) + min(self._tails[piece] for piece in queue)
                    if first + rest >= limit * GAIN:
                        return False
            ready = [piece for piece in left if all(other in starts for other in self._before[piece])]
            soonest = min((earliest[piece] + durations[piece] for piece in ready), default=0)
            for piece in sorted(ready, key=lambda piece: -self._tails[piece]):
                start, finish = earliest[piece], earliest[piece] + durations[piece]
                if (start, piece) > last and start <= soonest and finish + self._tails[piece] < limit * GAIN:
                    starts[piece], after = start, earliest.copy()
                    for other in left:
                        if masks[other] & masks[piece] or other in self._later[piece]:
                            after[other] = max(after[other], finish)
                    if extend(after, (start, piece)):
                        return True
                    del starts[piece]
            return not left

        if not extend([0.0] * count, (0.0, -1)):
            return None
        return Order(max(starts[at] + durations[at] for at in starts), [starts[at] for at in range(count)])

    def _longest(self, neighbours: list[list[int]], pieces: range) -> list[float]:
        lengths = [0.0] * len(neighbours)
        for piece in pieces:
            lengths[piece] = max((lengths[other] + self.durations[other] for other in neighbours[piece]), default=0.0)
        return lengths
