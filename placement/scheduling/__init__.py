"""Plans starts over time: request → floor → scheduler → answer → checker. Every interface calls `schedule`."""

import threading
import time
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from placement import engine
from placement.engine.answering import answer_without_nodes
from placement.engine.supervising import Publisher, Supervisor
from placement.models.answer import Answer, Score
from placement.models.checker import check_schedule
from placement.models.collector import collector_paused
from placement.models.decoding import read
from placement.models.request import Cluster, Job, Node, Options, Request, Role
from placement.models.timed import Timed, resolve_timed
from placement.scheduling.answering import build_answer
from placement.scheduling.floor import Floor
from placement.scheduling.methods.afs import Afs
from placement.scheduling.methods.pcs import Pcs
from placement.scheduling.plan import Plan
from placement.scheduling.portfolio import SCHEDULERS
from placement.solvers.budget import Budget
from placement.solvers.kernel.compiling import announcing_compilation

__all__ = ["schedule", "warm_up"]

_lock = threading.Lock()
_warm = threading.Event()


def schedule(
    request: Request | Timed | Mapping[str, Any] | bytes,
    *,
    started: float | None = None,
    supervisor: Supervisor | None = None,
) -> Answer:
    """As `engine.solve`, for a schedule."""
    started = time.monotonic() if started is None else started
    with collector_paused():
        timed = request if isinstance(request, Timed) else resolve_timed(read(request, Request))
    started += warm_up()
    if not timed.present.fleet.names:
        return _checked(timed, _answer_without_nodes(timed), started)

    options, began = timed.request.options, time.monotonic()
    limit_s = supervisor.grant(options.time_limit_s) if supervisor else options.time_limit_s
    with collector_paused():
        plan = Plan(timed)
    # Describing and checking take about as long as setting up.
    finishing_s = 2 * (time.monotonic() - began)
    deadline = started + limit_s - finishing_s
    budget = Budget(deadline, options.most_moves)

    def describe() -> Answer:
        with collector_paused():
            return _checked(timed, build_answer(plan, budget), started)

    if supervisor:
        plan.after_offer = Publisher(supervisor, describe, deadline, finishing_s)
    try:
        SCHEDULERS[options.solver](plan, budget)
    finally:
        plan.after_offer = None  # a cycle, which would keep the plan's arrays until the next collection
    return describe()


def warm_up() -> float:
    """Loads the solver's kernels and the engine's. Returns the seconds that it took: none after the first call."""
    if _warm.is_set():
        return 0.0
    began = time.monotonic()
    engine.warm_up()
    with _lock, announcing_compilation():
        cluster = Cluster(nodes=[Node(name="node", resources={"gpu": 1})])
        job = Job(name="job", roles=[Role(resources={"gpu": 1})], duration_s=1)
        floor = Floor(resolve_timed(Request(cluster=cluster, jobs=[job])))
        for policy in Afs, Pcs:
            policy(floor).decide()
        floor.play()
        _warm.set()
    return time.monotonic() - began


def _answer_without_nodes(timed: Timed) -> Answer:
    answer = answer_without_nodes(replace(timed.present, request=replace(timed.request, options=Options())))
    nothing = Score(
        answer.score.admitted,
        makespan_s=0.0,
        mean_completion_s=0.0,
        utility=0.0 if timed.objective == "utility" else None,
    )
    return replace(answer, score=nothing, bound=nothing)


def _checked(timed: Timed, answer: Answer, started: float) -> Answer:
    return engine.release(answer, check_schedule(timed, answer), timed.request.options.solver, started)
