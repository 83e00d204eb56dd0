import gc

import pytest

import placement
from placement.models import Span
from tests.support.builders import job, node, racks, request, role

SOLVERS = ["auto", "best_fit", "search", "rounding", "ilp"]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("objective", ["goodput", "cost"])
def test_an_empty_queue_is_answered(solver, objective):
    answer = placement.solve(request([node("n")], options={"solver": solver, "objective": objective}))
    assert (answer.status, answer.stopped_by, answer.allocations, answer.score.admitted) == ("optimal", "proof", [], {})


@pytest.mark.parametrize("solver", SOLVERS)
def test_tasks_that_ask_for_nothing_start_on_nodes_that_have_nothing(solver):
    nothing = {"resources": {}}
    answer = placement.solve(
        request([nothing | {"name": "n"}], job("j", nothing | {"count": 3}), options={"solver": solver})
    )
    assert [task.node for task in answer.allocations[0].tasks] == ["n"] * 3


def test_amounts_near_the_limit_are_compared_exactly():
    most = 9_000_000_000_000_000
    nodes = [{"name": "n[1-3]", "resources": {"disk": most}}]
    jobs = [job(f"j{n}", {"resources": {"disk": most // 2 + (n < 3)}}) for n in range(5)]
    # Three are a byte over half a node, so only the other two can share one.
    assert len(placement.solve(request(nodes, *jobs)).allocations) == 4


def test_devices_avoid_those_in_use_and_fractions_share():
    old = job("old", role(gpu=2), running=[{"rank": 0, "node": "n", "gpus": [0, 2]}])
    answer = placement.solve(request([node("n", 5)], old, job("whole", role(gpu=2)), job("halves", role(2, 0.5))))
    whole, halves = ([task.gpus for task in each.tasks] for each in answer.allocations)
    assert halves[0] == halves[1]
    assert sorted(whole[0] + halves[0]) == [1, 3, 4]


def test_ranks_follow_the_tree_and_not_the_listing():
    nodes = [node(name, labels={"rack": name[0]}) for name in ("a1", "b1", "a2", "b2")]
    [placed] = placement.solve(request(nodes, job("j", role(4, 8)), levels=["rack"])).allocations
    assert [(task.rank, task.node) for task in placed.tasks] == [(0, "a1"), (1, "a2"), (2, "b1"), (3, "b2")]


def test_spans_stand_beside_the_fewest_on_an_empty_cluster():
    old = job("old", role(2, 8), running=[{"rank": 0, "node": "a1"}, {"rank": 1, "node": "b1"}])
    [placed] = placement.solve(racks(old, job("j", role(4, 2, max_per={"node": 2})))).allocations
    assert placed.spans == {"rack": Span(domains=2, fewest=1), "node": Span(domains=2, fewest=2)}


def test_no_time_gives_the_first_answer_with_a_bound():
    jobs = [job(f"j{n}", role(gpu=size)) for n, size in enumerate([5, 4, 3, 3, 3, 2])]
    answer = placement.solve(request([node("n[1-2]", 10)], *jobs, options={"time_limit_s": 0}))
    assert (answer.status, answer.stopped_by, answer.gap) == ("feasible", "time", pytest.approx(0.1))
    assert (answer.score.admitted, answer.bound.admitted) == ({"0": 18}, {"0": 20})


def test_the_job_that_waited_longer_starts_first():
    answer = placement.solve(request([node("n")], job("new", role(gpu=8)), job("old", role(2, 4), waited_s=60)))
    assert ([each.job for each in answer.allocations], answer.score.waited) == (["old"], 480)


def test_the_collector_runs_again_after_an_error():
    with pytest.raises(placement.InputError):
        placement.solve({"jobs": []})
    assert gc.isenabled()
