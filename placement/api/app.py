"""The routes. Bodies go to msgspec as raw bytes, which is many times faster than FastAPI's own decoding."""

import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import fastapi
import msgspec
from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse

from placement import __version__
from placement.api.examples import CHECK_EXAMPLES, EXPLAIN_EXAMPLES, SCHEDULE_EXAMPLES, SOLVE_EXAMPLES
from placement.api.limits import DEFAULT_MAX_BODY_MIB, require_body_within
from placement.api.openapi import JSON_MEDIA_TYPE, Schemas
from placement.api.problems import handle_errors, status_problem
from placement.api.workers import Workers
from placement.models.answer import Answer, Verdict
from placement.models.explanation import ExplainRequest, Explanation
from placement.models.request import CheckRequest, Request

_BODY_PROBLEMS = (400, 413, 422, 500)


class Health(msgspec.Struct):
    """The service is well."""

    status: str
    version: str


def create_app(*, concurrency: int | None = None, max_body_mib: int = DEFAULT_MAX_BODY_MIB) -> FastAPI:
    """The service as an ASGI application. `concurrency` is how many solves run at once: by default, one a core."""
    workers = Workers(concurrency or os.cpu_count() or 1)
    schemas = Schemas()
    healthy = msgspec.json.encode(Health("ok", __version__))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        workers.start()
        yield
        workers.stop()

    app = FastAPI(
        title="placement",
        summary="Decides where deep-learning jobs run on a GPU cluster.",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        default_response_class=Response,
        generate_unique_id_function=lambda route: route.name,
    )
    handle_errors(app)

    @app.post(
        "/v1/solve",
        openapi_extra=schemas.body(Request, SOLVE_EXAMPLES),
        responses=schemas.responses(Answer, *_BODY_PROBLEMS),
    )
    async def solve(http: fastapi.Request) -> Response:
        """Place the waiting jobs now. A job that cannot run is listed in `unplaced`, and is no error."""
        arrived = time.monotonic()
        return _json(await workers.solve(await _read_body(http, max_body_mib), arrived))

    @app.post(
        "/v1/check",
        openapi_extra=schemas.body(CheckRequest, CHECK_EXAMPLES),
        responses=schemas.responses(Verdict, *_BODY_PROBLEMS),
    )
    async def check(http: fastapi.Request) -> Response:
        """Check and score anyone's answer. One that breaks a rule gets status 200 with `valid` false."""
        return _json(await workers.check(await _read_body(http, max_body_mib)))

    @app.post(
        "/v1/explain",
        openapi_extra=schemas.body(ExplainRequest, EXPLAIN_EXAMPLES),
        responses=schemas.responses(Explanation, *_BODY_PROBLEMS),
    )
    async def explain(http: fastapi.Request) -> Response:
        """Say why one job waits, and which changes would start it. The request's time limit covers all the solves."""
        arrived = time.monotonic()
        return _json(await workers.explain(await _read_body(http, max_body_mib), arrived))

    @app.post(
        "/v1/schedule",
        openapi_extra=schemas.body(Request, SCHEDULE_EXAMPLES),
        responses=schemas.responses(Answer, *_BODY_PROBLEMS),
    )
    async def schedule(http: fastapi.Request) -> Response:
        """Plan when and where every job runs. Each needs `steps` or `duration_s`."""
        arrived = time.monotonic()
        return _json(await workers.schedule(await _read_body(http, max_body_mib), arrived))

    @app.get("/healthz", responses=schemas.responses(Health))
    async def health() -> Response:
        """Answers as soon as the process listens."""
        return _json(healthy)

    @app.get("/readyz", responses=schemas.responses(Health, 503))
    async def readiness() -> Response:
        """Succeeds once the solver is loaded."""
        if not workers.warmed_at.done():
            return status_problem(503, "The solver is still loading", "Ask again shortly", {"Retry-After": "1"})
        if workers.warmed_at.exception():
            return status_problem(503, "The solver could not be loaded", "See the service's log")
        return _json(healthy)

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

    # FastAPI keeps the document that it makes here, and serves that.
    app.openapi()["components"] = {"schemas": schemas.components}
    return app


def _json(body: bytes) -> Response:
    return Response(body, media_type=JSON_MEDIA_TYPE)


async def _read_body(http: fastapi.Request, limit_mib: int) -> bytes:
    # Starlette's own limiter replies in plain text, whatever the error handlers say.
    require_body_within(limit_mib, int(http.headers.get("content-length", 0)))
    chunks, size = [], 0
    async for chunk in http.stream():
        size += len(chunk)
        require_body_within(limit_mib, size)
        chunks.append(chunk)
    return b"".join(chunks)
