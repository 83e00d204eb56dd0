"""One request's way through the workers, and its deadlines."""

import asyncio
import time

from placement.api import messages
from placement.api.bodies import Body
from placement.api.lanes import Lanes, Line, Turn
from placement.api.logs import Visit
from placement.api.messages import ASSUMED_LIMIT_S, TRIAL_S, Order, Route
from placement.api.metrics import Cause
from placement.api.problems import REPORT_IT, Reply, StatusError, busy, refuse
from placement.api.processes import Pool, Worker
from placement.api.settings import MIB, Settings
from placement.models.errors import TooLargeError

_MOST_FOR_TRIAL = 4 * MIB
_TRIAL_CUTOFF_S = TRIAL_S + 1
"""A trial may be slow to read or to find its first answer."""
_NO_TIME = b'"elapsed_s":0.0'


class Errand:
    def __init__(
        self, settings: Settings, pool: Pool, lanes: Lanes[Worker], route: Route, body: Body, visit: Visit
    ) -> None:
        self._settings, self._pool, self._lanes = settings, pool, lanes
        self._route, self._body, self._visit = route, body, visit
        self._interim: bytes | None = None
        self._worth_waiting_until: float | None = None
        self._can_be_rescued = False

    async def run(self) -> Reply:
        """Cancelling it frees its worker."""
        outcome = await self._attempt("long" if self._body.size > _MOST_FOR_TRIAL else "new")
        if outcome == "long":
            outcome = await self._attempt("long")
        if not isinstance(outcome, Reply) and self._interim is None and self._can_be_rescued:
            outcome = await self._attempt("rescue")
        if isinstance(outcome, Reply):
            return outcome
        if self._interim is None:
            return self._failure(outcome)
        before, _, after = self._interim.rpartition(_NO_TIME)
        return Reply(200, b'%b"elapsed_s":%.6f%b' % (before, time.monotonic() - self._started, after))

    @property
    def _started(self) -> float:
        """A request that beats the loading of the solver still gets its whole time limit."""
        return max(self._visit.arrived, self._lanes.opened_at)

    async def _attempt(self, line: Line) -> Reply | Cause:
        """The reply, or why there is none yet."""
        if failure := self._pool.failure:
            raise failure
        queued = time.monotonic()
        patience_s = self._settings.queue_timeout_s if self._lanes.is_open else None
        if self._worth_waiting_until is not None:
            patience_s = self._worth_waiting_until - queued
        try:
            turn = await self._lanes.take(line, patience_s)
        except TimeoutError:
            if self._interim is None:
                raise busy(503, f"No worker became free within {patience_s:g} s") from None
            return "long"
        finally:
            self._visit.spend("queue", time.monotonic() - queued)

        try:
            return await self._follow(turn)
        except TimeoutError:
            return self._lose(turn, "long" if turn.mode == "trial" else "overran")
        except EOFError:
            return self._lose(turn, "died")
        except BaseException:
            turn.worker.kill("hung_up")
            raise
        finally:
            self._lanes.give_back(turn)

    def _lose(self, turn: Turn[Worker], cause: Cause) -> Cause:
        turn.worker.kill(cause)
        self._visit.lost_worker = cause
        return cause

    async def _follow(self, turn: Turn[Worker]) -> Reply | Cause:
        settings, began = self._settings, time.monotonic()
        turn.worker.send(Order(self._route, turn.mode, self._started, self._body.gzipped), self._body)
        trial = turn.mode == "trial"
        async with asyncio.timeout(_TRIAL_CUTOFF_S if trial else ASSUMED_LIMIT_S + settings.first_answer_s) as cutoff:

            def kill_at(moment: float) -> None:
                moment = min(moment, began + _TRIAL_CUTOFF_S) if trial else moment
                cutoff.reschedule(asyncio.get_running_loop().time() + moment - time.monotonic())

            while True:
                report, body = await turn.worker.receive()
                match report:
                    case messages.Done():
                        self._visit.phases |= report.phases
                        self._visit.summary, self._visit.fault = report.summary, report.fault
                        return Reply(report.status, body)
                    case messages.Searching():
                        self._can_be_rescued = True
                        kill_at(report.due + settings.overrun_s)
                    case messages.Limit():
                        kill_at(began + report.seconds + settings.first_answer_s)
                    case messages.Interim():
                        self._interim, self._visit.summary = body, report.summary
                    case messages.Deferred():
                        self._worth_waiting_until = report.until
                        return "long"
                    case messages.OutOfMemory():
                        return self._lose(turn, "memory")

    def _failure(self, cause: Cause) -> Reply:
        if cause == "memory":
            problem = f"The request needs more than a worker's {self._settings.worker_memory_mib:,} MiB"
            return refuse(TooLargeError("", problem, "Send less, or raise the service's --worker-memory-mib"))
        if cause == "overran":
            problem = f"There was no answer {self._settings.first_answer_s:g} s after the time limit"
            return StatusError(504, problem, "Send less, or raise the service's --first-answer-s").reply
        return StatusError(500, "The worker died", REPORT_IT).reply
