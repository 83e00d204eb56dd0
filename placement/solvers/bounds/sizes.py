"""A bound on the objective that holds whoever is evicted, moved or repaired, at whatever sizes."""

import numpy as np
from msgspec.structs import replace

from placement.models.resizing import with_counts
from placement.models.resolved import GPU, WHOLE, Resolved
from placement.models.usage import usage_on_nodes
from placement.problem import compile_problem
from placement.problem.nodes import GPUS, free_by_node
from placement.solvers.board import Board
from placement.solvers.bounds.knapsacks import most_value
from placement.solvers.bounds.pooled import growth, ideal_goodput
from placement.solvers.prices import learn_prices
from placement.solvers.run import Run


def most_over_sizes(resolved: Resolved, first: Run) -> float:
    """For the answers that admit as much as `first`, in which nobody grows.

    Every job that may change is taken at its ideal speed, and its GPUs go into one pool with those that are free.
    """
    load, gangs = resolved.load, resolved.gangs
    elastic = {
        index for index, gang in enumerate(resolved.gang_of) if gangs[gang].counts and index in load.nodes
    } | load.damaged.keys()
    loose = elastic.union(np.flatnonzero(first.problem.changeable.either).tolist())
    hosts = load.hosts
    held = sum(usage_on_nodes(gangs[resolved.gang_of[job]], resolved.fleet, hosts[job]).get(GPU, 0) for job in loose)
    problem = compile_problem(_waiting(resolved, loose))
    board = Board(problem, learn_prices(problem))
    board.load(problem.start)

    playing = np.union1d(first.hopeful(), list(loose)).astype(np.int64)
    playing = playing[~problem.jobs.job_fixed[playing]]
    tier, placed = first.problem.jobs.job_tier[playing], first.best.placed[playing]
    # Any answer as good runs the whole of each tier that ours does, down to the first that it does not.
    never_lost = np.isin(playing, list(load.nodes)) & ~first.problem.changeable.job_evictable[playing]
    sure = never_lost | (tier < tier[~placed].min(initial=len(first.bounds)))
    ideal = problem.curves.value(playing, ideal_goodput(problem, playing))
    needs = problem.shapes.form_gpus[problem.jobs.job_form[playing]]
    pool = free_by_node(problem.nodes, problem.room)[:, GPUS].sum() + held / WHOLE - needs[sure].sum()
    gains, gpus = growth(problem, playing, ideal)
    rest = most_value(np.append(ideal[~sure], gains), np.append(needs[~sure], gpus), max(pool, 0))
    return board.worth().objective + float(ideal[sure].sum() + rest)


def _waiting(resolved: Resolved, jobs: set[int]) -> Resolved:
    """With these jobs waiting, at their least sizes. What they hold stays taken."""
    load = resolved.load
    gangs = [
        replace(gang, roles=[replace(role, held=()) for role in gang.roles], holds=False) if gang.holds else gang
        for gang in resolved.gangs
    ]
    nodes = {index: on for index, on in load.nodes.items() if index not in jobs}
    counts = {index: counts[0] for index in jobs if (counts := gangs[resolved.gang_of[index]].counts)}
    return with_counts(replace(resolved, gangs=gangs, load=replace(load, nodes=nodes, damaged={})), counts)
