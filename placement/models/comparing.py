"""Compares scores in the order that decides which answer is better."""

from collections.abc import Iterable
from functools import cmp_to_key
from typing import get_args

from placement.models.answer import Score
from placement.models.request import Objective, Options

ADMITTED = "admitted"
_ROUNDING = 1e-9
# A solver may give up this much of the objective for a tidier placement, so a smaller difference is a tie.
_OBJECTIVE_TOLERANCE = Options().tolerance


def criteria(score: Score) -> dict[str, float]:
    """Most important first. Losses, moves and cost are negated, so that more is always better."""
    values = {} if score.vacated is None else {"vacated": score.vacated}
    for priority in sorted(score.admitted, key=int, reverse=True):
        values[f"evicted {priority}"] = -(score.evicted or {}).get(priority, 0.0)
        values[f"{ADMITTED} {priority}"] = score.admitted[priority]
    values["moved"] = -(score.moved or 0.0)
    if score.waited is not None:
        values["waited"] = score.waited
    if score.fairness is not None:
        values["fairness"] = score.fairness
    if score.efficiency is not None:
        values["efficiency"] = score.efficiency
    if score.cost is not None:
        values["cost"] = -score.cost
    elif score.goodput is not None:
        values["goodput"] = score.goodput
    return values


def objective(score: Score) -> float:
    return (score.efficiency or score.fairness or score.goodput or 0.0) if score.cost is None else score.cost


def lead(criterion: str, value: float, other: float) -> float:
    """How far `value` is ahead of `other`, as a share of the larger. 0 where they count as equal."""
    share = (value - other) / (max(abs(value), abs(other)) or 1)
    return share if abs(share) > (_OBJECTIVE_TOLERANCE if criterion in get_args(Objective) else _ROUNDING) else 0.0


def leads(score: Score, other: Score) -> list[float]:
    """By criterion. The two must be scores of the same request."""
    others = criteria(other)
    return [lead(criterion, value, others.get(criterion, value)) for criterion, value in criteria(score).items()]


def compare(score: Score, other: Score) -> int:
    """1 if `score` is better, -1 if `other` is, and 0 for a tie."""
    return next((1 if share > 0 else -1 for share in leads(score, other) if share), 0)


def best(scores: Iterable[Score]) -> Score | None:
    return max(scores, key=cmp_to_key(compare), default=None)


def shortfall(score: Score, reference: Score) -> float:
    """The most that `score` is behind on any criterion before the first on which it is ahead."""
    worst = 0.0
    for share in leads(score, reference):
        if share > 0:
            break
        worst = max(worst, -share)
    return worst
