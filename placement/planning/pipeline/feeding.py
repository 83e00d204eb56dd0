"""Shares cores and bandwidth among the stages that feed the GPUs, so that the slowest is as fast as it can be (BGL)."""

import math
from collections import Counter

from placement.models.errors import InputError
from placement.models.grouping import require_unique
from placement.models.plans.layers import sending_s
from placement.models.plans.pipeline import Feeder, FeederPool, FeederShare
from placement.models.quantities import in_bytes
from placement.models.request import Role
from placement.models.wording import show, suggest
from placement.planning.layers import ROUNDING


class Feeding:
    def __init__(self, feeders: list[Feeder], pools: list[FeederPool]) -> None:
        """Raises `InputError`."""
        require_unique([each.name for each in feeders], "feeder", "feeders[{}].name".format)
        require_unique([each.name for each in pools], "pool", "pools[{}].name".format)
        self._feeders, self._pools = feeders, {pool.name: pool for pool in pools}
        self._members = Counter(feeder.pool for feeder in feeders)
        for number, pool in enumerate(pools):
            if (pool.cores is None) == (pool.gbps is None):
                raise InputError(f"pools[{number}]", "a pool has either `cores` or `gbps`", "State one of them")
            if pool.cores and pool.cores < (members := self._members[pool.name]):
                problem = f"{members} feeders share {show(pool.name)}, and each needs a whole core"
                raise InputError(f"pools[{number}].cores", problem, f"Use at least {members}", pool.cores)
        self._work = [self._work_of(feeder, f"feeders[{number}]") for number, feeder in enumerate(feeders)]

    def _work_of(self, feeder: Feeder, path: str) -> float:
        """Its time with one core, or with one gigabit a second."""
        if feeder.pool not in self._pools:
            remedy = suggest(feeder.pool, self._pools, "Add it to `pools`")
            raise InputError(f"{path}.pool", f"there is no pool {show(feeder.pool)}", remedy, feeder.pool)
        works = {
            "core_s": feeder.core_s,
            "sent_bytes": sending_s(in_bytes(feeder.sent_bytes or 0, f"{path}.sent_bytes"), 1),
        }
        needed = "core_s" if self._pools[feeder.pool].cores else "sent_bytes"
        if not (work := works.pop(needed)) or any(works.values()):
            problem = f"the feeder {show(feeder.name)} has no profile for the pool {show(feeder.pool)}"
            raise InputError(f"{path}.{needed}", problem, f"State `{needed}`, and not `{next(iter(works))}`")
        return work

    def shortest_cycle_s(self) -> float:
        """By bisection, to the last digits. It is 0 without feeders."""
        low, high = max((feeder.fixed_s for feeder in self._feeders), default=0.0), self.even_cycle_s()
        while high - low > 1e-12 * high:
            middle, taken = (low + high) / 2, dict.fromkeys(self._pools, 0.0)
            for feeder, work in zip(self._feeders, self._work, strict=True):
                taken[feeder.pool] += _needed(feeder, work, middle)
            fits = all(taken[name] <= (pool.cores or pool.gbps or 0) for name, pool in self._pools.items())
            low, high = (low, middle) if fits else (middle, high)
        return high

    def even_cycle_s(self) -> float:
        """With equal shares of each pool."""
        times = [0.0]
        for feeder, work in zip(self._feeders, self._work, strict=True):
            pool, members = self._pools[feeder.pool], self._members[feeder.pool]
            times.append(feeder.fixed_s + work / (pool.cores // members if pool.cores else (pool.gbps or 0) / members))
        return max(times)

    def shares(self, cycle_s: float) -> list[FeederShare]:
        """The least that lets each finish a batch in that time."""
        shares = []
        for feeder, work in zip(self._feeders, self._work, strict=True):
            units = _needed(feeder, work, cycle_s * (1 + ROUNDING))
            cores, gbps = (int(units), None) if feeder.core_s else (None, units)
            shares.append(FeederShare(name=feeder.name, cores=cores, gbps=gbps, time_s=feeder.fixed_s + work / units))
        return shares

    def roles(self, shares: list[FeederShare]) -> list[Role]:
        """A task for each pool of cores."""
        cores = Counter[str]()
        for feeder, share in zip(self._feeders, shares, strict=True):
            cores[feeder.pool] += share.cores or 0
        return [Role(name=f"pool-{pool}", resources={"cpu": count}) for pool, count in cores.items() if count]


def _needed(feeder: Feeder, work: float, cycle_s: float) -> float:
    units = work / (cycle_s - feeder.fixed_s)
    return math.ceil(units) if feeder.core_s else units
