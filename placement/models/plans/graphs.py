"""Directed graphs in which each item names those that it comes after."""

import heapq
from collections.abc import Sequence

from placement.models.errors import InputError
from placement.models.grouping import require_unique
from placement.models.wording import show, suggest

_MOST_SHOWN = 12


def predecessors(names: Sequence[str], after: Sequence[Sequence[str]], noun: str, path: str) -> list[list[int]]:
    """`after` as positions, without repeats. `path` is that of the list. Refuses a repeated or an unknown name."""
    require_unique(names, noun, lambda item: f"{path}[{item}].name")
    position = {name: item for item, name in enumerate(names)}
    for item, earlier in enumerate(after):
        for name in earlier:
            if name not in position:
                problem = f"{show(names[item])} comes after {show(name)}, but there is no such {noun}"
                raise InputError(f"{path}[{item}].after", problem, suggest(name, position), name)
    return [[position[name] for name in dict.fromkeys(earlier)] for earlier in after]


def successors(before: Sequence[Sequence[int]]) -> list[list[int]]:
    later: list[list[int]] = [[] for _ in before]
    for item, earlier in enumerate(before):
        for other in earlier:
            later[other].append(item)
    return later


def in_order(names: Sequence[str], before: Sequence[Sequence[int]], path: str) -> list[int]:
    """Positions, each after its predecessors and otherwise as listed. Raises `InputError` that names a cycle."""
    later, waiting = successors(before), [len(earlier) for earlier in before]
    ready = [item for item, count in enumerate(waiting) if not count]
    order = []
    while ready:
        order.append(item := heapq.heappop(ready))
        for other in later[item]:
            waiting[other] -= 1
            if not waiting[other]:
                heapq.heappush(ready, other)
    if len(order) < len(before):
        cycle = [names[item] for item in _cycle(before, waiting)]
        shown = [*map(show, cycle[:_MOST_SHOWN]), *(["..."] if len(cycle) > _MOST_SHOWN else []), show(cycle[0])]
        raise InputError(path, f"there is a cycle: {' -> '.join(shown)}", "Remove one of its edges", cycle[0])
    return order


def _cycle(before: Sequence[Sequence[int]], waiting: list[int]) -> list[int]:
    """Whatever still waits has a predecessor that waits, so walking backwards must come round."""
    step_of: dict[int, int] = {}
    item = next(item for item, count in enumerate(waiting) if count)
    while item not in step_of:
        step_of[item] = len(step_of)
        item = next(other for other in before[item] if waiting[other])
    return [item, *reversed(list(step_of)[step_of[item] + 1 :])]
