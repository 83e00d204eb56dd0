"""Evictions and moves beside queues' limits and rules about neighbours."""

from itertools import islice

import pytest

import placement
from placement.models.checker import check_request
from tests.solvers.test_changes_exactly import assert_exact, running
from tests.support.brute_force import all_answers
from tests.support.builders import answer, job, node, racks, request, role, tasks
from tests.support.random_requests import entangled_request
from tests.support.starving import applied

every_solver = pytest.mark.parametrize("solver", ["best_fit", "search", "ilp"])
APART = {"group": "g", "level": "rack"}


def solved(data, solver):
    """Also holds the answer to being steady."""
    data = data | {"options": {"solver": solver, "time_limit_s": 60, "max_iterations": 2000}}
    found = placement.solve(data)
    again = placement.solve(applied(data, found))
    assert (again.allocations, again.preempted) == ([], [])
    return found


def victims(found):
    return {each["job"]: each["for"] for each in found.preempted}


def places(found):
    return {each.job: ([task.node for task in each.tasks], each.after) for each in found.allocations}


def rules_broken(data, preempted, after, **placed):
    proposed = answer(**placed) | {"preempted": [{"job": name, "for": "urgent"} for name in preempted]}
    proposed["allocations"][0]["after"] = after
    return [each.rule for each in check_request(data, proposed).violations]


def limited(gpus):
    """The team's jobs run in rack a, and `urgent` can only use the empty rack b."""
    jobs = [running(place, preemptible=True, queue="team", eviction_cost=n) for n, place in ((2, "a1"), (1, "a2"))]
    urgent = job("urgent", role(gpu=8, selector={"rack": "b"}), priority=1, queue="team")
    return racks(*jobs, urgent) | {"queues": [{"name": "team", "quota": {"gpu": gpus}, "limit": {"gpu": gpus}}]}


@every_solver
@pytest.mark.parametrize(("gpus", "evicted"), [(24, []), (16, ["on_a2"]), (12, ["on_a1", "on_a2"])])
def test_a_job_evicts_for_its_queues_limit_and_runs_on_other_nodes(solver, gpus, evicted):
    found = solved(limited(gpus), solver)
    assert victims(found) == dict.fromkeys(evicted, "urgent")
    assert sorted(found.allocations[0].after) == evicted


def test_the_checker_knows_what_a_limit_needs():
    urgent = tasks("b1")
    assert rules_broken(limited(16), ["on_a2"], ["on_a2"], urgent=urgent) == []
    assert rules_broken(limited(16), ["on_a2"], [], urgent=urgent) == ["after"]
    assert rules_broken(limited(16), [], [], urgent=urgent) == ["quota"]
    assert rules_broken(limited(24), ["on_a2"], ["on_a2"], urgent=urgent) == ["preempted"]
    assert rules_broken(limited(16), ["on_a1", "on_a2"], ["on_a1", "on_a2"], urgent=urgent) == ["preempted"] * 2


@every_solver
def test_a_queue_past_its_limit_keeps_its_jobs_when_another_evicts(solver):
    data = limited(4)
    data["jobs"][2:] = [running("b1", preemptible=True, priority=-1), running("b2")]
    data["jobs"].append(job("urgent", role(gpu=8, selector={"rack": "b"}), priority=1, queue="other"))
    data["queues"].append({"name": "other", "quota": {"gpu": 8}})
    assert victims(solved(data, solver)) == {"on_b1": "urgent"}


@every_solver
@pytest.mark.parametrize("spare_nodes", [[], [node("c[1-2]")]])
def test_a_queue_within_its_quota_reclaims_from_a_borrower(solver, spare_nodes):
    """Without spare nodes it needs the borrower's node, and with them its part of the parent's limit."""
    queues = [{"name": "all", "limit": {"gpu": 16}}]
    queues += [{"name": name, "parent": "all", "quota": {"gpu": 8}} for name in ("lender", "borrower")]
    jobs = [running(place, preemptible=True, queue="borrower", priority=n) for n, place in ((9, "a"), (5, "b"))]
    data = request([node("a"), node("b"), *spare_nodes], *jobs, job("own", role(gpu=8), queue="lender"))
    found = solved(data | {"queues": queues}, solver)
    assert (victims(found), found.allocations[0].after) == ({"on_b": "own"}, ["on_b"])


@every_solver
def test_a_moved_job_carries_its_part_of_a_full_limit(solver):
    mover = running("a", 4, movable=True, queue="team")
    data = request([node("a"), node("b")], mover, running("b", 4), job("big", role(gpu=8)))
    found = solved(data | {"queues": [{"name": "team", "limit": {"gpu": 4}}]}, solver)
    assert places(found) == {"on_a": (["b"], []), "big": (["a"], ["on_a"])}


@every_solver
def test_a_limit_on_a_model_is_freed_by_the_job_that_runs_on_it(solver):
    nodes = [node("a", gpu_model="A"), node("h[1-2]", gpu_model="H")]
    jobs = [running(place, preemptible=True, queue="team", eviction_cost=n) for n, place in ((1, "a"), (2, "h1"))]
    data = request(nodes, *jobs, job("urgent", role(gpu=8, gpu_models=["H"]), priority=1, queue="team"))
    queues = [{"name": "team", "quota": {"gpu": 24}, "limit": {"gpu:H": 8}}]
    assert victims(solved(data | {"queues": queues}, solver)) == {"on_h1": "urgent"}


def barred(theirs, ours):
    """Each rack has a job on its first node, and only that in rack b may be evicted."""
    jobs = running("a1", **theirs), running("b1", preemptible=True, **theirs)
    return racks(*jobs, job("urgent", role(gpu=8, selector={"place": "2"}), priority=1, **ours)) | {
        "cluster": {
            "levels": ["rack"],
            "nodes": [node(rack + place, labels={"rack": rack, "place": place}) for rack in "ab" for place in "12"],
        }
    }


BARS = [({"exclusive": "rack"}, {}), ({}, {"exclusive": "rack"}), ({"apart": APART}, {"apart": APART})]


@every_solver
@pytest.mark.parametrize(("theirs", "ours"), BARS)
def test_a_job_evicts_one_that_bars_it_from_another_node(solver, theirs, ours):
    found = solved(barred(theirs, ours), solver)
    assert (victims(found), places(found)) == ({"on_b1": "urgent"}, {"urgent": (["b2"], ["on_b1"])})


@pytest.mark.parametrize(("theirs", "ours"), BARS)
def test_the_checker_knows_what_a_bar_needs(theirs, ours):
    data = barred(theirs, ours)
    assert rules_broken(data, ["on_b1"], ["on_b1"], urgent=tasks("b2")) == []
    assert rules_broken(data, ["on_b1"], [], urgent=tasks("b2")) == ["after"]
    del data["jobs"][0]
    assert rules_broken(data, ["on_b1"], ["on_b1"], urgent=tasks("b2")) == ["preempted"]  # rack a is free
    assert rules_broken(barred({}, {}), ["on_b1"], ["on_b1"], urgent=tasks("b2")) == ["preempted"]


@every_solver
def test_a_job_moves_out_of_a_rack_that_another_needs_to_itself(solver):
    jobs = running("a1", 4, movable=True), running("b1", 4), job("alone", role(gpu=8), exclusive="rack")
    found = places(solved(racks(*jobs), solver))
    assert (found["on_a1"][0][0][0], found["alone"][0][0][0], found["alone"][1]) == ("b", "a", ["on_a1"])


@every_solver
def test_running_jobs_that_break_a_rule_both_stay(solver):
    jobs = [running(place, preemptible=True, apart=APART, eviction_cost=9) for place in ("a1", "a2")]
    jobs += [running("b1", preemptible=True), running("b2"), job("urgent", role(gpu=8), priority=1)]
    assert victims(solved(racks(*jobs), solver)) == {"on_b1": "urgent"}


@pytest.mark.parametrize("seed", [*range(5, 45), 80])
def test_solvers_and_checker_agree_with_brute_force(seed):
    data = entangled_request(seed)
    assert_exact(data)
    for proposed, _ in islice(all_answers(data), 0, 100, 10):
        assert check_request(data, proposed).violations == []


def test_a_limit_that_keeps_a_job_from_the_room_that_a_victim_leaves_is_its_reason():
    victim = job("victim", role(gpu=8), running=[{"rank": 0, "node": "n"}], preemptible=True)
    data = request([node("n")], victim, *(job(name, role(gpu=2), priority=1, queue="q") for name in "ab"))
    answer = placement.solve(data | {"queues": [{"name": "q", "quota": {"gpu": 3}, "limit": {"gpu": 3}}]})
    assert [(each.job, each.reason) for each in answer.unplaced] == [("b", "quota")]
