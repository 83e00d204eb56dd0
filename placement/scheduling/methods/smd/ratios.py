"""The published way to size one job: least sum of ratios over a grid of linear programs, then random rounding.

A *line* (a, b, c) stands for the condition a·workers + b·servers + c ≤ 0, and a *point* is (workers, servers, 1).
"""

import math

import numpy as np

from placement.problem.arrays import Floats, Ints, floats, ints
from placement.scheduling.methods.smd.applicants import Applicant
from placement.solvers.budget import Budget

EPSILON = 0.01
_DRAWS = 16
_SLACK = 1e-9


def relaxed_counts(applicant: Applicant, budget: Budget) -> Floats:
    """Counts that need not be whole, within 1 + `EPSILON` of the least time unless the budget ends.

    One ratio is minimised, with each other held below a value on its grid. Blocks of the grid are halved in turn, and a
    block is passed over once none of its programs could beat the best so far.
    """
    lines, corners = _region(applicant)
    ratios = applicant.ratios
    values = _values(ratios, corners)
    order = np.argsort(-values.max(axis=0) / values.min(axis=0), kind="stable")
    ratios, lowest, highest = ratios[order], values.min(axis=0)[order[1:]], values.max(axis=0)[order[1:]]
    best, least_sum = corners[np.argmin(values.sum(axis=1))], values.sum(axis=1).min()

    first = np.zeros((1, len(lowest)))
    last = np.ceil(np.log(highest / lowest) / math.log1p(EPSILON))[None]
    while len(first) and not budget.exhausted():
        budget.spend(len(first))
        limits = lowest * (1 + EPSILON) ** last
        held = ratios[1:, 0] - limits[..., None] * ratios[1:, 1]
        points = _corners(np.concatenate([np.broadcast_to(lines, (len(held), *lines.shape)), held], axis=1))
        values = np.nan_to_num(_values(ratios, points), nan=math.inf, posinf=math.inf)
        optimal = np.arange(len(points)), values[..., 0].argmin(axis=1)
        if (sums := values[optimal].sum(axis=1)).min() < least_sum:
            best, least_sum = points[optimal][sums.argmin()], sums.min()
        hoped = values[optimal][:, 0] + (lowest * (1 + EPSILON) ** first).sum(axis=1)
        still_open = (hoped < least_sum) & (first < last).any(axis=1)
        first, last = _halved(first[still_open], last[still_open])
    return floats(np.clip(best[:2], applicant.least, applicant.most))


def rounded(applicant: Applicant, relaxed: Floats, random: np.random.Generator) -> Ints:
    """The fastest of some draws that keep the cap. Rounding down always does, so it stands in for further draws."""
    down = ints(np.floor(relaxed))
    counts = np.vstack([down + (random.random((_DRAWS, 2)) < relaxed - down), down, applicant.least])
    counts = counts[applicant.fits(counts)]
    return ints(counts[np.argmin(applicant.time_s(counts))])


def _region(applicant: Applicant) -> tuple[Floats, Floats]:
    """The edges and the corners of the counts that the job may have."""
    ends = np.column_stack([np.vstack([-np.eye(2), np.eye(2)]), np.append(applicant.least, -applicant.most)])
    caps = np.column_stack([applicant.demand.T, -applicant.limit])[applicant.demand.any(axis=0)]
    lines = _scaled(np.vstack([ends, caps]))
    corners = _corners(lines)
    corners = corners[~np.isnan(corners[:, 0])]
    return lines[(corners @ lines.T).max(axis=0) > -1e-6], corners


def _corners(lines: Floats) -> Floats:
    """For each set of lines: where each two meet, or NaN if that breaks another. A ratio is least at one of these."""
    lines = _scaled(lines)
    one, other = np.triu_indices(lines.shape[-2], 1)
    crossings = np.cross(lines[..., one, :], lines[..., other, :])
    points = crossings / np.where(crossings[..., 2:] == 0, np.nan, crossings[..., 2:])
    inside = (points @ lines.swapaxes(-1, -2) <= _SLACK).all(axis=-1, keepdims=True)
    return np.where(inside, points, np.nan)


def _scaled(lines: Floats) -> Floats:
    return floats(lines / np.maximum(np.abs(lines).max(axis=-1, keepdims=True), 1e-300))


def _values(ratios: Floats, points: Floats) -> Floats:
    return floats((points @ ratios[:, 0].T) / (points @ ratios[:, 1].T))


def _halved(first: Floats, last: Floats) -> tuple[Floats, Floats]:
    """Blocks, given by their first and last places on each axis, cut in two along every axis."""
    for axis in range(first.shape[1]):
        wide, middle = first[:, axis] < last[:, axis], (first[:, axis] + last[:, axis]) // 2
        upper_first, lower_last = first[wide], last.copy()
        upper_first[:, axis], lower_last[:, axis] = middle[wide] + 1, middle
        first, last = np.vstack([first, upper_first]), np.vstack([lower_last, last[wide]])
    return first, last
