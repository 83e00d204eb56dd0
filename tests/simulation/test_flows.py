import numpy as np
import pytest

from placement.models.decoding import read
from placement.models.reference import step_times as by_formula
from placement.models.request import Request
from placement.models.resolving import resolve
from placement.simulation.flows import Sender, step_times
from tests.support.builders import job, racks, role

A1, A2, B1, B2 = range(4)
SERVERS = {"name": "ps", "count": 2, "resources": {"cpu": 0}}


def resolved(*jobs, **network):
    return resolve(read(racks(*jobs, network=network), Request))


def sending(name, *roles, compute_s=1e-6, size="1G", pattern="ring"):
    return job(name, *roles, training={"compute_s": compute_s, "bytes_per_step": size, "pattern": pattern})


def simulated(cluster, *places, seed=0):
    senders = [Sender(cluster, index, nodes, np.random.default_rng(0)) for index, nodes in enumerate(places)]
    return step_times(senders, np.random.default_rng(seed)).tolist()


@pytest.mark.parametrize("nodes", [[A1, A1, A1, A1], [A1, A1, A2, B1], [A1, B1, A2, B2]])
@pytest.mark.parametrize("pattern", ["ring", "all_to_all"])
def test_a_job_alone_takes_what_the_formula_says(pattern, nodes):
    cluster = resolved(
        sending("one", role(4, 2), compute_s=0.5, pattern=pattern), gpu_gbps=800, uplink_gbps={"node": 80, "rack": 8}
    )
    assert simulated(cluster, nodes) == pytest.approx([by_formula(cluster, {0: nodes})[0]])


def test_workers_push_and_then_pull():
    cluster = resolved(sending("one", role(2), SERVERS, pattern="parameter_server"), uplink_gbps={"rack": 8})
    assert simulated(cluster, [A1, A2, B1, B2]) == pytest.approx([2 + 2], abs=1e-4)


def test_jobs_that_always_send_halve_a_link():
    cluster = resolved(sending("one", role(2)), sending("two", role(2)), uplink_gbps={"rack": 8})
    assert simulated(cluster, [A1, B1], [A2, B2]) == pytest.approx([2, 2], rel=0.05)


def test_a_flow_that_is_held_back_elsewhere_leaves_its_share_to_others():
    """An equal split of the rack's 8 Gb/s would give the second job 2 s a step."""
    request = racks(sending("slow", role(2)), sending("quick", role(2)), network={"uplink_gbps": {"rack": 8}})
    request["cluster"]["nodes"][0]["name"] = "a1"
    request["cluster"]["nodes"].insert(1, request["cluster"]["nodes"][0] | {"name": "a2"})
    request["cluster"]["nodes"][0]["uplink_gbps"] = 2
    assert simulated(resolve(read(request, Request)), [A1, B1], [A2, B2]) == pytest.approx([4, 8 / 6], rel=0.03)


def test_jobs_that_seldom_send_seldom_meet():
    jobs = [sending(name, role(2), compute_s=seconds, size="10M") for name, seconds in (("one", 1), ("two", 1.3))]
    assert simulated(resolved(*jobs, uplink_gbps={"rack": 8}), [A1, B1], [A2, B2]) == pytest.approx(
        [1.01, 1.31], abs=2e-3
    )
