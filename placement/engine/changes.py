"""What an answer does to running jobs: who is evicted for whom, and who must leave before whom."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Bools, Ints, classes, stretches
from placement.problem.assignment import NONE, Assignment, device_of
from placement.problem.markers import COMPANION, GUEST, OWNER
from placement.solvers.board import Board


def at_home(problem: Problem, assignment: Assignment) -> Bools:
    """By job: whether it runs now and stays as it is."""
    return problem.jobs.job_fixed | (assignment.placed & problem.shapes.shape_stays[assignment.job_shape])


def describe_evictions(problem: Problem, assignment: Assignment) -> list[dict[str, str]]:
    if assignment.job_for is None:
        return []
    listed, evicted = problem.resolved.request.jobs, np.flatnonzero(problem.changeable.either & ~assignment.placed)
    return [
        {"job": listed[victim].name, "for": listed[cause].name}
        for victim, cause in zip(evicted.tolist(), assignment.job_for[evicted].tolist(), strict=True)
    ]


class Departures:
    """The room that evicted and moved jobs have yet to leave."""

    def __init__(self, problem: Problem, assignment: Assignment, present: Board) -> None:
        """`present` holds the cluster before any change."""
        self._problem, self._assignment, self._present = problem, assignment, present.state
        self._leaving = problem.changeable.either & ~at_home(problem, assignment)
        homes, leavers = problem.homes, np.flatnonzero(self._leaving)
        self.devices = np.zeros(problem.nodes.device_start[-1], np.bool_)
        """By device: whether a job that leaves has any of it."""
        self.devices[homes.held_devices[stretches(homes.held_start[leavers], np.diff(homes.held_start)[leavers])]] = 1
        task_start = problem.jobs.task_start
        shared = homes.home_device[stretches(task_start[leavers], np.diff(task_start)[leavers])]
        self.devices[device_of(shared[shared >= 0])] = True

    def waits(self, job: Ints, node: Ints, part: Ints, device_node: Ints, device: Ints) -> dict[int, list[str]]:
        """By job, those it must wait for. The arguments describe the new tasks, and then the devices that they get."""
        problem, homes = self._problem, self._problem.homes
        left = self._present.free.copy()
        np.subtract.at(left, node, problem.shapes.part_demand[part])
        contended = np.asarray((left < 0).any(axis=1))
        contended[device_node[self.devices[device]]] = True

        listed, after = problem.resolved.request.jobs, dict[int, dict[str, None]]()
        first, residents = homes.resident_start.tolist(), homes.residents.tolist()
        leaving = self._leaving.tolist()
        for newcomer, where in zip(job[contended[node]].tolist(), node[contended[node]].tolist(), strict=True):
            names = (
                listed[each].name
                for each in residents[first[where] : first[where + 1]]
                if leaving[each] and each != newcomer
            )
            after.setdefault(newcomer, {}).update(dict.fromkeys(names))
        for newcomer, leavers in chain(self._barred(job, node), self._short_of_budget(np.unique(job).tolist())):
            after.setdefault(newcomer, {}).update((listed[each].name, None) for each in leavers if each != newcomer)
        return {newcomer: list(names) for newcomer, names in after.items()}

    def _barred(self, job: Ints, node: Ints) -> Iterator[tuple[int, list[int]]]:
        """Jobs with these new tasks, each with leavers whose marks forbid them."""
        problem = self._problem
        if not problem.markers.marking:
            return
        leavers, task_start = np.flatnonzero(self._leaving), problem.jobs.task_start
        tasks = np.diff(task_start)[leavers]
        homes = problem.homes.home_node[stretches(task_start[leavers], tasks)]
        marked = defaultdict[tuple[int, int], dict[int, list[int]]](dict)
        for leaver, marker, stance, domain in self._marks(np.repeat(leavers, tasks), homes):
            marked[marker, stance].setdefault(domain, []).append(leaver)
        for newcomer, marker, stance, domain in self._marks(job, node):
            if stance == COMPANION:
                yield from ((newcomer, jobs) for other, jobs in marked[marker, stance].items() if other != domain)
            else:
                for theirs in (OWNER, GUEST) if stance == OWNER else (OWNER,):
                    yield newcomer, marked[marker, theirs].get(domain, [])

    def _marks(self, job: Ints, node: Ints) -> list[list[int]]:
        """The distinct job, marker, stance and domain of the marks that these tasks leave."""
        problem, markers = self._problem, self._problem.markers
        row = markers.form_ties[problem.jobs.job_form[job]]
        counts = np.diff(markers.ties_start)[row]
        tie = stretches(markers.ties_start[row], counts)
        domain = problem.tree.domain_of[np.repeat(node, counts), markers.marker_level[markers.tie_marker[tie]]]
        columns = [np.repeat(job, counts), markers.tie_marker[tie], markers.tie_stance[tie], domain]
        marks: list[list[int]] = np.column_stack(columns)[classes(columns)[0]].tolist()
        return marks

    def _short_of_budget(self, newcomers: list[int]) -> Iterator[tuple[int, list[int]]]:
        """Each with the leavers that give back a budget which does not cover all the newcomers yet."""
        problem, shape = self._problem, self._assignment.job_shape
        if not len(left := self._present.budget_left.copy()):
            return
        takers, givers = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
        for job in sorted({*newcomers, *np.flatnonzero(self._leaving).tolist()}):
            change = Counter(dict(problem.budgets.charges(shape[job]) if shape[job] != NONE else ()))
            if self._leaving[job]:
                change.subtract(dict(problem.budgets.charges(problem.present.job_shape[job])))
            for budget, amount in change.items():
                left[budget] -= max(amount, 0)
                if amount:
                    (takers if amount > 0 else givers)[budget].append(job)
        for budget, jobs in takers.items():
            evicted = [job for job in givers[budget] if shape[job] == NONE]
            # Moves do not wait for one another here, or they could form a ring.
            yield from ((job, evicted if self._leaving[job] else givers[budget]) for job in jobs if left[budget] < 0)
