"""SJF-BCO: its two ways to choose GPUs, the guarantee that holds and the one that does not."""

import random

import pytest

from placement.models.errors import UnsupportedError
from placement.scheduling import schedule
from tests.support.builders import job, node, request, role

RING = {"compute_s": 1, "bytes_per_step": "1G"}
SLOW_LINKS = {"uplink_gbps": {"node": 8}, "sharing": "equal", "contention_penalty": 0.5}


def planned(nodes, *jobs, options=None, **cluster):
    options = {"solver": "sjf_bco", "time_limit_s": 60} | (options or {})
    return schedule(request(nodes, *jobs, options=options, **cluster))


def test_the_published_ratio_of_1_fails_on_three_jobs():
    jobs = [job(name, duration_s=seconds) for name, seconds in zip("abc", (1, 1, 2), strict=True)]
    answer = planned([node("n", 2)], *jobs)
    assert (answer.score.makespan_s, answer.bound.makespan_s) == (3, 2)
    assert planned([node("n", 2)], *jobs, options={"solver": "auto", "objective": "makespan"}).score.makespan_s == 2


@pytest.mark.parametrize("seed", range(25))
def test_the_first_schedule_is_within_twice_phi_of_the_bound(seed):
    rng = random.Random(seed)
    gpus = [rng.choice([1, 2, 4, 8]) for _ in range(rng.randint(2, 4))]
    sizes = [rng.randint(1, sum(gpus)) for _ in range(rng.randint(3, 12))]
    steps = [rng.randint(1, 30) for _ in sizes]
    training = RING | {"bytes_per_step": rng.choice([0, "100M", "1G"])}
    jobs = [job(f"j{n}", role(size), steps=steps[n], training=training) for n, size in enumerate(sizes)]
    nodes = [node(f"n{n}", count) for n, count in enumerate(gpus)]
    first = planned(nodes, *jobs, options={"max_iterations": 0}, network=SLOW_LINKS)
    ran_s = [each.finish_s - each.start_s for each in first.allocations]
    gpu_time_s = sum(size * seconds for size, seconds in zip(sizes, ran_s, strict=True))
    assert first.score.makespan_s <= 2 * max(*ran_s, gpu_time_s / sum(gpus)) + 1e-6
    phi = max(seconds / least_s for seconds, least_s in zip(ran_s, steps, strict=True))
    assert first.score.makespan_s <= 2 * phi * first.bound.makespan_s + 1e-6
    assert planned(nodes, *jobs, network=SLOW_LINKS).score.makespan_s <= first.score.makespan_s


def test_a_large_job_waits_for_one_node_where_spreading_would_slow_it():
    # The least loaded GPUs are one on each node, where a step of the ring takes 2 s.
    jobs = [job(name, duration_s=seconds) for name, seconds in zip("abcd", (1, 2, 3, 1), strict=True)]
    jobs.append(job("ring", role(2), steps=10, training=RING))
    spread = planned([node("n[1-2]", 2)], *jobs, options={"max_iterations": 0}, network=SLOW_LINKS)
    assert spread.score.makespan_s == 1 + 20
    answer = planned([node("n[1-2]", 2)], *jobs, network=SLOW_LINKS)
    assert answer.score.makespan_s == 2 + 10
    assert {task.node for task in answer.allocations[-1].tasks} == {"n1"}


def test_among_equal_loads_a_small_job_joins_the_fullest_node():
    answer = planned([node("a", 4), node("b", 2)], *[job(f"j{n}", duration_s=5) for n in range(5)])
    assert [each.tasks[0].node for each in answer.allocations] == ["a", "a", "a", "a", "b"]


def test_a_job_larger_than_the_cluster_is_unplaced():
    answer = planned([node("n", 2)], job("big", role(3), duration_s=1), job("small", duration_s=1))
    assert [(each.job, each.reason) for each in answer.unplaced] == [("big", "never_fits")]
    assert planned([node("n", 2)]).allocations == []


@pytest.mark.parametrize(
    ("nodes", "odd", "path"),
    [
        ([], job("x", arrival_s=1), "jobs[1].arrival_s"),
        ([], job("x", within="node"), "jobs[1].within"),
        ([], job("x", priority=1), "jobs[1].priority"),
        ([], job("x", role(1, max_count=2)), "jobs[1].roles[0].max_count"),
        ([], job("x", role(1, 2)), "jobs[1].roles[0].resources"),
        ([], job("x", role(), role(name="other")), "jobs[1].roles"),
        ([], job("x", training=RING | {"reserved_gbps": 1}), "jobs[1].training.reserved_gbps"),
        ([node("m", taints=["spot"])], job("x"), "cluster.nodes[1].taints"),
        ([node("m", gpu_model="H100")], job("x"), "cluster.nodes[1].gpu_model"),
    ],
)
def test_what_lies_outside_its_model_is_refused_by_name(nodes, odd, path):
    with pytest.raises(UnsupportedError, match="sjf_bco") as caught:
        planned([node("n[1-2]"), *nodes], job("plain", duration_s=1), odd | {"duration_s": 1})
    assert caught.value.path == path
