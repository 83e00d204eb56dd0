"""Randomised rounding of the linear relaxation, and repair into a valid answer."""

import numpy as np

from placement.problem.arrays import Ints, ints
from placement.problem.assignment import NONE
from placement.solvers.bounds.pooled import prove_pooled, unproved_terms
from placement.solvers.budget import Budget
from placement.solvers.relaxation import WORK, Relaxed, relax
from placement.solvers.relaxation.pinning import pin, pinnable
from placement.solvers.run import Run
from placement.solvers.search import Search

_PATIENCE = 12
_PROGRESS = 0.05
"""A rounding that closes less of the gap than this brings nothing."""
_JOBS_PER_BATCH = 256


def rounding(run: Run, budget: Budget) -> None:
    """The solver: relaxes and rounds one term after another, quickly and then thoroughly."""
    for term in unproved_terms(run):
        if budget.exhausted():
            break
        for thorough, work in ((False, WORK), (True, 3 * WORK)):
            if relaxed := relax(run, term, budget, thorough=thorough, work=work):
                round_relaxation(run, relaxed, budget.share(0.5), _PATIENCE)
                prove_pooled(run)
    Search(run).tidy(budget)


def round_relaxation(run: Run, relaxed: Relaxed, budget: Budget, patience: int = 1) -> None:
    """Offers roundings until `patience` in a row bring nothing. Each takes about as long as the first answer did."""
    random, term = np.random.default_rng(run.options.seed % 2**64), relaxed.term
    attempt = idle = 0
    while idle < patience and not run.is_proved(term) and _round(run, relaxed, random, attempt, budget):
        before = run.value(term)
        run.offer(run.board.assignment())
        budget.spend(1)
        idle = 0 if run.value(term) - before > _PROGRESS * abs(run.bounds[term] - before) else idle + 1
        attempt += 1


def _round(run: Run, relaxed: Relaxed, random: np.random.Generator, attempt: int, budget: Budget) -> bool:
    """Draws an option for each job, and puts the jobs on the board in the shapes drawn. False if the budget ends."""
    if budget.exhausted():
        return False
    problem, options, board = run.problem, relaxed.options, run.board
    jobs, option = _hardest_first(run, relaxed, _draw_options(relaxed, random), random, attempt)
    shapes = problem.start.job_shape.copy()
    shapes[jobs] = options.shape[option]

    board.load(problem.start, pricing=False)
    if fillings := relaxed.fillings:
        pinned = pinnable(options, fillings, option)
        if fillings.packing.of_devices:
            # Device fillings know nothing of nodes, so the jobs that need several devices together choose first.
            board.fill(jobs[~pinned & (problem.shapes.form_devices[problem.jobs.job_form[jobs]] > 1)], shapes)
        # Fillings used less than half would mostly be rounded up to hold the same jobs twice.
        copies = ints(fillings.bins + 1e-6 + 0.6 * random.random() * random.random(len(fillings.bins)))
        shuffled = random.permutation(np.flatnonzero(pinned))
        board.load(pin(board, options, fillings, jobs[shuffled], option[shuffled], copies), pricing=False)
    for first in range(0, len(jobs), _JOBS_PER_BATCH):
        if budget.exhausted():
            return False
        board.fill(jobs[first : first + _JOBS_PER_BATCH], shapes)
    return True


def _draw_options(relaxed: Relaxed, random: np.random.Generator) -> Ints:
    """By member. Each option gets its share of its kind's jobs, rounded up or down."""
    options, count = relaxed.options, relaxed.options.kind_count
    shares = np.maximum(relaxed.shares, 1e-12)
    shares /= np.add.reduceat(shares, options.kind_first)[options.kind]
    points = np.arange(count.sum()) + np.repeat(random.uniform(0.001, 0.999, len(count)), count)
    return ints(np.searchsorted(np.cumsum(shares * count[options.kind]), points))


def _hardest_first(
    run: Run, relaxed: Relaxed, drawn: Ints, random: np.random.Generator, attempt: int
) -> tuple[Ints, Ints]:
    """The jobs drawn to start, and their options. Later attempts blur the sizes, and every other one goes by tier."""
    problem, options = run.problem, relaxed.options
    starting = options.shape[drawn] != NONE
    jobs, option = options.members[starting], drawn[starting]
    size = problem.shapes.form_gpus[problem.jobs.job_form[jobs]]
    size *= 1 + (attempt > 0) * random.random() * random.random(len(options.kind))[option]
    # A job drawn to spread must not take the room of one drawn to stay together.
    spreads = options.home[option] < np.maximum.reduceat(options.home, options.kind_first)[options.kind[option]]
    place_in_queue = np.zeros(len(problem.jobs.job_form), np.int64)
    place_in_queue[run.queue] = np.arange(len(run.queue))
    order = np.lexsort((place_in_queue[jobs], -size, spreads, problem.jobs.job_tier[jobs] * (attempt % 2)))
    return jobs[order], option[order]
