"""What the service and its workers tell each other. A frame is a short message, then a body that is left unread."""

import struct
from typing import Literal

import msgspec
from msgspec import Struct

from placement.models.answer import Reason


class PlanRoute(Struct, frozen=True):
    kind: str


Route = Literal["solve", "schedule", "explain", "check", "answer_file", "view"] | PlanRoute
Mode = Literal["full", "trial", "rescue"]
"""A trial gets only a moment, to find out if the request is short. A rescue gets no time, after a solve was lost."""

LENGTHS = struct.Struct("!IQ")
"""Of the message and of the body. They open a frame."""
TRIAL_S = 0.2
ASSUMED_LIMIT_S = 1.0
"""A worker mentions only a longer time limit, which spares most requests a message."""


class Order(Struct, frozen=True):
    """The body is the caller's. All times are on `time.monotonic`, which processes share."""

    route: Route
    mode: Mode
    started: float
    gzipped: bool


class Summary(Struct, frozen=True):
    """What the metrics need of an answer."""

    gap: float
    unplaced: dict[Reason, int]


class Ready(Struct, frozen=True, tag=True):
    pid: int


class Limit(Struct, frozen=True, tag=True):
    seconds: float


class Searching(Struct, frozen=True, tag=True):
    """A rescue would now find an answer. The worker should be done by `due`."""

    due: float


class Interim(Struct, frozen=True, tag=True):
    """The body is an answer to send if no better comes."""

    summary: Summary | None


class Deferred(Struct, frozen=True, tag=True):
    """A trial was too short. It is worth waiting for a full turn `until` then."""

    until: float


class OutOfMemory(Struct, frozen=True, tag=True):
    pass


class Done(Struct, frozen=True, tag=True):
    """The body is the reply. `fault` is for the log."""

    status: int
    phases: dict[str, float] = {}
    summary: Summary | None = None
    fault: str | None = None


Report = Ready | Limit | Searching | Interim | Deferred | OutOfMemory | Done

read_order = msgspec.msgpack.Decoder(Order).decode
read_report = msgspec.msgpack.Decoder(Report).decode


def frame_head(message: Order | Report, body_size: int) -> bytes:
    """All of a frame but its body."""
    encoded = msgspec.msgpack.encode(message)
    return LENGTHS.pack(len(encoded), body_size) + encoded
