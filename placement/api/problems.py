"""Turns every error into an RFC 9457 response."""

import logging
import math
import reprlib
from collections.abc import Mapping
from http import HTTPStatus
from itertools import islice

import msgspec
from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from placement.client.problems import PROBLEM_MEDIA_TYPE, REFUSALS, ProblemDetails, Refusal
from placement.models.errors import InputError, InternalError

_MOST_LETTERS = 2000
_MOST_ITEMS = 10
_MOST_DEPTH = 2
_REPORT_IT = "Report this with the request; the service's log has the details"

_log = logging.getLogger("placement")


def handle_errors(app: FastAPI) -> None:
    """Make `app` answer every error with a problem body."""

    @app.exception_handler(InputError)
    async def bad_input(_: Request, error: InputError) -> Response:
        return _respond(next(refusal for kind, refusal in REFUSALS.items() if isinstance(error, kind)), error)

    @app.exception_handler(HTTPException)
    async def no_route(request: Request, error: HTTPException) -> Response:
        allowed = (error.headers or {}).get("Allow")
        remedy = f"Use {allowed}" if allowed else "See /docs for the routes"
        problem = f"{request.method} {request.scope['path']} is not served"
        return status_problem(error.status_code, problem, remedy, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def broken_upload(_: Request, error: ClientDisconnect) -> Response:
        return status_problem(400, "The body ended early", "Send it again")

    @app.exception_handler(InternalError)
    async def withheld(_: Request, error: InternalError) -> Response:
        _log.error("An answer was withheld", exc_info=error)
        return status_problem(500, str(error).rstrip("."), _REPORT_IT)

    @app.exception_handler(Exception)
    async def fault(_: Request, error: Exception) -> Response:
        # uvicorn logs the error and then drops the connection, so the caller must not send on it again.
        return status_problem(500, "The service failed", _REPORT_IT, {"Connection": "close"})


def status_problem(status: int, problem: str, remedy: str, headers: Mapping[str, str] | None = None) -> Response:
    """A problem that is about no part of the body, and means no more than its HTTP status."""
    return _respond(Refusal("about:blank", HTTPStatus(status).phrase, status), InputError("", problem, remedy), headers)


def _respond(refusal: Refusal, error: InputError, headers: Mapping[str, str] | None = None) -> Response:
    details = ProblemDetails(
        type=refusal.type,
        title=refusal.title,
        status=refusal.status,
        detail=_text(str(error)),
        path=_text(error.path),
        value=_excerpt(error.value, _MOST_DEPTH),
        problem=_text(error.problem),
        remedy=_text(error.remedy),
    )
    return Response(msgspec.json.encode(details), refusal.status, headers, PROBLEM_MEDIA_TYPE)


def _text(text: str) -> str:
    if len(text) > _MOST_LETTERS:
        text = f"{text[: _MOST_LETTERS // 2]}...{text[-_MOST_LETTERS // 2 :]}"
    return text.encode(errors="backslashreplace").decode()


def _excerpt(value: object, depth: int) -> object:
    """The offending value, cut to a size worth sending back, and as text where JSON cannot hold it."""
    match value:
        case None:
            return None
        case str():
            return _text(value)
        case int() if value.bit_length() < 64:
            return value
        case float() if math.isfinite(value):
            return value
        case list() | tuple() if depth:
            return [_excerpt(item, depth - 1) for item in value[:_MOST_ITEMS]]
        case dict() if depth:
            return {_text(str(key)): _excerpt(item, depth - 1) for key, item in islice(value.items(), _MOST_ITEMS)}
        case _:
            return _text(reprlib.repr(value))
