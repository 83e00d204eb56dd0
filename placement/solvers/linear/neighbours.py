"""Exclusive use and groups, as rows between the jobs of a scope. The scope leaves out what other jobs bar."""

from collections import defaultdict
from collections.abc import Iterator

from placement.problem import Problem
from placement.problem.markers import COMPANION, GUEST, OWNER
from placement.solvers.linear.choices import Candidate, Choice, Counts
from placement.solvers.linear.rows import Program
from placement.solvers.linear.rules import any_of
from placement.solvers.linear.scope import Allowance

_Tasks = dict[int, list[int]]
"""By job: its variables in one domain."""
_Cell = tuple[int, int, int]
"""A marker, a stance and a domain."""


class NeighbourRules:
    """Two jobs that stay are never judged against each other."""

    def __init__(self, program: Program, problem: Problem, candidates: list[Candidate], allowance: Allowance) -> None:
        self._program, self._problem, self._allowance = program, problem, allowance
        self._new: dict[tuple[int, int], dict[int, _Tasks]] = defaultdict(lambda: defaultdict(dict))
        self._present: dict[_Cell, list[int]] = {}
        if not problem.markers.marking:
            return
        for candidate in candidates:
            for counts in candidate.new_counts:
                for (marker, stance, domain), variables in self._marks(counts):
                    self._new[marker, stance][domain].setdefault(candidate.job, []).extend(variables)
        for (marker, stance), domains in list(self._new.items()):
            allowance.claim(0)
            if stance == COMPANION:
                self._at_most_one("together", [(marker, stance, domain) for domain in domains])
            for domain in domains if stance == OWNER else ():
                self._at_most_one("apart", self._among([(marker, OWNER, domain), (marker, GUEST, domain)]))
        for stay in (candidate.stay for candidate in candidates if candidate.stay):
            for cells in self._forbidden(stay):
                self._at_most_one("kept_from_home", cells, stay.chosen)

    def barring(self, stay: Choice) -> _Tasks:
        """By job: its variables for the new tasks that a rule forbids beside one that stays."""
        found: _Tasks = defaultdict(list)
        for marker, stance, domain in (cell for cells in self._forbidden(stay) for cell in cells):
            for job, variables in self._new[marker, stance][domain].items():
                self._allowance.claim(2 * len(variables))
                found[job] += variables
        return found

    def _marks(self, counts: Counts) -> Iterator[tuple[_Cell, list[int]]]:
        markers = self._problem.markers
        for tie in markers.ties(counts.part):
            self._allowance.claim(2 * len(counts.nodes))
            marker, stance = markers.tie_marker.item(tie), markers.tie_stance.item(tie)
            for domain, variables in counts.by_domain(self._problem, markers.marker_level.item(marker)).items():
                yield (marker, stance, domain), variables

    def _forbidden(self, stay: Choice) -> Iterator[list[_Cell]]:
        """Sets of cells that must have no new task if a job stays. Each has one party at most in any case."""
        for marker, stance, home in sorted({cell for counts in stay.roles for cell, _ in self._marks(counts)}):
            if stance == COMPANION:
                yield [(marker, stance, domain) for domain in self._new[marker, stance] if domain != home]
            else:
                yield self._among([(marker, each, home) for each in ((OWNER, GUEST) if stance == OWNER else (OWNER,))])

    def _among(self, cells: list[_Cell]) -> list[_Cell]:
        """Those that a new task could mark."""
        return [(marker, stance, domain) for marker, stance, domain in cells if domain in self._new[marker, stance]]

    def _parties(self, cell: _Cell) -> list[list[int]]:
        """The variables of each owner, or of all guests or companions together."""
        jobs = list(self._new[cell[:2]][cell[2]].values())
        return jobs if cell[1] == OWNER else [[variable for variables in jobs for variable in variables]]

    def _at_most_one(self, name: str, cells: list[_Cell], *others: int) -> None:
        if len(others) + sum(len(self._parties(cell)) for cell in cells) < 2:
            return
        for cell in cells:
            if cell not in self._present:
                self._present[cell] = [any_of(self._program, "present", each) for each in self._parties(cell)]
        terms = [*others, *(variable for cell in cells for variable in self._present[cell])]
        self._allowance.claim(len(terms))
        self._program.row(name, dict.fromkeys(terms, 1), upper=1)
