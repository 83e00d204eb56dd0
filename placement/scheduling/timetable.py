"""A finished schedule, as arrays, and what it is worth."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from placement.models.request import Utility
from placement.models.timed import Timed
from placement.models.utility import utility_of
from placement.problem.arrays import Bools, Floats, Ints, floats, starts
from placement.problem.assignment import NONE
from placement.scheduling.kernel.clock import LOGGED_AT_S, LOGGED_JOB, LOGGED_STEP_S, LOGGED_VARIANT
from placement.scheduling.sizes import Menu
from placement.solvers.run import Run

_NUMBERS = "target", "value", "steepness"


class Stakes:
    """What each job's outcome counts for."""

    def __init__(self, timed: Timed) -> None:
        jobs, present = timed.request.jobs, timed.present
        self.timed = timed
        self.weight = floats([job.weight for job in jobs])
        self.arrival_s = floats([job.arrival_s for job in jobs])
        self.steps = floats([job.steps or 0 for job in jobs])
        sizes = [timed.gang_at(job, course.least).size for job, course in enumerate(timed.courses)]
        self.admitted = self.weight * sizes
        self.rank = np.array(present.rank_of, np.int64)
        self.permanent = np.array([job.permanent for job in jobs], np.bool_)
        curves: dict[tuple[str, str], list[int]] = {}
        for index, job in enumerate(jobs):
            if job.utility and not job.permanent:
                curves.setdefault((job.utility.curve, job.utility.of), []).append(index)
        self._curves = [(np.array(members), self._stacked(members)) for members in curves.values()]

    def _stacked(self, members: list[int]) -> Utility:
        """One utility whose numbers are arrays, for jobs with the same curve."""
        own = [utility for job in members if (utility := self.timed.request.jobs[job].utility)]
        return replace(own[0], **{name: floats([getattr(each, name) for each in own]) for name in _NUMBERS})

    def utilities(self, finish_s: Floats, done: Floats) -> Floats:
        """By job, with its weight. `done` is the share of its work."""
        values = np.zeros(len(finish_s))
        for jobs, utility in self._curves:
            values[jobs] = utility_of(utility, finish_s[jobs] - self.arrival_s[jobs], done[jobs] * self.steps[jobs])
        return values * self.weight


@dataclass(frozen=True)
class Phases:
    """Job by job, in order of time. Nodes and devices are numbered as in the run's problem."""

    job: Ints
    variant: Ints
    start_s: Floats
    finish_s: Floats
    step_s: Floats
    """At its start."""
    first_task: Ints
    """Where its tasks start in `Timetable.tasks`."""


@dataclass(frozen=True)
class Timetable:
    stakes: Stakes
    menu: Menu
    run: Run
    """Over the menu's variants."""
    rows: Ints
    times: Floats
    tasks: Ints
    """The engine's log."""
    finish_s: Floats
    """By job; infinite if it does not get all its work done."""
    done: Floats
    """By job: the share of its work."""
    estimates_s: Floats | None = None
    """By job: the finish that was foreseen when it arrived, where a scheduler tells."""

    @cached_property
    def phases(self) -> Phases:
        job, variant = self.rows[:, LOGGED_JOB], self.rows[:, LOGGED_VARIANT]
        first_task = starts(np.diff(self.run.problem.jobs.task_start)[variant] * (variant != NONE))
        order = np.argsort(job, kind="stable")
        opening = np.flatnonzero(variant[order] != NONE)
        row, at_s = order[opening], self.times[:, LOGGED_AT_S]
        return Phases(
            job[row], variant[row], at_s[row], at_s[order[opening + 1]], self.times[row, LOGGED_STEP_S], first_task[row]
        )

    @cached_property
    def served(self) -> Bools:
        """By job: whether it has a phase."""
        served = np.zeros(len(self.done), np.bool_)
        served[self.rows[self.rows[:, LOGGED_VARIANT] != NONE, LOGGED_JOB]] = True
        return served

    @cached_property
    def makespan_s(self) -> float:
        return float(self.times[:, LOGGED_AT_S].max(initial=0))

    @cached_property
    def mean_completion_s(self) -> float:
        """Weighted, over the jobs that finish."""
        ends, stakes = np.isfinite(self.finish_s), self.stakes
        return (
            float(np.average((self.finish_s - stakes.arrival_s)[ends], weights=stakes.weight[ends]))
            if ends.any()
            else 0.0
        )

    @cached_property
    def utility(self) -> float:
        return float(self.stakes.utilities(self.finish_s, self.done).sum())

    @cached_property
    def loss(self) -> tuple[float, ...]:
        """Less is better: what is left undone where every job should finish, then the objective, then a tie-break."""
        stakes = self.stakes
        if stakes.timed.objective == "utility":
            return 0.0, -self.utility, self.mean_completion_s
        undone = math.fsum(stakes.admitted[np.isinf(self.finish_s) & ~stakes.permanent])
        if stakes.timed.objective == "makespan":
            return undone, self.makespan_s, self.mean_completion_s
        return undone, self.mean_completion_s, self.makespan_s
