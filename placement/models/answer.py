"""An answer, and the checker's verdict on one."""

from typing import Literal

from msgspec import Struct

Reason = Literal["never_fits", "quota", "insufficient", "fragmented", "reserved", "outranked", "undecided"]
Status = Literal["optimal", "feasible"]
StoppedBy = Literal["proof", "stall", "time", "iterations"]

OPTIMAL_GAP = 0.0001


class Task(Struct, frozen=True, gc=False):
    """One rank's node, and its device numbers there."""

    role: str
    rank: int
    node: str
    gpus: list[int] = []


class Span(Struct, frozen=True, gc=False):
    """How many domains of a level a job spans, beside the fewest it could on an empty cluster."""

    domains: int
    fewest: int


class Bottleneck(Struct, frozen=True, gc=False):
    """The link that a job waits longest for. `level` is `gpu` for the links inside a node."""

    level: str
    path: list[str]
    shared_with: list[str]


class Allocation(Struct, frozen=True, gc=False, omit_defaults=True, kw_only=True):
    """A job that starts, with all its tasks. `step_s` is modelled, not measured."""

    job: str
    tasks: list[Task]
    after: list[str]
    spans: dict[str, Span]
    step_s: float | None = None
    bottleneck: Bottleneck | None = None


class Unplaced(Struct, frozen=True, gc=False):
    """A job left waiting, and why."""

    job: str
    reason: Reason
    message: str


class Score(Struct, frozen=True, omit_defaults=True):
    """The worth of an answer, or a bound on it. `admitted` is keyed by priority."""

    admitted: dict[str, float]
    waited: float | None = None
    goodput: float | None = None
    cost: float | None = None


class Answer(Struct, frozen=True, kw_only=True):
    """Where each waiting job runs or why it waits, and how far from the best that can be."""

    status: Status
    stopped_by: StoppedBy
    allocations: list[Allocation]
    unplaced: list[Unplaced]
    preempted: list[dict[str, str]]
    reserved: list[dict[str, str | list[str]]]
    score: Score
    bound: Score
    gap: float
    warnings: list[str]
    elapsed_s: float


class Proposal(Struct, frozen=True):
    """Anyone's answer, of which only the allocations are required."""


class Violation(Struct, frozen=True):
    """One broken rule."""

    rule: str
    job: str | None
    message: str


class Verdict(Struct, frozen=True):
    """What the checker found, with the score and step times that it worked out itself."""

    valid: bool
    violations: list[Violation]
    score: Score
    step_s: dict[str, float]
