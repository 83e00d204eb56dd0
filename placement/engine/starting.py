"""Decides how much of the cluster is in play."""

from msgspec.structs import replace

from placement.engine.lending import run_with_sizes
from placement.models.applying import lean
from placement.models.lending import lenders
from placement.models.resolved import Resolved
from placement.problem import compile_problem
from placement.problem.changes import find_changeable
from placement.solvers.kernel.surveying import RULED_OUT
from placement.solvers.run import Run


def first_run(resolved: Resolved) -> Run:
    """Running jobs are put in play only if best fit leaves a job waiting that they might make room for.

    Where it leaves none above a rank, the best answer evicts nobody of that rank. Evictions and moves are settled
    with every extra worker given back.
    """
    run, jobs = run_with_sizes(resolved), resolved.request.jobs
    if not any(jobs[index].preemptible or jobs[index].movable for index in resolved.load.nodes):
        return run
    left = run.queue[~run.best.placed[run.queue]]
    if not run.best.placed[run.problem.jobs.starving].all():
        left = run.queue  # a reservation may yet keep any of them waiting
    changeable = find_changeable(resolved, left[run.empty_prospects.outcomes(left) != RULED_OUT].tolist())
    if not changeable.either.any():
        return run
    if any(gang.counts for gang in resolved.gangs):
        resolved = replace(lean(resolved, lenders(resolved)), growing=False)
    return Run(compile_problem(resolved, changeable))
