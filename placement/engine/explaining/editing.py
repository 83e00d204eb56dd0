"""Changed copies of a request, which share whatever is unchanged."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from placement.models.request import Request

Edits = dict[tuple[str | int, ...], Any]
"""The new value by path, as `Edit` defines them."""


def edited(request: Request, edits: Edits) -> Request:
    result: Request = _edited(request, edits)
    return result


def _edited(value: Any, edits: Edits) -> Any:
    if () in edits:
        return edits[()]
    below: dict[str | int, Edits] = {}
    for path, new in edits.items():
        below.setdefault(path[0], {})[path[1:]] = new
    items: dict[Any, Any] = (
        asdict(value) if isinstance(value, Struct) else dict(enumerate(value) if isinstance(value, list) else value)
    )
    items |= {key: _edited(items.get(key), inner) for key, inner in below.items()}
    kept = {key: item for key, item in items.items() if item is not None}
    if isinstance(value, Struct):
        return type(value)(**kept)
    return [kept[index] for index in sorted(kept)] if isinstance(value, list) else kept
