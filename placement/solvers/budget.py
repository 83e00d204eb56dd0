"""The time and the moves that a solver may spend."""

import math
import time
from dataclasses import dataclass, field

from placement.models.answer import StoppedBy


@dataclass
class _Spending:
    moves: int = 0
    limit_met: StoppedBy | None = None


@dataclass(frozen=True)
class Budget:
    """Remembers whether the clock ever cut or hurried the work, since only then can two runs differ."""

    deadline: float
    """On `time.monotonic`."""
    last_move: float = math.inf
    _spending: _Spending = field(default_factory=_Spending)

    @property
    def seconds(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)

    @property
    def moves(self) -> float:
        return self.last_move - self._spending.moves

    @property
    def limit_met(self) -> StoppedBy | None:
        return self._spending.limit_met

    def share(self, fraction: float) -> "Budget":
        """Part of what is left. Spending it spends this budget too."""
        last_move = self._spending.moves + fraction * self.moves
        return Budget(time.monotonic() + fraction * self.seconds, last_move, self._spending)

    def spend(self, moves: int) -> None:
        self._spending.moves += moves

    def note_hurried(self) -> None:
        self._spending.limit_met = "time"

    def exhausted(self) -> bool:
        """Ask only when there is work that would be done otherwise."""
        if self.moves < 1:
            self._spending.limit_met = self._spending.limit_met or "iterations"
            return True
        if self.seconds == 0:
            self.note_hurried()
            return True
        return False
