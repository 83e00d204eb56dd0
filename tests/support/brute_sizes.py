"""Brute force for elastic jobs: every choice of sizes is a request of rigid jobs, in which growth is a repair."""

import copy
from collections.abc import Iterator
from itertools import product

from msgspec.structs import replace

from placement.models import Request, Score
from placement.models.decoding import read
from placement.models.holding import running_devices
from placement.models.lending import lenders
from placement.models.resolved import Resolved
from placement.models.resolving import resolve
from tests.support.brute_force import all_answers
from tests.support.random_requests import Data


def best_elastic_score(request: Data) -> Score:
    """For the objectives `goodput` and `cost`, and running jobs that are whole and can be neither evicted nor moved."""

    def order(score: Score) -> list[float]:
        earlier = [round(value, 9) for value in (*score.admitted.values(), score.waited or 0)]
        return [*earlier, (score.goodput or 0) if score.cost is None else -score.cost]

    return max(_scores(request, resolve(read(request, Request))), key=order)


def _scores(request: Data, resolved: Resolved) -> Iterator[Score]:
    jobs = request["jobs"]
    waiting = {job["name"] for job in jobs if "running" not in job}
    sizes = [sum(role["count"] * role["resources"]["gpu"] for role in job["roles"]) or 0.1 for job in jobs]
    for rigid in product(*(list(_at_each_size(resolved, index, job)) for index, job in enumerate(jobs))):
        changes = {job["name"]: change for job, change in rigid}
        for answer, score in all_answers(request | {"jobs": [job for job, _ in rigid]}):
            placed = {each["job"] for each in answer["allocations"]}
            if any(change > 0 and name not in placed for name, change in changes.items()):
                continue
            if min(changes.values()) < 0 and not placed & waiting:
                continue
            admitted, waited = dict.fromkeys(map(str, sorted(set(resolved.rank_of), reverse=True)), 0.0), 0.0
            for job, rank, size in zip(jobs, resolved.rank_of, sizes, strict=True):
                admitted[str(rank)] += job.get("weight", 1) * size * (job["name"] not in waiting - placed)
                waited += size * job.get("waited_s", 0) * (job["name"] in waiting & placed)
            yield replace(score, admitted=admitted, waited=waited)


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
        if now:
            kept = [task for task in job["running"] if task["role"] != role["name"] or task["rank"] < count]
            rigid["running"] = [task | {"gpus": devices[task["role"], task["rank"]]} for task in kept]
        yield rigid, count - now if now else 0
