"""Jobs that differ only in name."""

from dataclasses import replace

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import stretches
from placement.problem.assignment import NONE, Assignment


def earliest_first(problem: Problem, assignment: Assignment) -> Assignment:
    """Among jobs that differ only in name, hands the places to those listed first."""
    jobs, placed = problem.jobs, assignment.placed
    if placed.all():
        return assignment
    order = np.argsort(jobs.job_kind, kind="stable")
    kind = jobs.job_kind[order]
    deserves = np.arange(len(order)) - np.searchsorted(kind, kind) < np.bincount(jobs.job_kind, placed)[kind]
    takers, givers = order[deserves & ~placed[order]], order[~deserves & placed[order]]

    result = assignment.copy()
    result.job_shape[takers], result.job_shape[givers] = assignment.job_shape[givers], NONE
    tasks = np.diff(jobs.task_start)[takers]
    taking, giving = stretches(jobs.task_start[takers], tasks), stretches(jobs.task_start[givers], tasks)
    result.task_node[taking], result.task_device[taking] = assignment.task_node[giving], assignment.task_device[giving]
    if assignment.job_for is None:
        return result
    successor = np.append(np.arange(len(placed)), NONE)
    successor[givers] = takers
    return replace(result, job_for=successor[assignment.job_for])
