"""Exclusive use and groups of jobs, as marks that tasks leave on domains.

A *marker* belongs to one level, and counts the tasks in each of its domains. A job has a *tie* to each marker that
concerns it. Every rule is between two jobs and holds both ways, so starting a job never makes room for another.
"""

from dataclasses import dataclass

import numpy as np

from placement.models.neighbours import has_neighbour_rules, nodes_with_strangers, shared_groups
from placement.models.resolved import EASYGOING, Neighbours, Resolved
from placement.problem.arrays import Ints, ints, numbered, starts, stretches
from placement.problem.assignment import NONE
from placement.problem.shapes import Shapes
from placement.problem.tree import Tree

OWNER, GUEST, COMPANION = range(3)
"""An owner shares a domain with no other job of its marker, and a guest with no owner. Companions share one domain."""
STANCES = 3


@dataclass(frozen=True)
class Markers:
    """Marks are counted in *cells*: first one for each marker's total, then one for each marker and domain."""

    marking: bool
    """Whether there is any marker."""
    cell_count: int
    marker_names: list[tuple[str, str]]
    """Its rule, and its group if it has one."""
    marker_level: Ints
    marker_offset: Ints
    """Added to a domain, gives the cell."""
    marker_gpus: Ints
    """Those that the waiting jobs of a `together` group ask for."""
    form_company: Ints
    part_company: Ints
    """The marker of its `together` group, or `NONE`."""
    form_ties: Ints
    part_ties: Ints
    """Its row in `ties_start`."""
    ties_start: Ints
    tie_marker: Ints
    tie_stance: Ints
    form_even: Ints
    part_even: Ints
    """The level of `even_split`, or 0."""

    def ties(self, part: int) -> range:
        row = self.part_ties[part]
        return range(self.ties_start[row], self.ties_start[row + 1])

    def finest_level(self) -> Ints:
        """By part: the narrowest level of any of its markers, or 0."""
        levels = np.zeros(len(self.ties_start) - 1, np.int64)
        rows = np.repeat(np.arange(len(levels)), np.diff(self.ties_start))
        np.maximum.at(levels, rows, self.marker_level[self.tie_marker])
        return levels[self.part_ties]


def compile_markers(resolved: Resolved, tree: Tree, shapes: Shapes) -> Markers:
    # Row 0 also serves load that is no job.
    distinct, row_of_gang = numbered([EASYGOING, *(gang.neighbours for gang in resolved.gangs)])
    markers: list[tuple[str, str, int]] = []
    if has_neighbour_rules(resolved.gangs):
        exclusive = sorted({each.exclusive for each in distinct if each.exclusive is not None})
        markers = [("exclusive", "", level) for level in exclusive] + shared_groups(resolved.gangs, resolved.gang_of)
    numbers = {marker: number for number, marker in enumerate(markers)}
    exclusive = [level for rule, _, level in markers if rule == "exclusive"]
    ties = [_ties(each, exclusive, numbers) for each in distinct]
    tie_marker, tie_stance = ints([tie for row in ties for tie in row]).reshape(-1, 2).T.copy()

    form_ties = row_of_gang[1:][shapes.form_gang]
    part_ties = np.zeros(len(shapes.part_count), np.int64)
    part_ties[shapes.role_part] = np.repeat(form_ties[shapes.shape_form], np.diff(shapes.shape_roles))
    even = ints([0 if each.even_split is None else each.even_split + 1 for each in distinct])
    level = ints([level + 1 for _, _, level in markers])
    cells = len(markers) + starts(tree.level_size[level])
    company = ints([next((marker for marker, stance in row if stance == COMPANION), NONE) for row in ties])
    gpus = np.zeros(len(markers))
    for job, gang in enumerate(resolved.gang_of if (company != NONE).any() else ()):
        if (marker := company[row_of_gang[gang + 1]]) != NONE and job not in resolved.load.nodes:
            gpus[marker] += resolved.gangs[gang].gpus
    return Markers(
        marking=bool(markers),
        cell_count=cells.item(-1),
        marker_names=[(rule, name) for rule, name, _ in markers],
        marker_level=level,
        marker_offset=cells[:-1] - tree.level_first[level],
        marker_gpus=ints(np.ceil(gpus)),
        form_company=company[form_ties],
        part_company=company[part_ties],
        form_ties=form_ties,
        part_ties=part_ties,
        ties_start=starts([len(row) for row in ties]),
        tie_marker=tie_marker,
        tie_stance=tie_stance,
        form_even=even[form_ties],
        part_even=even[part_ties],
    )


def _ties(rules: Neighbours, exclusive: list[int], numbers: dict[tuple[str, str, int], int]) -> list[tuple[int, int]]:
    ties = [(numbers["exclusive", "", level], OWNER if level == rules.exclusive else GUEST) for level in exclusive]
    for rule, (name, level) in rules.groups:
        if (rule, name, level) in numbers:
            ties.append((numbers[rule, name, level], OWNER if rule == "apart" else COMPANION))
    return ties


def standing_marks(resolved: Resolved, tree: Tree, markers: Markers, forms: Ints, nodes: Ints) -> Ints:
    """The cell and the stance of each mark left by tasks of these forms on these nodes, and by `used` GPUs."""
    strangers = np.argsort(tree.listed_as)[nodes_with_strangers(resolved.fleet)]
    row, nodes = np.append(markers.form_ties[forms], np.zeros_like(strangers)), np.append(nodes, strangers)
    counts = np.diff(markers.ties_start)[row]
    tie = stretches(markers.ties_start[row], counts)
    marker = markers.tie_marker[tie]
    cell = markers.marker_offset[marker] + tree.domain_of[np.repeat(nodes, counts), markers.marker_level[marker]]
    return np.column_stack([np.append(cell, marker), np.tile(markers.tie_stance[tie], 2)])
