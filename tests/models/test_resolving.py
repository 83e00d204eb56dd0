import math

import pytest

from placement.models import Request
from placement.models.decoding import read
from placement.models.resolving import resolve
from tests.support.builders import job, node, racks, request, role, tasks


def resolved(data):
    return resolve(read(data, Request))


def test_domains_are_named_by_their_whole_path_and_unlabelled_nodes_are_alone():
    nodes = [
        node("a[1-2]", labels={"spine": "s1", "leaf": "l1"}),
        node("b", labels={"spine": "s2", "leaf": "l1"}, uplink_gbps=7),
        node("c[1-2]", labels={"spine": "s1"}),
        node("d[1-2]", labels={"leaf": "l1"}),
    ]
    network = {"uplink_gbps": {"leaf": 100}, "links": [{"path": ["s2", "l1"], "gbps": 5}]}
    fleet = resolved(request(nodes, levels=["spine", "leaf", "node"], network=network)).fleet
    assert fleet.levels == ["spine", "leaf", "node"]
    assert fleet.domains == [[0, 0, 1, 0, 0, 2, 3], [0, 0, 1, 2, 3, 4, 5], list(range(7))]
    assert fleet.uplink_gbps[:2] == [[math.inf] * 4, [100, 5, 100, 100, 100, 100]]
    assert fleet.uplink_gbps[2][1:3] == [math.inf, 7]


def test_equal_jobs_share_a_gang_and_a_profile():
    training = {"compute_s": 1, "bytes_per_step": "2k"}
    found = resolved(
        racks(job("a", training=training), job("b", role(3, 0.5)), job("c", priority=1, training=training))
    )
    assert (found.gang_of, found.profile_of) == ([0, 1, 0], [0, -1, 0])
    assert (found.gangs[1].gpus, found.profiles[0].bytes_per_step) == (1.5, 2000)


def test_prefer_binds_until_the_job_has_waited():
    rules = {"within": "rack", "prefer": {"within": "node", "wait_s": 60}}
    gangs = resolved(racks(job("new", waited_s=59, **rules), job("old", waited_s=60, **rules))).gangs
    assert [(gang.within, gang.prefer) for gang in gangs] == [(1, None), (0, 1)]


def test_devices_go_to_named_tasks_then_unnamed_ones_then_used():
    found = resolved(
        request(
            [node("n", 6, used={"gpu": 1.25}), node("idle")],
            job("whole", running=tasks("n")),
            job("share", role(gpu=0.5), running=tasks("n")),
            job("named", role(2, 0.6), running=tasks(("n", [0]), ("n", [2]))),
        )
    )
    assert found.load.devices == {0: [850, 1000, 600, 500, 1000, 0]}
    assert found.load.taken == {0: {"gpu": 3950}}
    assert found.warnings == []


def test_running_tasks_are_ordered_by_role_and_rank_and_never_judged():
    running = [*tasks("b2", role="ps"), *reversed(tasks("a1", "b1"))]
    found = resolved(racks(job("j", role(2), role(gpu=0, name="ps"), within="node", running=running)))
    assert found.load.nodes == {0: [0, 2, 3]}


@pytest.mark.parametrize(
    "jobs",
    [
        [job("j", role(3), running=tasks("n", "n", "n"))],
        [job("lost a device", role(gpu=3), running=tasks(("n", [0, 1, 2])))],
        [job("same device", role(2), running=tasks(("n", [0]), ("n", [0])))],
    ],
)
def test_an_overfull_node_gets_a_warning_and_no_more_gpus(jobs):
    found = resolved(request([node("n", 2)], *jobs))
    assert found.load.devices == {0: [1000, 1000]}
    assert ["'n' is over capacity" in warning for warning in found.warnings] == [True]


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (job("j", role(gpu_models=["H10"])), "gpu_models: no node has the GPU model 'H10'. Write 'H100'"),
        (job("j", role(selector={"zon": "east"})), "no node has the label 'zon'. Write 'zone'"),
        (job("j", role(selector={"zone": "East"})), "no node has the value 'East'. Write 'east'"),
        (job("j", role(avoid={"zon": "east"})), "avoid.zon: no node has the label 'zon'. Write 'zone'"),
        (job("j", role(avoid={"zone": ["east", "Eats"]})), "avoid.zone: no node has the value 'Eats'"),
        (job("j", role(resources={"memory": 512})), "as in 512Gi"),
        (job("j", role(resources={"memory": "512m"})), "as in 512Mi"),
        (job("j", role(resources={"cpu": "1Gi"})), "huge"),
        (job("j", role(resources={"gpus": 1})), "no node has any 'gpus'. Write 'gpu'"),
        (job("j", training={"compute_s": 1, "bytes_per_step": 1, "speed": {"h100": 2, "V100": 1}}), "'V100'"),
    ],
)
def test_a_likely_slip_is_warned_of_once(slip, words):
    nodes = [node("n", resources={"gpu": 8, "cpu": 8, "memory": "1Ti"}, gpu_model="H100", labels={"zone": "east"})]
    (warning,) = resolved(request(nodes, slip, slip | {"name": "k", "within": "node"})).warnings
    assert warning.startswith("jobs[0].")
    assert words in warning


def test_a_level_that_no_node_has_is_warned_of():
    (warning,) = resolved(request([node("n", labels={"rack": "a"})], levels=["racks"])).warnings
    assert "Write 'rack'" in warning


def test_warnings_are_capped():
    warnings = resolved(request([node("n[1-99]", used={"cpu": 1})])).warnings
    assert (len(warnings), warnings[-1]) == (21, "Only the first 20 warnings are listed.")
