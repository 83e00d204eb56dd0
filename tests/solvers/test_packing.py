"""The small terms: where a job goes when the score does not decide."""

import pytest

import placement
from tests.support.builders import job, node, request, role


def running(name, resources, on, gpus):
    return job(name, {"resources": resources}, running=[{"rank": 0, "node": on, "gpus": gpus}])


def nodes_of(answer, name):
    return [task.node for each in answer.allocations if each.job == name for task in each.tasks]


@pytest.fixture(params=["best_fit", "auto"])
def solve(request):
    return lambda data: placement.solve(data | {"options": {"solver": request.param}})


def test_a_small_job_leaves_idle_nodes_whole(solve):
    data = request([node("n[1-3]")], running("old", {"gpu": 2}, "n2", [0, 1]), job("new", role(gpu=4)))
    assert nodes_of(solve(data), "new") == ["n2"]


def test_a_job_without_gpus_does_not_strand_any(solve):
    nodes = [
        {"name": "tight", "resources": {"gpu": 2, "cpu": 16}},
        {"name": "ample", "resources": {"gpu": 3, "cpu": 64}},
    ]
    old = running("old", {"gpu": 1, "cpu": 8}, "ample", [0])
    assert nodes_of(solve(request(nodes, old, job("new", {"resources": {"cpu": 16}}))), "new") == ["ample"]


def test_a_fraction_leaves_the_remainder_that_the_mix_can_use(solve):
    # Halves are common, so 0.1 goes beside the 0.35 (leaving 0.55) and not on the fuller device, which holds a half.
    shares = [0.5, 0.35, 0.5, 0.5, 0.5, 0.5]
    old = [
        running(f"old{n}", {"gpu": share}, "n", [device])
        for n, (share, device) in enumerate(zip(shares, [0, 1, 2, 2, 3, 3], strict=True))
    ]
    [new] = solve(request([node("n", 64)], *old, job("new", role(gpu=0.1)))).allocations
    assert new.tasks[0].gpus == [1]


def test_a_job_that_can_run_anywhere_leaves_the_sought_model_free(solve):
    nodes = [node("rare", gpu_model="T4"), node("common[1-3]", gpu_model="A100")]
    old = job("old", role(gpu=4, gpu_models=["T4"]), running=[{"rank": 0, "node": "rare"}])
    assert nodes_of(solve(request(nodes, old, job("new", role(gpu=4)))), "new") == ["common1"]


def test_of_equal_jobs_the_earliest_start(solve):
    answer = solve(request([node("n[1-2]")], *(job(f"j{n}", role(gpu=8)) for n in range(5))))
    assert [each.job for each in answer.allocations] == ["j0", "j1"]


def test_a_crowded_flat_cluster_gives_a_gang_the_fewest_nodes(solve):
    # The first 150 nodes hold one task each, and the last two hold four.
    nodes = [node("small[001-150]", 2), node("large[1-2]", 8)]
    assert nodes_of(solve(request(nodes, job("j", role(8, 2)))), "j") == ["large1"] * 4 + ["large2"] * 4


def test_an_expired_preference_outweighs_the_other_levels(solve):
    # Rack a takes four nodes; two large nodes in different racks would be fewer.
    nodes = [node("a[1-4]", 2, labels={"rack": "a"}), *(node(rack, 4, labels={"rack": rack}) for rack in "bc")]
    wanting = job("j", role(4, 2), prefer={"within": "rack", "wait_s": 60}, waited_s=100)
    assert nodes_of(solve(request(nodes, wanting, levels=["rack"])), "j") == ["a1", "a2", "a3", "a4"]
