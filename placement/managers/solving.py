"""Gets a round's answer, whatever one job's faults, and knows how long none has come."""

import re
import time
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from placement.models.answer import Answer, Reservation
from placement.models.errors import InputError, PlacementError
from placement.models.request import Request

_JOB_PATH = re.compile(r"jobs\[(\d+)\]\.?(.*)", re.DOTALL)


class Decision(NamedTuple):
    request: Request
    """As it was solved, without the rejected jobs."""
    answer: Answer
    rejected: dict[str, str]
    """By malformed job: what is wrong with it."""


class Solver:
    """Wraps `placement.solve` or a client's `solve`, and carries each answer's reservation into the next request."""

    def __init__(self, solve: Callable[[Request], Answer], clock: Callable[[], float] = time.monotonic) -> None:
        self._solve, self._clock = solve, clock
        self._down_since: float | None = None
        self._reserved: list[Reservation] = []

    @property
    def down_s(self) -> float:
        """The time since the first of an unbroken run of failures; 0 if the last call was answered."""
        return 0.0 if self._down_since is None else self._clock() - self._down_since

    def decide(self, request: Request) -> Decision:
        """Raises `PlacementError` if there is no answer, even without the malformed jobs."""
        asked = self._clock()
        try:
            decision = self._without_malformed(replace(request, reserved=self._still_reserved(request)))
        except PlacementError:
            self._down_since = asked if self._down_since is None else self._down_since
            raise
        self._down_since, self._reserved = None, decision.answer.reserved
        return decision

    def _still_reserved(self, request: Request) -> list[Reservation]:
        if not self._reserved:
            return []
        jobs, nodes = {job.name for job in request.jobs}, {node.name for node in request.cluster.nodes}
        return [kept for kept in self._reserved if kept.job in jobs and nodes.issuperset(kept.nodes)]

    def _without_malformed(self, request: Request) -> Decision:
        rejected: dict[str, str] = {}
        while True:
            try:
                return Decision(request, self._solve(request), rejected)
            except InputError as error:
                if not (found := _JOB_PATH.fullmatch(error.path)):
                    raise
                index = int(found[1])
                rejected[request.jobs[index].name] = str(InputError(found[2], error.problem, error.remedy))
                request = _without_job(request, index)


def _without_job(request: Request, index: int) -> Request:
    """What a malformed job uses is unknown, so the nodes that it runs on take nothing more."""
    job = request.jobs[index]
    hosts = {task.node for task in job.running}
    nodes = [replace(node, schedulable=False) if node.name in hosts else node for node in request.cluster.nodes]
    return replace(
        request,
        cluster=replace(request.cluster, nodes=nodes),
        jobs=request.jobs[:index] + request.jobs[index + 1 :],
        reserved=[kept for kept in request.reserved if kept.job != job.name],
    )
