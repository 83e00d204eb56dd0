"""Jobs that grow and shrink."""

import math
from functools import partial
from typing import get_args

import pytest

from placement.models.checker import check_request
from placement.models.request import SolverName
from tests.solvers.test_brute_force import answer_to
from tests.support.brute_sizes import best_elastic_score, earlier_terms
from tests.support.builders import answer, job, node, racks, request, role, tasks
from tests.support.random_sizes import crowded_elastic_request, damaged_elastic_request, elastic_request
from tests.support.starving import applied, starving_request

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


@pytest.mark.parametrize(("needed", "sizes", "evicted"), [(3, {"old": 1, "new": 3}, []), (4, {"new": 4}, ["old"])])
def test_workers_are_given_back_before_their_job_is_evicted(needed, sizes, evicted):
    old = job("old", role(1, 8, max_count=4), running=EVERY_NODE, preemptible=True)
    found = answer_to(racks(old, job("new", role(needed, 8), priority=1)))
    assert (counts(found), [each["job"] for each in found.preempted]) == (sizes, evicted)


def beside_a_victim(*others):
    wide = job("wide", role(1, 8, max_count=3), priority=9, running=tasks("a1", "a2", "b1"))
    return racks(wide, job("batch", role(1, 8), preemptible=True, running=tasks("b2")), *others)


@pytest.mark.parametrize("solver", get_args(SolverName))
def test_a_job_waits_for_both_its_victim_and_what_is_given_back(solver):
    found = answer_to(beside_a_victim(job("new", role(2, 8), priority=1, within="rack")), solver=solver)
    assert hosts(found) == {"wide": ["a1", "a2"], "new": ["b1", "b2"]}
    assert (found.allocations[1].after, found.preempted) == (["wide", "batch"], [{"job": "batch", "for": "new"}])
    assert (found.score.goodput, found.status) == (32, "optimal")


@pytest.mark.parametrize("most", [1, 2])
@pytest.mark.parametrize("tie", [{"apart": {"group": "g", "level": "rack"}}, {"queue": "q"}])
def test_a_job_waits_for_a_victim_that_holds_it_up_from_another_node(tie, most):
    nodes = [node("a", 16, labels={"rack": "r", "disk": "ssd"}), node("b", labels={"rack": "r"})]
    old = job("old", role(1, 8), preemptible=True, running=tasks("b"), **tie)
    new = job("new", role(1, 4, max_count=most, selector={"disk": "ssd"}), priority=1, **tie)
    data = request(nodes, old, new, job("idle", role(gpu=0, max_count=2, selector={"disk": "ssd"})))
    data["cluster"]["levels"] = ["rack"]
    found = answer_to(data | ({"queues": [{"name": "q", "limit": {"gpu": 8}}]} if "queue" in tie else {}))
    assert (counts(found)["new"], found.allocations[0].after) == (most, ["old"])


def test_the_checker_refuses_an_eviction_that_giving_back_would_spare():
    proposed = {"allocations": [{"job": "new", "tasks": tasks("b2"), "after": ["batch"]}]}
    proposed["preempted"] = [{"job": "batch", "for": "new"}]
    assert rules_broken(beside_a_victim(job("new", role(1, 8), priority=1)), proposed) == ["preempted"]


def test_a_job_that_needs_no_victim_spares_the_extra_workers_too():
    nodes = [node("a"), node("b", 4), node("c", 4, labels={"disk": "ssd"}), node("d")]
    wide = job("wide", role(1, 4, max_count=3), running=tasks("a", "a", "b"))
    batch = job("batch", role(1, 4), preemptible=True, running=tasks("c"))
    urgent = job("urgent", role(1, 4, selector={"disk": "ssd"}), priority=1)
    assert hosts(answer_to(request(nodes, wide, batch, urgent, job("small", role(1, 4))))) == {
        "urgent": ["c"],
        "small": ["d"],
    }


def test_a_job_that_moves_grows_in_its_new_place():
    mover = job("mover", role(1, 2, max_count=2), movable=True, running=tasks("a", "a"))
    found = answer_to(request([node("a"), node("b", 4)], mover, job("big", role(1, 8))))
    assert (hosts(found), found.score.moved) == ({"mover": ["b", "b"], "big": ["a"]}, 2)


def test_extra_workers_leave_a_drained_node_and_start_again_elsewhere():
    data = racks(job("j", role(1, 8, max_count=3), running=tasks("a1", "a2", "b1"))) | {"vacate": {"nodes": ["b1"]}}
    found = answer_to(data)
    assert (hosts(found), found.vacated, found.score.moved) == ({"j": ["a1", "a2", "b2"]}, ["b1"], None)


def test_a_job_is_repaired_and_grows_in_one_answer():
    assert counts(answer_to(racks(job("j", role(2, 8, max_count=4), running=tasks("a1", "gone"))))) == {"j": 4}


def test_lost_last_workers_are_growth_and_do_not_pass_a_waiting_job():
    data = racks(job("j", role(1, 8, max_count=4), running=tasks("a1", "a2", "b1", "gone")), job("new", role(1, 8)))
    found = answer_to(data)
    assert (hosts(found), found.unplaced, "gone" in found.warnings[0]) == ({"new": ["b2"]}, [], True)
    assert answer_to(applied(data, found)).allocations == []


def test_the_checker_holds_an_answer_to_the_rules_of_size():
    data = racks(job("old", role(1, 8, max_count=4), running=EVERY_NODE), job("new", role(1, 8)))
    assert rules_broken(data, answer(old=tasks("a1"))) == ["shrunk"]
    assert rules_broken(data, answer(old=tasks("a1"), new=tasks("a2"))) == ["after"]
    assert rules_broken(data, answer(old=tasks("a1"), new=tasks("b2"))) == ["shrunk", "after"]
    assert rules_broken(data, answer(old=tasks("a2"))) == ["held"]
    assert rules_broken(data, answer() | {"unplaced": [{"job": "new", "reason": "insufficient"}]}) == ["left_waiting"]


@pytest.mark.parametrize("seed", range(36))
@pytest.mark.parametrize(
    "source", [elastic_request, crowded_elastic_request, partial(elastic_request, training=1, terms=True)]
)
def test_sizes_agree_with_brute_force(source, seed):
    data = source(seed)
    exact = answer_to(data, solver="ilp")
    if exact.reserved:
        return
    best, sign = best_elastic_score(data), -1 if data["options"]["objective"] == "cost" else 1
    value, bound, most = (
        sign * getattr(each, data["options"]["objective"]) for each in (exact.score, exact.bound, best)
    )
    assert earlier_terms(data, exact.score) == earlier_terms(data, best)
    assert value - 1e-6 <= most
    assert most <= bound + 1e-6


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize(
    "source",
    [
        elastic_request,
        crowded_elastic_request,
        damaged_elastic_request,
        partial(starving_request, source=elastic_request),
    ],
)
def test_applying_an_answer_and_asking_again_changes_nothing(source, seed):
    data = source(seed)
    options = {"solver": ("best_fit", "search")[seed % 2], "max_iterations": 300}
    again = answer_to(applied(data, answer_to(data, **options), send_back=True), **options)
    assert (again.allocations, again.preempted) == ([], [])
