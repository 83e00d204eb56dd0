"""A worker: reads one request at a time from its socket, and writes back the reply."""

import gc
import os
import socket
import time
from collections import Counter

import msgspec
from msgspec.structs import replace

from placement import engine, planning, scheduling
from placement.api import messages
from placement.api.bodies import inflate
from placement.api.examples import SOLVE_EXAMPLES
from placement.api.logs import trace
from placement.api.messages import ASSUMED_LIMIT_S, LENGTHS, TRIAL_S, Order, Report, Summary
from placement.api.problems import REPORT_IT, StatusError, refuse
from placement.api.worker.uploads import Upload
from placement.engine import explaining
from placement.models import checker
from placement.models.answer import Answer, Verdict
from placement.models.decoding import read
from placement.models.errors import InputError, InternalError
from placement.models.explanation import ExplainRequest, Explanation
from placement.models.plans.base import Plan
from placement.models.request import CheckRequest, Request
from placement.models.resolving import resolve
from placement.models.wording import placed_under
from placement.solvers.portfolio import SOLVERS
from placement.viewing.view import View

_CUT_SHORT = "The solver overran or failed, and was stopped. This is the best checked answer that remained."
_CROWDED_OUT = f"The service was busy, so this request had only {TRIAL_S} s of a worker's time."
_SOLVE_PER_READING = 10
"""A generous guess at how much longer one of an explanation's solves takes than reading the request."""
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
_EXAMPLE = SOLVE_EXAMPLES["network"]["value"]


def load_solvers() -> None:
    scheduling.warm_up()
    planning.warm_up()
    # Solvers import their libraries on first use, which no caller should have to wait for.
    for solver in SOLVERS:
        engine.solve({**_EXAMPLE, "options": {"solver": solver}})


def serve(service: socket.socket, max_body_mib: int) -> None:
    """Until the service closes the socket."""
    engine.solve({**_EXAMPLE, "options": {"time_limit_s": 0}})  # takes the page faults that follow a fork
    _send(service, messages.Ready(os.getpid()))
    # Collections wait until a reply has left, unless a solve makes a great many objects.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    incoming = service.makefile("rb")
    try:
        while lengths := incoming.read(LENGTHS.size):
            order_size, body_size = LENGTHS.unpack(lengths)
            order = messages.read_order(incoming.read(order_size))
            _Work(service, order).reply(incoming.read(body_size), max_body_mib)
            gc.collect()  # quick, since all that was loaded is frozen
        return
    except MemoryError:
        pass  # Leaving this block frees what the traceback holds.
    _send(service, messages.OutOfMemory())


def _send(service: socket.socket, report: Report, body: bytes = b"") -> None:
    service.sendall(messages.frame_head(report, len(body)) + body)


class _Work:
    """One order. It is the engine's `Supervisor`."""

    def __init__(self, service: socket.socket, order: Order) -> None:
        self._service, self._order = service, order
        self._began = self._read_at = time.monotonic()
        self._asked_s = self._granted_s = 0.0

    def reply(self, body: bytes, max_body_mib: int) -> None:
        try:
            self._conclude(self._result(inflate(body, max_body_mib) if self._order.gzipped else body))
        except InputError as error:
            refusal = refuse(error)
            _send(self._service, messages.Done(refusal.status), refusal.body)
        except (MemoryError, ConnectionError):
            raise
        except Exception as error:
            problem = str(error).rstrip(".") if isinstance(error, InternalError) else "The service failed"
            _send(
                self._service, messages.Done(500, fault=trace(error)), StatusError(500, problem, REPORT_IT).reply.body
            )

    def grant(self, time_limit_s: float) -> float:
        self._read_at = time.monotonic()
        self._asked_s = self._granted_s = time_limit_s
        spent_s = self._read_at - self._order.started
        if self._order.mode == "rescue":
            self._granted_s = 0.0
        elif self._order.mode == "trial" and time_limit_s > spent_s + 2 * TRIAL_S:
            self._granted_s = spent_s + TRIAL_S
        elif time_limit_s > ASSUMED_LIMIT_S:
            _send(self._service, messages.Limit(time_limit_s))
        return self._granted_s

    def searching(self, finishing_s: float) -> None:
        # Killing a worker that is a little late, or only finishing, would lose more than it gains.
        _send(self._service, messages.Searching(self._order.started + 1.05 * self._asked_s + 2 * finishing_s))

    def publish(self, answer: Answer) -> None:
        self._offer(answer, _CUT_SHORT)

    def _offer(self, result: Answer | Explanation | Plan, warning: str) -> None:
        marked = replace(result, warnings=[*result.warnings, warning], elapsed_s=0.0)
        _send(self._service, messages.Interim(_summary(result)), msgspec.json.encode(marked))

    def _result(self, body: bytes) -> Answer | Explanation | Plan | Verdict | View:
        match self._order.route:
            case "solve":
                self._resolved = resolve(read(body, Request))  # kept, so that freeing it does not delay the reply
                return engine.solve(self._resolved, started=self._order.started, supervisor=self)
            case "schedule":
                return scheduling.schedule(body, started=self._order.started, supervisor=self)
            case "explain":
                return self._explain(read(body, ExplainRequest))
            case "check":
                return self._check(read(body, CheckRequest))
            case "answer_file":
                upload = Upload(body)
                answer_to = scheduling.schedule if upload.over_time else engine.solve
                return answer_to(upload.request, started=self._order.started, supervisor=self)
            case "view":
                self.grant(0.0)
                return Upload(body).view()
            case messages.PlanRoute(kind):
                return planning.plan(kind, body, started=self._order.started, grant=self.grant)

    def _explain(self, asked: ExplainRequest) -> Explanation:
        options = replace(asked.request.options, time_limit_s=self.grant(asked.request.options.time_limit_s))
        try:
            resolved = resolve(replace(asked.request, options=options))
        except InputError as error:
            raise placed_under("request", error) from None
        if (now := time.monotonic()) < self._order.started + self._granted_s:
            self.searching(_SOLVE_PER_READING * (now - self._began))
        return explaining.explain(resolved, asked.job, started=self._order.started)

    def _check(self, pair: CheckRequest) -> Verdict:
        self.grant(0.0)
        try:
            return checker.check_either(pair.request, pair.answer)
        except InputError as error:
            raise placed_under("request", error) from None

    def _conclude(self, result: Answer | Explanation | Plan | Verdict | View) -> None:
        solved_at = time.monotonic()
        if self._order.mode == "rescue" and not isinstance(result, Verdict | View):
            result = replace(result, warnings=[*result.warnings, _CUT_SHORT])
            result = replace(result, stopped_by="time") if isinstance(result, Answer) else result
        elif self._granted_s < self._asked_s and not isinstance(result, Verdict | View) and _was_hurried(result):
            self._offer(result, _CROWDED_OUT)
            # A later turn would have less time than this one had.
            _send(self._service, messages.Deferred(self._order.started + self._asked_s - (solved_at - self._began)))
            return
        body = msgspec.json.encode(result)
        phases = {
            "read": self._read_at - self._began,
            "solve": solved_at - self._read_at,
            "encode": time.monotonic() - solved_at,
        }
        _send(self._service, messages.Done(200, phases, _summary(result)), body)


def _was_hurried(result: Answer | Explanation | Plan) -> bool:
    """If not, more time would have given the same result."""
    return not result.complete if isinstance(result, Explanation) else result.stopped_by == "time"


def _summary(result: Answer | Explanation | Plan | Verdict | View) -> Summary | None:
    if not isinstance(result, Answer):
        return None
    return Summary(result.gap, dict(Counter(each.reason for each in result.unplaced)))
