"""Chooses the nodes to reserve, and the jobs that they keep out.

The choice is the first set, in a fixed order of nodes, that holds the job. Jobs that start elsewhere only send other
nodes further back in that order, and those let in do not count in it, so asking again gives the same set.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from placement.models.answer import Reservation
from placement.models.resolved import WHOLE
from placement.models.turns import gives_way, time_left_s
from placement.problem import Problem
from placement.problem.arrays import Bools, Floats, Ints, floats, ints
from placement.solvers.reserving.outlook import Outlook, Place, Trial

_PRUNING_WORK = 200_000
"""In nodes and jobs looked at: about 20 ms."""
_WORK_PER_TRIAL = 500


@dataclass(frozen=True)
class Hold:
    """A reservation."""

    job: int
    place: Place
    start_in_s: float
    """When the nodes are sure to have room for the job. Infinite if that is not known."""
    closed: Bools
    """By node."""
    barred: Bools
    """By job: whether it must stay off the closed nodes."""


def permanent_jobs(problem: Problem) -> Bools:
    return np.array([job.permanent for job in problem.resolved.request.jobs], np.bool_)


def choose_hold(outlook: Outlook, job: int, eventual: Place) -> Hold:
    """In `outlook` the jobs ranked above `job` are settled, and `eventual` is a place that it will have in the end."""
    problem = outlook.problem
    resolved, earlier = problem.resolved, _sent_back(problem, job)
    kept = _marked(problem, earlier.nodes if earlier else [])
    left_s = floats(list(map(time_left_s, resolved.request.jobs)))
    yielding = np.zeros(len(left_s), np.bool_)
    preemptible = [index for index, each in enumerate(resolved.request.jobs) if each.preemptible]
    yielding[preemptible] = [gives_way(resolved, index, job) for index in preemptible]

    start_in_s, trial = _soonest(outlook, job, left_s, yielding)
    if start_in_s == 0 and yielding.any():
        # It would fit now if they left, and yet it waits: evicting them is not allowed after all.
        yielding[:] = False
        start_in_s, trial = _soonest(outlook, job, left_s, yielding)
    order = _best_first(outlook, job, outlook.rivals(eventual.shape), left_s, yielding, start_in_s)
    place = _first_set(problem, trial, order[kept[order]]) or _first_set(problem, trial, order) or eventual

    # A running job is barred whatever its rank, since it would move only for a job below.
    below = ((problem.jobs.job_tier > problem.jobs.job_tier[job]) & ~problem.jobs.job_fixed) | problem.changeable.either
    below[list(resolved.load.resizing)] = False
    if resolved.request.options.strict_order:
        return Hold(job, place, start_in_s, np.ones(problem.tree.node_count, np.bool_), below)
    held_before = kept & ~_marked(problem, earlier.released if earlier else [])
    in_time = (left_s <= start_in_s) & math.isfinite(start_in_s)
    return Hold(job, place, start_in_s, _within_cap(problem, place.nodes, held_before), below & ~yielding & ~in_time)


def _sent_back(problem: Problem, job: int) -> Reservation | None:
    request = problem.resolved.request
    earlier = request.reserved or (request.warm_start.reserved if request.warm_start else [])
    return next((each for each in earlier if each.job == request.jobs[job].name), None)


def _marked(problem: Problem, names: list[str]) -> Bools:
    """By node. Those that have left the cluster are passed over."""
    index = problem.resolved.fleet.index
    return np.isin(problem.tree.listed_as, [index[name] for name in names if name in index])


def _soonest(outlook: Outlook, job: int, left_s: Floats, yielding: Bools) -> tuple[float, Trial]:
    """When the job is first sure to fit, and the cluster at that moment."""
    present = outlook.problem.jobs.job_fixed.copy()
    present[[*outlook.problem.resolved.load.damaged, *outlook.problem.resolved.load.resizing]] = True
    moments = np.unique(np.append(left_s[present & ~yielding], [0, math.inf])).tolist()

    def trial_at(moment_s: float) -> Trial:
        staying = permanent_jobs(outlook.problem) if moment_s == math.inf else (left_s > moment_s) & ~yielding
        return Trial(outlook.when_only(staying, job), outlook.prices, job)

    first_s = moments[bisect_left(moments[:-1], True, key=lambda moment_s: trial_at(moment_s).place() is not None)]
    return first_s, trial_at(first_s)


def _best_first(outlook: Outlook, job: int, rivals: Ints, left_s: Floats, yielding: Bools, start_in_s: float) -> Ints:
    """The nodes. Where the start is known, those that stay busy until then come first; otherwise the emptiest."""
    problem = outlook.problem
    resolved, needed = problem.resolved, problem.shapes.form_demand[problem.jobs.job_form[job]] > 0
    weight = floats(~yielding & ~permanent_jobs(problem))
    if math.isfinite(start_in_s):
        # A job that has only just started does not count, or each answer would draw the reservation after it.
        has_run = np.array([bool(each.running and each.running_s) for each in resolved.request.jobs], np.bool_)
        weight *= -np.where(has_run & (left_s <= start_in_s), left_s, 0) / (start_in_s or 1)
    else:
        # A job at its queue's limit waits for its own team, whose nodes it can hold without idling anyone else's.
        weight[rivals] *= -1
    closing = np.array([entry.available_s is not None for entry in resolved.fleet.entries])[problem.tree.listed_as]
    gpus = np.diff(problem.nodes.device_start)
    return np.lexsort((gpus, outlook.burden(weight, needed), closing))


def _first_set(problem: Problem, trial: Trial, order: Ints) -> Place | None:
    """The shortest start of `order` that holds the job, less each node that it can do without, from the last."""
    count = problem.tree.node_count
    rank = np.full(count, count)
    rank[order] = np.arange(len(order))
    if not len(order) or (place := trial.place(rank < count)) is None:
        return None
    low = 0
    while low < (high := int(rank[place.nodes].max())):
        middle = (low + high) // 2
        found = trial.place(rank <= middle)
        low, place = (middle + 1, place) if found is None else (low, found)

    allowed, last = rank <= high, high
    for _ in range(_PRUNING_WORK // (count + len(problem.jobs.job_form) + _WORK_PER_TRIAL)):
        if not len(doubtful := rank[place.nodes][rank[place.nodes] < last]):
            break
        allowed[order[doubtful.max() + 1 : last]] = False
        last = int(doubtful.max())
        allowed[order[last]] = False
        if (found := trial.place(allowed)) is None:
            allowed[order[last]] = True
        else:
            place = found
    return place


def _within_cap(problem: Problem, nodes: Ints, held_before: Bools) -> Bools:
    """By node: those that are held. The ones held before come first, then the idlest, until `max_idle_gpus` is met."""
    cap, closed = problem.resolved.request.options.max_idle_gpus, np.zeros(len(held_before), np.bool_)
    idle, taken = np.diff(problem.nodes.device_start) * WHOLE, problem.resolved.load.devices
    idle[nodes] -= ints([sum(taken.get(listed, ())) for listed in problem.tree.listed_as[nodes].tolist()])
    nodes = nodes[np.lexsort((-idle[nodes], ~held_before[nodes]))]
    closed[nodes] = cap is None or (ints(np.cumsum(idle[nodes])) / WHOLE <= cap) | (idle[nodes] == 0)
    return closed
