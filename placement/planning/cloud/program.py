"""SkyPilot's integer program, with a deadline, over the options that are still in question."""

import math

import numpy as np

from placement.planning.cloud.market import LEEWAY, Choices, Market
from placement.planning.effort import affordable
from placement.problem.arrays import ints
from placement.solvers.budget import Budget
from placement.solvers.linear.backend import built_in_solver
from placement.solvers.linear.rows import Program

_VARIABLES_PER_SECOND = 3000
_TICKS = 2**30
"""In the deadline. Times are rounded down, which loses no plan."""


def solve_exactly(market: Market, deadline: float, budget: Budget, *, quickest: bool) -> tuple[Choices | None, float]:
    """The best choices found within the deadline, and a bound on their time or cost. Skips what is too large to try."""
    if not market.is_open():
        return None, math.inf
    is_option = np.isfinite(market.cost)
    sites = is_option.any(axis=2).sum(axis=1)
    size = is_option.sum() + sites[market.source] @ sites[market.target]
    if not affordable(size, _VARIABLES_PER_SECOND, budget):
        return None, 0.0

    program, tick = Program(), deadline * LEEWAY / _TICKS
    costs: dict[int, float] = {}
    at: list[dict[int, list[int]]] = [{} for _ in is_option]
    running: list[dict[int, int]] = [{} for _ in is_option]
    options = np.argwhere(is_option)
    for task, site, option in options.tolist():
        at[task].setdefault(site, []).append(chosen := program.variable("option"))
        costs[chosen] = float(market.cost[task, site, option])
        running[task][chosen] = -int(market.time[task, site, option] / tick)
    for by_site in at:
        program.row("one option", {chosen: 1 for each in by_site.values() for chosen in each}, lower=1, upper=1)
    pairs = [
        _pairs(program, at[source], at[target]) for source, target in zip(market.source, market.target, strict=True)
    ]
    for gigabytes, by_ends in zip(market.gigabytes.tolist(), pairs, strict=True):
        costs |= {variable: gigabytes * float(market.price[ends]) for ends, variable in by_ends.items()}
    program.objective = {variable: -cost for variable, cost in costs.items()}

    if deadline < math.inf:
        starts, end = program.variables("start", [_TICKS] * len(at)), program.variable("end", _TICKS)
        for task, by_site in enumerate(at):
            waits = {each: -int(market.release[task, site] / tick) for site in by_site for each in by_site[site]}
            program.row("input", {starts[task]: 1, **waits}, lower=0)
            program.row("end", {end: 1, starts[task]: -1, **running[task]}, lower=0)
        for edge, (source, target) in enumerate(zip(market.source.tolist(), market.target.tolist(), strict=True)):
            lags = np.minimum(market.gigabytes[edge] * market.delay / tick, _TICKS + 1)
            moving = {variable: -int(lags[ends]) for ends, variable in pairs[edge].items()}
            program.row("after", {starts[target]: 1, starts[source]: -1, **running[source], **moving}, lower=0)
        if quickest:
            program.objective = {end: -1}

    outcome = built_in_solver(seed=0).solve(program, {}, budget)
    bound = max(-outcome.bound * (tick if quickest else 1), 0.0)
    if outcome.values is None:
        return None, bound
    _, site, option = options[np.flatnonzero(outcome.values[: len(options)])].T
    return market.score(ints(site), ints(option)), bound


def _pairs(program: Program, *ends: dict[int, list[int]]) -> dict[tuple[int, int], int]:
    """For an edge, a variable for each pair of sites. Their sums by either site are that task's choice."""
    pairs = {(here, there): program.variable("pair") for here in ends[0] for there in ends[1]}
    for end, by_site in enumerate(ends):
        for site, options in by_site.items():
            through = {variable: 1 for pair, variable in pairs.items() if pair[end] == site}
            program.row("agree", through | dict.fromkeys(options, -1), lower=0, upper=0)
    return pairs
