"""Solves changed requests, within one time limit."""

import time

from msgspec.structs import replace

from placement.engine import solve
from placement.engine.explaining.editing import Edits, edited
from placement.models.answer import Answer
from placement.models.errors import InputError
from placement.models.resolved import Resolved
from placement.models.resolving import resolve

_FIRST_SHARE = 0.25
_TRIAL_SHARE = 0.03
_CAUTION = 1.3
"""A trial may take this much longer than any before it."""


class Trials:
    """Each solve uses the request's own options, and a share of its time."""

    def __init__(self, resolved: Resolved, index: int, started: float) -> None:
        self.resolved, self.index = resolved, index
        self.job = resolved.request.jobs[index]
        self.solves = 0
        self.complete = True
        """Whether there was time for every trial so far."""
        self.refused: list[Edits] = []
        """Those tried that do not go with the rest of the request."""
        self._limit_s = resolved.request.options.time_limit_s
        self._deadline = started + self._limit_s
        self._started, self._unchanged_s, self._longest_s = started, 0.0, 0.0

    def unchanged(self) -> Answer:
        """Always completed, however little time is left."""
        answer = self._solve(self.resolved, _FIRST_SHARE)
        self._unchanged_s = time.monotonic() - self._started
        return answer

    def answer(self, edits: Edits) -> Answer | None:
        """None if time is up, or if the edits do not go with the rest of the request."""
        began = time.monotonic()
        if began + _CAUTION * (self._longest_s or self._unchanged_s) >= self._deadline:
            self.complete = False
            return None
        try:
            answer = self._solve(resolve(edited(self.resolved.request, edits)), _TRIAL_SHARE)
        except InputError:
            self.refused.append(edits)
            return None
        self._longest_s = max(self._longest_s, time.monotonic() - began)
        return answer

    def nodes_with(self, edits: Edits) -> list[str]:
        """Where the job starts after the edits: nowhere, if it was not seen to."""
        answer = self.answer(edits)
        return [] if answer is None else self.nodes_in(answer)

    def nodes_in(self, answer: Answer) -> list[str]:
        tasks = (task for each in answer.allocations if each.job == self.job.name for task in each.tasks)
        return list(dict.fromkeys(task.node for task in tasks))

    def _solve(self, resolved: Resolved, share: float) -> Answer:
        seconds = max(min(share * self._limit_s, self._deadline - time.monotonic()), 0.0)
        request = replace(resolved.request, options=replace(resolved.request.options, time_limit_s=seconds))
        self.solves += 1
        return solve(replace(resolved, request=request))
