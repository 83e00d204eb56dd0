"""Starts waiting jobs where that stops few extra workers: taking a rank's room costs every rank after it."""

from dataclasses import replace

import numpy as np

from placement.problem.arrays import Ints
from placement.problem.assignment import Assignment
from placement.solvers.board import Board


def peel(board: Board, queue: Ints) -> Assignment:
    """Fills the room left as every running job gives back ever more of its last ranks.

    The result has those jobs at their present sizes, for `Run.complete` to cut down to what still fits.
    """
    problem, present = board.problem, board.problem.present_sizes
    lending = np.flatnonzero(present.placed & ~problem.jobs.job_fixed)
    form, least = problem.shapes.shape_form[present.job_shape[lending]], problem.jobs.job_least[lending]
    assignment, depth = present.copy(), 0
    while True:
        assignment.job_shape[lending] = problem.shapes.form_shapes[np.maximum(form - depth, least)]
        board.load(assignment, pricing=False)
        board.fill(queue)
        assignment = board.assignment()
        if assignment.placed.all() or (form - depth <= least).all():
            return replace(assignment, job_shape=np.where(present.placed, present.job_shape, assignment.job_shape))
        depth = 2 * depth or 1
