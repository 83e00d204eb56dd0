"""Describes the routes from the msgspec types that they really read and write."""

from typing import Any

import msgspec

from placement.client.problems import PROBLEM_MEDIA_TYPE, ProblemDetails

JSON_MEDIA_TYPE = "application/json"

_MEANINGS = {
    400: "The body is not JSON.",
    413: "The body, or a size that it states, is past a limit.",
    422: "The request is invalid, or needs something that this release does not do.",
    500: "The service failed. An answer that breaks a rule is never sent.",
    503: "The solver is still loading, or could not be loaded.",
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
        problem = {PROBLEM_MEDIA_TYPE: {"schema": self._reference(ProblemDetails)}}
        return {
            200: {"description": kind.__doc__, "content": {JSON_MEDIA_TYPE: {"schema": self._reference(kind)}}},
            **{status: {"description": _MEANINGS[status], "content": problem} for status in problems},
        }

    def _reference(self, kind: type) -> dict[str, Any]:
        (reference,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
        self.components.update(components)
        return reference
