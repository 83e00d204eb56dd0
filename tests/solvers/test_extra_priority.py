"""Extra workers that have a priority of their own."""

import copy
from functools import partial
from random import Random
from typing import get_args

import pytest

from placement import InputError, schedule, solve
from placement.models.request import SolverName
from tests.solvers.test_brute_force import answer_to
from tests.solvers.test_elastic import EVERY_NODE, counts, hosts, rules_broken
from tests.support.brute_force import all_answers
from tests.support.brute_sizes import earlier_terms
from tests.support.builders import job, node, racks, request, role, tasks
from tests.support.random_sizes import crowded_elastic_request, damaged_elastic_request, elastic_request
from tests.support.starving import applied, starving_request


def serving(*nodes, name="serve", extra_priority=5, **fields):
    elastic = role(1, 8, max_count=4, extra_priority=extra_priority)
    return job(name, elastic, priority=9, running=tasks(*nodes), **fields)


def waiting(priority, count=1, name="new", **fields):
    return job(name, role(count, 8), priority=priority, **fields)


def batch(priority):
    return job("batch", role(1, 8), priority=priority, preemptible=True, running=tasks("b2"))


def reasons(found):
    return {each.job: each.reason for each in found.unplaced}


def victims(found):
    return [each["job"] for each in found.preempted]


FULL = serving("a1", "a2", "b1", "b2")


@pytest.mark.parametrize("new", [waiting(5), waiting(6, may_preempt=False)])
def test_their_room_is_taken_to_a_job_that_does_not_outrank_them(new):
    found = answer_to(racks(FULL, new))
    assert (found.allocations, reasons(found), found.status) == ([], {"new": "insufficient"}, "optimal")


@pytest.mark.parametrize("solver", get_args(SolverName))
def test_they_yield_just_what_a_higher_job_needs(solver):
    found = answer_to(racks(FULL, waiting(6), waiting(5, name="equal")), solver=solver)
    assert (hosts(found), list(reasons(found))) == ({"serve": ["a1", "a2", "b1"], "new": ["b2"]}, ["equal"])
    assert ([each.after for each in found.allocations], found.score.goodput) == ([[], ["serve"]], 32)


@pytest.mark.parametrize("solver", get_args(SolverName))
@pytest.mark.parametrize(
    ("priority", "needed", "sizes", "evicted"),
    [
        (4, 1, {"new": 1}, ["batch"]),
        (4, 2, {"serve": 2, "new": 2}, ["batch"]),
        (5, 1, {"serve": 2, "new": 1}, []),
        (6, 2, {"serve": 1, "new": 2}, []),
        (6, 3, {"serve": 1, "new": 3}, ["batch"]),
    ],
)
def test_only_jobs_of_lower_priority_are_evicted_before_them(solver, priority, needed, sizes, evicted):
    found = answer_to(racks(serving("a1", "a2", "b1"), batch(priority), waiting(7, needed)), solver=solver)
    assert (counts(found), victims(found)) == (sizes, evicted)


@pytest.mark.parametrize("other", [None, 2])
def test_lesser_extra_workers_go_first(other):
    jobs = serving("a1", "a2"), serving("b1", "b2", name="other", extra_priority=other), waiting(6)
    assert hosts(answer_to(racks(*jobs))) == {"other": ["b1"], "new": ["b2"]}


def test_they_leave_a_drained_node():
    found = answer_to(racks(FULL) | {"vacate": {"nodes": ["b2"]}})
    assert (counts(found), found.vacated) == ({"serve": 3}, ["b2"])


def test_a_permanent_jobs_are_not_reserved_for_a_lower_one():
    found = answer_to(racks(FULL | {"permanent": True}, waiting(0, waited_s=9000)))
    assert (found.allocations, found.reserved) == ([], [])


@pytest.mark.parametrize(("priority", "grown"), [(4, {"serve": 4}), (5, {})])
def test_they_grow_past_a_reservation_only_if_they_outrank_its_holder(priority, grown):
    data = racks(serving("a1"), waiting(priority, 4, waited_s=9000))
    found = answer_to(data)
    assert (counts(found), len(found.reserved)) == (grown, 1)
    proposed = {"allocations": [{"job": "serve", "tasks": EVERY_NODE}], "reserved": found.reserved}
    assert rules_broken(data, proposed) == ([] if grown else ["reserved"])


@pytest.mark.parametrize(
    ("quota", "priority", "sizes"), [(8, 0, {"serve": 3, "new": 1}), (0, 5, {}), (0, 6, {"serve": 3, "new": 1})]
)
def test_with_queues_they_yield_to_any_quota_and_to_higher_borrowers(quota, priority, sizes):
    queues = [{"name": "web", "quota": {"gpu": 8}}, {"name": "lab", "quota": {"gpu": quota}}]
    data = racks(FULL | {"queue": "web"}, waiting(priority, queue="lab")) | {"queues": queues}
    assert counts(answer_to(data)) == sizes


def test_the_bound_allows_for_workers_that_were_not_given_back():
    # The cap lets each job take the 8 GPUs of one worker only if it has 8 itself.
    found = answer_to(racks(FULL, job("new", role(1, 4), priority=6)), max_evicted_ratio=1)
    assert (found.score.admitted["6"], found.bound.admitted["6"], found.status) == (0, 4, "feasible")


@pytest.mark.parametrize(
    ("others", "after", "broken"),
    [
        ([waiting(6), batch(5)], ["serve"], []),
        ([waiting(6), batch(5)], [], ["after"]),
        ([waiting(5), batch(5)], ["serve"], ["shrunk"]),
        ([waiting(6), batch(4)], ["serve"], ["shrunk"]),
        ([waiting(6)], ["serve"], ["shrunk"]),
    ],
)
def test_the_checker_holds_an_answer_to_the_rule(others, after, broken):
    shrunk, started = {"job": "serve", "tasks": tasks("a1", "a2")}, {"job": "new", "tasks": tasks("b1"), "after": after}
    assert rules_broken(racks(serving("a1", "a2", "b1"), *others), {"allocations": [shrunk, started]}) == broken


@pytest.mark.parametrize(
    ("call", "fields", "words"),
    [
        (solve, {"extra_priority": 0}, "has no extra workers"),
        (solve, {"extra_priority": 1, "max_count": 2}, "above the job's own priority"),
        (schedule, {"extra_priority": 0, "max_count": 2}, "a schedule has no use"),
    ],
)
def test_the_field_is_refused_by_name_where_it_means_nothing(call, fields, words):
    with pytest.raises(InputError, match=rf"jobs\[0\]\.roles\[0\]\.extra_priority.*{words}"):
        call(racks(job("j", role(**fields), duration_s=5)))


@pytest.mark.parametrize("seed", range(12))
def test_who_runs_agrees_with_brute_force_on_the_workers_as_jobs(seed):
    """With one GPU each, any extra worker is as good as the last, and so is a preemptible job."""
    random, free = Random(seed), 5
    running, rigid = [], []
    for name in ("s", "t"):
        size, priority = random.randint(1, min(3, free - 1)), random.choice([1, 3])
        free -= size
        elastic = role(max_count=max(size, 2), extra_priority=priority)
        running.append(job(name, elastic, priority=9, running=tasks(*"n" * size)))
        rigid.append(job(name, role(), priority=9, running=tasks("n")))
        worker = {"priority": priority, "preemptible": True, "running": tasks("n")}
        rigid += [job(f"{name}{rank}", role(), **worker) for rank in range(1, size)]
    others = [job("batch", role(1, free), priority=random.choice([0, 2]), preemptible=True, running=tasks("n"))]
    others += [job(name, role(1, random.randint(1, 3)), priority=rank) for name, rank in (("x", 4), ("y", 2))]
    data, as_jobs = (request([node("n", 5)], *jobs, *others) for jobs in (running, rigid))
    found, best = (
        answer_to(data),
        max((score for _, score in all_answers(as_jobs)), key=partial(earlier_terms, as_jobs)),
    )
    assert all(best.admitted[rank] == admitted for rank, admitted in found.score.admitted.items())
    for priority in (1, 3):
        owners = [each for each in running if each["roles"][0]["extra_priority"] == priority]
        given = sum(max(len(each["running"]) - counts(found).get(each["name"], 9), 0) for each in owners)
        assert given == (best.evicted or {}).get(str(priority), 0)


def with_extra_priorities(data, seed):
    random, data = Random(f"extra {seed}"), copy.deepcopy(data)
    for each in data["jobs"]:
        each["priority"] = each.get("priority", 0) + random.choice([0, 1]) * ("running" not in each)
        for elastic in (one for one in each["roles"] if {"max_count", "sizes"} & one.keys()):
            elastic["extra_priority"] = each["priority"] - random.choice([0, 1])
    return data


SOURCES = [
    partial(elastic_request, running=1),
    crowded_elastic_request,
    damaged_elastic_request,
    partial(starving_request, source=elastic_request),
]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("source", SOURCES)
def test_applying_an_answer_and_asking_again_changes_nothing(source, seed):
    data = with_extra_priorities(source(seed), seed)
    options = {"solver": ("best_fit", "search")[seed % 2], "max_iterations": 300}
    again = answer_to(applied(data, answer_to(data, **options), send_back=True), **options)
    assert (again.allocations, again.preempted) == ([], [])
