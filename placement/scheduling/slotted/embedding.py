"""One slot of `gadget`: which rings run, at what size and where, for the most gain."""

import heapq
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from placement.problem.arrays import Bools, Ints, floats, ints
from placement.problem.nodes import amounts_table
from placement.scheduling.floor import Floor
from placement.scheduling.slotted.slots import open_gbps, roles_of, tasks_that_fit, worker_pools
from placement.solvers.budget import Budget
from placement.solvers.linear.backend import built_in_solver
from placement.solvers.linear.rows import Program

_LARGEST_GAIN = 2**30
_MOST_COUNTS = 20_000
"""Jobs × nodes, in a slot that is solved exactly."""


class Bid(NamedTuple):
    """What a job would gain in this slot. The lists are by rung: first resting, then its sizes in ascending order."""

    job: int
    sizes: list[int]
    gpus: list[float]
    gains: list[float]


def embed(floor: Floor, bids: list[Bid], budget: Budget | None) -> None:
    """Replaces what runs on the floor. With a budget, a greedy choice that might not be the best is solved exactly."""
    wanted, bound = _share_pool(bids, floor.clock.pool_gpus)
    gain = _start_greedily(floor, bids, wanted)
    if budget and gain < bound * (1 - 1e-9) and len(bids) * floor.problem.tree.node_count <= _MOST_COUNTS:
        rings = _Exact(floor, bids).solve(budget)
        if sum(bid.gains[rung] for bid, rung, _ in rings) > gain * (1 + 1e-9):
            floor.stop(floor.active)
            for bid, rung, nodes in rings:
                floor.start_on(bid.job, bid.sizes[rung], nodes)


def _share_pool(bids: list[Bid], gpus: float) -> tuple[dict[int, int], float]:
    """A rung by bid, most gain per GPU first, as if the GPUs were one pool; and a bound on any choice's gain."""
    rungs: dict[int, int] = {}
    steps: list[tuple[float, int, int]] = []

    def offer_step(number: int, most_gpus: float) -> None:
        bid, rung = bids[number], rungs.get(number, 0)
        held, gained = bid.gpus[rung], bid.gains[rung]
        higher = [
            ((gained - bid.gains[top]) / (bid.gpus[top] - held), number, top)
            for top in range(rung + 1, len(bid.gpus))
            if bid.gains[top] > gained and bid.gpus[top] - held <= most_gpus
        ]
        if higher:
            heapq.heappush(steps, min(higher))

    for number in range(len(bids)):
        offer_step(number, math.inf)
    gain, bound = 0.0, math.inf
    while steps and gpus > 0:
        loss_per_gpu, number, top = heapq.heappop(steps)
        extra = bids[number].gpus[top] - bids[number].gpus[rungs.get(number, 0)]
        if extra <= gpus:
            rungs[number], gpus, gain = top, gpus - extra, gain - loss_per_gpu * extra
        elif bound == math.inf:
            bound = gain - loss_per_gpu * gpus  # the linear program would take a fraction of this step
        offer_step(number, math.inf if bound == math.inf else gpus)
    return rungs, gain if bound == math.inf else bound


def _start_greedily(floor: Floor, bids: list[Bid], wanted: dict[int, int]) -> float:
    """Returns the gain. A ring that finds no place shrinks, and the room that this leaves goes to the other jobs."""
    active, clock = floor.active, floor.clock
    running = dict(zip(active.tolist(), floor.sizes_of(active).tolist(), strict=True))
    kept = {
        bids[number].job for number, rung in wanted.items() if running[bids[number].job] == bids[number].sizes[rung]
    }
    floor.stop([job for job in running if job not in kept])
    others = sorted(set(range(len(bids))) - set(wanted), key=lambda number: (-max(bids[number].gains), number))
    gain = 0.0
    for number in [*wanted, *others]:
        bid = bids[number]
        for rung in range(wanted.get(number, len(bid.sizes) - 1), 0, -1):
            has_gpus = bid.gpus[rung] <= clock.pool_gpus - clock.held_gpus
            if bid.job in kept or (has_gpus and floor.start([bid.job], [bid.sizes[rung]]).item()):
                gain += bid.gains[rung]
                break
    return gain


class _Exact:
    """On a tree a ring needs no paths: it uses an uplink just if some of its workers, but not all, are below it."""

    def __init__(self, floor: Floor, bids: list[Bid]) -> None:
        self._floor, self._bids, self._program = floor, bids, Program()
        self._open_gbps = open_gbps(floor)
        self._crowded = self._open_gbps < sum(floor.clock.job_reserved_gbps[bid.job] for bid in bids)
        self._node_rows: dict[tuple[int, int], dict[int, float]] = defaultdict(dict)
        self._link_rows: dict[int, dict[int, float]] = defaultdict(dict)
        self._rings = [self._add_ring(bid) for bid in bids]
        for (node, resource), terms in self._node_rows.items():
            self._program.row("capacity", terms, upper=floor.problem.room.free.item(node, resource))
        for domain, terms in self._link_rows.items():
            self._program.row("bandwidth", terms, upper=max(self._open_gbps.item(domain), 0) * (1 + 1e-10))
        largest = max(max(bid.gains) for bid in bids)
        self._program.objective = {
            variable: round(gain / largest * _LARGEST_GAIN)
            for bid, (chosen, _, _) in zip(bids, self._rings, strict=True)
            for variable, gain in zip(chosen, bid.gains[1:], strict=True)
        }

    def solve(self, budget: Budget) -> list[tuple[Bid, int, Ints]]:
        """Each ring that runs, with its rung and its workers' nodes."""
        options = self._floor.timed.request.options
        outcome = built_in_solver(options.seed, options.threads).solve(self._program, {}, budget)
        if not outcome.finished:
            budget.exhausted()  # so that the answer says which limit cut the slot short
        if outcome.values is None:
            return []
        values, listed_as = ints(outcome.values), self._floor.problem.tree.listed_as
        return [
            (bid, 1 + int(values[chosen].argmax()), np.repeat(listed_as[nodes], values[counts]))
            for bid, (chosen, nodes, counts) in zip(self._bids, self._rings, strict=True)
            if values[chosen].any()
        ]

    def _add_ring(self, bid: Bid) -> tuple[range, Ints, Ints]:
        """The variables that choose its rung, the nodes that it might use, and the variables for its workers there."""
        floor, problem, program = self._floor, self._floor.problem, self._program
        (role,) = roles_of(floor.timed, bid.job)
        workers = [floor.menu.sizes[size][0] for size in bid.sizes[1:]]
        demand, pools = amounts_table([role.amounts], problem.nodes.resources)[0], worker_pools(floor, bid.job, role)
        room = ints(np.minimum(tasks_that_fit(floats(problem.room.free), floats(demand)), workers[-1]))
        nodes = np.flatnonzero(room * np.any(pools, axis=0))
        chosen, counts = program.variables("size", [1] * len(workers)), ints(program.variables("workers", room[nodes]))
        program.row("one size", dict.fromkeys(chosen, 1), upper=1)
        sized = dict.fromkeys(counts.tolist(), -1) | dict(zip(chosen, workers, strict=True))
        program.row("all workers", sized, lower=0, upper=0)
        for resource in np.flatnonzero(demand).tolist():
            for node, count in zip(nodes.tolist(), counts.tolist(), strict=True):
                self._node_rows[node, resource][count] = demand.item(resource)

        def any_on(inside: Bools) -> int:
            variable = program.variable("any")
            program.row("any", dict.fromkeys(counts[inside].tolist(), 1) | {variable: -workers[-1]}, upper=0)
            return variable

        if len(pools) > 1:
            program.row("one model", {any_on(pool[nodes]): 1 for pool in pools}, upper=1)
        if (gbps := floor.clock.job_reserved_gbps.item(bid.job)) and workers[-1] > 1:
            domains = problem.tree.domain_of[nodes]
            for domain in np.unique(domains[self._crowded[domains]]).tolist():
                below, crosses = (domains == domain).any(axis=1), program.variable("crosses")
                program.row("crosses", {any_on(below): 1, any_on(~below): 1, crosses: -1}, upper=1)
                self._link_rows[domain][crosses] = gbps
        return chosen, nodes, counts
