"""What an answer is worth."""

from itertools import chain

from placement.models.answer import Score
from placement.models.checker.layout import Layout
from placement.models.fairness import fair_value, full_goodputs
from placement.models.resolved import LOST


def score_of(layout: Layout, step_s: dict[int, float]) -> Score:
    """The score of the running jobs together with those that start."""
    resolved = layout.resolved
    jobs, running, gang_of = resolved.request.jobs, resolved.load.nodes, resolved.gang_of
    sizes = [gang.size for gang in resolved.gangs]
    started = layout.jobs[: layout.new_jobs]

    admitted = dict.fromkeys(sorted(set(resolved.rank_of), reverse=True), 0.0)
    goodputs = {}
    for index in chain(running, started):
        job, gang = jobs[index], gang_of[index]
        admitted[resolved.rank_of[index]] += job.weight * sizes[gang]
        ratio = job.training.compute_s / step_s[index] if job.training else 1
        goodputs[index] = job.weight * resolved.gangs[gang].gpus * ratio

    waited = cost = fairness = None
    if any(job.waited_s for index, job in enumerate(jobs) if index not in running):
        waited = sum([sizes[gang_of[index]] * jobs[index].waited_s for index in started], 0.0)
    if resolved.request.options.objective == "cost":
        hosting = set(chain(layout.node_of_task.tolist(), *running.values(), *resolved.load.damaged.values())) - {LOST}
        cost = sum([resolved.fleet.entries[node].cost_per_hour for node in hosting], 0.0)
    if resolved.request.options.objective == "fairness":
        full = full_goodputs(resolved)
        fairness = sum([jobs[job].weight * fair_value(own / full[job]) for job, own in goodputs.items() if own], 0.0)
    goodput = sum(goodputs.values(), 0.0)
    return Score({str(priority): amount for priority, amount in admitted.items()}, waited, goodput, cost, fairness)
