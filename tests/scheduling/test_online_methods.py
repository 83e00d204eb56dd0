"""AFS and PCS, against hand-worked shares and against replays without the later arrivals."""

import random

import numpy as np
import pytest

import placement
from placement.models.decoding import read
from placement.models.errors import UnsupportedError
from placement.models.request import Request
from placement.models.timed import resolve_timed
from placement.scheduling import schedule
from placement.scheduling.floor import Floor
from placement.scheduling.methods.afs import Afs
from placement.scheduling.methods.fair_queues import FIFO, Knobs, Pcs, queue_borders
from placement.scheduling.methods.online import run_online
from placement.scheduling.methods.pcs import search_front
from placement.solvers.budget import Budget
from tests.support.builders import job, node, request, role, tasks


def elastic(name, steps, speedups, **fields):
    """It takes `steps` seconds on one GPU, and has a speedup for each count from 1."""
    throughput = [{"gpus": gpus, "speedup": speedup} for gpus, speedup in enumerate(speedups, 1)]
    training = {"compute_s": 1, "bytes_per_step": 0, "throughput": throughput}
    return job(name, role(1, max_count=len(speedups)), steps=steps, training=training, preemptible=True) | fields


def floor_of(gpus, *jobs):
    return Floor(resolve_timed(read(request([node("n", gpus)], *jobs), Request)))


def shares(floor, policy):
    policy.decide()
    sizes = floor.sizes_of(np.arange(len(floor.timed.courses)))
    return [floor.clock.size_gpus[size] if size >= 0 else 0 for size in sizes]


def played(floor, policy):
    return run_online(floor, policy.decide, Budget(float("inf")), True)


def planned(solver, gpus, *jobs, **options):
    return schedule(request([node("n", gpus)], *jobs, options={"solver": solver, "time_limit_s": 60} | options))


def stream(seed, count=14, **fields):
    rng, jobs, now = random.Random(seed), [], 0.0
    for n in range(count):
        power, most = rng.uniform(0.4, 0.95), rng.randint(1, 8)
        speedups = [gpus**power for gpus in range(1, most + 1)]
        jobs.append(elastic(f"j{n}", 10 ** rng.uniform(1, 3), speedups, arrival_s=now, **fields))
        now += rng.expovariate(1 / 25)
    return jobs


@pytest.mark.parametrize(("second_gpu", "expected"), [(1.9, [2, 1]), (2.0, [2, 1]), (1.4, [1, 2])])
def test_afs_gives_a_gpu_to_the_longer_job_only_if_it_gains_more(second_gpu, expected):
    # The longer job's gain is (1.9 − 1) / 1.9 = 0.47. The shorter's is its speedup less 1.
    floor = floor_of(3, elastic("short", 10, [1, second_gpu]), elastic("long", 100, [1, 1.9]))
    assert shares(floor, Afs(floor)) == expected


def test_afs_favours_the_shorter_job_though_the_longer_scales_better():
    floor = floor_of(3, elastic("short", 10, [1, 1.5]), elastic("long", 100, [1, 1.9]))
    assert shares(floor, Afs(floor)) == [2, 1]


@pytest.mark.parametrize("seed", range(20))
def test_afs_shares_two_jobs_as_the_papers_loop_does(seed):
    rng = random.Random(seed)
    left, powers = [rng.uniform(10, 100) for _ in "ab"], [rng.uniform(0.3, 0.99) for _ in "ab"]
    held = [0, 0]
    for _ in range(12):
        now, then = ([(gpus + more) ** power for gpus, power in zip(held, powers, strict=True)] for more in (0, 1))
        a, b = sorted((0, 1), key=lambda n: (left[n] / now[n] if now[n] else np.inf, left[n]))
        held[b if now[a] and (then[b] - now[b]) / then[b] > (then[a] - now[a]) / now[a] else a] += 1
    floor = floor_of(12, *[elastic(f"j{n}", left[n], [gpus ** powers[n] for gpus in range(1, 13)]) for n in (0, 1)])
    assert shares(floor, Afs(floor)) == held


def test_afs_goes_by_the_run_times_that_it_is_told():
    floor = floor_of(1, elastic("a", 10, [1]), elastic("b", 20, [1]), elastic("c", 30, [1]))
    floor.clock.job_error[2] = -25
    assert shares(floor, Afs(floor)) == [0, 0, 1]


@pytest.mark.parametrize(("preemptible", "finishes_s"), [(True, [112, 20]), (False, [100, 110])])
def test_afs_pauses_only_a_job_that_allows_it(preemptible, finishes_s):
    long = job("long", duration_s=100, preemptible=preemptible, restart_s=2)
    answer = planned("afs", 1, long, job("short", duration_s=10, arrival_s=10))
    assert [each.finish_s for each in answer.allocations] == pytest.approx(finishes_s)


def test_afs_shrinks_a_job_for_a_newcomer_and_grows_it_again():
    answer = planned("afs", 2, elastic("a", 60, [1, 1.5]), elastic("b", 10, [1, 1.5], arrival_s=10))
    phases = [(phase.start_s, phase.finish_s, len(phase.tasks)) for phase in answer.allocations[0].phases]
    assert np.array(phases) == pytest.approx(np.array([(0, 10, 2), (10, 20, 1), (20, 20 + 35 / 1.5, 2)]))


@pytest.mark.parametrize("solver", ["afs", "pcs"])
@pytest.mark.parametrize("seed", range(10))
def test_every_job_finishes_among_gangs_rules_and_load(solver, seed):
    rng = random.Random(seed)
    jobs = [job("old", role(1, 2), duration_s=30, running=tasks("n1"), preemptible=seed % 2 == 0)]
    jobs.append(job("service", role(1, 1), permanent=True, running=tasks("n2")))
    jobs.append(job("cpu", {"resources": {"cpu": 1}}, duration_s=9, arrival_s=3))
    for each in stream(seed, 10, restart_s=3):
        shape = rng.choice([each["roles"], each["roles"], [role(1, 4)], [role(3, 2)], [role(2, 0.5)]])
        rule = {"within": "node"} if rng.random() < 0.3 and shape[0]["count"] == 1 else {}
        jobs.append(each | rule | {"roles": shape, "preemptible": rng.random() < 0.5})
    nodes = [{"name": "n[1-3]", "resources": {"gpu": 4, "cpu": 4}}]
    asked = request(nodes, *jobs, options={"solver": solver, "time_limit_s": 60, "max_iterations": 150})
    answer = schedule(asked)
    assert len(answer.allocations) == len(jobs) - 1
    assert answer.score.mean_completion_s >= answer.bound.mean_completion_s > 0
    assert all((each.estimate_s is not None) == (solver == "pcs") for each in answer.allocations)
    assert schedule(asked).allocations == answer.allocations


def test_a_queue_takes_sizes_while_they_vary_little_enough():
    sizes = np.array([1.0, 1, 3, 100, 120])
    # The squared coefficient of variation of 1, 1, 3 is 0.32, and with 100 it is 2.6.
    assert [queue_borders(sizes, limit).tolist() for limit in (0.3, 0.33, 3)] == [[3, 100], [100], []]


@pytest.mark.parametrize(("decay", "expected"), [(0, [4, 4]), (np.log(3), [6, 2]), (9, [8, 0])])
def test_queues_share_by_weight(decay, expected):
    floor = floor_of(8, elastic("small", 10, range(1, 9)), elastic("large", 1000, range(1, 9)))
    assert shares(floor, Pcs(floor, Knobs(0.1, decay, 0))) == expected


@pytest.mark.parametrize(("efficiency", "expected"), [(0, [4, 0]), (0.7, [2, 2]), (1, [3, 1])])
def test_a_job_passes_its_cap_only_on_spare_gpus(efficiency, expected):
    floor = floor_of(4, *[elastic(name, 10, [1, 1.6, 1.9, 2]) for name in "ab"])
    assert shares(floor, Pcs(floor, FIFO._replace(efficiency=efficiency))) == expected


def test_an_estimate_leaves_out_later_arrivals():
    floor = floor_of(2, elastic("large", 200, [1, 2]), elastic("small", 10, [1, 2], arrival_s=10))
    policy = Pcs(floor, Knobs(0.1, 0, 0))
    assert played(floor, policy).finish_s == pytest.approx([105, 20])
    assert policy.estimates_s == pytest.approx([100, 20])


@pytest.mark.parametrize("seed", range(4))
def test_each_estimate_is_what_happens_if_no_other_job_comes(seed):
    floor, knobs = floor_of(8, *stream(seed)), Knobs(0.3, 0.7, 0.6)
    whole = Pcs(floor, knobs)
    finish_s = played(floor, whole).finish_s
    assert finish_s != pytest.approx(whole.estimates_s)
    for last in reversed(range(len(finish_s))):
        policy = Pcs(floor, knobs)
        floor.clock.job_arrival_s[last + 1 :] = np.inf
        assert played(floor, policy).finish_s[last] == pytest.approx(whole.estimates_s[last])


def test_the_front_trades_error_for_speed():
    front = search_front(floor_of(8, *stream(1)), Budget(float("inf"), 1500), 0.1)
    errors, times_s = [trial.error for trial in front], [trial.table.mean_completion_s for trial in front]
    assert len(front) > 2
    assert errors[0] == 0
    assert (errors, times_s) == (sorted(set(errors)), sorted(set(times_s), reverse=True))


def test_the_limit_on_error_steers_the_answer():
    jobs, times_s = stream(1), []
    for limit in 0, 0.1, 10:
        answer = planned("pcs", 8, *jobs, max_estimate_error=limit, max_iterations=1000)
        pairs = zip(answer.allocations, jobs, strict=True)
        errors = [abs(got.finish_s - got.estimate_s) / (got.estimate_s - asked["arrival_s"]) for got, asked in pairs]
        assert np.mean(errors) <= limit + 1e-8
        assert not answer.warnings
        times_s.append(answer.score.mean_completion_s)
    assert times_s[0] > times_s[1] >= times_s[2]


def test_a_limit_that_cannot_be_kept_is_warned_of():
    # The second ring slows the first on their shared link, under any knobs.
    training = {"compute_s": 1, "bytes_per_step": "1G"}
    ring = job("a", role(2, max_per={"node": 1}), steps=100, training=training)
    options = {"solver": "pcs", "max_estimate_error": 0, "max_iterations": 0}
    jobs = ring, ring | {"name": "b", "arrival_s": 5}
    answer = schedule(request([node("n[1-2]", 2)], *jobs, options=options, network={"uplink_gbps": {"node": 8}}))
    assert "max_estimate_error" in answer.warnings[0]


@pytest.mark.parametrize("solver", ["afs", "pcs"])
@pytest.mark.parametrize("field", ["priority", "weight"])
def test_what_lies_outside_their_model_is_refused_by_name(solver, field):
    with pytest.raises(UnsupportedError, match=rf"jobs\[0\]\.{field}: {solver} "):
        planned(solver, 1, job("a", duration_s=1) | {field: 2})


@pytest.mark.parametrize("call", [schedule, placement.solve])
def test_only_pcs_takes_a_limit_on_error(call):
    with pytest.raises(UnsupportedError, match="max_estimate_error"):
        call(request([node("n")], job("a", duration_s=1), options={"max_estimate_error": 0}))


@pytest.mark.parametrize("solver", ["afs", "pcs"])
def test_a_job_that_never_fits_holds_up_no_other(solver):
    big = job("big", role(3), duration_s=1)
    answer = planned(solver, 2, big, job("small", duration_s=1))
    assert [(each.job, each.finish_s) for each in answer.allocations] == [("small", 1)]
    assert [each.reason for each in planned(solver, 2, big).unplaced] == ["never_fits"]
    assert planned(solver, 2).allocations == []
