"""The linear relaxation over kinds of jobs and classes of nodes. It proves bounds, sets prices and guides rounding."""

import math
from dataclasses import dataclass, replace

import numpy as np

from placement.problem.arrays import Floats, ints
from placement.problem.assignment import NONE
from placement.problem.eligibility import ANY_MODEL
from placement.solvers.bounds.knapsacks import round_down
from placement.solvers.bounds.links import goodput_ceilings
from placement.solvers.bounds.pooled import prove_pooled
from placement.solvers.budget import Budget
from placement.solvers.kernel.knapsack import create_knapsack, fill_bins
from placement.solvers.relaxation.branching import branch
from placement.solvers.relaxation.master import MOST_SINGLE_KINDS, Fillings, Master
from placement.solvers.relaxation.options import Options, list_options
from placement.solvers.relaxation.packings import device_packing, domain_packing, node_packing
from placement.solvers.relaxation.rows import budget_rows, pool_rows, term_rows
from placement.solvers.run import Run
from placement.solvers.scores import reaches

WORK = 80_000
"""In units of about a microsecond, counted and not timed."""
_SETUP_S_PER_CLASS = 2e-5
"""Each class of bins gets a row and a column before the clock is next read."""
_WORTH_BRANCHING = 0.005
"""The least share of the term that a job must leave in doubt."""


@dataclass(frozen=True)
class Relaxed:
    """A fractional answer."""

    term: int
    options: Options
    shares: Floats
    """By option: the share of its kind's jobs that take it."""
    fillings: Fillings | None
    """Of devices where there are fractions, or of nodes where those were packed by every resource."""


def relax(run: Run, term: int, budget: Budget, *, thorough: bool = False, work: float = WORK) -> Relaxed | None:
    """Tightens a term's bound and, for goodput, prices the GPU models. Call it after `prove_pooled`.

    Nodes are packed by their GPUs alone, unless the term is cost or `thorough` asks for every resource, which takes
    some ten times as long. Returns None if the term ends up proved, or no program was solved.
    """
    sizes_matter = term == run.objective_term and len(run.problem.elastic)
    if run.problem.holds_ranks or run.problem.changes_running or sizes_matter:
        return None
    if run.is_proved(term) or budget.exhausted() or (options := list_options(run, term, budget)) is None:
        return None
    problem = run.problem
    for_cost = term == run.objective_term and problem.minimises_cost
    for_goodput = term == run.objective_term and not for_cost
    gain, start = options.gain(term), float(run.start_worth.terms[term])
    if for_goodput:
        ceilings = np.zeros(len(problem.jobs.job_form))
        ceilings[options.members] = np.repeat(np.maximum.reduceat(gain, options.kind_first), options.kind_count)
        prove_pooled(run, ceilings)
    if run.is_proved(term) or (len(options.members) == 1 and not for_cost) or (options.shape == NONE).all():
        return None

    thorough |= for_cost
    devices, nodes = device_packing(options), node_packing(options, gpus_only=not thorough, paying=for_cost)
    if (thorough and nodes is None) or budget.exhausted():
        return None
    domains = (domain_packing(options, level) for level in range(1, problem.tree.node_level))
    packings = [each for each in (devices, nodes, *domains) if each]
    if budget.seconds < _SETUP_S_PER_CLASS * sum(len(packing.room) for packing in packings):
        budget.note_hurried()
        return None
    terms = term_rows(run, options, term)
    rows = [terms, budget_rows(options), pool_rows(options)]
    master = Master(options, gain, rows, packings)

    def proved(bound: float) -> float:
        parts = problem.nodes.node_cost if for_cost else gain
        return start + (bound if for_goodput else float(round_down(bound, parts)))

    def enough(value: float, bound: float) -> bool:
        return reaches(max(run.value(term), proved(value)), min(run.bounds[term], proved(bound)))

    first = master.begin()
    solved = master.optimise(budget, work, enough, first, first.banned)
    if for_goodput:
        _price_models(run, options, master.charges(solved, len(terms.limit) + len(rows[1].limit)))
    if len(options.kind_count) <= MOST_SINGLE_KINDS and gain.any():
        stakes = np.maximum.reduceat(gain, options.kind_first)[options.kind] / (_WORTH_BRANCHING * options.most(gain))
        solved = branch(master, solved, stakes, budget, work / 2, enough)
    run.prove(term, proved(solved.bound))
    if run.is_proved(term) or not len(solved.solution):
        return None
    guide = nodes if for_cost else devices or (nodes if thorough else None)
    return Relaxed(term, options, master.shares(solved), master.fillings(solved, guide) if guide else None)


def _price_models(run: Run, options: Options, charges: Floats) -> None:
    """A model's price is what the options on it pay for their room, per GPU."""
    shapes, models = run.problem.shapes, len(run.problem.nodes.models)
    held = np.flatnonzero((options.shape != NONE) & (shapes.shape_model[options.shape] != ANY_MODEL))
    shape, count = options.shape[held], options.kind_count[options.kind[held]]
    paid = np.bincount(shapes.shape_model[shape], count * charges[held], models)
    gpus = np.bincount(shapes.shape_model[shape], count * shapes.form_gpus[shapes.shape_form[shape]], models)
    run.prices = replace(run.prices, model_price=paid / np.maximum(gpus, 1e-9))


def warm_relaxation(run: Run) -> None:
    """Loads its kernels."""
    goodput_ceilings(run, run.queue[:0], run.queue[:0], Budget(math.inf))
    one = ints([[1]])
    fill_bins(create_knapsack(one, one[0], one[0], one, one > 0, rounds=1), 1)
