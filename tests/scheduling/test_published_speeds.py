"""Each paper's own formula for speed, against the plain formula, the checker's and the event engine's."""

import pytest

import placement
from placement.models import InputError, Request
from placement.models.checker.layout import Layout
from placement.models.checker.traffic import step_times as checked_step_times
from placement.models.decoding import read
from placement.models.reference import step_times
from placement.models.timed import resolve_timed
from placement.scheduling.floor import Floor
from tests.support.builders import job, node, request, role, tasks

STEPS = 100
GIGABYTES = 0.3
BITS = 8
"""The papers' rates are here in gigabytes a second."""


def ring(name, hosts, **training):
    training = {"bytes_per_step": GIGABYTES * 1e9} | training
    return job(name, role(max_count=16), steps=STEPS, training=training, running=tasks(*hosts))


def served(workers, servers, count=1, **training):
    return ring("j", workers, pattern="parameter_server", **training) | {
        "roles": [role(count, max_count=16), role(gpu=0, name="ps", max_count=16)],
        "running": tasks(*workers) + tasks(*servers, role="ps"),
    }


def assert_speed(jobs, network, step_s, steps_at_once=1):
    """Of the first job, while all run."""
    data = request([node(name) for name in "abcd"], *jobs, network=network, options={"solver": "best_fit"})
    assert placement.check(data, placement.schedule(data)).valid
    timed = resolve_timed(read(data, Request))
    present, floor = timed.present, Floor(timed)
    assert step_times(present, present.load.nodes)[0] == pytest.approx(step_s)
    assert checked_step_times(Layout(present, [], [], whole_cluster=True))[0] == pytest.approx(step_s)
    floor.advance(1e-3)
    assert floor.clock.job_work[0] / floor.clock.job_rate[0] == pytest.approx(STEPS * step_s / steps_at_once)
    assert floor.clock.size_rate[floor.sizes_of(floor.active)[0]] >= floor.clock.job_rate[0] * (1 - 1e-12)


SMD_PLACES = [("aa", "a"), ("aabbc", "ad"), ("ab", "ccd")]
ETA_1, ETA_2, ETA_3, T_F, T_B, B, BETA_1, BETA_2 = 0.9, 0.7, 0.6, 0.01, 0.4, 1.25, 0.03, 0.007
SMD = {
    **{"overhead_s": ETA_2 * T_B, "overlap": 1 - ETA_3, "reserved_gbps": B * BITS},
    **{"worker_overhead_s": BETA_1, "server_overhead_s": BETA_2},
}


@pytest.mark.parametrize(("workers", "servers"), SMD_PLACES)
def test_smd_synchronous(workers, servers):
    w, p, k = len(workers), len(servers), 600
    step_s = ETA_1 * k / w * T_F + ETA_2 * T_B + 2 * ETA_3 * GIGABYTES * w / (p * B) + BETA_1 * w + BETA_2 * p
    listed = served(workers, servers, count=2, compute_s=ETA_1 * k / 2 * T_F, fixed_batch=True, **SMD)
    assert_speed([listed, ring("other", "abc", compute_s=0.01)], {"uplink_gbps": {"node": 10}}, step_s)


@pytest.mark.parametrize(("workers", "servers"), SMD_PLACES)
def test_smd_asynchronous(workers, servers):
    w, p, m, alpha = len(workers), len(servers), 50, 0.35
    round_s = ETA_1 * m * T_F + ETA_2 * T_B + 2 * ETA_3 * alpha * GIGABYTES * w / (p * B) + BETA_1 * w + BETA_2 * p
    listed = served(workers, servers, compute_s=ETA_1 * m * T_F, sending_share=alpha, **SMD)
    assert_speed([listed], {}, round_s, steps_at_once=w)


@pytest.mark.parametrize(("workers", "servers", "b"), [("aaaa", "aa", 50), ("aaaa", "ab", 2), ("ab", "c", 2)])
def test_pd_ors(workers, servers, b):
    tau, batch, gamma = 0.002, 64, 2
    sample_s = tau + gamma / batch * 2 * GIGABYTES / b
    listed = served(workers, servers, compute_s=tau * batch, reserved_gbps=2 * BITS)
    assert_speed([listed], {"gpu_gbps": 50 / gamma * BITS}, batch * sample_s, steps_at_once=len(workers))


@pytest.mark.parametrize("workers", ["a", "aaa", "abbcd"])
def test_gadget(workers):
    w, b, reduction, batch, gamma = len(workers), 0.5, 4, 32, 0.05
    tau = GIGABYTES * (w - 1) / w * (2 / b + 1 / reduction) + T_F * batch + T_B + gamma
    terms = {"overhead_s": gamma, "reduce_s": GIGABYTES / reduction, "reserved_gbps": b * BITS}
    listed = ring("j", workers, compute_s=T_F * batch + T_B, **terms)
    assert_speed([listed], {"uplink_gbps": {"node": 100}}, tau, steps_at_once=w)


@pytest.mark.parametrize(("workers", "p"), [("aaa", 0), ("aab", 2), ("bcc", 3)])
def test_sjf_bco(workers, p):
    w, b_int, b_ext, alpha, reduction, xi_2, compute_s = len(workers), 30, 1.25, 0.4, 4, 0.02, 0.3
    b = b_ext / (p + alpha * (p - 1)) if p else b_int
    tau = 2 * GIGABYTES * (w - 1) / (w * b) + GIGABYTES * (w - 1) / (w * reduction) + xi_2 * len(set(workers))
    listed = ring("j", workers, compute_s=compute_s, reduce_s=GIGABYTES / reduction, node_overhead_s=xi_2)
    network = {"gpu_gbps": b_int * BITS, "uplink_gbps": {"node": b_ext * BITS}}
    others = [ring("one", "ac", compute_s=1), ring("two", "cd", compute_s=1)]
    contention = {"sharing": "equal", "contention_penalty": alpha}
    assert_speed([listed, *others], network | contention, tau + compute_s, steps_at_once=w)


@pytest.mark.parametrize(("gpu_gbps", "step_s"), [(None, 1.3), (80, 1.03), (0.8, 1.3)])
def test_no_bound_on_a_reserved_job_forgets_the_better_of_its_two_rates(gpu_gbps, step_s):
    training = {"compute_s": 1, "bytes_per_step": "300M", "reserved_gbps": 8}
    data = request([node("n[1-2]")], job("j", role(2), steps=STEPS, training=training), network={"gpu_gbps": gpu_gbps})
    assert placement.schedule(data).bound.makespan_s == pytest.approx(STEPS * step_s)


def test_only_parameter_servers_can_be_asynchronous():
    with pytest.raises(InputError, match=r"jobs\[0\].training.sending_share"):
        placement.solve(request([node("a")], ring("j", "a", compute_s=1, sending_share=0.5)))
