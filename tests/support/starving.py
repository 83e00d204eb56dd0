"""Random requests in which jobs starve, and what brute force says about an answer to one."""

import copy
import math
from collections.abc import Callable
from random import Random
from typing import Any

import msgspec
import pytest

from placement.models import Answer, Request
from placement.models.decoding import read
from placement.models.resolving import resolve
from tests.support.brute_force import all_answers, fits
from tests.support.random_requests import random_request

Data = dict[str, Any]


def starving_request(seed: int, source: Callable[..., Data] = random_request) -> Data:
    """A random request with long waits, run times, permanent jobs and maintenance windows."""
    random = Random(f"starving {seed}")
    pick, timed = random.choice, random.choice([0, 0.8, 1])
    while True:
        request = source(random.getrandbits(32), running=0.9, jobs=4, rules=0.1)
        if not resolve(read(request, Request)).load.overfull:
            break
    for node in request["cluster"]["nodes"]:
        if random.random() < 0.1:
            node["available_s"] = pick([0, 100, 300])
    for job in request["jobs"]:
        if random.random() < 0.1:
            job["permanent"] = True
        elif random.random() < timed:
            job["duration_s"] = pick([50, 100, 200, 400])
        if "running" in job:
            job["running_s"] = pick([0, 20, 100])
        elif random.random() < 0.5:
            job["waited_s"] = pick([1800, 2000, 5000])
    request["options"] |= pick([{}, {}, {}, {}, {"strict_order": True}, {"max_idle_gpus": pick([0, 1, 3])}])
    return request


def applied(request: Data, answer: Answer | Data, *, send_back: bool = False) -> Data:
    """The next request, if no time passes."""
    request, stated = copy.deepcopy(request), msgspec.to_builtins(answer)
    tasks = {each["job"]: each["tasks"] for each in stated["allocations"]}
    evicted = {each["job"] for each in stated.get("preempted", [])}
    request["jobs"] = [job for job in request["jobs"] if job["name"] not in evicted]
    for job in request["jobs"]:
        if job["name"] in tasks:
            job |= {"running": tasks[job["name"]], "running_s": job.get("running_s", 0)}
    return request | {"reserved": stated["reserved"] if send_back else []}


def assert_right_by_brute_force(request: Data, answer: Answer) -> None:
    """For a request whose running jobs stay as they are: the best turns, the right holder, and the best of the rest."""
    jobs, options = {job["name"]: job for job in request["jobs"]}, request["options"]
    least_s = 0 if options.get("strict_order") else 1800
    waiting = [name for name, job in jobs.items() if "running" not in job]
    starving = sorted(
        (n for n in waiting if jobs[n].get("waited_s", 0) >= least_s), key=lambda n: -jobs[n].get("waited_s", 0)
    )
    tier = {n: (-jobs[n].get("priority", 0), starving.index(n) if n in starving else math.inf) for n in waiting}
    tiers, given = sorted(set(tier.values())), msgspec.to_builtins(answer)

    def admitted(proposal: Data) -> list[float]:
        started = [each["job"] for each in proposal["allocations"]]
        return [round(sum(_worth(jobs[name]) for name in started if tier[name] == each), 9) for each in tiers]

    def above(name: str) -> Data:
        return {"allocations": [each for each in given["allocations"] if tier[each["job"]] < tier[name]]}

    def could_start(name: str) -> bool:
        staying = {each for each in jobs if jobs[each].get("permanent")} | {name}
        later = applied(request, above(name))
        return fits(later | {"jobs": [job for job in later["jobs"] if job["name"] in staying]}, name, empty=False)

    left = {each.job for each in answer.unplaced}
    holder = next((name for name in sorted(starving, key=tier.__getitem__) if name in left and could_start(name)), None)
    assert [each.job for each in answer.reserved] == [holder] * (holder is not None)

    lawful = list(all_answers(request))
    if holder is not None:
        count = tiers.index(tier[holder]) + 1
        assert admitted(given)[:count] == max(admitted(proposal)[:count] for proposal, _ in lawful)
        reservation, settled = answer.reserved[0], above(holder)["allocations"]
        closed = set(reservation.nodes) - set(reservation.released)
        lawful = [
            ({"allocations": settled + proposal["allocations"]}, score)
            for proposal, score in all_answers(applied(request, above(holder)))
            if all(
                not options.get("strict_order")
                and not _bars(request, jobs[each["job"]], each["tasks"], jobs[holder], reservation.nodes)
                and (
                    closed.isdisjoint(task["node"] for task in each["tasks"])
                    or jobs[each["job"]].get("duration_s", math.inf) <= (reservation.start_in_s or 0)
                )
                for each in proposal["allocations"]
            )
        ]

    def merit(proposal: Data, score: Any) -> list[float]:
        waited = sum(
            _size(jobs[each["job"]]) * jobs[each["job"]].get("waited_s", 0) for each in proposal["allocations"]
        )
        return [*admitted(proposal), round(waited, 6), -score.cost if options["objective"] == "cost" else score.goodput]

    assert merit(given, answer.score) == pytest.approx(max(merit(*each) for each in lawful), rel=1e-4)


def _bars(request: Data, job: Data, tasks: list[Data], holder: Data, reserved: list[str]) -> bool:
    """Whether a rule about neighbours would keep the holder off its nodes. Those have a rule of their own."""
    fleet = resolve(read(request, Request)).fleet

    def meet(level: str) -> bool:
        domain = dict(zip(fleet.names, fleet.domains[fleet.levels.index(level)], strict=True))
        return not {domain[task["node"]] for task in tasks}.isdisjoint(domain[name] for name in reserved)

    apart, together = (job.get(rule) if job.get(rule) == holder.get(rule) else None for rule in ("apart", "together"))
    alone_at = {job.get("exclusive"), holder.get("exclusive"), apart and apart["level"]} - {None, "node"}
    return any(map(meet, alone_at)) or (together is not None and not meet(together["level"]))


def _size(job: Data) -> float:
    return sum(role["count"] * role["resources"]["gpu"] for role in job["roles"]) or 0.1


def _worth(job: Data) -> float:
    return job.get("weight", 1) * _size(job)
