"""Tries designs, balances the routes of the best, orders its pieces, and proves what is small enough."""

from contextlib import suppress
from itertools import count
from typing import NamedTuple

import numpy as np

from placement.planning.effort import Effort, OutOfEffortError
from placement.planning.fabric.enumerating import designs_below
from placement.planning.fabric.ordering import GAIN, Contest, Order
from placement.planning.fabric.routing import Design, Network, balance, route
from placement.planning.fabric.traffic import MOST_ENUMERATED, Traffic
from placement.planning.fabric.wiring import Recipe, recipes, wire
from placement.problem.arrays import Floats, Ints, floats
from placement.solvers.budget import Budget

_FINALISTS = 3
_RETRIES = 24
_FIRST_PATIENCE, _LAST_PATIENCE = 2, 60
_MOST_PIECES_ENUMERATED = 40


class Scored(NamedTuple):
    design: Design
    order: Order
    """Without starts, if all transfers flow at once."""

    @property
    def time(self) -> float:
        return self.order.time


class Search:
    def __init__(self, traffic: Traffic, bound: float, steps: float, budget: Budget) -> None:
        """Each of its two enumerations may take so many `steps`."""
        self._traffic, self._steps, self._budget, self._dice = traffic, steps, budget, np.random.default_rng(0)
        self.bound = bound

    def baseline(self) -> Order:
        """Of a plain ring, or on given links of shortest routes. Rings and pieces go as listed."""
        traffic = self._traffic
        busy = _busy_on_a_ring(traffic) if traffic.given is None else self._plain().busy()
        return Contest(traffic, busy).as_listed() if traffic.is_ordered else Order(float(busy.sum(axis=0).max()), [])

    def best(self, baseline: Order) -> Scored:
        found = self._tried()
        if not found or baseline.time <= found[0].time:
            found.insert(0, self._scored(self._plain()))
        for at, finalist in enumerate(found[:_FINALISTS]):
            if at == 0 or not self._is_proved(min(found, key=_time)):
                found.append(self._balanced(finalist.design, _LAST_PATIENCE, self._budget.share(0.6)))
        best = min(found, key=_time)
        if self._traffic.is_ordered:
            contest = Contest(self._traffic, best.design.busy())
            best = best._replace(
                order=contest.improved(best.order, contest.bound(exclusive=True), self._dice, self._budget)
            )
        return self._enumerated(best) if self._traffic.servers <= MOST_ENUMERATED else best

    def best_order(self, best: Scored) -> tuple[Order, float]:
        """On these routes, with a bound."""
        contest, order = Contest(self._traffic, best.design.busy()), best.order
        bound, effort = max(contest.bound(exclusive=True), self.bound), Effort(self._steps, self._budget)
        if bound < order.time * GAIN and len(order.starts) <= _MOST_PIECES_ENUMERATED:
            with suppress(OutOfEffortError):
                while better := contest.better_than(order.time, effort):
                    order = better
                bound = order.time
        return order, min(bound, order.time)

    def _tried(self) -> list[Scored]:
        """Each recipe, and then the best ones again with noise. Best first."""
        budget, untried, failures = self._budget.share(0.55), recipes(self._traffic), 0
        found: list[tuple[Scored, Recipe]] = []
        for attempt in count():
            if untried:
                recipe, noise = untried.pop(0), 0.0
            elif found:
                recipe, noise = found[attempt % min(len(found), 2 * _FINALISTS)][1], 2 * self._dice.random()
                failures += 1
            else:
                break
            links, rings = wire(self._traffic, recipe, noise, self._dice)
            if design := route(links, rings, self._traffic.flows(rings), self._dice):
                scored = min(self._scored(design), self._balanced(design, _FIRST_PATIENCE, budget), key=_time)
                failures = 0 if found and scored.time < found[0][0].time * 0.999 else failures
                found = sorted([*found, (scored, recipe)], key=lambda each: each[0].time)[: 2 * _FINALISTS]
            if found and (self._is_proved(found[0][0]) or failures >= _RETRIES or budget.exhausted()):
                break
        return [scored for scored, _ in found]

    def _enumerated(self, best: Scored) -> Scored:
        effort = Effort(self._steps, self._budget)
        if len(best.order.starts) <= _MOST_PIECES_ENUMERATED:
            with suppress(OutOfEffortError):
                while not self._is_proved(best) and (better := self._better_than(best.time, effort)):
                    best = better
                self.bound = best.time
        return best

    def _better_than(self, limit: float, effort: Effort) -> Scored | None:
        """No order takes less than its busiest link, so only designs below the limit can do."""
        for design in designs_below(self._traffic, limit * GAIN, effort):
            if not self._traffic.is_ordered:
                return self._scored(design)
            effort.spend(60)
            if order := Contest(self._traffic, design.busy()).better_than(limit, effort):
                return Scored(design, order)
        return None

    def _is_proved(self, scored: Scored) -> bool:
        return scored.time * GAIN <= self.bound

    def _balanced(self, design: Design, patience: int, budget: Budget) -> Scored:
        enough = 0 if self._traffic.is_ordered else self.bound / GAIN
        return self._scored(balance(design, patience, enough, self._dice, budget))

    def _scored(self, design: Design) -> Scored:
        if self._traffic.is_ordered:
            return Scored(design, Contest(self._traffic, design.busy()).quick())
        return Scored(design, Order(float(design.busy().sum(axis=0).max()), []))

    def _plain(self) -> Design:
        traffic, rings = self._traffic, self._traffic.listed_rings()
        ring: Ints = traffic.degree * np.roll(np.eye(traffic.servers, dtype=np.int64), 1, axis=1)
        links, flows = ring if traffic.given is None else traffic.given, traffic.flows(rings)
        hops = Network(links).shortest(flows.source, flows.target, np.ones(np.count_nonzero(links)))
        assert hops is not None, "the bound has refused links that leave a flow without a route"
        return Design(links, rings, flows, hops)


def _time(scored: Scored) -> float:
    return scored.time


def _busy_on_a_ring(traffic: Traffic) -> Floats:
    """As `Design.busy`, without listing routes that may each go most of the way round."""
    flows = traffic.flows(traffic.listed_rings())
    changes = np.zeros((len(traffic.bundles), traffic.servers), np.int64)
    np.add.at(changes, (flows.bundle, flows.source), 1)
    np.add.at(changes, (flows.bundle, flows.target), -1)
    np.add.at(changes[:, 0], flows.bundle, flows.target < flows.source)
    return floats(changes.cumsum(axis=1) * [[bundle.size / traffic.degree] for bundle in traffic.bundles])
