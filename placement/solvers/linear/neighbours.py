"""Exclusive use and groups, as rows between the jobs of a scope. The scope leaves out what other jobs bar."""

from collections import defaultdict

from placement.problem import Problem
from placement.problem.markers import COMPANION, GUEST, OWNER
from placement.solvers.linear.choices import Candidate
from placement.solvers.linear.rows import Program
from placement.solvers.linear.scope import Allowance

_Tasks = dict[int, list[int]]
"""By job: its variables in one domain."""


def neighbours(program: Program, problem: Problem, candidates: list[Candidate], allowance: Allowance) -> None:
    markers = problem.markers
    if not markers.marking:
        return
    below: dict[tuple[int, int], dict[int, _Tasks]] = defaultdict(lambda: defaultdict(dict))
    for candidate in candidates:
        for counts in candidate.counts:
            for tie in markers.ties(counts.part):
                allowance.claim(2 * len(counts.nodes))
                marker, stance = markers.tie_marker.item(tie), markers.tie_stance.item(tie)
                for domain, variables in counts.by_domain(problem, markers.marker_level.item(marker)).items():
                    below[marker, stance][domain].setdefault(candidate.job, []).extend(variables)
    for (marker, stance), domains in below.items():
        allowance.claim(0)
        if stance == COMPANION:
            homes = [_any_of(program, "group_home", _of_all(jobs)) for jobs in domains.values()]
            program.row("together", dict.fromkeys(homes, 1), upper=1)
        elif stance == OWNER:
            for domain, jobs in domains.items():
                _one_owner_or_guests(program, jobs, below.get((marker, GUEST), {}).get(domain, {}))


def _one_owner_or_guests(program: Program, owners: _Tasks, guests: _Tasks) -> None:
    parties = [*owners.values(), *([_of_all(guests)] if guests else [])]
    if len(parties) > 1:
        program.row("apart", {_any_of(program, "present", variables): 1 for variables in parties}, upper=1)


def _of_all(jobs: _Tasks) -> list[int]:
    return [variable for variables in jobs.values() for variable in variables]


def _any_of(program: Program, name: str, variables: list[int]) -> int:
    """A variable that any of these sets."""
    present = program.variable(name)
    for variable in variables:
        program.row(name, {variable: 1, present: -program.upper[variable]}, upper=0)
    return present
