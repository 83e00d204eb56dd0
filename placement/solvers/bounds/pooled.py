"""Bounds that treat the cluster as one pool of each resource. They cost next to nothing, so every answer has them."""

from collections.abc import Iterator

import numpy as np

from placement.models.draws import MICROWATTS, MILLIWATTS
from placement.models.resolved import WHOLE
from placement.problem import Problem
from placement.problem.arrays import Floats, Ints, floats, stretches
from placement.problem.nodes import GPUS, free_by_node
from placement.problem.power import pooled_power
from placement.solvers.bounds.budgeted import Budgeted
from placement.solvers.bounds.displacement import prove_displacement
from placement.solvers.bounds.knapsacks import Groups, least_weight, most_fitting, most_value, most_whole, round_down
from placement.solvers.delays import least_delay_s
from placement.solvers.run import Run
from placement.solvers.scores import lowered

_MOST_TIERS_BUDGETED = 32
"""They take a turn of a Python loop each, and there may be thousands."""
_MOST_TIERS_DISPLACED = 8
"""Each prices every node. The next call goes on with the tiers after those that this one has proved."""


def unproved_terms(run: Run) -> Iterator[int]:
    """Each term with a gap, in order. The bounds are renewed after each, since they tighten as it is settled."""
    term = -1
    while True:
        prove_pooled(run)
        unproved = run.unproved()
        if not len(later := unproved[unproved > term]):
            return
        yield (term := later.item(0))


def prove_pooled(run: Run, ceilings: Floats | None = None) -> None:
    """Bounds every term, given the best answer so far and perhaps, by job, the most value that it could have."""
    problem, jobs = run.problem, run.problem.jobs
    hopeful = run.hopeful()
    if run.best.placed[hopeful].all() and not (
        problem.changes_running or problem.minimises_cost or len(problem.elastic)
    ):
        # With everyone in, only speed is in question.
        run.bounds[:-1] = np.minimum(run.bounds[:-1], run.worth.terms[: run.objective_term])
        run.prove(run.objective_term, run.start_worth.objective + float(_ideal(problem, hopeful, ceilings).sum()))
        return
    needs, free = problem.shapes.form_demand[jobs.job_form[hopeful]], free_by_node(problem.nodes, problem.room)
    pool = free.sum(axis=0)
    if problem.resolved.power:
        needs, pool = _with_power(problem, hopeful, needs, free)
    admitted, running = jobs.job_admitted[hopeful], run.start_worth.admitted
    tier_of, count = jobs.job_tier[hopeful], run.seniority_term
    tiers = Groups(tier_of, count)
    forgone = floats(np.bincount(tier_of, admitted * ~run.best.placed[hopeful], count))
    # A running job that counts in a second tier needs no room there, and is given for nothing.
    given, lost = jobs.second_worth(hopeful), jobs.second_worth(hopeful[~run.best.placed[hopeful]])
    forgone += lost
    # By resource and tier: what any answer as good as ours gives to the tiers before it.
    taken = np.zeros((len(pool), count + 1))
    taken[:, 1:] = np.cumsum([tiers.each(least_weight, admitted, need, forgone) for need in needs.T], axis=1)

    def most_admitted(committed: Floats) -> Floats:
        left = np.broadcast_to(pool[:, None] - committed, (len(pool), count))
        most = [tiers.each(most_fitting, admitted, need, room) for room, need in zip(left, needs.T, strict=True)]
        started = tiers.each(lambda values, bound: round_down(bound, values), admitted, np.min(most, axis=0))
        limits = np.where(forgone > 0, running + given + started, run.worth.admitted)
        if problem.changes_running and jobs.tiers[-1].measures == "moved":
            limits[-1] = 0.0
        return limits

    # An answer that is better at an unproved tier may be worse at those below it, so only the tiers down to the first
    # unproved one are sure to take their share.
    hoped = np.minimum(most_admitted(taken[:, :-1]), run.bounds[:count])
    budgeted = len(problem.budgets.charge_shape) > 0
    if budgeted or problem.resolved.queues.shares:
        _prove_in_turn(run, hopeful, np.flatnonzero(forgone), hoped, pool[GPUS] - taken[GPUS], given, lost)
    displaced = np.flatnonzero((run.worth.admitted < lowered(hoped)) & problem.changes_running).tolist()
    displaced = [tier for tier in displaced if jobs.tiers[tier].measures != "admitted"]
    for tier in [*displaced[:_MOST_TIERS_DISPLACED], count]:
        binding, end = _binding_tiers(run, hoped), min(tier + 1, count)
        sure = hoped if binding >= end else np.append(hoped[:binding], most_admitted(taken[:, [binding]])[binding:])
        run.bounds[:end] = np.minimum(run.bounds[:end], sure[:end])
        if tier < count and not run.is_proved(tier):
            prove_displacement(run, tier)

    intact = (tier_of < binding) & (forgone[tier_of] == 0)
    for_waiting = run.bounds[:count] - running - jobs.second_worth(hopeful[intact])

    def most_of(values: Floats) -> float:
        if not values.any():
            return 0.0
        by_tier = float(tiers.each(most_value, values, admitted, for_waiting).sum())
        if budgeted:
            by_tier = min(by_tier, Budgeted(problem, hopeful).most(hopeful, values))
        return min(by_tier, float(most_value(values, needs[:, GPUS], pool[GPUS])))

    run.prove(run.seniority_term, run.start_worth.waited + most_of(jobs.job_waited[hopeful]))
    if problem.minimises_cost:
        run.prove(
            run.objective_term, run.start_worth.objective - _least_cost(problem, free, taken[: free.shape[1], binding])
        )
    else:
        ideal = _ideal(problem, hopeful, ceilings)
        # A job that starts can only slow those that run.
        most = most_of(ideal)
        if len(problem.elastic):
            gains, gpus = growth(problem, hopeful, ideal)
            most = min(
                most + float(most_value(gains, gpus, max(pool[GPUS] - taken[GPUS, binding], 0))),
                float(most_value(np.append(ideal, gains), np.append(needs[:, GPUS], gpus), pool[GPUS])),
            )
        run.prove(run.objective_term, run.start_worth.objective + most)


def _with_power(problem: Problem, jobs: Ints, needs: Floats, free: Floats) -> tuple[Floats, Floats]:
    """The needs and the pool with one more resource: watts, at each job's least draw."""
    draws = [gang.draws.values() for gang in problem.shapes.gangs]
    least, most = floats(list(map(min, draws))), max(map(max, draws), default=0)
    pool = pooled_power(problem.tree, problem.room.power_left, free[:, GPUS] * WHOLE * most) / MICROWATTS
    watts = needs[:, GPUS] * least[problem.jobs.job_form[jobs]] / MILLIWATTS
    return np.column_stack((needs, watts)), np.append(free.sum(axis=0), pool * (1 + 1e-12))


def _ideal(problem: Problem, jobs: Ints, ceilings: Floats | None) -> Floats:
    return problem.curves.value(jobs, ideal_goodput(problem, jobs)) if ceilings is None else ceilings[jobs]


def _binding_tiers(run: Run, hoped: Floats) -> int:
    """How many there are down to the first that reaches neither its bound nor the one `hoped` for."""
    unproved = run.worth.admitted < lowered(np.minimum(hoped, run.bounds[: len(hoped)]))
    return int(np.flatnonzero(unproved).min(initial=len(hoped) - 1)) + 1


def _prove_in_turn(
    run: Run, hopeful: Ints, short: Ints, hoped: Floats, gpus_left: Floats, given: Floats, lost: Floats
) -> None:
    """For the first of the `short` tiers, which leave a job waiting. Queues make many, each of a few jobs.

    `gpus_left` is by tier, and holds once the tiers before it are proved. Jobs of other tiers add `given` to it at
    most, and `lost` less in the best answer.
    """
    jobs, budgeted, committed = run.problem.jobs, Budgeted(run.problem, hopeful), 0
    tier_of, admitted = jobs.job_tier[hopeful], jobs.job_admitted[hopeful]
    for tier in short[:_MOST_TIERS_BUDGETED].tolist():
        first, end = np.searchsorted(tier_of, (tier, tier + 1)).tolist()
        if (sure := int(np.searchsorted(tier_of, min(tier, _binding_tiers(run, hoped))))) > committed:
            budgeted.commit(hopeful[committed:sure], admitted[committed:sure], admitted[committed:sure].sum())
        members, values = hopeful[first:end], admitted[first:end]
        started = float(round_down(budgeted.most(members, values), values))
        run.prove(tier, run.start_worth.admitted[tier] + given[tier] + started)
        if tier < _binding_tiers(run, hoped):
            if not run.is_proved(tier):
                gpus = np.round(run.problem.shapes.form_demand[jobs.job_form[members], GPUS] * WHOLE)
                most = most_whole(values * budgeted.affords(members), gpus, gpus_left[tier] * WHOLE)
                run.prove(tier, run.start_worth.admitted[tier] + given[tier] + most)
            budgeted.commit(members, values, values[run.best.placed[members]].sum() - lost[tier])
        committed = end


def growth(problem: Problem, hopeful: Ints, ideal: Floats) -> tuple[Floats, Floats]:
    """The value that each step to a larger size could add, and its GPUs. Steps may be taken in any order."""
    jobs, gpus = problem.jobs, problem.shapes.form_gpus
    steps = (jobs.job_most - jobs.job_least)[hopeful]
    job, form = np.repeat(hopeful, steps), stretches(jobs.job_least[hopeful] + 1, steps)
    value = problem.curves.value(job, ideal_goodput(problem, job, form))
    before = np.where(form == jobs.job_least[job] + 1, np.repeat(ideal, steps), np.roll(value, 1))
    return np.maximum(value - before, 0), gpus[form] - gpus[form - 1]


def ideal_goodput(problem: Problem, waiting: Ints, form: Ints | None = None) -> Floats:
    """Each job on its fastest model, with no uplink in its way; at its least size unless `form` says otherwise."""
    jobs = problem.jobs
    form = jobs.job_form[waiting] if form is None else form
    goodput = jobs.job_weight[waiting] * problem.shapes.form_gpus[form]
    trains = jobs.job_profile[waiting] >= 0
    if not trains.any():
        return goodput
    profile = jobs.profile_at(waiting, form)[trains]
    waits_s = least_delay_s(problem, profile, form[trains]) + jobs.profile_node_s[profile]
    hosts = (problem.nodes.capacity[:, GPUS] > 0) | problem.room.hosting
    speeds = jobs.profile_speed[profile][:, np.unique(problem.nodes.node_model[hosts])]
    compute_s = jobs.profile_compute_s[profile]
    step_s = compute_s / speeds.max(axis=1, initial=1e-200) + waits_s
    goodput[trains] *= compute_s / np.minimum(step_s, problem.routes.profile_fastest_s[profile])
    return goodput


def _least_cost(problem: Problem, free: Floats, needed: Floats) -> float:
    """What the nodes not yet paid for must cost, to cover the rest of the scarcest resource."""
    cost = problem.nodes.node_cost * ~problem.room.hosting
    spare = free.sum(axis=0) - needed * (1 - 1e-12)
    least = max(float(least_weight(amounts, cost, left)) for left, amounts in zip(spare, free.T, strict=True))
    return -float(round_down(-least, cost))
