"""What every request passes first: it gets an id, shows its token, and is counted and logged."""

import hashlib
import hmac
import re
import secrets
import time
from collections.abc import Collection

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from placement.api.logs import Visit
from placement.api.metrics import Metrics
from placement.api.openapi import JSON_MEDIA_TYPE
from placement.api.problems import Reply, StatusError
from placement.api.settings import Settings
from placement.client.problems import PROBLEM_MEDIA_TYPE

DOCS_FILES = "/docs-files"
PLOTTING_LIBRARY = "/page/plotly.js"
OPEN_PATHS = {"/", PLOTTING_LIBRARY, "/healthz", "/readyz", "/docs", "/openapi.json"}
"""Probes and browsers send no token, and these tell nothing about any cluster."""

_SANE_ID = re.compile(rb"[\w.:/+=-]{1,128}")
_NO_ENTRY = StatusError(
    401,
    "The bearer token is missing or wrong",
    "Send the service's token as Authorization: Bearer; commands read PLACEMENT_TOKEN",
    {"WWW-Authenticate": "Bearer"},
).reply


def respond(reply: Reply) -> Response:
    media_type = JSON_MEDIA_TYPE if reply.status == 200 else PROBLEM_MEDIA_TYPE
    return Response(reply.body, reply.status, reply.headers, media_type)


class Gate:
    """ASGI middleware. It leaves the request's `Visit` in the scope."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics, routes: Collection[str]) -> None:
        self._app, self._metrics, self._routes = app, metrics, routes
        self._access_log = settings.access_log
        self._digest = hashlib.sha256(settings.token.encode()).digest() if settings.token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        path, headers = scope["path"], dict(scope["headers"])
        given = headers.get(b"x-request-id", b"")
        request_id = given.decode() if _SANE_ID.fullmatch(given) else secrets.token_hex(8)
        visit = scope["visit"] = Visit(request_id, path if path in self._routes else "other")

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                visit.status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

        app = self._app if self._admits(path, headers.get(b"authorization", b"")) else respond(_NO_ENTRY)
        try:
            await app(scope, receive, send_with_id)
        finally:
            visit.spend("total", time.monotonic() - visit.arrived)
            self._metrics.count(visit)
            visit.log(self._access_log)

    def _admits(self, path: str, authorization: bytes) -> bool:
        if self._digest is None or path in OPEN_PATHS or path.startswith(f"{DOCS_FILES}/"):
            return True
        scheme, _, token = authorization.partition(b" ")
        # Digests have one length, so the time tells nothing of the token's either.
        return scheme.lower() == b"bearer" and hmac.compare_digest(hashlib.sha256(token.strip()).digest(), self._digest)
