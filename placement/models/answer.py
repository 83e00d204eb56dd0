"""An answer, and the checker's verdict on one."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from placement.models.ledger import Ledger
from placement.models.limits import MAX_INTEGER, MAX_MIG_START

Reason = Literal["never_fits", "quota", "insufficient", "fragmented", "reserved", "outranked", "undecided", "power"]
Status = Literal["optimal", "feasible"]
StoppedBy = Literal["proof", "stall", "time", "iterations"]
MigStart = Annotated[int, Meta(ge=0, le=MAX_MIG_START)]

OPTIMAL_GAP = 0.0001
FIGURE_OF = {"completion_time": "mean_completion_s", "makespan": "makespan_s", "utility": "utility"}
"""By a schedule's objective: its field of `Score`."""


class Task(Struct, frozen=True, gc=False, omit_defaults=True):
    """One rank's node, its device numbers there, and the first slot of its MIG instance if it has one."""

    role: str
    rank: int
    node: str
    gpus: list[int] = field(default_factory=lambda: [])  # unlike a plain default, this is never omitted
    mig_start: int | None = None


class Span(Struct, frozen=True, gc=False):
    """How many domains of a level a job spans, beside the fewest it could on an empty cluster."""

    domains: int
    fewest: int


class Bottleneck(Struct, frozen=True, gc=False):
    """The link that a job waits longest for. `level` is `gpu` for the links inside a node."""

    level: str
    path: list[str]
    shared_with: list[str]


class Phase(Struct, frozen=True, gc=False):
    """A stretch of a schedule in which a job keeps the same tasks."""

    start_s: float
    finish_s: float
    tasks: list[Task]


class Allocation(Struct, frozen=True, gc=False, omit_defaults=True, kw_only=True):
    """A job that starts, with all its tasks. `step_s` is modelled, not measured.

    In a schedule these describe its start, and a job that pauses, moves or resizes has all its `phases` listed.
    `estimate_s` is the `finish_s` that `pcs` foresaw when the job arrived.
    """

    job: str
    tasks: list[Task]
    after: list[str]
    spans: dict[str, Span]
    step_s: float | None = None
    bottleneck: Bottleneck | None = None
    start_s: float | None = None
    finish_s: float | None = None
    estimate_s: float | None = None
    phases: list[Phase] = []
    setting: str | None = None
    power_limit_w: float | None = None


class Retuning(Struct, frozen=True, gc=False, omit_defaults=True, kw_only=True):
    """A running job that changes its power setting and keeps its tasks."""

    job: str
    setting: str | None = None
    power_limit_w: float | None = None


class Unplaced(Struct, frozen=True, gc=False):
    """A job left waiting, and why."""

    job: str
    reason: Reason
    message: str


class Reservation(Struct, frozen=True, gc=False, omit_defaults=True):
    """Nodes that are kept for a starving job, except those `released` because of `max_idle_gpus`.

    `start_in_s` is how soon they are sure to have room for it, where run times tell.
    """

    job: str
    nodes: list[str]
    start_in_s: float | None = None
    released: list[str] = []


class Score(Struct, frozen=True, omit_defaults=True):
    """The worth of an answer, or a bound on it. `admitted` is keyed by priority, or with queues by rank."""

    admitted: dict[str, float]
    waited: float | None = None
    goodput: float | None = None
    cost: float | None = None
    fairness: float | None = None
    evicted: dict[str, float] | None = None
    moved: float | None = None
    vacated: float | None = None
    makespan_s: float | None = None
    mean_completion_s: float | None = None
    utility: float | None = None
    efficiency: float | None = None
    power_w: float | None = None


class Answer(Struct, frozen=True, kw_only=True):
    """Where each waiting job runs or why it waits, and how far from the best that can be."""

    status: Status
    stopped_by: StoppedBy
    allocations: list[Allocation]
    unplaced: list[Unplaced]
    preempted: list[dict[str, str]]
    reserved: list[Reservation]
    vacated: list[str] = []
    score: Score
    bound: Score
    gap: float
    warnings: list[str]
    elapsed_s: float
    ledger: Ledger | UnsetType = UNSET
    retuned: list[Retuning] | UnsetType = UNSET


class _Proposed(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """Stricter than an answer, which an older client must still be able to read: a misspelt field is an error."""


class ProposedTask(_Proposed, frozen=True, kw_only=True):
    """One rank's node. Without `gpus`, it gets the lowest free devices."""

    role: str = "worker"
    rank: int
    node: str
    gpus: list[Annotated[int, Meta(ge=-MAX_INTEGER, le=MAX_INTEGER)]] = []
    mig_start: MigStart | None = None


class ProposedPhase(_Proposed, frozen=True, kw_only=True):
    """A stretch of a schedule in which a job keeps the same tasks."""

    start_s: float
    finish_s: float
    tasks: list[ProposedTask]


class ProposedAllocation(_Proposed, frozen=True, kw_only=True):
    """A job that starts, with all its tasks."""

    job: str
    tasks: list[ProposedTask]
    after: list[str] = []
    spans: dict[str, Span] = {}
    step_s: float | None = None
    bottleneck: Bottleneck | None = None
    start_s: float | None = None
    finish_s: float | None = None
    estimate_s: float | None = None
    phases: list[ProposedPhase] = []
    setting: str | None = None
    power_limit_w: float | None = None


class ProposedUnplaced(_Proposed, frozen=True, kw_only=True):
    """A job left waiting."""

    job: str
    reason: Reason | None = None
    message: str = ""


class Proposal(_Proposed, frozen=True, kw_only=True):
    """Anyone's answer, of which only the allocations are required. The checker verifies what else is stated."""

    status: Status | None = None
    stopped_by: StoppedBy | None = None
    allocations: list[ProposedAllocation]
    unplaced: list[ProposedUnplaced] | None = None
    preempted: list[dict[str, str]] = []
    reserved: list[Reservation] = []
    vacated: list[str] = []
    score: Score | None = None
    bound: Score | None = None
    gap: float | None = None
    warnings: list[str] = []
    elapsed_s: float | None = None
    ledger: Ledger | None = None
    retuned: list[Retuning] = []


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
