"""The service's end of its worker processes: starts them, talks to them, kills them and keeps up their number."""

import asyncio
import logging
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import cast

from placement.api import messages
from placement.api.bodies import Body
from placement.api.lanes import Lanes
from placement.api.messages import LENGTHS, Order, Report
from placement.api.metrics import Cause, Metrics
from placement.api.problems import StatusError
from placement.api.settings import Settings

_RELOAD_AFTER_S = 10

_log = logging.getLogger("placement")


class Worker(asyncio.Protocol):
    """One process, and the socket to it. `on_end` is called once, when it dies or is killed."""

    def __init__(self, on_end: "Callable[[Worker, Cause], None]") -> None:
        self.pid: int | None = None
        self.alive = True
        self._on_end = on_end
        self._received = bytearray()
        self._reports = asyncio.Queue[tuple[Report, bytes] | None]()

    def send(self, order: Order, body: Body) -> None:
        if self.alive:
            self._transport.writelines([messages.frame_head(order, body.size), *body.chunks])

    async def receive(self) -> tuple[Report, bytes]:
        """Raises `EOFError` if the process has ended."""
        if (frame := await self._reports.get()) is None:
            raise EOFError
        return frame

    def kill(self, cause: Cause) -> None:
        if self.alive:
            self.alive = False
            if self.pid:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.pid, signal.SIGKILL)
            self._transport.abort()
            self._reports.put_nowait(None)
            self._on_end(self, cause)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.kill("died")

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= LENGTHS.size:
            report_size, body_size = LENGTHS.unpack_from(received)
            middle = LENGTHS.size + report_size
            if len(received) < (end := middle + body_size):
                return
            report = messages.read_report(received[LENGTHS.size : middle])
            self._reports.put_nowait((report, bytes(memoryview(received)[middle:end])))
            del received[:end]
            if isinstance(report, messages.OutOfMemory):
                self.kill("memory")


class Pool:
    """Keeps one worker for each lane."""

    def __init__(self, settings: Settings, lanes: Lanes[Worker], metrics: Metrics) -> None:
        self._settings, self._lanes, self._metrics = settings, lanes, metrics
        self._workers = set[Worker]()
        self._changed = asyncio.Event()
        self._failed = False
        metrics.workers.set_function(lambda: len(self._workers))

    @property
    def failure(self) -> StatusError | None:
        """Why there is no point in waiting for a worker."""
        if self._failed and not self._workers:
            return StatusError(503, "The solver could not be loaded", "See the service's log")
        return None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        keeper = asyncio.create_task(self._keep())
        try:
            yield
        finally:
            keeper.cancel()
            await asyncio.wait([keeper])
            while self._workers:
                self._workers.pop().kill("died")

    async def _keep(self) -> None:
        while True:
            try:
                async with self._fork_server() as (control, ended):
                    while not ended.done():
                        self._changed.clear()
                        while len(self._workers) < self._lanes.count:
                            await self._fork(control)
                        await self._changed.wait()
                _log.error("The fork server died, and is started again.")
            except (OSError, EOFError) as error:
                _log.error("No worker could be started (%r). The next try is in %d s.", error, _RELOAD_AFTER_S)
                self._failed = True
                if failure := self.failure:
                    self._lanes.refuse_all(failure)
                await asyncio.sleep(_RELOAD_AFTER_S)

    @asynccontextmanager
    async def _fork_server(self) -> AsyncIterator[tuple[socket.socket, asyncio.Task[int]]]:
        control, theirs = socket.socketpair()
        arguments = theirs.fileno(), self._settings.worker_memory_mib, self._settings.max_body_mib
        # It must import the very code that this process runs, whatever lies in the working folder.
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONPATH": path}
        environment.pop("PLACEMENT_TOKEN", None)
        with control:
            with theirs:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", "placement.api.worker", *map(str, arguments)),
                    env=environment,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # out of the reach of Ctrl-C
                )
            ended = asyncio.create_task(process.wait())
            ended.add_done_callback(lambda _: self._changed.set())
            try:
                yield control, ended
            finally:
                with suppress(ProcessLookupError):
                    process.kill()
                await ended

    async def _fork(self, control: socket.socket) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            _, worker = await asyncio.get_running_loop().create_unix_connection(lambda: Worker(self._forget), sock=ours)
            socket.send_fds(control, [b"w"], [theirs.fileno()])
        report, _ = await worker.receive()
        if isinstance(report, messages.Ready) and worker.alive:
            worker.pid, self._failed = report.pid, False
            if not self._lanes.is_open:
                _log.info("The solver is loaded.")
            self._workers.add(worker)
            self._lanes.add(worker)

    def _forget(self, worker: Worker, cause: Cause) -> None:
        if worker in self._workers:
            self._workers.remove(worker)
            self._lanes.remove(worker)
            self._metrics.restarts.labels(cause).inc()
            self._changed.set()
            level = logging.INFO if cause in ("hung_up", "long") else logging.WARNING
            _log.log(level, "A worker is replaced.", extra={"fields": {"pid": worker.pid, "cause": cause}})
