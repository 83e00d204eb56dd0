"""The event engine: a cluster on which time passes. Every scheduler and every replay drives one."""

from collections.abc import Callable, Sequence

import numpy as np

from placement.models.timed import AS_GOOD_AS_DONE, Size, Timed
from placement.models.variants import as_jobs
from placement.problem import compile_problem
from placement.problem.arrays import Bools, Floats, Ints, ints
from placement.problem.assignment import NONE
from placement.scheduling.kernel import entries
from placement.scheduling.kernel.clock import LOGGED_AT_S, LOGGED_JOB, NEVER
from placement.scheduling.kernel.passing import log_is_full
from placement.scheduling.sizes import compile_menu, ladders
from placement.scheduling.timetable import Stakes, Timetable
from placement.scheduling.workload import create_clock
from placement.solvers.kernel.compiling import interpreted
from placement.solvers.run import Run

Jobs = Ints | Sequence[int]

_log_is_full = interpreted(log_is_full)

_NO_JOBS, _NONE_DONE = np.zeros(0, np.int64), np.zeros(0, np.bool_)


class Floor:
    """A scheduler starts and stops jobs, and then lets time `advance`; or it sets prices, and has the floor `play`.

    Jobs are numbered as in the request, and sizes as in `menu`. `clock` has the rest, such as each job's work left.
    The floor keeps every rule about where jobs run. Whether a job may be paused or moved is for the scheduler to heed,
    as `dispatch` does.
    """

    def __init__(self, timed: Timed, sizes: list[list[Size]] | None = None) -> None:
        """`sizes` has those that each job might be given: by default, its `ladders`."""
        self.timed, self.stakes = timed, Stakes(timed)
        self.menu = compile_menu(timed, ladders(timed) if sizes is None else sizes)
        self.run = Run(compile_problem(as_jobs(timed, self.menu.variants)))
        self.problem, self.state = self.run.problem, self.run.board.state
        self.clock = create_clock(timed, self.menu, self.run)
        self.clock.job_price[:] = self.stakes.weight / self.clock.job_work
        self.clock.job_expires_s[:] = NEVER
        self.run.board.load(self.problem.start)
        self.network: Callable[[Floor], None] | None = None
        """Called in `advance`, to overwrite the `clock.job_rate` that the speed formula gives."""
        self._logs: list[tuple[Ints, Floats, Ints]] = []
        self._reserve_for_permanent_jobs()
        self.rewind()

    def rewind(self, seed: int | None = None) -> None:
        """Goes back to time 0. The policy stays as it is."""
        self.state.random_state[0] = self.timed.request.options.seed if seed is None else seed
        self._logs.clear()
        self.tick(entries.REWIND)

    @property
    def now(self) -> float:
        return self.clock.now

    @property
    def active(self) -> Ints:
        """The jobs that have arrived and not ended, less any that could never run."""
        return self.clock.active[: self.clock.active_count].copy()

    def sizes_of(self, jobs: Ints) -> Ints:
        """Those that they run at; `NONE` for a job that waits."""
        variants = self.clock.job_variant[jobs]
        return np.where(variants == NONE, NONE, self.menu.variant_size[variants])

    def nodes_of(self, job: int) -> Ints:
        """For a job that runs: each task's node, as an index in the fleet, role by role in rank order."""
        return self.problem.tree.listed_as[self.state.task_node[self.tasks_of(self.clock.job_variant.item(job))]]

    def start(self, jobs: Jobs, sizes: Jobs | None = None) -> Bools:
        """Starts each job that has a place, in turn, by best fit. By default it gets its least size."""
        jobs = ints(jobs)
        return self._act(entries.START, jobs, self.menu.job_sizes[jobs] if sizes is None else ints(sizes))

    def start_on(self, job: int, size: int, nodes: Jobs) -> bool:
        """Starts a job on nodes as `nodes_of` lists them, if they have room. The caller heeds the job's own rules."""
        variant = self.menu.size_variants[size + 1] - 1
        if self.clock.job_variant[job] != NONE:
            return False
        tasks = self.tasks_of(variant)
        self.state.task_node[tasks], self.state.task_device[tasks] = self.problem.tree.position[ints(nodes)], NONE
        return self.start_as_named([job], [variant]).item()

    def start_as_named(self, jobs: Jobs, variants: Jobs) -> Bools:
        """On the nodes and devices that the variants' tasks name in `state`."""
        return self._act(entries.START_AS_NAMED, ints(jobs), ints(variants))

    def stop(self, jobs: Jobs) -> None:
        self._act(entries.STOP, jobs := ints(jobs), jobs)

    def resume(self, jobs: Jobs) -> Bools:
        """Undoes stops made at this moment, where the room is still free. That costs no restart."""
        return self._act(entries.RESUME, jobs := ints(jobs), jobs)

    def dispatch(self) -> None:
        """Decides this moment by the policy in `clock`."""
        self.tick(entries.DISPATCH)

    def reallocate(self, jobs: Ints, sizes: Ints) -> None:
        """Moves all the active `jobs` towards sizes or `NONE`, as `dispatch` does. Earlier ones may displace later."""
        self.clock.active[: len(jobs)], self.clock.job_goal[jobs] = jobs, sizes
        self.tick(entries.REALLOCATE)

    def commit(self) -> None:
        """Makes this moment's changes final, and works out every `clock.job_rate`."""
        self.tick(entries.COMMIT)

    def advance(self, until_s: float = NEVER) -> bool:
        """Lets time pass to the next finish or arrival, or to `until_s`. False once nothing more can happen."""
        self.commit()
        if self.network:
            self.network(self)
        going = self.tick(entries.ELAPSE, float(until_s))
        if _log_is_full(self.clock):
            self._flush()
        return going

    def play(self) -> Timetable:
        """Dispatches every moment from now to the end."""
        while self.tick(entries.PLAY):
            self._flush()
        return self.timetable()

    def timetable(self) -> Timetable:
        """Ends the schedule here, stopping any job that still runs."""
        clock = self.clock
        self.stop(self.active)
        self.commit()
        self._flush()
        rows, times, tasks = (np.concatenate(parts) for parts in zip(*self._logs, strict=True))
        left = np.divide(clock.job_left, clock.job_work, out=np.ones(len(clock.job_left)), where=~self.stakes.permanent)
        finish_s = clock.job_finish_s.copy()
        for job in np.flatnonzero((left > 0) & (left <= AS_GOOD_AS_DONE)):
            left[job], finish_s[job] = 0.0, times[rows[:, LOGGED_JOB] == job, LOGGED_AT_S].max()
        return Timetable(self.stakes, self.menu, self.run, rows, times, tasks, finish_s, 1 - left)

    def tasks_of(self, variant: int) -> slice:
        return slice(self.problem.jobs.task_start[variant], self.problem.jobs.task_start[variant + 1])

    def tick(self, action: int, until_s: float = 0.0) -> bool:
        return entries.act(self.state, self.clock, action, _NO_JOBS, _NO_JOBS, _NONE_DONE, until_s)

    def _act(self, action: int, jobs: Ints, choices: Ints) -> Bools:
        done = np.empty(len(jobs), np.bool_)
        entries.act(self.state, self.clock, action, jobs, choices, done, 0.0)
        return done

    def _flush(self) -> None:
        clock = self.clock
        rows, tasks = slice(clock.log_count), slice(clock.log_task_count)
        self._logs.append((clock.log_rows[rows].copy(), clock.log_times[rows].copy(), clock.log_tasks[tasks].copy()))
        clock.log_count = clock.log_task_count = 0

    def _reserve_for_permanent_jobs(self) -> None:
        state, listed = self.state, self.problem.resolved.request.jobs
        for job in range(len(self.menu.variants), len(listed)):
            if (training := listed[job].training) and training.reserved_gbps:
                self.clock.link_open_gbps[state.flow_link[state.flow_start[job] : state.flow_end[job]]] -= (
                    training.reserved_gbps
                )
