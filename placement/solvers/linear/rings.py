"""How many separate runs a ring forms below a link, when some of its ranks are held.

Each link sees the new ranks in the order that suits it best, so the count is never too high.
"""

from itertools import groupby

from placement.problem import Problem
from placement.problem.assignment import NONE
from placement.solvers.linear.choices import Candidate, Counts
from placement.solvers.linear.rows import Program
from placement.solvers.linear.scope import Allowance

_Sum = dict[int, int]
"""Coefficients by variable."""


def count_runs(
    program: Program, problem: Problem, candidate: Candidate, link: int, sent: dict[int, float], allowance: Allowance
) -> dict[int, float]:
    """Splits the state in which the ring crosses the link, the first of `sent`, by its number of runs."""
    shapes, (crosses, once) = problem.shapes, next(iter(sent.items()))
    first, entries = problem.jobs.task_start.item(candidate.job), []
    for group in shapes.groups(candidate.form):
        allowance.claim(shapes.group_count.item(group) + 40 * len(candidate.counts))
        if (shapes.held(group) != NONE).any():
            entries.append(_entries(program, _circle(program, problem, candidate, group, first, link)))
        first += shapes.group_count.item(group)
    most = max(map(len, entries))
    if most < 2:
        return sent
    states = program.variables(f"runs_j{candidate.job}", [1] * most)
    program.row("one_run_count", dict.fromkeys(states, 1) | {crosses: -1}, lower=0, upper=0)
    for entered in entries:
        spared = {state: most - runs for runs, state in enumerate(states, start=1) if runs < most}
        program.row("runs", dict.fromkeys(entered, 1) | spared, upper=most)
    return {state: once * runs for runs, state in enumerate(states, start=1)}


def _circle(program: Program, problem: Problem, candidate: Candidate, group: int, first: int, link: int) -> list[_Sum]:
    """Points along a role's ranks, each 1 if it is below the link."""
    below = range(problem.tree.domain_first[link], problem.tree.domain_end[link])
    points: list[_Sum] = []
    for task, node in enumerate(problem.shapes.held(group).tolist(), start=first):
        if node != NONE:
            points.append({candidate.started: 1} if node in below else {})
        elif run := [counts for counts in candidate.counts if counts.first_task == task]:
            points += _points(program, problem, run, below)
    return [point for point, _ in groupby(points)]


def _points(program: Program, problem: Problem, run: list[Counts], below: range) -> list[_Sum]:
    """A run's beginning, middle and end. `run` has its counts in each choice."""
    inside = {variable: 1 for counts in run for node, variable in counts.by_node() if node in below}
    units = problem.shapes.part_count.item(run[0].part) // run[0].unit
    if units == 1 or not inside:
        return [inside]
    points = program.variables("point", [1] * 3)
    for point in points:
        program.row("point_inside", inside | {point: -1}, lower=0, upper=units - 1)
    program.row("some_point_inside", inside | dict.fromkeys(points, -units), lower=-2 * units, upper=0)
    return [{point: 1} for point in points]


def _entries(program: Program, circle: list[_Sum]) -> list[int]:
    """A variable for each point at which the circle may enter."""
    entries = []
    for position, point in enumerate(circle):
        if point and point != (previous := circle[position - 1]):
            entries.append(program.variable("entry"))
            program.row("entry", point | dict.fromkeys(previous, -1) | {entries[-1]: -1}, upper=0)
    return entries
