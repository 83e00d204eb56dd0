"""Runs solves and checks on threads, so that the event loop stays free to answer probes."""

import asyncio
import gc
import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

import msgspec

from placement.api.examples import SOLVE_EXAMPLES
from placement.models import checker
from placement.models.decoding import read
from placement.models.errors import InputError
from placement.models.explanation import ExplainRequest
from placement.models.request import CheckRequest, Request
from placement.models.resolved import Resolved
from placement.models.resolving import resolve
from placement.models.timed import resolve_timed
from placement.models.wording import placed_under

_log = logging.getLogger("placement")


class Workers:
    """Bytes in, bytes out. At most `concurrency` solves run at once; the others wait with their clocks running."""

    def __init__(self, concurrency: int) -> None:
        self.warmed_at: Future[float] = Future()
        self._solving = ThreadPoolExecutor(concurrency, "solve")
        # Checks are short, and should not queue behind solves.
        self._checking = ThreadPoolExecutor(concurrency, "check")

    def start(self) -> None:
        """Load the solver in the background."""
        threading.Thread(target=self._warm_up, name="warm-up", daemon=True).start()

    def stop(self) -> None:
        """Finish the work in hand."""
        self._solving.shutdown()
        self._checking.shutdown()

    async def solve(self, body: bytes, arrived: float) -> bytes:
        """The answer to a request that arrived at this `time.monotonic()`."""
        return await asyncio.get_running_loop().run_in_executor(self._solving, self._solve, body, arrived)

    async def schedule(self, body: bytes, arrived: float) -> bytes:
        """As `solve`, for a schedule."""
        return await asyncio.get_running_loop().run_in_executor(self._solving, self._schedule, body, arrived)

    async def check(self, body: bytes) -> bytes:
        """The verdict on a request and an answer."""
        return await asyncio.get_running_loop().run_in_executor(self._checking, _check, body)

    async def explain(self, body: bytes, arrived: float) -> bytes:
        """The explanation of one job. It takes a solve's place."""
        return await asyncio.get_running_loop().run_in_executor(self._solving, self._explain, body, arrived)

    def _explain(self, body: bytes, arrived: float) -> bytes:
        asked = read(body, ExplainRequest)
        resolved = _resolve_nested(asked.request)
        started = max(arrived, self.warmed_at.result())
        from placement.engine import explaining

        return msgspec.json.encode(explaining.explain(resolved, asked.job, started=started))

    def _solve(self, body: bytes, arrived: float) -> bytes:
        resolved = resolve(read(body, Request))
        # A request that beats the warm-up waits for it, and still gets its whole time limit.
        started = max(arrived, self.warmed_at.result())
        from placement import engine

        return msgspec.json.encode(engine.solve(resolved, started=started))

    def _schedule(self, body: bytes, arrived: float) -> bytes:
        timed = resolve_timed(read(body, Request))
        started = max(arrived, self.warmed_at.result())
        from placement import scheduling

        return msgspec.json.encode(scheduling.schedule(timed, started=started))

    def _warm_up(self) -> None:
        try:
            _load_solvers()
        except Exception as error:
            _log.exception("The solver could not be loaded")
            self.warmed_at.set_exception(error)
        else:
            self.warmed_at.set_result(time.monotonic())


def _load_solvers() -> None:
    from placement import engine, scheduling
    from placement.solvers.portfolio import SOLVERS

    scheduling.warm_up()
    # Solvers import their libraries on first use, which no caller should have to wait for.
    for solver in SOLVERS:
        engine.solve({**SOLVE_EXAMPLES["network"]["value"], "options": {"solver": solver}})
    # Spares every later full collection a walk over the libraries' objects.
    gc.collect()
    gc.freeze()


def _check(body: bytes) -> bytes:
    pair = read(body, CheckRequest)
    try:
        return msgspec.json.encode(checker.check_either(pair.request, pair.answer))
    except InputError as error:
        raise placed_under("request", error) from None


def _resolve_nested(request: Request) -> Resolved:
    try:
        return resolve(request)
    except InputError as error:
        raise placed_under("request", error) from None
