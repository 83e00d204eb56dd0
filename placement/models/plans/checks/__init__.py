"""Checks a plan against its request, without a planner. Each kind's module recomputes the plan's figures."""

import math
from collections.abc import Iterator
from pkgutil import resolve_name

from placement.models.decoding import read
from placement.models.errors import InputError
from placement.models.plans.base import Plan, PlanRequest
from placement.models.request import Cluster, Request
from placement.models.resolving import resolve

TOLERANCE = 1e-6
"""Relative. It covers sums that were taken in another order."""


def plan_faults(request: PlanRequest, plan: Plan) -> Iterator[str]:
    """All that is wrong with the plan."""
    yield from resolve_name(f"{__name__}.{plan.kind}:faults")(request, plan)
    if plan.bound is not None and _beats(plan, plan.value, plan.bound):
        yield f"the value {plan.value} is better than the bound {plan.bound}"
    for other in plan.alternatives:
        if other.valid and other.value is not None and _beats(plan, other.value, plan.value):
            yield f"the alternative {other.name!r} is better"
    try:
        resolve(read(Request(cluster=Cluster(nodes=[]), jobs=plan.jobs), Request))
    except InputError as error:
        yield f"its jobs would be refused: {error}"


def exceeds(value: float, limit: float | None) -> bool:
    """By more than rounding explains. No limit is never exceeded."""
    return limit is not None and value > limit + TOLERANCE * abs(limit) + 1e-12


def misstated(what: str, stated: float, found: float) -> Iterator[str]:
    """A fault, if a figure in the plan is not the one that the check found."""
    if not _same(stated, found):
        yield f"{what} is stated as {stated}, but is {found}"


def misreported(plan: Plan, missed: list[tuple[str, float]]) -> Iterator[str]:
    """Faults, unless the plan reports just these targets as missed, each with what is achieved."""
    for target, achieved in missed:
        if not any(miss.target == target and _same(miss.achieved, achieved) for miss in plan.missed):
            yield f"it does not report that {target} is missed, at {achieved}"
    for miss in plan.missed:
        if miss.target not in dict(missed) and not math.isclose(miss.asked, miss.achieved, rel_tol=2 * TOLERANCE):
            yield f"it reports that {miss.target} is missed, which it is not"


def _same(stated: float, found: float) -> bool:
    return math.isclose(stated, found, rel_tol=TOLERANCE, abs_tol=1e-12)


def _beats(plan: Plan, value: float, other: float) -> bool:
    return exceeds(other, value) if plan.sense == "min" else exceeds(value, other)
