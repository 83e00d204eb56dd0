"""Bounds that treat the cluster as one pool of each resource. They cost next to nothing, so every answer has them."""

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Floats, Ints
from placement.problem.jobs import PARAMETER_SERVER, RING
from placement.problem.nodes import GPUS, free_by_node
from placement.solvers.bounds.budgeted import Budgeted
from placement.solvers.bounds.knapsacks import least_weight, most_value, round_down
from placement.solvers.run import Run


def prove_pooled(run: Run, ceilings: Floats | None = None) -> None:
    """Bounds every term, given the best answer so far and perhaps, by job, the most goodput that it could have."""
    problem, jobs = run.problem, run.problem.jobs
    hopeful = run.hopeful()
    needs, free = problem.shapes.form_demand[jobs.job_form[hopeful]], free_by_node(problem.nodes, problem.room)
    pool = free.sum(axis=0)
    admitted, running = jobs.job_admitted[hopeful], run.start_worth.admitted
    committed = np.zeros(len(pool))
    in_tier = np.searchsorted(jobs.job_tier[hopeful], np.arange(run.seniority_term + 1)).tolist()
    tiers = [slice(in_tier[tier], in_tier[tier + 1]) for tier in range(run.seniority_term)]

    # An answer that is better at an unproved tier may be worse at those below it, so only the tiers down to the first
    # unproved one are sure to take their share.
    binding, budgeted = True, Budgeted(problem, hopeful) if len(problem.budgets.charge_shape) else None
    for tier, members in enumerate(tiers):
        values, started = admitted[members], run.value(tier) - running[tier]
        if run.best.placed[hopeful[members]].all():
            run.prove(tier, run.value(tier))
            committed += needs[members].sum(axis=0) * binding
            if budgeted and binding:
                budgeted.commit(hopeful[members], values, started)
            continue
        most = min(
            most_value(values, need, left) for need, left in zip(needs[members].T, pool - committed, strict=True)
        )
        if budgeted:
            most = min(most, budgeted.most(hopeful[members], values))
            if binding:
                budgeted.commit(hopeful[members], values, started)
        run.prove(tier, running[tier] + round_down(most, values))
        if binding:
            committed += [least_weight(values, need, started) for need in needs[members].T]
        binding = binding and run.is_proved(tier)

    def most_of(values: Floats) -> float:
        if not values.any():
            return 0.0
        by_tier = sum(
            most_value(values[members], admitted[members], run.bounds[tier] - running[tier])
            for tier, members in enumerate(tiers)
        )
        if budgeted:
            by_tier = min(by_tier, Budgeted(problem, hopeful).most(hopeful, values))
        return min(by_tier, most_value(values, needs[:, GPUS], pool[GPUS]))

    run.prove(run.seniority_term, most_of(jobs.job_waited[hopeful]))
    if problem.minimises_cost:
        run.prove(run.objective_term, run.start_worth.objective - _least_cost(problem, free, committed))
    else:
        goodput = ideal_goodput(problem, hopeful) if ceilings is None else ceilings[hopeful]
        # A job that starts can only slow those that run.
        run.prove(run.objective_term, run.start_worth.goodput + most_of(goodput))


def ideal_goodput(problem: Problem, waiting: Ints) -> Floats:
    """Each job on its fastest model, with no uplink in its way."""
    jobs = problem.jobs
    goodput = jobs.job_worth[waiting]
    trains = jobs.job_profile[waiting] >= 0
    profile, devices = jobs.job_profile[waiting[trains]], problem.shapes.form_devices[jobs.job_form[waiting[trains]]]
    pattern = jobs.profile_pattern[profile]
    sends = np.where(pattern == PARAMETER_SERVER, 2, (1 + (pattern == RING)) * (devices - 1) / devices)
    inside_s = sends * jobs.profile_bytes[profile] * problem.tree.gpu_s_per_byte
    speeds = jobs.profile_speed[profile][:, np.unique(problem.nodes.node_model[problem.nodes.capacity[:, GPUS] > 0])]
    goodput[trains] /= 1 / speeds.max(axis=1, initial=1e-300) + inside_s / jobs.profile_compute_s[profile]
    return goodput


def _least_cost(problem: Problem, free: Floats, needed: Floats) -> float:
    """What the nodes not yet paid for must cost, to cover the rest of the scarcest resource."""
    cost = problem.nodes.node_cost * ~problem.room.hosting
    least = max(least_weight(amounts, cost, need * (1 - 1e-12)) for amounts, need in zip(free.T, needed, strict=True))
    return -round_down(-least, cost)
