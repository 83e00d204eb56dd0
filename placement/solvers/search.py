"""Ruin and recreate with annealing, on one term of the score after another."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from placement.problem.arrays import Ints
from placement.problem.assignment import Assignment
from placement.solvers.board import Board
from placement.solvers.budget import Budget
from placement.solvers.kernel import annealing
from placement.solvers.kernel.moving import ADMISSION, COST_STAGE, GOODPUT_STAGE, SENIORITY, TIDINESS
from placement.solvers.run import Run
from placement.solvers.scores import lowered

_WORK_PER_BATCH = 200_000
"""About two milliseconds, after which Python reads the clock."""
_STEPS_PER_CYCLE = 40
_GROWTH = 4
TUNE = {"hot0": 0.1, "cool": 10, "guide0": 0.0, "hot1": 0.05, "hot2": 0.1, "guide2": 0.0}


@dataclass(frozen=True)
class _Stage:
    kind: int
    term: int
    jobs: Ints
    """Those in play. Any other waiting job is left out, and tried again in what remains."""
    temperature: float = 0.0
    guidance: float = 0.0
    moves_per_job: int = 30
    patience: int = 2
    """How many cycles in a row may bring nothing."""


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
        if run.best.placed[run.queue].any() and not budget.exhausted():
            self._anneal(_Stage(TIDINESS, run.objective_term + 1, run.hopeful(), moves_per_job=10, patience=1), budget)

    def _stage(self, term: int) -> _Stage:
        run, jobs = self._run, self._run.problem.jobs
        playing = run.hopeful()
        if term < run.seniority_term:
            playing = playing[jobs.job_tier[playing] <= term]
            own = playing[jobs.job_tier[playing] == term]
            typical = float(np.median(jobs.job_admitted[own]))
            return _Stage(ADMISSION, term, playing, TUNE["hot0"] * typical, TUNE["guide0"])
        if term == run.seniority_term:
            return _Stage(SENIORITY, term, playing, TUNE["hot1"] * float(jobs.job_waited[playing].mean()))
        if run.problem.minimises_cost:
            typical = float(run.problem.nodes.node_cost.mean())
            return _Stage(COST_STAGE, term, playing, 0.02 * typical, typical)
        shortfall = (run.bounds[term] - run.value(term)) / len(playing)
        return _Stage(GOODPUT_STAGE, term, playing, TUNE["hot2"] * shortfall, TUNE["guide2"] * shortfall)

    def _anneal(self, stage: _Stage, budget: Budget) -> None:
        run = self._run
        while len(self._boards) < run.options.threads:
            self._boards.append(Board(run.problem, run.prices))
        moves, idle = float(stage.moves_per_job * (len(stage.jobs) + 4)), 0
        while idle < stage.patience and not budget.exhausted():
            began = time.monotonic()
            before = run.worth
            for result in self._cycles(stage, min(moves, budget.moves / len(self._boards)), budget):
                run.offer(result)
            if stage.kind != TIDINESS and run.is_proved(stage.term):
                return
            idle = 0 if run.worth.compare(before, stage.term + 1) > 0 else idle + 1
            seconds = _GROWTH * (time.monotonic() - began)
            moves *= _GROWTH
            # Better one long last cycle than a shorter one and the stump of another.
            if 2 * moves > budget.moves:
                moves = budget.moves
            if 2 * seconds > budget.seconds:
                moves = math.inf

    def _cycles(self, stage: _Stage, moves: float, budget: Budget) -> list[Assignment]:
        seeds = self._seeds.integers(1, 2**63, len(self._boards)).tolist()
        if len(self._boards) == 1:
            return [self._cycle(self._boards[0], seeds[0], stage, moves, budget)]
        with ThreadPoolExecutor(len(self._boards)) as pool:
            return list(pool.map(lambda *own: self._cycle(*own, stage, moves, budget), self._boards, seeds))

    def _cycle(self, board: Board, seed: int, stage: _Stage, moves: float, budget: Budget) -> Assignment:
        run, state = self._run, board.state
        shape = run.problem.start.job_shape.copy()
        shape[stage.jobs] = run.best.job_shape[stage.jobs]
        board.set_prices(run.prices)
        pricing = stage.kind in (GOODPUT_STAGE, TIDINESS)
        board.load(Assignment(shape, run.best.task_node, run.best.task_device), pricing=pricing)
        state.stage, state.tier, state.guidance = stage.kind, min(stage.term, run.seniority_term), stage.guidance
        state.objective_floor = run.objective_floor
        state.random_state[0] = seed
        state.form_home[:] = run.home_levels
        annealing.begin_stage(state, stage.jobs)

        target = math.inf if stage.kind == TIDINESS else lowered(float(run.bounds[stage.term]))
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
            temperature = stage.temperature / TUNE["cool"] ** progress
            spent = annealing.anneal(state, batch, _WORK_PER_BATCH, temperature, target)
            budget.spend(spent)
            made += spent

        shape[stage.jobs] = state.best_shape[stage.jobs]
        return Assignment(shape, state.best_node.copy(), state.best_device.copy())
