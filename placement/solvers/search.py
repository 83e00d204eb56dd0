"""Ruin and recreate with annealing, on one term of the score after another."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from placement.models.answer import OPTIMAL_GAP
from placement.problem.arrays import Floats, Ints, floats
from placement.problem.assignment import Assignment
from placement.problem.nodes import GPUS, free_by_node
from placement.solvers.board import Board
from placement.solvers.budget import Budget
from placement.solvers.kernel import annealing
from placement.solvers.kernel.moving import ADMISSION, COST_STAGE, GOODPUT_STAGE, SENIORITY, TIDINESS
from placement.solvers.run import Run
from placement.solvers.scores import Worth

_WORK_PER_BATCH = 200_000
"""About two milliseconds, after which Python reads the clock."""
_STEPS_PER_CYCLE = 40
_GROWTH = 5
_FIRST_MOVES_PER_JOB = 4
_HEAT_WHEN_IDLE = (1.0, 0.15, 4.0, 1.0, 0.3)
"""Cycles that bring nothing may have been too hot or too cold."""
_COOLING = 12
"""A cycle's first temperature over its last."""


@dataclass(frozen=True)
class _Stage:
    kind: int
    term: int
    jobs: Ints
    """Those in play. Any other waiting job is left out, and tried again in what remains."""
    temperature: float = 0.0
    guidance: float = 0.0
    least_gain: float = 0.0
    """A cycle that brings no more than this is idle."""


class Search:
    """Anneals in cycles of growing length, each from the best answer so far, until they stall or the budget ends.

    Cycles are counted in moves, so a run is repeatable. Only one that the clock would cut short is cooled by the clock.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._boards = [run.board]
        self._seeds = np.random.default_rng(run.options.seed % 2**64)

    def improve(self, term: int, budget: Budget) -> None:
        run = self._run
        if not run.is_proved(term) and not budget.exhausted():
            self._anneal(self._stage(term), budget)

    def tidy(self, budget: Budget) -> None:
        """Improves the small terms."""
        run = self._run
        started = run.queue[run.best.placed[run.queue]]
        if len(started) and not budget.exhausted():
            least_gain = 0.002 * run.problem.shapes.form_gpus[run.problem.jobs.job_form[started]].sum() + 1e-9
            stage = _Stage(TIDINESS, run.objective_term + 1, run.hopeful(), least_gain=least_gain)
            self._anneal(stage, budget)

    def _stage(self, term: int) -> _Stage:
        run, jobs = self._run, self._run.problem.jobs
        playing, gpus = run.hopeful(), run.problem.shapes.form_gpus[jobs.job_form]
        if term < run.seniority_term and run.problem.changes_running:
            return self._stage_with_changes(term, playing)
        if term < run.seniority_term:
            playing = playing[jobs.job_tier[playing] <= term]
            own = playing[jobs.job_tier[playing] == term]
            typical = float(np.median(jobs.job_admitted[own]))
            gpu_worth = float(np.median(jobs.job_worth[own] / np.maximum(gpus[own], 1e-9)))
            return _Stage(ADMISSION, term, playing, 0.15 * typical, 1.2 * gpu_worth, least_gain=1e-9 * typical)
        if term == run.seniority_term:
            return _Stage(SENIORITY, term, playing, 0.05 * float(jobs.job_waited[playing].mean()))
        if run.problem.minimises_cost:
            typical = float(run.problem.nodes.node_cost.mean())
            return _Stage(COST_STAGE, term, playing, 0.02 * typical, typical)
        shortfall = (run.bounds[term] - run.value(term)) / len(playing)
        return _Stage(GOODPUT_STAGE, term, playing, 0.2 * shortfall, least_gain=OPTIMAL_GAP * abs(run.value(term)))

    def _stage_with_changes(self, tier: int, hopeful: Ints) -> _Stage:
        """Running jobs stay in play whatever their tier, since no move may disturb them without cause."""
        problem, jobs = self._run.problem, self._run.problem.jobs
        playing = hopeful[(jobs.job_tier[hopeful] <= tier) | problem.changeable.either[hopeful]]
        if jobs.tiers[tier].measures == "moved":
            typical = float(np.median(problem.homes.job_size[problem.changeable.job_movable]))
        else:
            own, second = (playing[each[playing] == tier] for each in (jobs.job_tier, jobs.job_second_tier))
            typical = float(np.median(np.append(jobs.job_admitted[own], jobs.job_counted[second])))
        return _Stage(ADMISSION, tier, playing, 0.15 * typical, least_gain=1e-9 * typical)

    def _pull(self, stage: _Stage) -> Floats:
        """Where every job might start, one that needs much of a tight resource is worth keeping in: the others are
        easier to fit later."""
        problem = self._run.problem
        demand = problem.shapes.form_demand[problem.jobs.job_form]
        needed = demand[stage.jobs].sum(axis=0)
        load = needed / np.maximum(free_by_node(problem.nodes, problem.room).sum(axis=0), 1e-9)
        if stage.kind == ADMISSION and problem.changes_running:
            # A running job of a later tier is kept in too, if that costs little.
            later = problem.changeable.either & (problem.jobs.job_tier > stage.term)
            return floats(later * stage.temperature)
        if stage.kind != ADMISSION or load.max() > 1 + 1e-9:
            return np.zeros(len(demand))
        price = 0.7 * load**16 * problem.jobs.job_admitted[stage.jobs].sum() / np.maximum(needed, 1e-9)
        return floats((demand * price)[:, GPUS + 1 :].sum(axis=1))

    def _anneal(self, stage: _Stage, budget: Budget) -> None:
        run = self._run
        while len(self._boards) < run.options.threads:
            self._boards.append(Board(run.problem, run.prices))
        moves, idle = float(_FIRST_MOVES_PER_JOB * (len(stage.jobs) + 8)), 0
        while idle < self._patience(stage) and not budget.exhausted():
            if moves == math.inf:
                # Even if this cycle soon reaches its target, a faster machine would have run another.
                budget.note_hurried()
            began, before = time.monotonic(), run.worth
            heated = replace(stage, temperature=stage.temperature * _HEAT_WHEN_IDLE[idle])
            for result in self._cycles(heated, min(moves, budget.moves / len(self._boards)), budget):
                run.offer(result)
            if stage.kind != TIDINESS and run.is_proved(stage.term):
                return
            idle = 0 if self._gained(stage, before) else idle + 1
            seconds = _GROWTH * (time.monotonic() - began)
            moves *= _GROWTH
            # While there are gains, one long last cycle does better than a shorter one and what is left after it.
            reserve = 1 if idle else _GROWTH
            if reserve * moves > budget.moves:
                moves = budget.moves
            if reserve * seconds > budget.seconds:
                moves = math.inf

    def _patience(self, stage: _Stage) -> int:
        """How many cycles in a row may be idle: more, the more there might be to gain."""
        if stage.kind == TIDINESS:
            return 1
        bound, value = self._run.bounds[stage.term], self._run.value(stage.term)
        return 2 + sum(bound - value > gap * abs(bound) for gap in (0.001, 0.005, 0.01))

    def _gained(self, stage: _Stage, before: Worth) -> bool:
        worth = self._run.worth
        gain = worth.terms[stage.term] - before.terms[stage.term]
        return worth.compare(before, stage.term) > 0 or bool(gain > stage.least_gain)

    def _cycles(self, stage: _Stage, moves: float, budget: Budget) -> list[Assignment]:
        seeds = self._seeds.integers(1, 2**63, len(self._boards)).tolist()
        if len(self._boards) == 1:
            return [self._cycle(self._boards[0], seeds[0], stage, moves, budget)]
        with ThreadPoolExecutor(len(self._boards)) as pool:
            return list(
                pool.map(lambda board, seed: self._cycle(board, seed, stage, moves, budget), self._boards, seeds)
            )

    def _cycle(self, board: Board, seed: int, stage: _Stage, moves: float, budget: Budget) -> Assignment:
        run, state = self._run, board.state
        shape = run.problem.start.job_shape.copy()
        shape[stage.jobs] = (run.best if stage.kind > SENIORITY else run.problem.lean(run.best)).job_shape[stage.jobs]
        board.set_prices(run.prices)
        state.job_pull[:] = self._pull(stage)
        pricing = stage.kind in (GOODPUT_STAGE, TIDINESS)
        board.load(Assignment(shape, run.best.task_node, run.best.task_device), pricing=pricing)
        state.stage, state.tier, state.guidance = stage.kind, min(stage.term, run.seniority_term), stage.guidance
        state.shifting = 0.8 if stage.kind == GOODPUT_STAGE else 0.5
        state.growing = state.elastic and stage.kind > SENIORITY
        state.objective_floor = run.objective_floor
        state.random_state[0] = seed
        state.form_home[:] = run.home_levels
        annealing.begin_stage(state, stage.jobs)

        target = math.inf if stage.kind == TIDINESS else run.target(stage.term)
        seconds, made = budget.seconds, 0
        while state.best_merit < target and seconds > 0:
            # The clock lags, so that it takes over only from a cycle that really is too slow.
            by_clock = (1 - budget.seconds / seconds - 0.1) / 0.9
            if by_clock > made / moves:
                budget.note_hurried()
            progress = max(made / moves, by_clock)
            if progress >= 1 - 1e-9:
                break
            batch = math.ceil(min(moves / _STEPS_PER_CYCLE, moves - made, 1e9))
            temperature = stage.temperature / _COOLING**progress
            spent = board.anneal(batch, _WORK_PER_BATCH, temperature, target)
            budget.spend(spent)
            made += spent

        shape[stage.jobs] = state.best_shape[stage.jobs]
        return Assignment(shape, state.best_node.copy(), state.best_device.copy())
