"""From a posted body to its reply. Only workers parse bodies, so the event loop stays free to answer probes."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request
from starlette.types import Receive

from placement.api.bodies import HUNG_UP, HungUpError, Intake
from placement.api.errands import Errand
from placement.api.lanes import Lanes
from placement.api.logs import Visit, trace
from placement.api.messages import Route
from placement.api.metrics import Metrics
from placement.api.problems import REPORT_IT, RETRY_SOON, Reply, StatusError, refuse
from placement.api.processes import Pool, Worker
from placement.api.recording import Recorder
from placement.api.settings import Settings
from placement.models.errors import InputError

_WORTH_REPLAYING = (200, 500, 504)


class Service:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.metrics = Metrics()
        self._intake = Intake(settings)
        self._lanes = Lanes[Worker](settings.concurrency, settings.max_queue)
        self._pool = Pool(settings, self._lanes, self.metrics)
        self._recorder = settings.record and Recorder(settings.record, settings.record_mib, settings.max_body_mib)
        self.metrics.running.set_function(lambda: self._lanes.running)
        self.metrics.waiting.set_function(lambda: self._lanes.waiting)
        self.metrics.held.set_function(lambda: self._intake.held)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._pool.running():
            yield
        if self._recorder:
            self._recorder.close()

    @property
    def unreadiness(self) -> StatusError | None:
        if self._pool.failure or self._lanes.is_open:
            return self._pool.failure
        return StatusError(503, "The solver is still loading", "Ask again shortly", RETRY_SOON)

    async def answer(self, route: Route, http: Request) -> Reply:
        visit = http.scope["visit"]
        try:
            return await self._answer(route, http, visit)
        except StatusError as error:
            return error.reply
        except InputError as error:
            return refuse(error)
        except HungUpError:
            return Reply(HUNG_UP, b"")
        except Exception as error:
            visit.fault = trace(error)
            return StatusError(500, "The service failed", REPORT_IT).reply

    async def _answer(self, route: Route, http: Request, visit: Visit) -> Reply:
        self._lanes.require_room("new")
        with self._intake.holding() as body:
            await self._intake.fill(body, http.headers, http.receive)
            visit.spend("upload", time.monotonic() - visit.arrived)
            async with _while_connected(http.receive):
                reply = await Errand(self._settings, self._pool, self._lanes, route, body, visit).run()
        if self._recorder and route == "solve" and reply.status in _WORTH_REPLAYING:
            self._recorder.record(body, visit.request_id)
        return reply


@asynccontextmanager
async def _while_connected(receive: Receive) -> AsyncIterator[None]:
    """Cancels the block and raises `HungUpError` if the caller leaves. The body must have been read."""

    async def watch() -> None:
        await receive()
        interest.reschedule(0)

    try:
        async with asyncio.timeout(None) as interest:
            watcher = asyncio.create_task(watch())
            try:
                yield
            finally:
                watcher.cancel()
    except TimeoutError:
        raise HungUpError from None
