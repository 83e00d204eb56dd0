"""One answer from several to the same request."""

from collections.abc import Iterable, Sequence
from functools import cmp_to_key

from msgspec.structs import replace

from placement.models import comparing
from placement.models.answer import OPTIMAL_GAP, Answer, Score
from placement.models.resolved import Resolved
from placement.models.turns import starving_in_turn


def best_of(resolved: Resolved, answers: Sequence[Answer]) -> int:
    """The position of the best, or of the first among equals."""
    priced = resolved.request.options.move_price is not None  # then moves are part of the objective
    scores = [replace(answer.score, moved=None) if priced else answer.score for answer in answers]
    by_score = cmp_to_key(comparing.compare)
    return max(range(len(scores)), key=lambda position: by_score(scores[position]))


def with_tightest_bound(resolved: Resolved, best: Answer, others: Sequence[Answer]) -> Answer:
    """A bound holds for whatever is at least as good as its own answer on the earlier terms, and so for the best.

    Not so beside a starving job: its turn is a term that no score shows, and bounds depend on the room reserved for it.
    Nor where extra workers have a priority, since bounds then depend on which are given back.
    """
    from placement.engine.scoring import gap_between

    if starving_in_turn(resolved) or resolved.extra_rank:
        return best
    bound = _tightest([best.bound, *(other.bound for other in others)])
    if bound == best.bound:
        return best
    pairs = [(best.score.admitted[key], most) for key, most in bound.admitted.items()]
    pairs += [(getattr(best.score, name), getattr(bound, name)) for name in ("vacated", resolved.objective)]
    gap = max(gap_between(value, limit) for value, limit in pairs if limit is not None)
    return replace(best, bound=bound, gap=gap, status="optimal" if gap <= OPTIMAL_GAP else "feasible")


def _tightest(bounds: Sequence[Score]) -> Score:
    """With the figures that the first has."""
    first = bounds[0]

    def stated(name: str) -> Iterable[float]:
        return (value for bound in bounds if (value := getattr(bound, name)) is not None)

    ceilings = {
        name: min(stated(name)) for name in ("vacated", "goodput", "fairness", "efficiency") if getattr(first, name)
    }
    floors = {name: max(stated(name)) for name in ("moved", "cost") if getattr(first, name) is not None}
    admitted = {key: min(bound.admitted[key] for bound in bounds) for key in first.admitted}
    evicted = {key: max((bound.evicted or {}).get(key, 0.0) for bound in bounds) for key in first.evicted or ()}
    return replace(first, admitted=admitted, evicted=evicted or None, **ceilings, **floors)
