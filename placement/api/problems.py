"""Turns every error into an RFC 9457 reply."""

import math
import reprlib
from collections.abc import Mapping
from http import HTTPStatus
from itertools import islice
from typing import NamedTuple

import msgspec

from placement.client.problems import REFUSALS, ProblemDetails, Refusal
from placement.models.errors import InputError

REPORT_IT = "Report this with the request; the service's log has the details"
RETRY_SOON = {"Retry-After": "1"}

_MOST_LETTERS = 2000
_MOST_ITEMS = 10
_MOST_DEPTH = 2


class Reply(NamedTuple):
    """JSON for status 200, and a problem for any other."""

    status: int
    body: bytes
    headers: Mapping[str, str] | None = None


class StatusError(Exception):
    """A problem that is about no part of the body, and means no more than its HTTP status."""

    def __init__(self, status: int, problem: str, remedy: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(problem)
        refusal = Refusal("about:blank", HTTPStatus(status).phrase, status)
        self.reply = Reply(status, _encode(refusal, InputError("", problem, remedy)), headers)


def busy(status: int, problem: str) -> StatusError:
    """A refusal that the same request may not meet a moment later."""
    return StatusError(status, problem, "Send it again shortly, or give the service more workers", RETRY_SOON)


def refuse(error: InputError) -> Reply:
    """The reply to bad input."""
    refusal = next(refusal for kind, refusal in REFUSALS.items() if isinstance(error, kind))
    return Reply(refusal.status, _encode(refusal, error))


def _encode(refusal: Refusal, error: InputError) -> bytes:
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
    return msgspec.json.encode(details)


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
