"""Runs the application under uvicorn."""

import asyncio
import gc
import logging
import time

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from placement.api.app import create_app
from placement.api.logs import log_as_json
from placement.api.settings import MIB, Settings

# Longer than clients keep an idle connection, so that none sends on one that the service is closing.
_KEEP_ALIVE_S = 120
_MOST_BESIDE_BODY = MIB
_WATCH_EVERY_S = 1

_log = logging.getLogger("placement")


def run(settings: Settings) -> None:
    """Until a signal comes and the requests in hand are answered. Raises `SystemExit` if it cannot listen."""

    class Connection(_BoundedConnection):
        upload_timeout_s = settings.upload_timeout_s

    app = create_app(settings)
    log_as_json()
    if settings.token and not (settings.is_loopback or settings.tls_cert):
        _log.warning("Without --tls-cert, the token crosses the network as plain text.")
    gc.freeze()  # a full collection would hold up every request
    uvicorn.run(
        app,
        host=settings.host,
        port=settings.port,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        http=Connection,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
    )


class _BoundedConnection(HttpToolsProtocol):
    """uvicorn waits for ever for a request's headers, for the rest of a refused body and for a reply to be read, and
    it takes headers of any size."""

    upload_timeout_s: float

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._beside_body = 0
        self._receiving = True
        self._since = time.monotonic()
        self._watchdog = self.loop.call_later(_WATCH_EVERY_S, self._watch)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._beside_body += len(data)
        super().data_received(data)
        if self._beside_body > _MOST_BESIDE_BODY:
            self.transport.abort()

    def on_message_begin(self) -> None:
        self._receiving, self._since = True, time.monotonic()
        super().on_message_begin()

    def on_body(self, body: bytes) -> None:
        self._beside_body -= len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._receiving, self._beside_body = False, 0
        super().on_message_complete()

    def _watch(self) -> None:
        now = time.monotonic()
        if self.cycle and not (self.cycle.response_complete or self.flow.write_paused):
            self._since = now  # the application has its own deadlines
        stalled = self._receiving or self.transport.get_write_buffer_size()
        if now - self._since > (self.upload_timeout_s + _WATCH_EVERY_S if stalled else 2 * _KEEP_ALIVE_S):
            self.transport.abort()
        else:
            self._watchdog = self.loop.call_later(_WATCH_EVERY_S, self._watch)
