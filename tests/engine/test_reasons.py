import pytest

import placement
from tests.support.builders import job, node, racks, request, role


def why(data):
    [waiting] = placement.solve(data).unplaced
    return waiting.reason, waiting.message


def test_each_rule_says_how_many_nodes_it_excluded():
    ssd = {"labels": {"disk": "ssd"}, "gpu_model": "H100"}
    nodes = [
        node("down", schedulable=False, **ssd),
        node("old[1-2]", gpu_model="V100"),
        node("hdd[1-3]", gpu_model="H100", labels={"disk": "hdd"}),
        node("spot[1-4]", taints=["spot"], **ssd),
        node("good", **ssd),
    ]
    assert why(request(nodes, job("j", role(2, 8, gpu_models=["h100"], selector={"disk": "ssd"})))) == (
        "never_fits",
        "Needs 2 tasks of 8 GPUs; it takes 16 GPUs, against 8 GPUs in all on 1 eligible node. Excluded, of 11 nodes: "
        "1 by a cordon, 2 by gpu_models, 3 by the selector on disk, 4 by the taint spot.",
    )


def test_the_resource_that_is_short_is_named_in_its_own_units():
    nodes = [{"name": "n", "resources": {"gpu": 8, "memory": "1Ti"}, "used": {"memory": "768Gi"}}]
    assert why(request(nodes, job("j", {"resources": {"gpu": 1, "memory": "512Gi"}}))) == (
        "insufficient",
        "Needs 1 task of 1 GPU + 512Gi memory; it takes 512Gi memory, against 256Gi memory free on 1 eligible node.",
    )


def test_room_in_the_wrong_domains_is_fragmented():
    old = job("old", role(2, 8), running=[{"rank": 0, "node": "a1"}, {"rank": 1, "node": "b1"}])
    assert why(racks(old, job("j", role(2, 8), prefer={"within": "rack", "wait_s": 600}))) == (
        "fragmented",
        "Needs 2 tasks of 8 GPUs, all in one rack until it has waited 600 s; its nodes have 16 GPUs free, "
        "but there is room for 1 of its 2 tasks in any one rack.",
    )


def test_a_job_that_would_have_to_mix_models_is_told_so():
    nodes = [node("a", gpu_model="A100"), node("h", gpu_model="H100")]
    reason, message = why(request(nodes, job("j", role(2, 8))))
    assert reason == "never_fits"
    assert message.endswith("even on the empty cluster there is room for 1 of its 2 tasks on one GPU model.")


def test_roles_that_fit_only_apart_are_told_so():
    reason, message = why(racks(job("j", role(1, 8, name="leader"), role(2, 8)) | {"within": "rack"}))
    assert reason == "never_fits"
    assert message.endswith("its roles fit one by one and not together in any one rack.")


def test_a_job_that_lost_the_room_is_outranked():
    assert why(request([node("n")], job("low", role(gpu=4)), job("high", role(gpu=6), priority=1))) == (
        "outranked",
        "Needs 1 task of 4 GPUs; it fitted, but other jobs got the room: its nodes had 8 GPUs free and keep 2 GPUs.",
    )


@pytest.mark.parametrize("objective", ["goodput", "cost"])
def test_nothing_fits_a_cluster_without_nodes(objective):
    data = request([], job("j", waited_s=5), options={"objective": objective})
    assert why(data) == ("never_fits", "The cluster has 0 nodes.")
