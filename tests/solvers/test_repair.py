"""Running jobs that lost ranks."""

from itertools import islice
from typing import get_args

import pytest

import placement
from placement.models.checker import check_request
from placement.models.request import SolverName
from tests.solvers.test_brute_force import answer_to, assert_bounds_hold, assert_optimal
from tests.support.brute_force import all_answers, best_score
from tests.support.builders import answer, job, node, racks, request, role, tasks
from tests.support.random_damage import damaged_request


def hosts(allocation):
    return [task.node for task in allocation.tasks]


def test_only_the_lost_rank_is_placed_and_the_others_keep_their_devices():
    running = tasks(("a1", [4, 5, 6, 7]), "gone", "a2")
    found = answer_to(racks(job("j", role(3, 4, max_per={"node": 1}), running=running)))
    first, second, third = found.allocations[0].tasks
    assert (first.node, first.gpus, third.node, third.gpus) == ("a1", [4, 5, 6, 7], "a2", [0, 1, 2, 3])
    assert second.node in ("b1", "b2")
    assert "'gone', which is not listed" in found.warnings[0]


def test_a_job_that_cannot_be_repaired_keeps_its_tasks_and_scores_nothing():
    damaged = job("j", role(3, 8), within="rack", running=tasks("a1", "a2"))
    found = answer_to(racks(damaged, job("other", role(3, 8))))
    assert [(each.job, each.reason) for each in found.unplaced] == [("j", "fragmented"), ("other", "insufficient")]
    assert found.unplaced[0].message.startswith("Needs 1 task of 8 GPUs to replace lost ranks, all in one rack;")
    assert (found.score.admitted, found.score.goodput) == ({"0": 0}, 0)


@pytest.mark.parametrize(("priority", "winner"), [(0, "j"), (1, "big")])
def test_a_repair_goes_first_within_its_priority(priority, winner):
    jobs = job("big", role(1, 7), priority=priority), job("j", role(2, 1), running=tasks("n"))
    assert [each.job for each in answer_to(request([node("n")], *jobs)).allocations] == [winner]


def test_a_broken_segment_is_completed_in_its_own_domain():
    running = tasks("b1", "gone", "a1", "gone")
    found = answer_to(racks(job("j", role(4, 8, segments=[{"size": 2, "within": "rack"}]), running=running)))
    assert hosts(found.allocations[0]) == ["b1", "b2", "a1", "a2"]


def test_new_ranks_are_ordered_to_keep_the_ring_contiguous():
    ring = job(
        "j", role(4, 8), running=tasks("b1", "gone", "gone", "a1"), training={"compute_s": 1, "bytes_per_step": "32G"}
    )
    (found,) = answer_to(racks(ring, network={"uplink_gbps": {"rack": 8}})).allocations
    # One run in each rack: 2 · 32 GB · 31/32 at 1 GB/s.
    assert (hosts(found), found.step_s) == (["b1", "b2", "a2", "a1"], pytest.approx(63))


@pytest.mark.parametrize("first", [("a2", [0]), ("a1", [1])])
def test_the_checker_rejects_a_survivor_that_moves(first):
    verdict = check_request(racks(job("j", role(2), running=tasks(("a1", [0])))), answer(j=tasks(first, "b1")))
    assert [each.rule for each in verdict.violations] == ["held"]


@pytest.mark.parametrize("seed", range(75))
def test_repairs_agree_with_brute_force(seed):
    data = damaged_request(seed) if seed < 60 else damaged_request(seed, training=1, terms=True)
    for proposed, score in islice(all_answers(data), 0, 60, 13):
        # These answers state no reservation, though a repair that waits may be owed one.
        assert {each.rule for each in check_request(data, proposed | {"score": score}).violations} <= {"reserved"}
    assert_optimal(data, "cp_sat")
    best = best_score(data)
    for solver in get_args(SolverName):
        assert_bounds_hold(answer_to(data, solver=solver, max_iterations=150), best, data["options"]["objective"])


@pytest.mark.parametrize(("spare", "repaired_on"), [([], []), ([node("b1", labels={"rack": "b"})], ["b1"])])
def test_a_lost_rank_stays_out_of_a_rack_that_held_ranks_fill(spare, repaired_on):
    running = [{"rank": rank, "node": name} for rank, name in enumerate(["a1", "a2", "gone"])]
    damaged = job("damaged", role(3, max_per={"rack": 2}), running=running)
    answer = placement.solve(request([node("a[1-3]", labels={"rack": "a"}), *spare], damaged, levels=["rack"]))
    assert [each.tasks[2].node for each in answer.allocations] == repaired_on


def test_a_repair_below_a_reservation_is_not_charged_for_the_ranks_that_it_held():
    running = [{"rank": 0, "node": "busy"}]
    hungry = {"resources": {"cpu": 2}}
    damaged = job("damaged", hungry, {"name": "leader", "resources": {}}, running=running, queue="q")
    starving = job("starving", hungry, priority=5, waited_s=1800, queue="q")
    nodes = [{"name": "busy", "resources": {"cpu": 8}}, {"name": "spare", "resources": {}}]
    answer = placement.solve(request(nodes, damaged, starving) | {"queues": [{"name": "q", "limit": {"cpu": 3}}]})
    assert ([each.job for each in answer.allocations], answer.reserved[0].job) == (["damaged"], "starving")


def test_a_job_across_models_may_be_repaired_on_one_and_grow_on_the_other():
    running = [{"rank": 0, "node": "a"}, {"rank": 2, "node": "b"}]
    nodes = [node(name, 2, gpu_model=name) for name in "ab"]
    data = request(nodes, job("mixed", role(max_count=4), running=running))
    assert placement.check(data, answer(mixed=tasks("a", "a", "b", "b"))).valid
