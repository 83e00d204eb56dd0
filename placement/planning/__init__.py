"""Planners: from a model or a pipeline to the jobs and resources that it needs. `models.plans` lists them."""

import time
from collections.abc import Callable
from pkgutil import resolve_name

from msgspec.structs import replace

from placement.models.answer import OPTIMAL_GAP
from placement.models.decoding import Source, read
from placement.models.errors import InternalError
from placement.models.plans import KINDS, kind_named
from placement.models.plans.base import Plan, PlanRequest
from placement.models.plans.checks import plan_faults
from placement.solvers.budget import Budget

_SEARCH_SHARE = 0.9
"""Of the time limit. The rest is for writing the plan out and checking it."""


def plan(
    kind: str, source: Source, *, started: float | None = None, grant: Callable[[float], float] | None = None
) -> Plan:
    """A checked plan. `grant` is given the request's time limit, and returns the one to keep.

    Raises `InputError` for a request that cannot be used, and `InternalError` for a plan that fails its check.
    """
    request_type, planner = kind_named(kind).request_type, _planner(kind)
    started = time.monotonic() if started is None else started
    request = read(source, request_type)
    limit_s = grant(request.options.time_limit_s) if grant else request.options.time_limit_s
    budget = Budget(started + _SEARCH_SHARE * limit_s)
    found = planner(request, budget)

    gap = None if found.bound is None else _gap(found.value, found.bound)
    # The bound says nothing of plans that would miss by less, and the search for those may have been cut short.
    optimal = gap is not None and gap <= OPTIMAL_GAP and not (found.missed and budget.limit_met)
    found = replace(
        found,
        kind=kind,
        status="optimal" if optimal else "feasible",
        stopped_by=budget.limit_met or ("proof" if optimal else "stall"),
        target_met=not found.missed,
        gap=gap,
    )
    if fault := next(plan_faults(request, found), None):
        raise InternalError(f"The {kind} plan failed its check, and was withheld: {fault}.")
    return replace(found, elapsed_s=time.monotonic() - started)


def warm_up() -> None:
    """Load every planner, and the libraries that it imports on first use."""
    for kind in KINDS.values():
        plan(kind.name, kind.example)


def _planner(kind: str) -> Callable[[PlanRequest, Budget], Plan]:
    planner: Callable[[PlanRequest, Budget], Plan] = resolve_name(f"{__name__}.{kind}:plan")
    return planner


def _gap(value: float, bound: float) -> float:
    return round(abs(value - bound) / max(abs(value), abs(bound)), 9) if value != bound else 0.0
