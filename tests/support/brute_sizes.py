"""Brute force for elastic jobs: every choice of sizes is a request of rigid jobs, in which growth is a repair."""

import copy
import math
from collections.abc import Iterator
from itertools import product

from msgspec.structs import replace

from placement.models import Request, Score
from placement.models.decoding import read
from placement.models.holding import running_devices
from placement.models.lending import lenders
from placement.models.resolved import SIZE_WITHOUT_GPUS, Resolved
from placement.models.resolving import resolve
from tests.support.brute_force import all_answers
from tests.support.random_requests import Data
from tests.support.starving import applied


def best_elastic_score(request: Data) -> Score:
    """The best on every term before the objective, with an objective that no valid answer beats.

    If anything must be given back, extra workers may start anew anywhere. For `goodput` and `cost`, and whole jobs.
    """
    resolved = resolve(read(request, Request))
    sizes = [list(_at_each_size(resolved, *each)) for each in enumerate(request["jobs"])]
    least, present = (
        request | {"jobs": [next(job for job, change in each if change >= fewest) for each in sizes]}
        for fewest in (-math.inf, 0)
    )
    answers = list(_answers(resolved, least))
    first = max(earlier_terms(request, score) for _, score in answers)
    equals = [(answer, score) for answer, score in answers if earlier_terms(request, score) == first]
    undisturbed = least != present and not (equals[0][0]["preempted"] or equals[0][1].moved)
    kept = _answers(resolved, present) if undisturbed else ()
    if keeping := [each for each in kept if earlier_terms(request, each[1]) == first]:
        least, equals = present, keeping
    if request["options"]["objective"] == "cost":
        return min((score for _, score in equals), key=lambda score: score.cost)
    price = request["options"].get("move_price", 0)
    return max(
        (
            replace(score, goodput=_grown(request, least, answer) - price * (score.moved or 0))
            for answer, score in equals
        ),
        key=lambda score: score.goodput,
    )


def _answers(resolved: Resolved, rigid: Data) -> Iterator[tuple[Data, Score]]:
    """Those to the request at fixed sizes, with `admitted` going by each job's own `count`."""
    for answer, score in all_answers(rigid):
        started, evicted = _names(answer["allocations"]), _names(answer["preempted"])
        admitted = dict.fromkeys(map(str, sorted(set(resolved.rank_of), reverse=True)), 0.0)
        for job, rank, gang in zip(resolved.request.jobs, resolved.rank_of, resolved.gang_of, strict=True):
            if job.name in started or (job.running and job.name not in evicted):
                admitted[str(rank)] += job.weight * resolved.gangs[gang].size
        yield answer, replace(score, admitted=admitted)


def _names(entries: list[Data]) -> set[str]:
    return {each["job"] for each in entries}


def earlier_terms(request: Data, score: Score) -> list[float]:
    """What is compared before the objective. Greater is better."""
    terms = [term for rank, value in score.admitted.items() for term in (-(score.evicted or {}).get(rank, 0), value)]
    if score.vacated is not None:  # brute force admits a placeholder for each node
        terms = [0, score.vacated * SIZE_WITHOUT_GPUS, *terms]
    moved = 0 if "move_price" in request["options"] else score.moved or 0
    return [round(term, 6) for term in (*terms, -moved, score.waited or 0)]


def _grown(request: Data, least: Data, answer: Data) -> float:
    """The most goodput that growth can bring, once an answer to the request at its least sizes is carried out."""
    placeholders = _names(answer["allocations"]) - {job["name"] for job in request["jobs"]}
    vacated = {task["node"] for each in answer["allocations"] if each["job"] in placeholders for task in each["tasks"]}
    nodes = [node | {"schedulable": False} if node["name"] in vacated else node for node in least["cluster"]["nodes"]]
    written = {job["name"]: {key: job[key] for key in job.keys() & {"roles", "training"}} for job in request["jobs"]}
    after = applied(least, answer | {"reserved": []})
    settled = {"preemptible": False, "movable": False}
    jobs = [job | settled | written[job["name"]] for job in after["jobs"] if "running" in job]
    after = {key: value for key, value in after.items() if key != "vacate"} | {"jobs": jobs}
    after["cluster"] = after["cluster"] | {"nodes": nodes}
    resolved, best = resolve(read(after, Request)), 0.0
    # A job that starts may have any size, even on a node that is over capacity.
    healthy, started = replace(resolved, load=replace(resolved.load, overfull=set())), _names(answer["allocations"])
    sizes = [
        list(_at_each_size(healthy if job["name"] in started else resolved, at, job)) for at, job in enumerate(jobs)
    ]
    for rigid in product(*sizes):
        growing = {job["name"] for job, change in rigid if change}
        if all(change >= 0 for _, change in rigid):
            for grown, score in all_answers(after | {"jobs": [job for job, _ in rigid]}):
                if len(grown["allocations"]) == len(growing):
                    best = max(best, score.goodput or 0)
    return best


def _gpus(job: Data) -> float:
    return sum(role["count"] * role["resources"]["gpu"] for role in job["roles"])


def _at_each_size(resolved: Resolved, index: int, job: Data) -> Iterator[tuple[Data, int]]:
    """The job made rigid, and how many tasks that adds to those that run."""
    position = next((at for at, role in enumerate(job["roles"]) if {"max_count", "sizes"} & role.keys()), 0)
    role, devices = job["roles"][position], running_devices(resolved, index)
    step = role["segments"][0]["size"] if "segments" in role else 1
    counts = {role["count"], *role.get("sizes", range(role["count"], role.get("max_count", 0) + 1, step))}
    now = sum(task["role"] == role["name"] for task in job.get("running", []))
    if now and not resolved.load.overfull.isdisjoint(resolved.load.nodes[index]):
        counts = {now}
    for count in sorted(count for count in counts if count >= now or index in lenders(resolved)):
        rigid = copy.deepcopy(job)
        rigid["roles"][position] = {key: role[key] for key in role.keys() - {"max_count", "sizes"}} | {"count": count}
        if job.get("training", {}).get("fixed_batch"):
            rigid["training"]["compute_s"] *= _gpus(job) / _gpus(rigid)
        if now:
            kept = [task for task in job["running"] if task["role"] != role["name"] or task["rank"] < count]
            rigid["running"] = [task | {"gpus": devices[task["role"], task["rank"]]} for task in kept]
        yield rigid, count - now if now else 0
