"""The one way through: request → problem → solver → answer → checker. Every interface calls `solve`."""

import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from placement.engine.answering import answer_without_nodes, build_answer
from placement.engine.energy import answer_with_power
from placement.engine.reasons import survey_hopeless
from placement.engine.sizing import with_sizes
from placement.engine.starting import first_run
from placement.engine.supervising import Publisher, Supervisor
from placement.engine.warming import warm_up
from placement.engine.wired import choose_wired_devices
from placement.engine.yielding import answer_with_yielding
from placement.models.answer import Answer, Verdict
from placement.models.checker import check
from placement.models.collector import collector_paused
from placement.models.decoding import read
from placement.models.errors import InternalError
from placement.models.request import Request
from placement.models.resolved import Resolved
from placement.models.resolving import resolve
from placement.models.vacated import hide_placeholders
from placement.solvers.budget import Budget
from placement.solvers.portfolio import SOLVERS
from placement.solvers.reserving import solve_in_turn
from placement.solvers.run import Run

__all__ = ["release", "solve", "warm_up"]


def solve(
    request: Request | Resolved | Mapping[str, Any] | bytes,
    *,
    started: float | None = None,
    supervisor: Supervisor | None = None,
) -> Answer:
    """Answers a request that arrived at `started`, on `time.monotonic`. Loading the kernels is not counted.

    Raises `InputError` for a request that cannot be used, and `InternalError` if the answer fails the checker.
    """
    started = time.monotonic() if started is None else started
    with collector_paused():
        resolved = request if isinstance(request, Resolved) else resolve(read(request, Request))
    started += warm_up()
    if not resolved.fleet.names:
        return _checked(resolved, answer_without_nodes(resolved), started)

    limit_s = resolved.request.options.time_limit_s
    # To grant less time, the clock is taken to have started earlier.
    origin = started - (limit_s - supervisor.grant(limit_s)) if supervisor else started
    answer_to = partial(_answer, supervisor=supervisor)
    answer = answer_with_yielding(resolved, answer_to, origin) if resolved.extra_rank else answer_to(resolved, origin)
    return _released(resolved, answer, started)


def _answer(resolved: Resolved, started: float, supervisor: Supervisor | None) -> Answer:
    """With placeholders, and without giving back any extra worker that has a priority of its own."""
    options, began = resolved.request.options, time.monotonic()
    with collector_paused():
        run = first_run(resolved)
    # Sizes take a second step, which compiles the request again and checks it at two sizes.
    resizes = len(run.problem.elastic) or not run.problem.resolved.growing
    finishing_s = _finishing_s(run, time.monotonic() - began) * (3 if resizes else 1.5 if resolved.power else 1)
    deadline = started + options.time_limit_s - finishing_s
    survey_hopeless(run)
    budget = Budget(deadline, options.most_moves)

    def so_far() -> Answer:
        return _released(resolved, _finish(resolved, run.branch(), "best_fit", Budget(0)), started)

    if supervisor:
        publisher = Publisher(supervisor, so_far, deadline, finishing_s)
        publisher.announce()
        # Where extra workers have a priority, this solves only a part of the request.
        run.after_offer = None if resolved.extra_rank else publisher
    try:
        return _finish(resolved, run, options.solver, budget)
    finally:
        run.after_offer = None  # a cycle, which would keep the run's arrays until the next collection


def _finish(resolved: Resolved, run: Run, solver: str, budget: Budget) -> Answer:
    if resolved.power:
        return answer_with_power(run, resolved.power, solver, budget)
    reserved = solve_in_turn(run, SOLVERS[solver], budget if run.problem.resolved.growing else budget.share(0.6))
    with collector_paused():
        return with_sizes(resolved, run, build_answer(run, budget, reserved), SOLVERS[solver], budget)


def _released(resolved: Resolved, answer: Answer, started: float) -> Answer:
    with collector_paused():
        answer = hide_placeholders(resolved, answer)
        choose_wired_devices(resolved, answer)
        return _checked(resolved, answer, started)


def _checked(resolved: Resolved, answer: Answer, started: float) -> Answer:
    return release(answer, check(resolved, answer), resolved.request.options.solver, started)


def release(answer: Answer, verdict: Verdict, solver: str, started: float) -> Answer:
    """The answer with its time, if the checker has passed it."""
    if not verdict.valid:
        raise InternalError(f"The {solver} solver's answer was withheld: {verdict.violations[0].message}")
    return replace(answer, elapsed_s=round(time.monotonic() - started, 6))


def _finishing_s(run: Run, first_answer_s: float) -> float:
    """The time to keep for explaining, checking and sending. The first answer's stands in for the machine's speed."""
    tasks = int(run.problem.shapes.form_tasks[run.problem.jobs.job_form[run.queue[run.best.placed[run.queue]]]].sum())
    sentences = len(set(run.problem.jobs.job_form[~run.best.placed].tolist()))
    auditing_s = 3e-5 * run.problem.tree.node_count * (len(run.problem.jobs.starving) > 0)
    wiring_s = 1e-5 * tasks * bool(run.problem.resolved.fleet.wirings)
    # A sentence counts the nodes anew for each set of eligible ones, and for every rule about neighbours.
    scans = sentences if run.problem.markers.marking else min(sentences, len(run.problem.shapes.eligible))
    wording_s = 2e-5 * sentences + 8e-8 * scans * run.problem.tree.node_count
    return auditing_s + wiring_s + wording_s + 1.3 * first_answer_s + 1e-6 * tasks + 3e-6 * len(run.queue)
