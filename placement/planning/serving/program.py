"""The fewest GPUs for a tolerance, as an integer program. A group is named by its width and its heaviest stream."""

import math
from collections import defaultdict

from placement.planning.effort import affordable
from placement.planning.serving.demand import NEARLY, Demand, Group
from placement.solvers.budget import Budget
from placement.solvers.linear.backend import built_in_solver
from placement.solvers.linear.rows import Program

_PAIRS_PER_SECOND = 1000
_GRAINS = 2**24
"""Loads are rounded down to so many in a replica, which loses no grouping."""


def regroup(demand: Demand, tolerance: float, most: int, budget: Budget) -> tuple[list[Group] | None, float]:
    """The best groups found on at most `most` GPUs, and a bound on any grouping's. Skips what is too large to try."""
    needs = [demand.needs(stream, tolerance) for stream in range(len(demand.loads))]
    queues: dict[tuple[str, int], list[int]] = defaultdict(list)
    for stream, widths in enumerate(needs):
        for width in widths:
            queues[demand.affinity[stream], width].append(stream)
    if not affordable(sum(len(queue) ** 2 for queue in queues.values()) / 2, _PAIRS_PER_SECOND, budget):
        return None, 0

    program, sizes = Program(), {}
    members: dict[tuple[int, int], dict[int, int]] = {}
    for (_, width), queue in queues.items():
        queue.sort(key=lambda stream: -demand.loads[stream][width])
        for at, leader in enumerate(queue):
            replicas = program.variable("replicas", min(demand.group_limit, most) // width)
            members[width, leader] = joins = _group(program, demand, width, queue[at:], replicas)
            program.row("tolerance", {replicas: 1, joins[leader]: -needs[leader][width]}, lower=0)
            sizes[replicas] = width
    for stream in range(len(needs)):
        program.row("served", {joins[stream]: 1 for joins in members.values() if stream in joins}, lower=1, upper=1)
    program.row("gpus", sizes, upper=most)
    program.objective = {replicas: -width for replicas, width in sizes.items()}

    outcome = built_in_solver(seed=0).solve(program, {}, budget)
    bound = min(max(-outcome.bound, 0), most + 1)
    if (values := outcome.values) is None:
        return None, math.ceil(bound - 1e-6)
    groups = [
        demand.group(width, [stream for stream, variable in joins.items() if values[variable]])
        for (width, leader), joins in members.items()
        if values[joins[leader]]
    ]
    return groups, math.ceil(bound - 1e-6)


def _group(program: Program, demand: Demand, width: int, streams: list[int], replicas: int) -> dict[int, int]:
    """By stream, whether it joins the group that the first of `streams` leads."""
    joins = {stream: program.variable("joins") for stream in streams}
    opened = joins[streams[0]]
    holds, memory = {demand.model[streams[0]]: opened}, {opened: demand.memory[streams[0]] - width * demand.gpu_memory}
    for stream in streams[1:]:
        if (model := demand.model[stream]) not in holds:
            holds[model] = program.variable("holds")
            memory[holds[model]] = demand.memory[stream]
            program.row("opened", {holds[model]: 1, opened: -1}, upper=0)
        program.row("held", {joins[stream]: 1, holds[model]: -1}, upper=0)
    unit = math.gcd(*memory.values()) or 1
    program.row("memory", {variable: amount // unit for variable, amount in memory.items()}, upper=0)
    loads = {joins[stream]: int(demand.loads[stream][width] * NEARLY * _GRAINS) for stream in streams}
    program.row("load", {**loads, replicas: -_GRAINS}, upper=0)
    return joins
