"""Decides how much of the cluster is in play."""

from placement.engine.lending import run_with_sizes
from placement.models.resizing import elastic_jobs
from placement.models.resolved import Resolved
from placement.models.unsupported import refuse_changes_beside
from placement.problem import compile_problem
from placement.problem.changes import find_changeable
from placement.solvers.kernel.surveying import RULED_OUT
from placement.solvers.run import Run


def first_run(resolved: Resolved) -> Run:
    """Running jobs are put in play only if best fit leaves a job waiting that they might make room for.

    Where it leaves none above a rank, the best answer evicts nobody of that rank.
    """
    run, jobs = run_with_sizes(resolved), resolved.request.jobs
    if resolved.vacating and elastic_jobs(resolved):
        refuse_changes_beside("an elastic job", "jobs")
    if not any(jobs[index].preemptible or jobs[index].movable for index in resolved.load.nodes):
        return run
    left = run.queue[~run.best.placed[run.queue]]
    if not run.best.placed[run.problem.jobs.starving].all():
        left = run.queue  # a reservation may yet keep any of them waiting
    changeable = find_changeable(resolved, left[run.empty_prospects.outcomes(left) != RULED_OUT].tolist())
    if not changeable.either.any():
        return run
    if elastic_jobs(resolved):
        refuse_changes_beside("an elastic job", "jobs")
    return Run(compile_problem(resolved, changeable))
