"""The problem that a reservation leaves: some nodes are closed to some jobs, and the holder's way is kept clear."""

from dataclasses import replace
from typing import Any

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Bools, Ints, classes, starts
from placement.problem.assignment import NONE, Assignment
from placement.problem.caps import Caps
from placement.problem.markers import COMPANION, Markers, standing_marks
from placement.problem.ranks import RankRules
from placement.problem.shapes import Shapes


def close_nodes(problem: Problem, closed: Bools, barred: Bools) -> Problem:
    """Every form gets a twin that may not use the `closed` nodes, and the `barred` jobs take the twins."""
    jobs, forms = problem.jobs, len(problem.shapes.form_gang)
    least, most = jobs.job_least + forms * barred, jobs.job_most + forms * barred
    jobs = replace(jobs, job_form=least, job_least=least, job_most=most, job_kind=classes([jobs.job_kind, barred])[1])
    budgets = problem.budgets
    twin_budgets = replace(
        budgets,
        shape_charges=starts(_twice(np.diff(budgets.shape_charges))),
        charge_shape=_twice(budgets.charge_shape, len(problem.shapes.shape_form)),
        charge_budget=_twice(budgets.charge_budget),
        charge_amount=_twice(budgets.charge_amount),
    )
    shapes = _with_twins(problem.shapes, closed)
    markers, caps = Markers(**_doubled(problem.markers)), Caps(**_doubled(problem.caps))
    twins = replace(problem, shapes=shapes, jobs=jobs, markers=markers, caps=caps, budgets=twin_budgets)
    twins = replace(twins, rank_rules=RankRules(**_doubled(problem.rank_rules)))
    start = carried_over(problem.start, problem, twins)
    present = carried_over(problem.present, problem, twins) if problem.changes_running else start
    return replace(twins, start=start, present=present)


def keep_way_clear(problem: Problem, shape: int, nodes: Ints, drawn: Ints) -> Problem:
    """Lets no job take what a shape needs of a budget or of power, or bar it from `nodes` from elsewhere."""
    markers, left = problem.markers, problem.budgets.budget_left.copy()
    for budget, amount in problem.budgets.charges(shape):
        left[budget] -= amount
    forms = np.full(len(nodes), problem.shapes.shape_form[shape])
    marks = standing_marks(problem.resolved, problem.tree, markers, forms, nodes)
    # On the nodes themselves, the jobs that are let in will have gone.
    marker = np.tile(marks[len(marks) // 2 :, 0], 2)
    marks = marks[(markers.marker_level[marker] < problem.tree.node_level) | (marks[:, 1] == COMPANION)]
    room = replace(
        problem.room, marked=np.vstack((problem.room.marked, marks)), power_left=problem.room.power_left - drawn
    )
    return replace(problem, room=room, budgets=replace(problem.budgets, budget_left=left))


def carried_over(assignment: Assignment, source: Problem, target: Problem) -> Assignment:
    """An assignment of a problem as one of its closed version, or the other way round."""
    first, theirs = (each.shapes.form_shapes[each.jobs.job_form] for each in (source, target))
    return replace(assignment, job_shape=np.where(assignment.placed, assignment.job_shape - first + theirs, NONE))


def _twice(values: Ints, shift: int = 0) -> Ints:
    return np.concatenate((values, values + shift))


def _doubled(table: Shapes | Markers | Caps | RankRules) -> dict[str, Any]:
    """Its fields, with a second copy of every row that belongs to a form."""
    owned = ("form_", "group_", "shape_", "role_", "part_")
    return {
        name: np.concatenate((rows, rows)) if name.startswith(owned) else rows for name, rows in vars(table).items()
    }


def _with_twins(shapes: Shapes, closed: Bools) -> Shapes:
    return replace(
        Shapes(**_doubled(shapes)),
        gangs=shapes.gangs * 2,
        needs=shapes.needs * 2,
        form_groups=starts(_twice(np.diff(shapes.form_groups))),
        form_shapes=starts(_twice(np.diff(shapes.form_shapes))),
        shape_roles=starts(_twice(np.diff(shapes.shape_roles))),
        shape_form=_twice(shapes.shape_form, len(shapes.form_gang)),
        role_part=_twice(shapes.role_part, len(shapes.part_count)),
        part_eligible=_twice(shapes.part_eligible, len(shapes.eligible)),
        eligible=np.concatenate((shapes.eligible, shapes.eligible & ~np.packbits(closed, bitorder="little"))),
    )
