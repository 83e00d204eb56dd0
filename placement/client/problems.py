"""An error as it crosses HTTP: the service writes this form, and the client reads it back."""

from typing import Any, NamedTuple

from msgspec import Struct

from placement.models.errors import InputError, MalformedError, TooLargeError, UnsupportedError

PROBLEM_MEDIA_TYPE = "application/problem+json"


class ProblemDetails(Struct, frozen=True, kw_only=True):
    """An RFC 9457 error. `path` says where in the request, `value` what stood there and `remedy` what to do."""

    type: str
    title: str
    status: int
    detail: str
    path: str
    value: Any
    problem: str
    remedy: str


class Refusal(NamedTuple):
    """How one kind of bad input is reported."""

    type: str
    title: str
    status: int


REFUSALS: dict[type[InputError], Refusal] = {
    MalformedError: Refusal("urn:placement:malformed", "Malformed request", 400),
    TooLargeError: Refusal("urn:placement:too-large", "Request too large", 413),
    UnsupportedError: Refusal("urn:placement:unsupported", "Unsupported request", 422),
    InputError: Refusal("urn:placement:invalid", "Invalid request", 422),
}
"""Subclasses come before their base."""
