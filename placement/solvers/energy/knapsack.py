"""The multiple-choice knapsack under several budgets: greedy first, then exactly for each group that is small."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from placement.solvers.budget import Budget
from placement.solvers.linear.backend import built_in_solver
from placement.solvers.linear.improving import capped
from placement.solvers.linear.rows import Program

_MOST_OPTIONS = 3000
_MOVES_PER_GROUP = 200_000


class Item(NamedTuple):
    """Exactly one option is taken. It costs each budget of `units` so many times its entry of `extras`."""

    values: Sequence[float]
    extras: Sequence[int]
    """Ascending from 0."""
    units: Mapping[int, int]

    def rising(self) -> list[int]:
        """The options that are worth more than every cheaper one."""
        options = [0]
        for option, value in enumerate(self.values):
            if value > self.values[options[-1]]:
                options.append(option)
        return options


def choose(items: Sequence[Item], left: Mapping[int, int], budget: Budget | None) -> tuple[list[int], float]:
    """An option for each item, and a bound on the best total. Without a `budget` it is only greedy."""
    picks = [item.rising()[-1] for item in items]
    short = {name for name, total in spent(items, picks).items() if total > left[name]}
    bound = worth(items, picks)
    for group in _groups(items, short):
        own = [items[n]._replace(units={b: u for b, u in items[n].units.items() if b in short}) for n in group]
        hoped, found = worth(own, [picks[n] for n in group]), _greedy(own, left)
        if budget and sum(len(item.values) for item in own) <= _MOST_OPTIONS and not budget.exhausted():
            found, most = _exact(own, left, found, budget)
            bound -= max(hoped - most, 0)
        for number, pick in zip(group, found, strict=True):
            picks[number] = pick
    return picks, bound


def worth(items: Sequence[Item], picks: Sequence[int]) -> float:
    return math.fsum(item.values[pick] for item, pick in zip(items, picks, strict=True))


def spent(items: Sequence[Item], picks: Sequence[int]) -> Counter[int]:
    totals = Counter[int]()
    for item, pick in zip(items, picks, strict=True):
        for name, units in item.units.items():
            totals[name] += units * item.extras[pick]
    return totals


def affordable(items: Sequence[Item], picks: Sequence[int], left: Mapping[int, int]) -> bool:
    return all(total <= left[name] for name, total in spent(items, picks).items())


def _groups(items: Sequence[Item], short: set[int]) -> Iterator[list[int]]:
    """The items that compete, directly or through others, for budgets that are `short`."""
    users = defaultdict(list)
    for number, item in enumerate(items):
        for name in short.intersection(item.units):
            users[name].append(number)
    while users:
        group, reached = set[int](), [next(iter(users))]
        for name in reached:
            joining = set(users.pop(name, ())) - group
            group |= joining
            reached += [other for number in joining for other in items[number].units if other in users]
        yield sorted(group)


def _greedy(items: list[Item], limits: Mapping[int, int]) -> list[int]:
    """Again and again takes the step up that gains most for what it costs the item's most used budget."""
    picks, left = [0] * len(items), {name: limits[name] for item in items for name in item.units}

    def best_step(number: int) -> list[tuple[float, int, int]]:
        (values, extras, units), now = items[number], picks[number]
        most, size = extras[now] + min(left[name] // each for name, each in units.items()), max(units.values())
        steps = [
            ((values[now] - values[to]) / max((extras[to] - extras[now]) * size, 1), number, to)
            for to in range(now + 1, len(values))
            if extras[to] <= most and values[to] > values[now]
        ]
        return sorted(steps)[:1]

    heap = sorted(step for number in range(len(items)) for step in best_step(number))
    while heap:
        _, number, to = heapq.heappop(heap)
        item = items[number]
        extra = item.extras[to] - item.extras[picks[number]]
        if all(units * extra <= left[name] for name, units in item.units.items()):
            picks[number] = to
            for name, units in item.units.items():
                left[name] -= units * extra
        for step in best_step(number):
            heapq.heappush(heap, step)
    return picks


def _exact(items: list[Item], left: Mapping[int, int], greedy: list[int], budget: Budget) -> tuple[list[int], float]:
    """Equal items are counted together, which spares the solver every way of exchanging them."""
    kinds = defaultdict(list)
    for number, item in enumerate(items):
        kinds[(*item.values, *item.extras, *sorted(item.units.items()))].append(number)
    program, objective, hint, counters = Program(), {}, {}, []
    costs: dict[int, dict[int, int]] = defaultdict(dict)
    for members in kinds.values():
        item, taken = items[members[0]], Counter(greedy[number] for number in members)
        counter = {option: program.variable("setting", len(members)) for option in item.rising()}
        program.row("one_setting", dict.fromkeys(counter.values(), 1), lower=len(members), upper=len(members))
        for option, variable in counter.items():
            objective[variable], hint[variable] = item.values[option], taken[option]
            for name, units in item.units.items():
                costs[name][variable] = units * item.extras[option]
        counters.append(counter)
    for name, terms in costs.items():
        step = math.gcd(*terms.values()) or 1
        program.row("power", {variable: cost // step for variable, cost in terms.items()}, upper=left[name] // step)
    program.objective = objective
    with capped(budget, _MOVES_PER_GROUP) as effort:
        outcome = built_in_solver(0).solve(program, hint, effort)
    picks = greedy.copy()
    if outcome.values is not None:
        for members, counter in zip(kinds.values(), counters, strict=True):
            options = [option for option, variable in counter.items() for _ in range(outcome.values[variable])]
            for number, option in zip(members, reversed(options), strict=True):
                picks[number] = option
    better = affordable(items, picks, left) and worth(items, picks) > worth(items, greedy)
    return picks if better else greedy, outcome.bound
