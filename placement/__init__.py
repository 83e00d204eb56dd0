"""Decides where deep-learning jobs run on a GPU cluster.

The solvers and the HTTP client take a while to import, so each loads when it is first used.
"""

import time
from typing import TYPE_CHECKING

from placement.models import (
    Allocation,
    Answer,
    Axis,
    Bottleneck,
    Change,
    CheckRequest,
    Cluster,
    ClusterPower,
    Edit,
    ExplainRequest,
    Explanation,
    Group,
    InputError,
    InternalError,
    Job,
    JobPower,
    Ledger,
    Link,
    MalformedError,
    MaxOn,
    MeasuredStep,
    Network,
    Node,
    NodeWiring,
    Options,
    Phase,
    PlacementError,
    PowerDomain,
    Prefer,
    Proposal,
    ProposedAllocation,
    ProposedPhase,
    ProposedTask,
    ProposedUnplaced,
    Queue,
    Request,
    Reservation,
    Retuning,
    Role,
    RunningTask,
    Score,
    Segment,
    Setting,
    Slowdown,
    Span,
    Task,
    Throughput,
    TooLargeError,
    Training,
    Transformer,
    Unplaced,
    UnsupportedError,
    Utility,
    Vacate,
    Verdict,
    Violation,
)
from placement.models.decoding import Source, read
from placement.models.resolving import resolve

if TYPE_CHECKING:
    from placement.client import (
        AsyncClient,
        Client,
        ServerError,
        ServiceConnectionError,
        ServiceError,
        ServiceTimeoutError,
    )
    from placement.models.calibration import Calibration
    from placement.models.plans.base import Plan
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'placement' has no attribute {name!r}")
        import placement.client

        return getattr(placement.client, name)


__version__ = "0.1.0"

__all__ = [
    "Allocation",
    "Answer",
    "AsyncClient",
    "Axis",
    "Bottleneck",
    "Change",
    "CheckRequest",
    "Client",
    "Cluster",
    "ClusterPower",
    "Edit",
    "ExplainRequest",
    "Explanation",
    "Group",
    "InputError",
    "InternalError",
    "Job",
    "JobPower",
    "Ledger",
    "Link",
    "MalformedError",
    "MaxOn",
    "MeasuredStep",
    "Network",
    "Node",
    "NodeWiring",
    "Options",
    "Phase",
    "PlacementError",
    "PowerDomain",
    "Prefer",
    "Proposal",
    "ProposedAllocation",
    "ProposedPhase",
    "ProposedTask",
    "ProposedUnplaced",
    "Queue",
    "Request",
    "Reservation",
    "Retuning",
    "Role",
    "RunningTask",
    "Score",
    "Segment",
    "ServerError",
    "ServiceConnectionError",
    "ServiceError",
    "ServiceTimeoutError",
    "Setting",
    "Slowdown",
    "Span",
    "Task",
    "Throughput",
    "TooLargeError",
    "Training",
    "Transformer",
    "Unplaced",
    "UnsupportedError",
    "Utility",
    "Vacate",
    "Verdict",
    "Violation",
    "__version__",
    "calibrate",
    "check",
    "explain",
    "plan",
    "schedule",
    "solve",
]


def solve(request: Source) -> Answer:
    """Place the waiting jobs of a `Request`, given typed, as a dict or as JSON bytes. Threads may call this at once.

    A job that cannot run is listed in the answer's `unplaced`. Raises `InputError` for a request that cannot be used.
    The first call loads the solver, which does not count against the time limit.
    """
    started = time.monotonic()
    resolved = resolve(read(request, Request))
    spent_s = time.monotonic() - started
    from placement import engine

    return engine.solve(resolved, started=time.monotonic() - spent_s)


def schedule(request: Source) -> Answer:
    """Plan when and where every job runs. Each needs `steps` or `duration_s`, and each allocation gets its times.

    Raises `InputError` as `solve` does.
    """
    started = time.monotonic()
    from placement.models.timed import resolve_timed

    timed = resolve_timed(read(request, Request))
    spent_s = time.monotonic() - started
    from placement import scheduling

    return scheduling.schedule(timed, started=time.monotonic() - spent_s)


def explain(request: Source, job: str) -> Explanation:
    """Say why the named job waits, and which changes to the request would start it. Each was verified by solving.

    The request's time limit covers all the solves. Raises `InputError` as `solve` does, or if there is no such job.
    """
    started = time.monotonic()
    resolved = resolve(read(request, Request))
    spent_s = time.monotonic() - started
    from placement.engine import explaining

    return explaining.explain(resolved, job, started=time.monotonic() - spent_s)


def plan(kind: str, request: Source) -> "Plan":
    """Work out how to cut a model or a pipeline, and what to ask for. `placement.models.plans` has each kind's types.

    A target that cannot be met gets the nearest plan, with `target_met` false. Raises `InputError` as `solve` does.
    """
    from placement import planning

    return planning.plan(kind, request)


def calibrate(request: Source) -> "Calibration":
    """Fit a job's `training` block to measured step times. `placement.models.calibration` has the types.

    The result says how far off the block is on placements that it was not fitted to. Raises `InputError`.
    """
    from placement import calibration

    return calibration.calibrate(request)


def check(request: Source, answer: Source) -> Verdict:
    """Check and score anyone's answer, without a solver. Only its `allocations` are required.

    Broken rules are listed in the verdict. Raises `InputError` if the request or the answer cannot be read.
    """
    from placement.models.checker import check_request

    return check_request(request, answer)
