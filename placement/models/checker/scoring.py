"""What an answer is worth."""

from itertools import chain

from placement.models.answer import Score
from placement.models.changes import eviction_cost
from placement.models.checker.layout import Layout
from placement.models.checker.leavers import Leavers
from placement.models.checker.power import Settings
from placement.models.fairness import fair_value, full_goodputs
from placement.models.resolved import LOST


def score_of(
    layout: Layout, step_s: dict[int, float], slowed: dict[int, float], leavers: Leavers, settings: Settings
) -> Score:
    """The score of the jobs that stay together with those that start or move. `step_s` counts `slowed` already."""
    resolved = layout.resolved
    jobs, running, gang_of = resolved.request.jobs, resolved.load.nodes, resolved.gang_of
    sizes = [gang.size for gang in resolved.gangs]
    started = layout.jobs[: layout.new_jobs]

    admitted = dict.fromkeys(sorted(set(resolved.rank_of), reverse=True), 0.0)
    goodputs = {}
    for index in chain(running, started):
        job, gang = jobs[index], gang_of[index]
        admitted[resolved.rank_of[index]] += job.weight * sizes[gang]
        ratio = resolved.profiles[resolved.profile_of[index]].compute_s / step_s[index] if job.training else 1
        if index in slowed and not job.training:
            ratio /= slowed[index]
        goodputs[index] = job.weight * resolved.gangs[gang].gpus * ratio
        if settings.modes and not job.training:
            goodputs[index] *= settings.modes[index].speed

    waited = cost = fairness = efficiency = None
    ran = {*running, *leavers.held, *resolved.load.resizing}
    if any(job.waited_s for index, job in enumerate(jobs) if index not in ran):
        waited = sum([sizes[gang_of[index]] * jobs[index].waited_s for index in started if index not in ran], 0.0)
    if resolved.request.options.objective == "cost":
        hosting = set(chain(layout.node_of_task.tolist(), *running.values(), *resolved.load.damaged.values())) - {LOST}
        cost = sum([resolved.fleet.entries[node].cost_per_hour for node in hosting], 0.0)
    if resolved.request.options.objective == "fairness":
        full = full_goodputs(resolved)
        fairness = sum([jobs[job].weight * fair_value(own / full[job]) for job, own in goodputs.items() if own], 0.0)
    if resolved.request.options.objective == "efficiency":
        efficiency = sum(
            [own * settings.modes[job].gain / settings.modes[job].speed for job, own in goodputs.items()], 0.0
        )
    goodput = sum(goodputs.values(), 0.0)

    lost = dict.fromkeys(admitted, 0.0)
    for index in leavers.evicted:
        lost[resolved.rank_of[index]] += eviction_cost(jobs[index], sizes[gang_of[index]])
    evicted = {str(priority): loss for priority, loss in lost.items() if loss}
    moved = sum([sizes[gang_of[index]] for index in leavers.moved], 0.0)
    charge = moved * (resolved.request.options.move_price or 0)
    if cost is not None:
        cost += charge
    elif fairness is not None:
        fairness -= charge
    else:
        goodput -= charge
    by_priority = {str(priority): amount for priority, amount in admitted.items()}
    return Score(
        by_priority,
        waited,
        goodput,
        cost,
        fairness,
        evicted or None,
        moved or None,
        efficiency=efficiency,
        power_w=settings.power_w,
    )
