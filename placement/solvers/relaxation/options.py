"""The choices open to each kind of waiting job."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Floats, Ints, starts, stretches
from placement.problem.assignment import NONE
from placement.solvers.bounds.links import IMPOSSIBLE, goodput_ceilings
from placement.solvers.budget import Budget
from placement.solvers.kernel.surveying import OUTCOME, RULED_OUT
from placement.solvers.run import Run

_CHEAP_SURVEY = 300_000


@dataclass(frozen=True)
class Options:
    """Every job takes exactly one option of its kind: a shape and a level to stay within, or staying out."""

    problem: Problem
    members: Ints
    """The jobs, kind by kind."""
    kind_count: Ints
    kind: Ints
    """By option, ascending. So are the arrays below."""
    shape: Ints
    """`NONE` for staying out."""
    home: Ints
    """One domain of this level has all its GPU tasks."""
    goodput: Floats
    """No less than the job would have, on its value curve. 0 unless that is the term."""

    @cached_property
    def kind_first(self) -> Ints:
        return starts(np.bincount(self.kind))[:-1]

    @cached_property
    def job(self) -> Ints:
        """By option: a job of its kind."""
        return self.members[starts(self.kind_count)[self.kind]]

    @cached_property
    def roles(self) -> tuple[Ints, Ints]:
        """The option and the part of each role of each option."""
        shapes, started = self.problem.shapes, np.flatnonzero(self.shape != NONE)
        counts = np.diff(shapes.shape_roles)[self.shape[started]]
        return np.repeat(started, counts), shapes.role_part[stretches(shapes.shape_roles[self.shape[started]], counts)]

    def gain(self, term: int) -> Floats:
        """What each option adds to a term. Cost belongs to nodes, so none adds to that."""
        jobs = self.problem.jobs
        if term < len(jobs.tiers):
            return np.where((jobs.job_tier[self.job] == term) & (self.shape != NONE), jobs.job_admitted[self.job], 0)
        return jobs.job_waited[self.job] * (self.shape != NONE) if term == len(jobs.tiers) else self.goodput

    def most(self, amounts: Floats) -> Floats:
        """The greatest total, over all jobs, of each column of a table by option."""
        total: Floats = np.einsum("k,k...", self.kind_count, np.maximum.reduceat(amounts, self.kind_first))
        return total


def binding_terms(run: Run, term: int) -> int:
    """How many of the terms before `term` an answer must match to be as good: it may gain at the first unproved one,
    and then lose at any later one."""
    return min(int(run.unproved().min(initial=term)) + 1, term)


def list_options(run: Run, term: int, budget: Budget) -> Options | None:
    """For the jobs that bear on a term. None if there are none, or the budget ends first."""
    problem, jobs, shapes = run.problem, run.problem.jobs, run.problem.shapes
    members = run.hopeful()
    members = members[jobs.job_tier[members] <= term]
    if not len(members):
        return None
    members = members[np.argsort(jobs.job_kind[members], kind="stable")]
    _, first, count = np.unique(jobs.job_kind[members], return_index=True, return_counts=True)
    example = members[first]

    form = jobs.job_form[example]
    offered = np.diff(shapes.form_shapes)[form]
    kind, shape = np.repeat(np.arange(len(form)), offered), stretches(shapes.form_shapes[form], offered)
    if offered.max() > 1 and len(shapes.shape_form) * problem.tree.node_count < _CHEAP_SURVEY:
        fits = run.prospects.survey(example)[shape, OUTCOME] != RULED_OUT
        kind, shape = kind[fits], shape[fits]
    home, goodput = shapes.form_within[form[kind]], np.zeros(len(kind))
    if term == run.objective_term and not problem.minimises_cost:
        ceilings = goodput_ceilings(run, example[kind], shape, budget)
        if ceilings is None:
            return None
        # A narrower home asks more of the cluster, so it is an option only if it gains something.
        wider = np.full_like(ceilings, IMPOSSIBLE)
        wider[:, 1:] = np.maximum.accumulate(ceilings, axis=1)[:, :-1]
        kept, home = np.nonzero(ceilings > wider)
        kind, shape, goodput = kind[kept], shape[kept], ceilings[kept, home]
        goodput = problem.curves.value(example[kind], goodput)

    # To match a tier at which every job starts, every job must.
    tier = jobs.job_tier[example]
    short = np.isin(tier, jobs.job_tier[members[~run.best.placed[members]]])
    optional = np.flatnonzero(short | (tier >= binding_terms(run, term)) | (jobs.job_admitted[example] == 0))
    order = np.argsort(np.append(optional, kind), kind="stable")

    def with_staying_out(values: Ints, its_value: int) -> Ints:
        return np.append(np.full(len(optional), its_value), values)[order]

    return Options(
        problem=problem,
        members=members,
        kind_count=count,
        kind=np.append(optional, kind)[order],
        shape=with_staying_out(shape, NONE),
        home=with_staying_out(home, 0),
        goodput=np.append(np.zeros(len(optional)), goodput)[order],
    )
