"""What to send and how to read the reply, apart from the sending, which alone differs between the two clients."""

import gzip
import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import httpx
import msgspec

from placement.client.errors import ServerError, ServiceConnectionError, ServiceTimeoutError
from placement.client.problems import REFUSALS, ProblemDetails
from placement.client.retrying import Patience
from placement.models.answer import Answer, Proposal, Verdict
from placement.models.collector import collector_paused
from placement.models.decoding import Source, read
from placement.models.errors import InputError, PlacementError
from placement.models.explanation import ExplainRequest, Explanation
from placement.models.limits import MAX_TIME_LIMIT_S
from placement.models.plans import kind_named
from placement.models.plans.base import Plan
from placement.models.request import CheckRequest, Options, Request
from placement.models.tokens import clean_token
from placement.models.wording import show

Reply = TypeVar("Reply")
Authority = str | os.PathLike[str] | ssl.SSLContext

CONNECT_TIMEOUT_S = 5.0
GRACE_S = 60.0
"""Allowed on top of a time limit. It covers a service that is still compiling its kernels."""
_OVERRUN = 1.1
_WORTH_COMPRESSING = 2**16


class _TimeLimit(msgspec.Struct, frozen=True):
    time_limit_s: float = Options().time_limit_s


class _Timed(msgspec.Struct):
    """Of a request, only what the client needs."""

    options: _TimeLimit = _TimeLimit()


@dataclass(frozen=True)
class Call(Generic[Reply]):
    """One POST to the service."""

    route: str
    body: bytes
    reply_type: type[Reply]
    time_limit_s: float
    encoding: str = "identity"

    def compressed(self) -> "Call[Reply]":
        """With gzip, if the body is large."""
        if len(self.body) < _WORTH_COMPRESSING:
            return self
        return replace(self, body=gzip.compress(self.body, compresslevel=1), encoding="gzip")

    def patience(self, timeout_s: float | None) -> Patience:
        """Without `timeout_s`, the wait follows from the time limit."""
        return Patience(self.time_limit_s * _OVERRUN + GRACE_S if timeout_s is None else timeout_s)

    def request(self, http: httpx.Client | httpx.AsyncClient, patience: Patience) -> httpx.Request:
        """What to send."""
        timeout = httpx.Timeout(patience.left_s, connect=min(patience.left_s, CONNECT_TIMEOUT_S))
        headers = {"Content-Type": "application/json"}
        if self.encoding != "identity":
            headers["Content-Encoding"] = self.encoding
        return http.build_request("POST", self.route, content=self.body, headers=headers, timeout=timeout)

    def reply(self, response: httpx.Response) -> Reply:
        """The typed reply, or raise the error that the service reported."""
        try:
            if response.is_success:
                with collector_paused():
                    return msgspec.json.decode(response.content, type=self.reply_type)
            details = msgspec.json.decode(response.content, type=ProblemDetails)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise _server_error(response, f"not a placement service's reply: {response.text[:200]!r}") from None
        raise _reported_error(response, details)


def answer_call(route: str, source: Source) -> Call[Answer]:
    """The call that places or schedules a request's jobs."""
    body = _body(source, Request)
    timed = _encode_unread({"options": source.options}) if isinstance(source, Request) else None
    return Call(route, body, Answer, _time_limit_s(timed or body))


def check_call(request: Source, answer: Source) -> Call[Verdict]:
    """The call that checks an answer."""
    pair = CheckRequest(request=read(request, Request), answer=read(answer, Proposal))
    return Call("/v1/check", _encode(pair), Verdict, 0.0)


def explain_call(request: Source, job: str) -> Call[Explanation]:
    """The call that explains one job."""
    asked = ExplainRequest(request=read(request, Request), job=job)
    return Call("/v1/explain", _encode(asked), Explanation, asked.request.options.time_limit_s)


def plan_call(kind: str, source: Source) -> Call[Plan]:
    """The call to one planner."""
    row = kind_named(kind)
    body = _body(source, row.request_type)
    return Call(row.route, body, row.plan_type, _time_limit_s(body))


def connection(url: str, headers: Mapping[str, str] | None, token: str | None, ca: Authority | None) -> dict[str, Any]:
    """The arguments for either of httpx's clients."""
    sent = httpx.Headers(headers)
    if token is not None:
        sent["Authorization"] = f"Bearer {clean_token(token, 'token')}"
    return {"base_url": service_url(url), "headers": sent, "verify": True if ca is None else _trusting(ca)}


def _trusting(ca: Authority) -> ssl.SSLContext:
    try:
        return ca if isinstance(ca, ssl.SSLContext) else ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise InputError("ca", f"{ca} cannot be used ({error.strerror})", "Name a file of PEM certificates") from None


def service_url(url: str) -> httpx.URL:
    """The service's address, which must be HTTP or HTTPS."""
    refusal = InputError("url", f"{url!r} is not an HTTP address", "Write it like http://127.0.0.1:8000", url)
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        raise refusal from None
    if parsed.scheme not in ("http", "https") or not parsed.host or not 0 <= (parsed.port or 0) < 2**16:
        raise refusal
    return parsed


@contextmanager
def transport_errors() -> Iterator[None]:
    """Turn httpx's errors into this package's."""
    try:
        yield
    except (httpx.ReadTimeout, httpx.WriteTimeout, httpx.PoolTimeout) as error:
        message = f"{_shown(error.request.url)} did not reply in time. Raise timeout_s, or lower time_limit_s."
        raise ServiceTimeoutError(message) from error
    except httpx.RequestError as error:
        cause = str(error) or type(error).__name__
        remedy = "Check that `placement serve` runs there"
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            remedy = "Name its certificate's issuer with `ca`, or for a command with PLACEMENT_CA"
        raise ServiceConnectionError(f"No reply from {_shown(error.request.url)} ({cause}). {remedy}.") from error


def _body(source: Source, kind: type[msgspec.Struct]) -> bytes:
    return source if isinstance(source, bytes) else _encode_unread(source) or _encode(read(source, kind))


def _encode_unread(source: Source) -> bytes | None:
    """Much faster than validating first, which the service does anyway. None if JSON may not carry it faithfully."""
    try:
        body = msgspec.json.encode(source)
    except (TypeError, ValueError, RecursionError):
        return None
    # A NaN is written as null, which for a link's speed would mean no limit.
    return None if b"null" in body else body


def _time_limit_s(body: bytes) -> float:
    try:
        stated = msgspec.json.decode(body, type=_Timed).options.time_limit_s
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return 0.0  # The service will refuse it at once.
    return min(max(stated, 0.0), MAX_TIME_LIMIT_S)


def _encode(body: msgspec.Struct) -> bytes:
    try:
        return msgspec.json.encode(body)
    except UnicodeEncodeError as error:
        raise InputError("", f"{show(error.object)} is not valid Unicode", "Remove its lone surrogates") from None


def _reported_error(response: httpx.Response, details: ProblemDetails) -> PlacementError:
    for kind, refusal in REFUSALS.items():
        if refusal.type == details.type:
            return kind(details.path, details.problem, details.remedy, details.value)
    return _server_error(response, details.detail)


def _server_error(response: httpx.Response, detail: str) -> ServerError:
    return ServerError(f"{_shown(response.url)} sent status {response.status_code}: {detail}", response.status_code)


def _shown(url: httpx.URL) -> httpx.URL:
    """Without any password, since messages end up in logs."""
    return url.copy_with(userinfo=b"")
