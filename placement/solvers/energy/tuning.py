"""The best settings for one placement."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from placement.models.drawing import drawn_on_nodes, gpu_hosts, model_at
from placement.models.draws import AMPLE, MICROWATTS, Mode, on_model
from placement.problem import Problem
from placement.problem.arrays import Floats, Ints, floats
from placement.problem.assignment import Assignment
from placement.solvers.budget import Budget
from placement.solvers.energy.knapsack import Item, affordable, choose, worth
from placement.solvers.run import Run


@dataclass(frozen=True)
class Tuning:
    """Dicts are by each job that has a task afterwards."""

    problem: Problem
    hosts: dict[int, list[int]]
    modes: dict[int, Mode]
    value: float
    """The objective; under `cost`, goodput."""
    bound: float
    """On the value of any settings for this placement."""
    goodput: float

    @property
    def power_w(self) -> float:
        return sum(drawn_on_nodes(self.problem.resolved, self.hosts, self.modes).values()) / MICROWATTS


def tune(run: Run, assignment: Assignment, budget: Budget | None, withheld: Ints | None = None) -> Tuning:
    """`withheld` is by domain what a reservation needs. Only jobs that can give it back are set higher with that."""
    problem, resolved, state = run.problem, run.problem.resolved, run.board.state
    assert resolved.power
    run.board.load(assignment)
    hosts, plain, left = _hosts(run), state.job_goodput.copy(), state.power_left.clip(0)
    menus = {job: on_model(resolved.power.menus[job], model_at(resolved, job, on)) for job, on in hosts.items()}
    items = [_item(problem, job, menus[job], hosts[job], plain) for job in hosts]

    if withheld is not None:
        careful, _ = choose(items, dict(enumerate((left - withheld).clip(0).tolist())), budget)
        for number, (job, pick) in enumerate(zip(hosts, careful, strict=True)):
            if not ((stated := resolved.request.jobs[job].power) and stated.adjustable):
                values, extras, units = items[number]
                items[number] = Item(values[: pick + 1], extras[: pick + 1], units)
    limits = dict(enumerate(left.tolist()))
    picks, bound = choose(items, limits, budget)

    present = resolved.power.present
    steady = [
        menus[job].index(present[job]) if job in present else pick for job, pick in zip(hosts, picks, strict=True)
    ]
    enough = (1 - run.options.tolerance) * worth(items, picks)
    if steady != picks and worth(items, steady) >= enough and affordable(items, steady, limits):
        picks = steady
    modes = {job: menus[job][pick] for job, pick in zip(hosts, picks, strict=True)}
    goodput = sum(plain.item(job) * mode.speed for job, mode in modes.items())
    return Tuning(problem, hosts, modes, worth(items, picks), bound if withheld is None else np.inf, goodput)


def _hosts(run: Run) -> dict[int, list[int]]:
    """As `Load.hosts`, for the board. A job that is not repaired keeps its tasks."""
    problem, state = run.problem, run.board.state
    nodes, placed = problem.tree.listed_as[state.task_node].tolist(), (state.job_shape >= 0).tolist()
    tasks = enumerate(pairwise(problem.jobs.task_start.tolist()))
    return problem.resolved.load.damaged | {job: nodes[first:end] for job, (first, end) in tasks if placed[job]}


def _item(problem: Problem, job: int, modes: tuple[Mode, ...], nodes: list[int], plain: Floats) -> Item:
    resolved, tree, units = problem.resolved, problem.tree, Counter[int]()
    for node, amount in gpu_hosts(resolved.gangs[resolved.gang_of[job]], nodes) if len(modes) > 1 else ():
        for domain in tree.domain_of[tree.position[node]].tolist():
            if problem.nodes.power_budget[domain] < AMPLE:
                units[domain] += amount
    values = problem.curves.value(job, plain[job] * floats([mode.gain for mode in modes]))
    return Item(values.tolist(), [mode.draw - modes[0].draw for mode in modes], units)
