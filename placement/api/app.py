"""The routes."""

from collections.abc import Callable
from typing import Any

import fastapi
import msgspec
from fastapi import FastAPI, Response
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from placement import __version__
from placement.api.examples import CHECK_EXAMPLES, EXPLAIN_EXAMPLES, SCHEDULE_EXAMPLES, SOLVE_EXAMPLES
from placement.api.gate import DOCS_FILES, OPEN_PATHS, Gate, respond
from placement.api.messages import PlanRoute
from placement.api.openapi import Schemas
from placement.api.page import PAGE_ROUTES, add_page
from placement.api.problems import Reply, StatusError
from placement.api.service import Service
from placement.api.settings import Settings
from placement.models.answer import Answer, Verdict
from placement.models.explanation import ExplainRequest, Explanation
from placement.models.plans import KINDS, PlanKind
from placement.models.request import CheckRequest, Request

_BODY_PROBLEMS = (400, 401, 408, 413, 415, 422, 429, 500, 503, 504)


class Health(msgspec.Struct):
    """The service is well."""

    status: str
    version: str


def create_app(settings: Settings) -> ASGIApp:
    """The service as an ASGI application."""
    service, schemas = Service(settings), Schemas()
    healthy = Reply(200, msgspec.json.encode(Health("ok", __version__)))
    app = FastAPIOffline(
        title="placement",
        summary="Decides where deep-learning jobs run on a GPU cluster.",
        version=__version__,
        lifespan=lambda _: service.running(),
        redoc_url=None,
        static_url=DOCS_FILES,
        swagger_ui_parameters={"validatorUrl": None},
        default_response_class=Response,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _no_route},
    )

    def posted(path: str, body: type, examples: dict[str, Any], reply: type) -> Callable[[Any], object]:
        responses = schemas.responses(reply, *_BODY_PROBLEMS)
        return app.post(path, openapi_extra=schemas.body(body, examples), responses=responses)

    @posted("/v1/solve", Request, SOLVE_EXAMPLES, Answer)
    async def solve(http: fastapi.Request) -> Response:
        """Place the waiting jobs now. A job that cannot run is listed in `unplaced`, and is no error."""
        return respond(await service.answer("solve", http))

    @posted("/v1/check", CheckRequest, CHECK_EXAMPLES, Verdict)
    async def check(http: fastapi.Request) -> Response:
        """Check and score anyone's answer. One that breaks a rule gets status 200 with `valid` false."""
        return respond(await service.answer("check", http))

    @posted("/v1/explain", ExplainRequest, EXPLAIN_EXAMPLES, Explanation)
    async def explain(http: fastapi.Request) -> Response:
        """Say why one job waits, and which changes would start it. The request's time limit covers all the solves."""
        return respond(await service.answer("explain", http))

    @posted("/v1/schedule", Request, SCHEDULE_EXAMPLES, Answer)
    async def schedule(http: fastapi.Request) -> Response:
        """Plan when and where every job runs. Each needs `steps` or `duration_s`."""
        return respond(await service.answer("schedule", http))

    def add_planner(kind: PlanKind) -> None:
        async def plan(http: fastapi.Request) -> Response:
            return respond(await service.answer(PlanRoute(kind.name), http))

        plan.__name__, plan.__doc__ = f"plan_{kind.name}", kind.about
        posted(kind.route, kind.request_type, {kind.name: {"value": kind.example}}, kind.plan_type)(plan)

    for kind in KINDS.values():
        add_planner(kind)

    @app.get("/healthz", responses=schemas.responses(Health))
    async def health() -> Response:
        """Answers as soon as the process listens."""
        return respond(healthy)

    @app.get("/readyz", responses=schemas.responses(Health, 503))
    async def readiness() -> Response:
        """Succeeds once the solver is loaded."""
        return respond(problem.reply if (problem := service.unreadiness) else healthy)

    @app.get("/metrics", responses=schemas.text_responses("The metrics.", 401))
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    add_page(app, service, needs_token=settings.token is not None)
    _complete_document(app, schemas, guarded=settings.token is not None)
    return Gate(_with_short_cut(app), settings, service.metrics, {*app.openapi()["paths"], *PAGE_ROUTES})


def _with_short_cut(app: FastAPI) -> ASGIApp:
    """Hands each POST straight to its function. FastAPI's layers would add nothing to it but time."""
    posts = {each.path: each.endpoint for each in app.routes if isinstance(each, APIRoute) and each.methods == {"POST"}}

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        endpoint = posts.get(scope["path"]) if scope.get("method") == "POST" else None
        handler = await endpoint(fastapi.Request(scope, receive)) if endpoint else app
        await handler(scope, receive, send)

    return route


def _complete_document(app: FastAPI, schemas: Schemas, *, guarded: bool) -> None:
    """FastAPI keeps the document that it makes here, and serves that."""
    document = app.openapi()
    document["components"] = {"schemas": schemas.components}
    if guarded:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for path in document["paths"].keys() - OPEN_PATHS:
            for operation in document["paths"][path].values():
                operation["security"] = [{"token": []}]


async def _no_route(request: fastapi.Request, error: HTTPException) -> Response:
    allowed = (error.headers or {}).get("Allow")
    remedy = f"Use {allowed}" if allowed else "See /docs for the routes"
    problem = f"{request.method} {request.scope['path']} is not served"
    return respond(StatusError(error.status_code, problem, remedy, error.headers).reply)
