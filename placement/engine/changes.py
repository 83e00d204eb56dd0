"""What an answer does to running jobs: who is evicted for whom, and who must leave before whom."""

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Bools, Ints, stretches
from placement.problem.assignment import Assignment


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

    def __init__(self, problem: Problem, assignment: Assignment, present_free: Ints) -> None:
        """`present_free` is by node and resource, before any change."""
        self._problem, self._assignment, self._present_free = problem, assignment, present_free
        self._leaving = problem.changeable.either & ~at_home(problem, assignment)
        homes, leavers = problem.homes, np.flatnonzero(self._leaving)
        self.devices = np.zeros(problem.nodes.device_start[-1], np.bool_)
        """By device: whether a job that leaves has any of it."""
        self.devices[homes.held_devices[stretches(homes.held_start[leavers], np.diff(homes.held_start)[leavers])]] = 1
        task_start = problem.jobs.task_start
        shared = homes.home_device[stretches(task_start[leavers], np.diff(task_start)[leavers])]
        self.devices[shared[shared >= 0]] = True

    def waits(self, job: Ints, node: Ints, part: Ints, device_node: Ints, device: Ints) -> dict[int, list[str]]:
        """By job, those it must wait for. The arguments describe the new tasks, and then the devices that they get."""
        problem, homes = self._problem, self._problem.homes
        left = self._present_free.copy()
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
        return {newcomer: list(names) for newcomer, names in after.items()}
