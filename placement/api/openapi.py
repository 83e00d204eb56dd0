"""Describes the routes from the msgspec types that they really read and write."""

from typing import Any

import msgspec

from placement.client.problems import PROBLEM_MEDIA_TYPE, ProblemDetails

JSON_MEDIA_TYPE = "application/json"

_MEANINGS = {
    400: "The body is not JSON, or not the gzip that it claims to be.",
    401: "The service needs a bearer token, and it is missing or wrong.",
    408: "The body did not arrive in time.",
    413: "The body, or a size that it states, is past a limit.",
    415: "The body has an encoding other than gzip.",
    422: "The request is invalid, or needs something that this release does not do.",
    429: "The queue is full, or has fallen behind. Send the request again after `Retry-After` seconds.",
    500: "The service failed. An answer that breaks a rule is never sent.",
    503: "No worker became free in time, or the solver is not loaded.",
    504: "The worker was stopped before it had any answer.",
}


class Schemas:
    """Gathers the schemas that operations refer to, for the document's `components`."""

    def __init__(self) -> None:
        self.components: dict[str, Any] = {}

    def body(self, kind: type, examples: dict[str, Any]) -> dict[str, Any]:
        """An operation's `requestBody`."""
        content = {JSON_MEDIA_TYPE: {"schema": self._reference(kind), "examples": examples}}
        return {"requestBody": {"required": True, "content": content}}

    def responses(self, kind: type, *problems: int) -> dict[int | str, dict[str, Any]]:
        """An operation's `responses`: `kind` on success, and a problem body for each of the other statuses."""
        content = {JSON_MEDIA_TYPE: {"schema": self._reference(kind)}}
        return {200: {"description": kind.__doc__, "content": content}, **self._problems(problems)}

    def text_responses(self, description: str, *problems: int) -> dict[int | str, dict[str, Any]]:
        """As `responses`, with plain text on success."""
        content = {"text/plain": {"schema": {"type": "string"}}}
        return {200: {"description": description, "content": content}, **self._problems(problems)}

    def _problems(self, statuses: tuple[int, ...]) -> dict[int | str, dict[str, Any]]:
        content = {PROBLEM_MEDIA_TYPE: {"schema": self._reference(ProblemDetails)}}
        return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}

    def _reference(self, kind: type) -> dict[str, Any]:
        (reference,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
        for name, schema in components.items():
            if self.components.setdefault(name, schema) != schema:
                raise TypeError(f"Two wire types are named {name}.")
        return reference
