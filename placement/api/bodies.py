"""Takes in request bodies, within limits on their size, their time and their sum."""

import asyncio
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.types import Receive

from placement.api.problems import StatusError, busy
from placement.api.settings import MIB, Settings
from placement.models.errors import MalformedError, TooLargeError

HUNG_UP = 499
"""The customary status, in logs and metrics, for a caller that left."""
_SHARE_FOR_LARGE = 7 / 8
"""Bodies over 1 MiB leave some room for the others."""


class HungUpError(Exception):
    """The caller has closed its connection."""


@dataclass
class Body:
    """Kept in pieces, since joining a large one would hold up the event loop."""

    chunks: list[bytes] = field(default_factory=list)
    size: int = 0
    gzipped: bool = False


class Intake:
    """Counts the bytes of every request in hand, from its first chunk until its reply."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.held = 0

    @contextmanager
    def holding(self) -> Iterator[Body]:
        body = Body()
        try:
            yield body
        finally:
            self.held -= body.size

    async def fill(self, body: Body, headers: Headers, receive: Receive) -> None:
        body.gzipped = _is_gzip(headers.get("content-encoding", ""))
        self._require_room(body, int(headers.get("content-length", 0)))
        try:
            async with asyncio.timeout(self._settings.upload_timeout_s):
                while await self._add_chunk(body, receive):
                    pass
        except TimeoutError:
            problem = f"The body did not arrive within {self._settings.upload_timeout_s:g} s"
            remedy = "Send it with gzip, or raise the service's --upload-timeout-s"
            raise StatusError(408, problem, remedy, {"Connection": "close"}) from None

    async def _add_chunk(self, body: Body, receive: Receive) -> bool:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise HungUpError
        chunk = message["body"]
        self._require_room(body, len(chunk))
        body.chunks.append(chunk)
        body.size += len(chunk)
        self.held += len(chunk)
        return bool(message["more_body"])

    def _require_room(self, body: Body, more: int) -> None:
        _require_within(self._settings.max_body_mib, body.size + more, "The body is")
        room = self._settings.max_queue_mib * MIB * (_SHARE_FOR_LARGE if body.size + more > MIB else 1)
        if self.held + more > room and self.held > body.size:
            raise busy(429, "The queue has no room for this body")


def inflate(data: bytes, limit_mib: int) -> bytes:
    """Stops at the limit, however much more the data would give."""
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit_mib * MIB + 1)
    except (OSError, EOFError, zlib.error):
        raise MalformedError("", "The body is not whole gzip", "Compress it, or drop Content-Encoding") from None
    _require_within(limit_mib, len(inflated), "Once inflated, the body is")
    return inflated


def _require_within(limit_mib: int, size: int, subject: str) -> None:
    if size > limit_mib * MIB:
        remedy = "Write equal nodes as one host list, or raise the service's --max-body-mib"
        raise TooLargeError("", f"{subject} larger than {limit_mib:,} MiB", remedy, size)


def _is_gzip(encoding: str) -> bool:
    if encoding.lower() not in ("", "identity", "gzip"):
        raise StatusError(
            415, f"The encoding {encoding!r} is not read", "Use gzip or none", {"Accept-Encoding": "gzip"}
        )
    return encoding.lower() == "gzip"
