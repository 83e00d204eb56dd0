"""Compares what an answer states about itself with what the checker worked out."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from placement.models.answer import (
    FIGURE_OF,
    OPTIMAL_GAP,
    Allocation,
    Answer,
    Proposal,
    ProposedAllocation,
    Score,
    Violation,
)
from placement.models.checker.layout import Layout
from placement.models.wording import show

_TOLERANCE = 1e-6
_TIMES = "makespan_s", "mean_completion_s"
_LESS_IS_BETTER = "cost", *_TIMES

_AnyAllocation = Allocation | ProposedAllocation


def false_claims(
    layout: Layout, answer: Answer | Proposal, score: Score, step_s: dict[int, float]
) -> Iterator[Violation]:
    """Stated figures that are wrong, in an answer all of whose allocations are in `layout`."""
    allocations: Sequence[_AnyAllocation] = answer.allocations
    yield from allocation_claims(layout, enumerate(allocations), step_s)
    yield from false_figures(answer, score, layout.resolved.objective)


def false_figures(answer: Answer | Proposal, score: Score, objective: str) -> Iterator[Violation]:
    """A wrong score, gap or status, or a bound that the answer beats."""
    if answer.score is not None:
        figures = _paired(
            answer.score, score, ("waited", "goodput", "fairness", "utility", "efficiency", "power_w", *_LESS_IS_BETTER)
        )
        for name, stated, found in chain(figures, _paired_losses(answer.score, score)):
            if not _agree(stated, found):
                yield Violation("score", None, f"{name} is {found:.9g}, not {stated:.9g}")
    gap = answer.gap
    if answer.bound is not None:
        figure = FIGURE_OF.get(objective, objective)
        bounds = list(_paired(answer.bound, score, (figure,)))
        for name, bound, found in dict.fromkeys([*bounds, *_paired(answer.bound, score, _TIMES)]):
            if not (_agree(bound, found) or (bound < found if name in _LESS_IS_BETTER else bound > found)):
                yield Violation("bound", None, f"{name} is {found:.9g}, which beats its bound of {bound:.9g}")
        for name, bound, found in _paired_losses(answer.bound, score):
            if bound > found and not _agree(bound, found):
                yield Violation("bound", None, f"{name} is {found:.9g}, which beats its bound of {bound:.9g}")
        # Utility comes before admission.
        bounds = [each for each in bounds if each[0] == figure or objective != "utility"]
        found_gap = max((_gap(bound, found) for _, bound, found in bounds), default=0.0)
        if gap is None:
            gap = found_gap
        elif not abs(gap - found_gap) <= _TOLERANCE:
            yield Violation("gap", None, f"the gap is {found_gap:.9g}, not {gap:.9g}")
    if answer.status is not None and gap is not None and (answer.status == "optimal") != (gap <= OPTIMAL_GAP):
        yield Violation("status", None, f"a gap of {gap:.9g} does not go with the status {answer.status}")


def _agree(stated: float, found: float) -> bool:
    return math.isclose(stated, found, rel_tol=_TOLERANCE, abs_tol=1e-12)


def _gap(bound: float, found: float) -> float:
    larger = max(bound, found)
    return abs(bound - found) / larger if larger else 0.0


def _paired(stated: Score, found: Score, fields: tuple[str, ...]) -> Iterator[tuple[str, float, float]]:
    """The name and both values of each figure. A priority that is left out has admitted nothing."""
    for priority in found.admitted | stated.admitted:
        yield f"admitted at priority {priority}", stated.admitted.get(priority, 0), found.admitted.get(priority, 0)
    for name in fields:
        if getattr(stated, name) is not None and getattr(found, name) is not None:
            yield name, getattr(stated, name), getattr(found, name)


def _paired_losses(stated: Score, found: Score) -> Iterator[tuple[str, float, float]]:
    """As `_paired`, for what is evicted and moved. What is left out is 0."""
    stated_losses, found_losses = stated.evicted or {}, found.evicted or {}
    for priority in found_losses | stated_losses:
        yield f"evicted at priority {priority}", stated_losses.get(priority, 0), found_losses.get(priority, 0)
    yield "moved", stated.moved or 0, found.moved or 0


def allocation_claims(
    layout: Layout, allocations: Iterable[tuple[int, _AnyAllocation]], step_s: dict[int, float]
) -> Iterator[Violation]:
    """Each allocation comes with its job in `layout`."""
    spans = dict(zip(layout.resolved.fleet.levels, layout.spans.tolist(), strict=True))
    for job, allocation in allocations:
        if allocation.step_s is not None:
            found = step_s.get(layout.jobs[job])
            if found is None:
                yield layout.violation("step_s", job, "a job without `training` has no step time")
            elif not _agree(allocation.step_s, found):
                yield layout.violation("step_s", job, f"a step takes {found:.9g} s, not {allocation.step_s:.9g}")
        for level, span in allocation.spans.items():
            if level not in spans:
                yield layout.violation("spans", job, f"{show(level)} is not a level")
            elif span.domains != spans[level][job]:
                yield layout.violation("spans", job, f"it spans {spans[level][job]} of {level}, not {span.domains}")
            elif span.fewest > span.domains:
                message = f"it spans {span.domains} of {level}, so the fewest is not {span.fewest}"
                yield layout.violation("spans", job, message)
