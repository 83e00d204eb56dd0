"""The quickest choices and the cheapest ones, each with a bound. Without `thorough`, the effort suits a baseline."""

from functools import partial

import numpy as np

from placement.models.answer import OPTIMAL_GAP
from placement.planning.cloud.market import LEEWAY, Choices, Market
from placement.planning.cloud.program import solve_exactly
from placement.planning.cloud.relaxation import Relaxation
from placement.planning.cloud.sweeping import polish, rank, revise, sweep
from placement.solvers.budget import Budget

_CLOSE = 1 - OPTIMAL_GAP / 10
_HALVINGS = 8
_STEPS_PER_SWEEP = 15
_FINES = (0.03, 0.1, 0.3, 1, 3, 10)
"""For being late by the whole deadline, in multiples of the plan's cost."""
_SMOOTHING = np.geomspace(0.03, 0.0003, 9).tolist()


def quickest(
    market: Market, known: list[Choices], enough: float, budget: Budget, *, thorough: bool
) -> tuple[Choices, float]:
    """Stops at a time of `enough`. Each guessed time rules out options, which proves a bound or guides a sweep."""
    by_time = partial(rank, deadline=enough)
    best = min([*known, *_quick_starts(market, enough)], key=by_time)
    low = bound = float(market.least_times().min(axis=(1, 2)).max())
    for _ in range(_HALVINGS if thorough else 2):
        if best.time * _CLOSE <= low or best.time <= enough * LEEWAY or budget.exhausted():
            break
        guess = max((low + best.time) / 2, enough)
        if (narrowed := market.within(guess)).is_open():
            found = sweep(narrowed, narrowed.cost, narrowed.horizons()[1], enough)
            best = min(best, polish(market, found, enough), key=by_time)
        else:
            bound = guess
        low = guess if best.time > guess else low
    if thorough and best.time * _CLOSE > bound and best.time > enough * LEEWAY:
        sooner = best.time * _CLOSE
        quickest_only = market.keeping(np.arange(market.cost.shape[2]) == 0)
        exact, proved = solve_exactly(quickest_only.within(sooner), sooner, budget, quickest=True)
        best, bound = min(best, exact or best, key=by_time), max(bound, min(proved, sooner))
    return best, min(bound, best.time)


def _quick_starts(market: Market, enough: float) -> list[Choices]:
    """A sweep, and all tasks at the one site where they are quickest, which no move of a single task may reach."""
    starts = [sweep(market, market.cost, market.horizons()[1], 0.0)]
    first = np.zeros(len(market.cost), np.int64)
    whole = np.flatnonzero(np.isfinite(market.cost[:, :, 0]).all(axis=0))
    starts += sorted((market.score(first + site, first) for site in whole), key=lambda each: each.time)[:1]
    return [each if each.time <= enough else polish(market, each, enough) for each in starts]


def cheapest(
    market: Market, best: Choices, deadline: float, budget: Budget, *, thorough: bool
) -> tuple[Choices, float]:
    """`best` meets the deadline."""
    by_cost = partial(rank, deadline=deadline)
    market = market.within(deadline)
    best, bound = polish(market, best, deadline), float(market.cost.min(axis=(1, 2)).sum())
    if bound >= best.cost * _CLOSE:
        return best, min(bound, best.cost)

    relaxation, least_costs = Relaxation(market, deadline, best.cost), np.zeros_like(market.cost)
    for smoothing in _SMOOTHING if thorough else _SMOOTHING[1:5:2]:
        for _ in range(_STEPS_PER_SWEEP):
            if not budget.exhausted():
                relaxation.step(smoothing)
        proved, prices = relaxation.look_ahead()
        found = sweep(market, prices, np.zeros_like(market.release), np.inf)
        if deadline < np.inf:
            found = _fitted(market, found, deadline, relaxation)
        best, bound = min(best, polish(market, found, deadline), key=by_cost), max(bound, proved)
        if bound >= best.cost * _CLOSE or budget.exhausted():
            return best, min(bound, best.cost)
        np.maximum(least_costs, relaxation.least_costs(), out=least_costs)
    if thorough:
        cheaper = best.cost * _CLOSE
        in_question = market.keeping(least_costs <= cheaper).within(deadline)
        exact, proved = solve_exactly(in_question, deadline, budget, quickest=False)
        best, bound = min(best, exact or best, key=by_cost), max(bound, min(proved, cheaper))
    return best, min(bound, best.cost)


def _fitted(market: Market, choices: Choices, deadline: float, relaxation: Relaxation) -> Choices:
    """A rising fine buys the cheapest seconds first. What is then left over goes to the tasks that gain most."""
    for fine in _FINES:
        if choices.time > deadline:
            choices = revise(market, choices, deadline, relaxation.timed_costs(1), fine * choices.cost / deadline)
    for weight in 0.7, 0.3:
        choices = revise(market, choices, deadline, relaxation.timed_costs(weight))
    return choices
