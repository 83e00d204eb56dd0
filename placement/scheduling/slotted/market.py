"""One job's cheapest allocation in one slot: on one machine, or spread by rounding a packing and covering program."""

import math

import numpy as np

from placement.models.limits import MAX_TASKS
from placement.problem.arrays import Bools, Floats, Ints, floats, ints
from placement.scheduling.slotted.slots import tasks_that_fit

WORKERS, SERVERS = range(2)
_DRAWS = 8
_CLOSE_ENOUGH = 1.001


class Market:
    """A size is a count of workers and of servers. An allocation has those two rows, with a count for each node."""

    def __init__(self, free: Floats, prices: Floats, demand: Floats, hosts: Bools, linked: Bools) -> None:
        """`free` and `prices` are by node and resource, `demand` by role and resource, and `hosts` by role and node.

        A job that is spread may use only the `linked` nodes.
        """
        self._free, self._demand, self._hosts = free, demand, hosts
        self.cost: Floats = (demand[:, None] * prices).sum(axis=2)
        """By role and node, for one task."""
        self._room = np.minimum([tasks_that_fit(free, task) for task in demand], MAX_TASKS) * (hosts & linked)
        self._cheapest_first = np.argsort(self.cost, axis=1, kind="stable")

    def on_one_machine(self, sizes: Ints) -> Floats:
        """The price by size and node; infinite where there is no room."""
        fits = ((sizes @ self._demand)[:, None] <= np.maximum(self._free, 0)).all(axis=2)
        return np.where(fits & self._hosts.all(axis=0), (sizes[:, :, None] * self.cost).sum(axis=1), math.inf)

    def least_spread(self, sizes: Ints) -> Floats:
        """By size: the price if workers and servers did not compete for room."""
        least = np.zeros(len(sizes))
        for role, order in enumerate(self._cheapest_first):
            room = self._room[role, order]
            tasks, paid = (np.append(0, np.cumsum(each)) for each in (room, room * self.cost[role, order]))
            least += np.interp(sizes[:, role], tasks, paid, right=math.inf)
        return least

    def price(self, allocation: Ints) -> float:
        return float((allocation * self.cost).sum())

    def spread(self, size: Ints, seed: list[int]) -> Ints | None:
        """Over two machines or more. The program is solved only where the roles want the same room."""
        least = self.least_spread(size[None]).item()
        if least == math.inf:
            return None
        workers = self._fill(WORKERS, size[WORKERS], self._room[WORKERS])
        best = self._completed(workers, np.zeros_like(workers), size)
        if best is None or self.price(best) > least * _CLOSE_ENOUGH:
            drawn = [each for each in (best, *self._rounded(size, seed)) if each is not None]
            best = min(drawn, key=self.price, default=None)
        return None if best is None else self._parted(best)

    def _fill(self, role: int, tasks: float, room: Floats) -> Floats:
        """By node: as many of the tasks as fit, cheapest first."""
        order, counts = self._cheapest_first[role], np.empty(len(room))
        counts[order] = np.clip(tasks - np.cumsum(room[order]) + room[order], 0, room[order])
        return counts

    def _completed(self, workers: Floats, servers: Floats, size: Ints) -> Ints | None:
        """Servers that do not fit beside the workers, or are missing, go to the cheapest room that is left."""
        left = self._free - workers[:, None] * self._demand[WORKERS]
        room = np.minimum(tasks_that_fit(left, self._demand[SERVERS]), self._room[SERVERS])
        kept = np.minimum(servers, room)
        allocation = ints([workers, kept + self._fill(SERVERS, size[SERVERS] - kept.sum(), room - kept)])
        return allocation if (allocation.sum(axis=1) == size).all() else None

    def _rounded(self, size: Ints, seed: list[int]) -> list[Ints | None]:
        """Each count goes up with the chance of its fraction. One draw serves a whole role, which keeps its sum."""
        relaxed = self._relaxed(size)
        if relaxed is None:
            return []
        sums = np.cumsum(relaxed, axis=1).round(6)
        draws = np.floor(sums + np.random.default_rng(seed).random((_DRAWS, 2, 1)))
        distinct = {draw.tobytes(): draw for draw in np.diff(draws, prepend=0)}
        return [self._completed(np.minimum(w, self._room[WORKERS]), s, size) for w, s in distinct.values()]

    def _relaxed(self, size: Ints) -> Floats | None:
        """The least price with fractions of tasks: each role is covered, and each machine's resources are packed."""
        # Imported here, since OR-Tools takes longer to load than a small schedule takes to make.
        from placement.solvers.linear.glop import GrowingProgram

        # Whatever the other role takes, a role finds its room among so many of its cheapest nodes.
        useful = np.zeros(self._room.shape, np.bool_)
        for each, order in enumerate(self._cheapest_first):
            useful[each, order[self._room[each, order] > 0][: size.sum()]] = True
        role, node = np.nonzero(useful)
        room = self._room[role, node]
        shared, resource = np.nonzero(
            ((self._room * useful).T @ self._demand > self._free) & (useful[WORKERS] & useful[SERVERS])[:, None]
        )
        packing, packed = np.nonzero((node == shared[:, None]) & (self._demand[role, resource[:, None]] > 0))
        taken = self._demand[role[packed], resource[packing]] / self._free[shared, resource][packing]

        columns, cost = np.arange(len(node)), self.cost[role, node]
        program = GrowingProgram(floats([*size, *room, *np.ones(len(shared))]), np.arange(2))
        program.add(
            -cost / cost.max(),
            np.concatenate([columns, columns, packed]),
            np.concatenate([role, 2 + columns, 2 + len(node) + packing]),
            np.concatenate([np.ones(2 * len(node)), taken]),
        )
        if not program.solve(math.inf):
            return None
        relaxed = np.zeros(self._room.shape)
        relaxed[role, node] = np.maximum(program.solution(), 0)
        return relaxed

    def _parted(self, allocation: Ints) -> Ints | None:
        """If all of it lies on one machine, which is the other case, one task moves to the next cheapest."""
        used = np.flatnonzero(allocation.any(axis=0))
        if len(used) > 1:
            return allocation
        elsewhere = (self._room > 0) & allocation.any(axis=1, keepdims=True)
        elsewhere[:, used] = False
        if allocation.sum() == 1 or not elsewhere.any():
            return None
        extra = np.where(elsewhere, self.cost - self.cost[:, used], math.inf)
        role, node = divmod(int(extra.argmin()), extra.shape[1])
        allocation[role, used] -= 1
        allocation[role, node] += 1
        return allocation
