"""Axes, NVLink domains, hashed ports and measured steps: hand-worked values, then brute force."""

from itertools import product

import numpy as np
import pytest

import placement
from placement.models.decoding import read
from placement.models.hashing import collisions
from placement.models.reference import step_times
from placement.models.request import Request
from placement.models.resolving import resolve
from placement.simulation.flows import Sender
from tests.solvers.test_brute_force import answer_to, assert_bounds_hold, ranked
from tests.support.brute_force import best_score
from tests.support.builders import answer, job, node, request, role, tasks
from tests.support.random_damage import damaged_request
from tests.support.random_requests import random_request, with_fabric
from tests.support.random_schedules import random_schedule_request
from tests.support.random_sizes import elastic_request

AXES = [
    {"name": "tensor", "size": 2, "bytes_per_step": "1G"},
    {"name": "pipeline", "size": 2, "bytes_per_step": "1G"},
    {"name": "data", "size": 2, "bytes_per_step": "10G"},
]
RING = {"compute_s": 1, "bytes_per_step": "10G"}


def two_racks(*jobs, **network):
    """Racks a and b of two nodes with two GPUs, on uplinks of 10 GB/s. NVLink domains x and y cut across them."""
    nodes = [node(rack + clique, 2, labels={"rack": rack, "clique": clique}) for rack, clique in product("ab", "xy")]
    return request(nodes, *jobs, levels=["rack"], network={"uplink_gbps": {"rack": 80}, **network})


def hosts(solved):
    return [task.node for task in solved.allocations[0].tasks]


def test_the_light_axis_crosses_the_thin_link():
    asked = two_racks(job("llm", role(4, 2), training={"compute_s": 1, "axes": AXES}), gpu_gbps=800)
    solved = placement.solve(asked)
    assert [name[0] for name in hosts(solved)] == list("abab")
    # Tensor takes 1 GB at 100 GB/s. A rack's four GPUs send 1 GB each to the other stage, or 10 GB to a replica.
    assert solved.allocations[0].step_s == pytest.approx(1 + 0.01 + 0.4)
    assert placement.check(asked, answer(llm=tasks("ax", "ay", "bx", "by"))).step_s["llm"] == pytest.approx(5.01)


def test_a_running_job_keeps_its_own_order():
    running = job("llm", role(4, 2), training={"compute_s": 1, "axes": AXES}, running=tasks("ax", "ay", "bx", "by"))
    assert placement.solve(two_racks(running)).score.goodput == pytest.approx(8 / 5)
    assert placement.schedule(two_racks(running | {"steps": 10})).score.makespan_s == pytest.approx(50)


def test_a_tile_beats_both_plain_orders():
    nodes = [node(f"n{rack}{place}", 1, labels={"rack": str(rack)}) for rack in range(16) for place in range(4)]
    axes = [
        {"name": "pipeline", "size": 8, "bytes_per_step": "7G"},
        {"name": "data", "size": 8, "bytes_per_step": "8G"},
    ]
    llm = job("llm", role(64), training={"compute_s": 1, "axes": axes})
    solved = placement.solve(request(nodes, llm, levels=["rack"], network={"uplink_gbps": {"rack": 8}}))
    # A ring's hop carries 14 GB. A rack of 2 × 2 sends 2 × 14 + 4 × 7, one of 4 × 1 either 63 or 70.
    assert solved.allocations[0].step_s == pytest.approx(1 + 56)


def test_nodes_are_chosen_so_that_each_rack_holds_whole_groups():
    nodes = [node(f"r{rack}n[1-{size}]", 1, labels={"rack": str(rack)}) for rack, size in enumerate([7, 5, 4, 4])]
    axes = [{"name": "expert", "size": 4, "bytes_per_step": "100G"}, AXES[1] | {"size": 3}]
    llm = job("llm", role(12), training={"compute_s": 1, "axes": axes})
    asked = request(nodes, llm, levels=["rack"], network={"uplink_gbps": {"rack": 8}}, options={"time_limit_s": 0})
    # The two largest racks would do, and split a group. The middle stage's four GPUs each send 1 GB both ways.
    assert placement.solve(asked).allocations[0].step_s == pytest.approx(1 + 8)


def test_groups_that_no_rack_holds_are_spread_thinly():
    nodes = [node(f"r{rack}n[1-{size}]", 1, labels={"rack": str(rack)}) for rack, size in enumerate([3, 4, 3, 3, 3])]
    axes = [{"name": "expert", "size": 4, "bytes_per_step": "4G"}, AXES[2] | {"bytes_per_step": 0}]
    llm = job("llm", role(8), training={"compute_s": 1, "axes": axes})
    asked = request(nodes, llm, levels=["rack"], network={"uplink_gbps": {"rack": 8}}, options={"time_limit_s": 0})
    # One group is whole. A rack with one or three GPUs of the other sends 3 GB, and one with two 4.
    assert placement.solve(asked).allocations[0].step_s == pytest.approx(1 + 3)


def test_traffic_derived_for_gpt3_matches_the_published_sizes():
    axes = [{"name": "tensor", "size": 8}, {"name": "pipeline", "size": 8}, {"name": "data", "size": 2}]
    training = {"model": "GPT-3 175B", "batch_tokens": 2 * 2048, "axes": axes}
    asked = request([node("n[1-16]", gpu_model="NVIDIA-H100-80GB-HBM3")], job("llm", role(16, 8), training=training))
    (profile,) = resolve(read(asked, Request)).profiles
    # Alibaba HPN, table 3: 6 MB between stages for one sequence, and 5.5 GB of gradients.
    assert [axis.bytes for axis in profile.axes[1:]] == pytest.approx([6.3e6, 5.5e9], rel=0.01)
    assert profile.compute_s == pytest.approx(6 * 175e9 * 4096 / (128 * 156e12) * (1 + 7))
    assert profile.speed == {"nvidia-h100-80gb-hbm3": pytest.approx(989 / 312)}


def test_a_system_fills_in_only_what_is_not_stated():
    fleet = resolve(read(two_racks(system="DGX H100", gpu_gbps=5), Request)).fleet
    assert (fleet.network.gpu_gbps, fleet.uplink_gbps) == (5, [[80, 80], [3200] * 4])


@pytest.mark.parametrize(
    ("training", "more", "path", "words"),
    [
        ({"compute_s": 1, "axes": AXES[:2]}, {}, "axes", "tensor 2 × pipeline 2 makes 4 GPUs, but the job has 8"),
        ({"compute_s": 1, "axes": [*AXES[:2], AXES[1]]}, {}, "axes[2].name", "duplicate"),
        ({"compute_s": 1, "axes": [{"name": "data", "size": 8}]}, {}, "axes[0].bytes_per_step", "`model`"),
        ({"axes": AXES}, {}, "compute_s", "missing"),
        ({"compute_s": 1}, {}, "bytes_per_step", "missing"),
        (RING | {"axes": AXES}, {}, "bytes_per_step", "own traffic"),
        ({"compute_s": 1, "axes": AXES}, {"max_count": 8}, "axes", "one size"),
        ({"model": "lama3-70b"}, {}, "model", "llama3-70b"),
        ({"compute_s": 1, "axes": [AXES[1] | {"apart": "rack"}, AXES[0], AXES[2]]}, {}, "axes[0].apart", "two stages"),
        (
            RING | {"measured": [{"gpus_per_node": each, "step_s": 1} for each in ([2, 6], [6, 2])]},
            {},
            "measured[1]",
            "2+6",
        ),
    ],
)
def test_errors_name_their_cause(training, more, path, words):
    with pytest.raises(placement.InputError) as raised:
        placement.solve(two_racks(job("llm", role(4, 2, **more), training=training)))
    assert raised.value.path == f"jobs[0].training.{path}"
    assert words in str(raised.value)


def spot_pipelines(zones, stages, replicas, **fields):
    nodes = [
        node(f"z{zone}n{n}", 1, labels={"zone": str(zone)}) for zone, size in enumerate(zones) for n in range(size)
    ]
    axes = [AXES[2] | {"size": replicas}, AXES[1] | {"size": stages, "apart": "zone"}]
    llm = job("llm", role(stages * replicas), training={"compute_s": 1, "axes": axes}, **fields)
    return request(nodes, llm, levels=["zone"], options={"time_limit_s": 0})


@pytest.mark.parametrize(("stages", "replicas"), [(2, 2), (3, 1), (4, 1), (4, 2), (5, 1), (6, 1), (6, 2)])
def test_stages_are_kept_apart_whenever_they_can_be(stages, replicas):
    for zones in product((1, 3), (2, 5), (1, 2, 3, 6)):
        solved = placement.solve(spot_pipelines(zones, stages, replicas))
        fits = sum(min(size, replicas * (stages // 2)) for size in zones) >= stages * replicas
        assert len(solved.allocations) == fits
        if fits:
            zone = np.array([name[:2] for name in hosts(solved)])
            assert (zone != np.roll(zone, replicas)).all()


def test_a_lost_stage_is_replaced_away_from_its_neighbours():
    running = [task for task in tasks("z0n0", "gone", "z1n0", "z2n0") if task["node"] != "gone"]
    assert hosts(placement.solve(spot_pipelines((2, 2, 2), 4, 1, running=running)))[1] == "z2n1"
    assert placement.solve(spot_pipelines((2, 2, 1), 4, 1, running=running)).allocations == []
    verdict = placement.check(spot_pipelines((2, 2), 4, 1), answer(llm=tasks("z0n0", "z0n1", "z1n0", "z1n1")))
    assert {each.rule for each in verdict.violations} == {"apart"}


def test_a_ring_takes_one_nvlink_domain_unasked_and_loads_no_uplink():
    asked = two_racks(job("ring", role(2, 2), training=RING), nvlink_label="clique", uplink_gbps={"node": 80})
    solved = placement.solve(asked | {"options": {"time_limit_s": 0}})
    assert (hosts(solved), solved.allocations[0].step_s) == (["ax", "bx"], 1)
    assert placement.check(asked, answer(ring=tasks("ax", "ay"))).step_s["ring"] == pytest.approx(1 + 1.5)


def test_a_rule_on_nvlink_domains_orders_ranks_explains_and_evicts():
    pairs = job("pairs", role(4, 2, segments=[{"size": 2, "within": "clique"}]))
    assert hosts(placement.solve(two_racks(pairs, nvlink_label="clique"))) == ["ax", "bx", "ay", "by"]
    wrong = placement.check(two_racks(pairs, nvlink_label="clique"), answer(pairs=tasks("ax", "ay", "bx", "by")))
    assert {each.rule for each in wrong.violations} == {"segments"}

    low = [job(name, role(1, 2), running=tasks(name), weight=weight) for name, weight in (("ax", 2), ("ay", 1))]
    high = job("high", role(2, 2), within="clique", priority=1)
    (waiting,) = placement.solve(two_racks(*low, high, nvlink_label="clique")).unplaced
    assert (waiting.reason, "NVLink domains lack room" in waiting.message) == ("fragmented", True)
    solved = placement.solve(two_racks(*(each | {"preemptible": True} for each in low), high, nvlink_label="clique"))
    assert (hosts(solved), solved.preempted) == (["ay", "by"], [{"job": "ay", "for": "high"}])


def test_one_connection_gets_one_port():
    asked = two_racks(job("ring", role(4, 2), training=RING), routing="ecmp", port_gbps=20, channels=1)
    solved = placement.solve(asked)
    assert (solved.allocations[0].step_s, solved.status) == (pytest.approx(1 + 17.5 / 2.5), "optimal")


@pytest.mark.parametrize(("connections", "ports", "links"), [(8, 8, 2), (8, 16, 8), (64, 4, 4), (512, 32, 16)])
def test_collisions_follow_the_fullest_port(connections, ports, links):
    drawn = np.random.default_rng(0).multinomial(connections, [1 / ports] * ports, (2000, links)).max(axis=(1, 2))
    assert collisions(connections, ports, links) == pytest.approx(drawn.mean() * ports / connections, rel=0.1)


def test_a_measured_step_overrides_the_formula_and_wider_links_add_to_it():
    training = RING | {"measured": [{"gpus_per_node": [1, 1], "step_s": 0.5}]}
    asked = two_racks(job("odd", role(2), training=training), uplink_gbps={"rack": 40, "node": 80})
    solved = placement.solve(asked)
    assert (solved.allocations[0].step_s, solved.status) == (0.5, "optimal")
    steps = [placement.check(asked, answer(odd=tasks("ax", other))).step_s["odd"] for other in ("ax", "bx")]
    assert steps == pytest.approx([1, 0.5 + 2 - 1])


def test_the_flow_simulation_sends_each_axis_in_turn():
    resolved = resolve(
        read(two_racks(job("llm", role(4, 2), training={"compute_s": 1, "axes": AXES}), gpu_gbps=800), Request)
    )
    assert Sender(resolved, 0, [0, 2, 1, 3], np.random.default_rng(0)).alone_s == pytest.approx(1 + 0.01 + 0.4 + 0.1)


@pytest.mark.parametrize("seed", range(40))
def test_admission_is_the_best_and_bounds_hold_over_every_order_of_ranks(seed):
    asked = with_fabric(random_request(seed, training=0.9, jobs=2, nodes=4, objective="goodput"), seed)
    best, solved = best_score(asked), answer_to(asked, solver=("auto", "ilp")[seed % 2], max_iterations=2000)
    assert_bounds_hold(solved, best, "goodput")
    assert solved.reserved or ranked(solved.score, "goodput")[:-1] == pytest.approx(ranked(best, "goodput")[:-1])

    resolved = resolve(read(asked, Request))
    index = {each["name"]: number for number, each in enumerate(asked["jobs"])}
    started = {index[each.job]: [resolved.fleet.index[task.node] for task in each.tasks] for each in solved.allocations}
    reference = step_times(resolved, resolved.load.nodes | started)
    assert {each.job: each.step_s for each in solved.allocations if each.step_s} == pytest.approx(
        {name: reference[number] for name, number in index.items() if number in started and number in reference}
    )


@pytest.mark.parametrize("seed", range(15))
def test_changes_repairs_sizes_and_schedules_pass_the_checker(seed):
    for asked in random_request(seed, changes=1), damaged_request(seed), elastic_request(seed):
        answer_to(with_fabric(asked, seed), max_iterations=500)
    timed = with_fabric(random_schedule_request(seed), seed)
    timed["options"] = timed.get("options", {}) | {"max_iterations": 20}
    assert placement.check(timed, placement.schedule(timed)).valid
