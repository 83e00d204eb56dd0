"""Randomised rounding of the linear relaxation, and repair into a valid answer."""

import numpy as np

from placement.problem.arrays import Ints, ints
from placement.problem.assignment import NONE, Assignment
from placement.solvers.bounds.pooled import prove_pooled
from placement.solvers.budget import Budget
from placement.solvers.relaxation import Relaxed, relax
from placement.solvers.run import Run
from placement.solvers.search import Search

_PATIENCE = 12


def rounding(run: Run, budget: Budget) -> None:
    """The solver: relaxes and rounds one term after another."""
    prove_pooled(run)
    for term in range(len(run.bounds)):
        for thorough in (True,) if term == run.objective_term and run.problem.minimises_cost else (False, True):
            if relaxed := relax(run, term, budget, thorough=thorough):
                round_relaxation(run, relaxed, budget.share(0.5), patience=_PATIENCE)
            prove_pooled(run)
    Search(run).tidy(budget)


def round_relaxation(run: Run, relaxed: Relaxed, budget: Budget, patience: int = 1) -> None:
    """Offers roundings until `patience` in a row bring nothing. Each takes about twice as long as the first answer."""
    random = np.random.default_rng(run.options.seed % 2**64)
    attempt = idle = 0
    while idle < patience and not run.is_proved(relaxed.term) and not budget.exhausted():
        before = run.worth
        run.offer(_round(run, relaxed, random, attempt))
        budget.spend(1)
        idle = 0 if run.worth.compare(before, relaxed.term + 1) > 0 else idle + 1
        attempt += 1


def _round(run: Run, relaxed: Relaxed, random: np.random.Generator, attempt: int) -> Assignment:
    """Draws an option for each job, and places the jobs, hardest first, in the shapes drawn."""
    problem, options = run.problem, relaxed.options
    taken = _draw_options(relaxed, random)
    starting = options.shape[taken] != NONE
    jobs, option = options.members[starting], taken[starting]
    shapes = problem.start.job_shape.copy()
    shapes[jobs] = options.shape[option]

    run.board.load(problem.start, pricing=False)
    size = problem.shapes.form_gpus[problem.jobs.job_form[jobs]]
    # A job drawn to spread must not take the room of one drawn to stay together.
    spreads = options.home[option] < np.maximum.reduceat(options.home, options.kind_first)[options.kind[option]]
    noise = 1 + random.random(len(jobs)) * (attempt > 0) * random.random()
    tier = problem.jobs.job_tier[jobs] * (attempt % 2)
    rank = np.zeros(len(shapes), np.int64)
    rank[run.queue] = np.arange(len(run.queue))
    run.board.fill(jobs[np.lexsort((rank[jobs], shapes[jobs], -size * noise, spreads, tier))], shapes)
    return run.board.assignment()


def _draw_options(relaxed: Relaxed, random: np.random.Generator) -> Ints:
    """By member. Each option gets its share of its kind's jobs, rounded up or down."""
    options = relaxed.options
    count = options.kind_count
    shares = relaxed.shares / np.add.reduceat(relaxed.shares, options.kind_first)[options.kind]
    points = np.arange(count.sum()) + np.repeat(random.uniform(0.001, 0.999, len(count)), count)
    return ints(np.searchsorted(np.cumsum(shares * count[options.kind]), points))
