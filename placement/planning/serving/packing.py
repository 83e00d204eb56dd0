"""Groups streams on few GPUs for a given tolerance: greedily, and then a few groups at a time."""

import math
import random
from collections.abc import Iterable

from placement.planning.serving.demand import NEARLY, Demand, Group
from placement.solvers.budget import Budget

_TRIES_PER_GROUP = 40
_NEIGHBOURS = 4
_MOST_PASSED_OVER = 300


class Packer:
    """Every stream must be able to reach `tolerance` in a group of its own."""

    def __init__(self, demand: Demand, tolerance: float, dice: random.Random) -> None:
        self._demand, self._tolerance, self._dice = demand, tolerance, dice
        self._needs = [demand.needs(stream, tolerance) for stream in range(len(demand.loads))]
        self._weight = [min(loads.values()) for loads in demand.loads]
        # The GPUs that each stream takes up in a group without waste, through its memory or its load.
        self._worth = [
            min(max(memory / demand.gpu_memory * need, width * loads[width]) for width, need in needs.items())
            for needs, loads, memory in zip(self._needs, demand.loads, demand.memory, strict=True)
        ]

    def pack(self, streams: Iterable[int], noise: float = 0.0) -> list[Group]:
        """The heaviest stream sets a group's size, so the next heaviest join it at no cost."""
        blur = self._dice.random
        waiting = sorted(streams, key=lambda stream: -self._weight[stream] * math.exp(noise * blur()))
        groups = []
        while waiting:
            offers = [
                self._filled(waiting, width, replicas)
                for width, need in self._needs[waiting[0]].items()
                for replicas in dict.fromkeys((need, need + 1, self._demand.group_limit // width))
                if replicas * width <= self._demand.group_limit
            ]
            groups.append(max(offers, key=lambda group: self._efficiency(group) * (1 + 0.2 * noise * blur())))
            taken = set(groups[-1].streams)
            waiting = [stream for stream in waiting if stream not in taken]
        return groups

    def improve(self, groups: list[Group], enough: float, budget: Budget) -> list[Group]:
        """Repacks until at most `enough` GPUs are needed, or nothing has been gained for a while."""
        gpus, tolerance = self._demand.gpus, self._tolerance
        too_large = [stream for group in groups if gpus([group], tolerance) == math.inf for stream in group.streams]
        groups = [group for group in groups if gpus([group], tolerance) < math.inf] + self.pack(too_large)
        needed, failures = gpus(groups, tolerance), 0
        while needed > enough and failures < _TRIES_PER_GROUP * len(groups) and not budget.exhausted():
            groups.sort(key=lambda group: (self._demand.affinity[group.streams[0]], group.peak))
            chosen = self._some(len(groups))
            old = [groups[at] for at in chosen]
            new = self.pack((stream for group in old for stream in group.streams), 2 * self._dice.random() ** 2)
            saved = gpus(old, tolerance) - gpus(new, tolerance)
            failures = 0 if saved > 0 else failures + 1
            if saved > 0 or (saved == 0 and self._unevenness(new) >= 0.98 * self._unevenness(old)):
                groups = [group for at, group in enumerate(groups) if at not in chosen] + new
                needed -= saved
        return groups

    def _some(self, count: int) -> set[int]:
        """Mostly neighbours, which are of similar size."""
        centre = self._dice.randrange(count)
        near = range(max(centre - _NEIGHBOURS, 0), min(centre + _NEIGHBOURS + 1, count))
        return {centre, self._dice.randrange(count), *self._dice.choices(near, k=self._dice.randint(1, 3))}

    def _filled(self, waiting: list[int], width: int, replicas: int) -> Group:
        demand, needs = self._demand, self._needs
        affinity, memory_left, load_left = demand.affinity[waiting[0]], width * demand.gpu_memory, replicas / NEARLY
        members: list[int] = []
        held: set[int] = set()
        for seen, stream in enumerate(waiting):
            if seen - len(members) > _MOST_PASSED_OVER:
                break
            memory = 0 if demand.model[stream] in held else demand.memory[stream]
            if (
                memory <= memory_left
                and needs[stream].get(width, math.inf) <= replicas
                and demand.loads[stream][width] <= load_left
                and demand.affinity[stream] == affinity
            ):
                members.append(stream)
                held.add(demand.model[stream])
                memory_left -= memory
                load_left -= demand.loads[stream][width]
        return demand.group(width, members)

    def _efficiency(self, group: Group) -> float:
        return sum(self._worth[stream] for stream in group.streams) / (group.width * group.replicas(self._tolerance))

    def _unevenness(self, groups: list[Group]) -> float:
        """Waste that is gathered in one group can be saved later."""
        return sum(group.width * group.replicas(self._tolerance) * self._efficiency(group) ** 2 for group in groups)
