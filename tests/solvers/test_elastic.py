"""Jobs that grow and shrink."""

import math
from typing import get_args

import pytest

from placement.models import UnsupportedError
from placement.models.checker import check_request
from placement.models.request import SolverName
from tests.solvers.test_brute_force import answer_to, assert_bounds_hold, ranked
from tests.support.brute_sizes import best_elastic_score
from tests.support.builders import answer, job, node, racks, request, role, tasks
from tests.support.random_sizes import elastic_request
from tests.support.starving import applied

EVERY_NODE = tasks("a1", "a2", "b1", "b2")


def hosts(found):
    return {each.job: [task.node for task in each.tasks] for each in found.allocations}


def counts(found):
    return {each.job: len(each.tasks) for each in found.allocations}


def rules_broken(data, proposed):
    return [each.rule for each in check_request(data, proposed).violations]


@pytest.mark.parametrize("solver", get_args(SolverName))
def test_growth_takes_only_what_no_waiting_job_can(solver):
    found = answer_to(racks(job("wide", role(1, 8, max_count=4), priority=9), job("small")), solver=solver)
    assert counts(found) == {"wide": 3, "small": 1}
    assert (found.score.admitted, found.score.goodput) == ({"9": 8, "0": 1}, 25)


@pytest.mark.parametrize(
    ("elastic", "count"),
    [({"max_count": 9, "segments": [{"size": 2, "within": "node"}]}, 6), ({"sizes": [4, 8]}, 4), ({"max_count": 9}, 7)],
)
def test_a_job_runs_only_at_its_allowed_sizes(elastic, count):
    assert counts(answer_to(request([node("n", 7)], job("j", role(2, **elastic))))) == {"j": count}


def test_a_running_job_grows_beside_its_ranks_and_then_stays():
    data = racks(job("j", role(1, 4, max_count=9), within="rack", running=tasks(("b2", [2, 3, 4, 5]))))
    found = answer_to(data)
    assert (hosts(found), found.allocations[0].tasks[0].gpus) == ({"j": ["b2", "b2", "b1", "b1"]}, [2, 3, 4, 5])
    assert answer_to(applied(data, found)).allocations == []


@pytest.mark.parametrize("solver", get_args(SolverName))
@pytest.mark.parametrize(("running", "count"), [([], 4), (["a1", "b1"], 4), (["b1", "b2", "a1"], 4), (["b1"] * 3, 5)])
def test_growth_stops_at_max_on_and_keeps_the_workers_that_are_past_it(solver, running, count):
    cap = {"selector": {"rack": "b"}, "tasks": 2}
    nodes = [node("a[1-2]", 2, labels={"rack": "a"}), node("b[1-2]", 8, labels={"rack": "b"})]
    jobs = job("j", role(1, 2, max_count=9), max_on=cap, running=tasks(*running)), job("small", role(gpu=0))
    assert counts(answer_to(request(nodes, *jobs), solver=solver))["j"] == count


def test_a_job_stops_growing_where_the_network_would_slow_it():
    ring = job("j", role(1, 8, max_count=4), training={"compute_s": 1, "bytes_per_step": "1G"})
    # Across racks a step takes 1 + 2 · 31/32 s, so 32 GPUs would do the work of 11.
    assert counts(answer_to(racks(ring, network={"uplink_gbps": {"rack": 8}}))) == {"j": 2}


@pytest.mark.parametrize("solver", ["auto", "search", "ilp"])
def test_the_last_ranks_are_given_back_for_a_waiting_job(solver):
    data = racks(job("old", role(1, 8, max_count=4), priority=9, running=EVERY_NODE), job("new", role(1, 8)))
    found = answer_to(data, solver=solver)
    assert hosts(found) == {"old": ["a1", "a2", "b1"], "new": ["b2"]}
    assert [each.after for each in found.allocations] == [[], ["old"]]


def test_extra_workers_that_stay_keep_their_devices():
    running = tasks(("n", [3]), ("n", [0]), ("n", [2]), ("n", [1]))
    found = answer_to(
        request([node("n", 4)], job("old", role(max_count=4), running=running), job("new", role(gpu=0.5)))
    )
    assert [[task.gpus for task in each.tasks] for each in found.allocations] == [[[3], [0], [2]], [[1]]]


@pytest.mark.parametrize("objective", ["goodput", "cost"])
def test_nothing_is_given_back_for_a_job_that_cannot_start(objective):
    data = racks(job("old", role(1, 8, max_count=4), running=EVERY_NODE), job("new", role(4, 8)))
    assert answer_to(data, objective=objective).allocations == []


def test_measured_throughput_decides_who_grows():
    def measured(name, at_4, at_8):
        table = [{"gpus": gpus, "speedup": speedup} for gpus, speedup in ((1, 1), (4, at_4), (8, at_8))]
        return job(name, role(max_count=8), training={"compute_s": 1, "bytes_per_step": 0, "throughput": table})

    found = answer_to(request([node("n", 10)], measured("steep", 4, 4.4), measured("even", 2.5, 4.5)))
    # After its fourth GPU, the first gains 0.1 for each and the second 0.5.
    assert (counts(found), found.score.goodput) == ({"steep": 4, "even": 6}, pytest.approx(4 + 3.5))


def test_fairness_shares_the_spare_gpus_evenly():
    data = request([node("n")], job("a", role(max_count=8)), job("b", role(max_count=8)))
    found = answer_to(data, objective="fairness")
    assert (counts(found), found.score.fairness) == ({"a": 4, "b": 4}, pytest.approx(2 * math.log(1 + 99 * 4, 100)))


def test_extra_workers_may_use_room_that_is_reserved():
    jobs = job("old", role(1, 8, max_count=4), running=tasks("a1")), job("big", role(4, 8), waited_s=9000)
    found = answer_to(racks(*jobs))
    assert (counts(found), [each.job for each in found.reserved]) == ({"old": 4}, ["big"])


def test_workers_are_given_back_before_any_eviction_and_one_that_is_still_needed_is_refused():
    old = job("old", role(1, 8, max_count=4), running=EVERY_NODE, preemptible=True)
    found = answer_to(racks(old, job("new", role(3, 8), priority=1)))
    assert (counts(found), found.preempted) == ({"old": 1, "new": 3}, [])
    with pytest.raises(UnsupportedError, match="elastic"):
        answer_to(racks(old, job("new", role(4, 8), priority=1)))


def test_the_checker_holds_an_answer_to_the_rules_of_size():
    data = racks(job("old", role(1, 8, max_count=4), running=EVERY_NODE), job("new", role(1, 8)))
    assert rules_broken(data, answer(old=tasks("a1"))) == ["shrunk"]
    assert rules_broken(data, answer(old=tasks("a1"), new=tasks("a2"))) == ["after"]
    assert rules_broken(data, answer(old=tasks("a2"))) == ["held"]
    assert rules_broken(data, answer() | {"unplaced": [{"job": "new", "reason": "insufficient"}]}) == ["left_waiting"]


@pytest.mark.parametrize("seed", range(50))
def test_sizes_agree_with_brute_force(seed):
    data = elastic_request(seed)
    objective, best = data["options"]["objective"], best_elastic_score(data)
    exact = answer_to(data, solver="ilp")
    assert ranked(exact.score, objective) == pytest.approx(ranked(best, objective), rel=1e-4)
    assert exact.status == "optimal"
    for solver in get_args(SolverName):
        assert_bounds_hold(answer_to(data, solver=solver, max_iterations=150), best, objective)
