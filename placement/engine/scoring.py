"""From a run's terms and bounds to the figures that an answer states."""

from itertools import islice

import numpy as np
from msgspec.structs import replace

from placement.models.answer import OPTIMAL_GAP, Answer, Score
from placement.models.changes import eviction_cost
from placement.problem.arrays import Ints, ints, starts
from placement.problem.assignment import NONE
from placement.problem.nodes import GPUS, free_by_node
from placement.solvers.bounds.knapsacks import least_weight, most_value
from placement.solvers.run import Run
from placement.solvers.scores import reaches

_MOST_RANKS_HELD = 32


def describe_scores(run: Run) -> tuple[Score, Score, float]:
    """The score, the bound and the gap."""
    problem, jobs = run.problem, run.problem.jobs
    values = run.worth.terms[:-1].tolist()
    bounds = np.where(run.met(), values, run.bounds).tolist()
    keys = [tier.reported_as for tier in jobs.tiers if tier.measures != "moved"]
    admitted, most_admitted = (dict.fromkeys(sorted(keys, key=int, reverse=True), 0.0) for _ in range(2))
    evicted, least_evicted = dict[str, float](), dict[str, float]()
    placed, by_tier = run.best.placed, np.argsort(jobs.job_tier, kind="stable")
    first = starts(np.bincount(jobs.job_tier, minlength=len(keys))).tolist()
    for term, key in enumerate(keys):
        value, bound = values[term], bounds[term]
        if jobs.tiers[term].measures == "kept":
            members = by_tier[first[term] : first[term + 1]]
            value, bound, loss = _kept(run, members, members[~placed[members]], bound - value)
            if loss > 0:
                evicted[key] = evicted.get(key, 0.0) + loss
                least_evicted[key] = least_evicted.get(key, 0.0) + max(loss - (bounds[term] - values[term]), 0.0)
        admitted[key] += value
        most_admitted[key] += bound
    if evicted:
        most_admitted = _held_to_the_pool(run, keys, admitted, most_admitted)

    moved = least_moved = round(run.worth.moved, 6) or None
    if moved:
        least_moved = round(-bounds[len(keys)], 6) + 0.0 if len(keys) < len(jobs.tiers) else 0.0
    paying, name = problem.minimises_cost, problem.resolved.objective
    objective, best_objective = (tidy(-terms[-1] if paying else terms[-1]) for terms in (values, bounds))
    score = Score(
        _tidy_each(admitted),
        waited=tidy(run.worth.waited) if jobs.job_waited.any() else None,
        goodput=tidy(run.worth.goodput),
        evicted=_tidy_each(evicted) or None,
        moved=moved,
    )
    bound_score = Score(
        _tidy_each(most_admitted),
        evicted=_tidy_each(least_evicted) or None,
        moved=least_moved,
    )
    score, bound_score = replace(score, **{name: objective}), replace(bound_score, **{name: best_objective})
    return score, bound_score, _widest_gap(score, bound_score, name)


def with_objective(answer: Answer, final: Run, charge: float, bound: float) -> Answer:
    """With the objective of `final`, less the `charge` for moves, and this bound on it. Greater is better in both."""
    name, sign = final.problem.resolved.objective, -1 if final.problem.minimises_cost else 1
    value = final.worth.objective - charge
    score = replace(replace(answer.score, goodput=tidy(final.worth.goodput)), **{name: tidy(sign * value)})
    bound_score = replace(answer.bound, **{name: tidy(sign * (value if reaches(value, bound) else bound))})
    return with_figures(answer, score, bound_score, name)


def with_figures(answer: Answer, score: Score, bound: Score, objective: str) -> Answer:
    gap = _widest_gap(score, bound, objective)
    return replace(answer, status="optimal" if gap <= OPTIMAL_GAP else "feasible", score=score, bound=bound, gap=gap)


def _widest_gap(score: Score, bound: Score, objective: str) -> float:
    admitted = zip(score.admitted.values(), bound.admitted.values(), strict=True)
    return max(gap_between(*pair) for pair in (*admitted, (getattr(score, objective), getattr(bound, objective))))


def _kept(run: Run, members: Ints, gone: Ints, shortfall: float) -> tuple[float, float, float]:
    """What a kept tier adds to `admitted`, the most that it could, and what its evictions lose."""
    problem, jobs = run.problem, run.problem.jobs
    listed, sizes = problem.resolved.request.jobs, problem.homes.job_size[gone].tolist()
    loss = sum(eviction_cost(listed[job], size) for job, size in zip(gone.tolist(), sizes, strict=True))
    if jobs.job_second_tier[members[0]] != NONE:
        return 0.0, 0.0, loss
    everything = float(jobs.job_counted[members].sum())
    value = everything - float(jobs.job_counted[gone].sum())
    by_size = np.array_equal(jobs.job_counted[members], jobs.job_admitted[members])
    return value, value + shortfall if by_size or shortfall == 0 else everything, loss


def _held_to_the_pool(
    run: Run, keys: list[str], admitted: dict[str, float], bounds: dict[str, float]
) -> dict[str, float]:
    """A bound on what victims lose says little of their size. But a rank has only the GPUs that those above leave."""
    problem, jobs, met = run.problem, run.problem.jobs, run.met()
    gpus, room = (
        problem.shapes.form_demand[jobs.job_form, GPUS],
        free_by_node(problem.nodes, problem.room)[:, GPUS].sum(),
    )
    rank = ints(list(map(int, keys)))
    tighter, settled = bounds.copy(), True
    for key in islice(bounds, _MOST_RANKS_HELD):
        members = rank[jobs.job_tier] == int(key)
        playing = members & ~jobs.job_fixed
        counted, needs = jobs.job_counted[playing], gpus[playing]
        most = jobs.job_counted[members & jobs.job_fixed].sum() + float(most_value(counted, needs, room))
        tighter[key] = min(bounds[key], admitted[key] if reaches(admitted[key], most) else most)
        undisturbed = run.best.placed[members & problem.changeable.either].all()
        if settled := settled and bool(undisturbed and met[: len(keys)][rank == int(key)].all()):
            room -= float(least_weight(counted, needs, counted[~run.best.placed[playing]].sum()))
    return tighter


def tidy(value: float) -> float:
    """Without the noise that sums leave in the last digits."""
    return float(f"{value:.12g}") + 0.0


def _tidy_each(values: dict[str, float]) -> dict[str, float]:
    return {key: tidy(value) for key, value in values.items()}


def gap_between(value: float, bound: float) -> float:
    return 0.0 if value == bound else abs(bound - value) / max(abs(bound), abs(value))
