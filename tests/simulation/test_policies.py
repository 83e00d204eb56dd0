from contextlib import suppress

import pytest
from msgspec.structs import replace

from placement.bench.families.arrivals import generate_trace
from placement.formats.trace import Trace
from placement.models.decoding import read
from placement.models.errors import InputError
from placement.models.request import Request
from placement.simulation import Conditions, Policy, replay
from placement.simulation.policies import ORDERS
from tests.support.builders import job, node, request, role
from tests.support.random_schedules import random_schedule_request

EVERY_POLICY = [*ORDERS, *(f"{order}:kueue" for order in ORDERS if order != "auto")]


def replayed(data, policy, asked=None, **conditions):
    return replay(Trace(read(data, Request), asked), Policy.named(policy), Conditions(**conditions))


def on_four_gpus(*jobs):
    return request([node("n", 4)], *jobs)


def lasting(name, gpus, seconds, arrival_s=0, **fields):
    return job(name, role(1, gpus), duration_s=seconds, arrival_s=arrival_s, **fields)


def elastic(name, steps):
    training = {
        "compute_s": 1,
        "bytes_per_step": 0,
        "throughput": [{"gpus": n, "speedup": n**0.5} for n in range(1, 5)],
    }
    return job(name, role(max_count=4), training=training, steps=steps)


BLOCKED = on_four_gpus(
    lasting("first", 2, 100), lasting("wide", 4, 10, 1), lasting("long", 2, 200, 2), lasting("short", 2, 50, 3)
)


@pytest.mark.parametrize("placer", ["solver", "kueue"])
def test_fifo_lets_nobody_pass(placer):
    figures = replayed(BLOCKED, f"fifo:{placer}")
    assert figures.mean_completion_s == pytest.approx((100 + 109 + 308 + 157) / 4)
    assert figures.mean_waiting_s == pytest.approx((0 + 99 + 108 + 107) / 4)
    assert (figures.makespan_s, figures.restarts) == (310, 0)
    assert figures.utilisation == pytest.approx((200 + 40 + 400 + 100) / (4 * 310))
    paces = [1, 10 / 109, 200 / 308, 50 / 157]
    assert figures.fairness == pytest.approx(sum(paces) ** 2 / (4 * sum(pace**2 for pace in paces)))
    assert figures.estimate_error == pytest.approx(0), "nothing that arrives later changes a finish"


def test_backfill_passes_only_with_a_job_that_ends_in_time():
    assert replayed(BLOCKED, "backfill:kueue").mean_completion_s == pytest.approx((100 + 109 + 308 + 50) / 4)


@pytest.mark.parametrize("policy", ["srtf", "srtf:kueue", "auto"])
def test_a_short_job_pauses_a_long_one_which_pays_for_its_restart(policy):
    figures = replayed(
        on_four_gpus(lasting("long", 4, 100, preemptible=True, restart_s=5), lasting("short", 4, 10, 20)), policy
    )
    assert (figures.mean_completion_s, figures.restarts) == (pytest.approx((115 + 10) / 2), 1)
    assert figures.estimate_error == pytest.approx(0.15 / 2)


def test_tiresias_pauses_a_job_when_it_has_had_its_first_queue_of_service():
    figures = replayed(
        on_four_gpus(lasting("long", 4, 5000, preemptible=True), lasting("short", 4, 10, 20)), "tiresias"
    )
    assert figures.mean_completion_s == pytest.approx((5010 + 3600 / 4 + 10 - 20) / 2)


def test_drf_splits_evenly_and_optimus_favours_the_job_with_more_to_save():
    data = on_four_gpus(elastic("short", 10), elastic("long", 1000))
    for policy, short_rate, long_rate in ("drf", 2**0.5, 2**0.5), ("optimus", 1, 3**0.5):
        short_s = 10 / short_rate
        long_s = short_s + (1000 - short_s * long_rate) / 2
        assert replayed(data, policy).mean_completion_s == pytest.approx((short_s + long_s) / 2)


def test_a_rigid_order_gives_the_size_that_was_asked_for():
    data = on_four_gpus(elastic("only", 100))
    assert replayed(data, "fifo", [2]).mean_completion_s == pytest.approx(100 / 2**0.5)
    assert replayed(data, "auto", [2]).mean_completion_s == pytest.approx(50)


def test_wrong_run_times_spoil_estimates_and_leave_fifo_as_it_is():
    told, misled = replayed(BLOCKED, "fifo"), replayed(BLOCKED, "fifo", misjudge=2)
    assert misled.mean_completion_s == told.mean_completion_s
    assert 0.05 < misled.estimate_error <= 1


def test_a_job_that_never_fits_holds_nobody_up():
    figures = replayed(on_four_gpus(lasting("huge", 8, 10), lasting("small", 1, 10)), "fifo:kueue")
    assert (figures.finished, figures.unfinished, figures.makespan_s) == (1, 1, 10)


def test_the_solver_beats_the_kueue_rule_on_thin_links_when_flows_judge():
    trace = generate_trace("congested", 64, 60, seed=10)
    ours, theirs = (replay(trace, Policy("fifo", placer), Conditions("flows")) for placer in ("solver", "kueue"))
    assert ours.mean_completion_s < 0.95 * theirs.mean_completion_s


@pytest.fixture(scope="module")
def random_requests():
    """Every other one has no priorities, which some orders refuse."""
    requests = [random_schedule_request(seed) for seed in range(16)]
    for data in requests[::2]:
        for each in data["jobs"]:
            each["priority"] = 0
    return requests


@pytest.mark.parametrize("policy", EVERY_POLICY)
def test_every_replay_of_a_random_request_passes_the_checker(random_requests, policy):
    """`replay` raises `InternalError` if it does not."""
    replays = 0
    for number, data in enumerate(random_requests):
        with suppress(InputError):
            replayed(data, policy, network=("formula", "flows")[number // 2 % 2], misjudge=2)
            replays += 1
    assert replays >= 2


@pytest.mark.parametrize(("seed", "policy"), [(106, "auto"), (121, "drf:kueue")])
def test_jobs_that_run_at_the_outset_survive_a_failed_resize(seed, policy):
    data = random_schedule_request(seed)
    data["options"].pop("strict_order", None)
    for each in data["jobs"] if seed % 2 else ():
        each["priority"] = 0
    assert replayed(data, policy, misjudge=2).finished


@pytest.mark.parametrize(("policy", "field"), [("fifo:kueue", {"exclusive": "node"}), ("afs", {"priority": 1})])
def test_a_field_that_a_policy_would_ignore_is_refused(policy, field):
    with pytest.raises(InputError, match=rf"jobs\[0\].{next(iter(field))}"):
        replayed(on_four_gpus(lasting("only", 1, 10, **field)), policy)


@pytest.mark.parametrize("policy", ["fifo", "srtf", "tiresias", "afs", "auto"])
def test_a_job_still_to_come_changes_nothing_before_it_arrives(policy):
    trace = generate_trace("thin", 16, 40, seed=0).compressed(2)
    late = read(request([node("n")], lasting("late", 8, 1, 1e8)), Request).jobs
    longer = Trace(replace(trace.request, jobs=trace.request.jobs + late))
    alone, followed = (replay(each, Policy(policy), Conditions()) for each in (trace, longer))
    assert 40 * alone.mean_completion_s + 1 == pytest.approx(41 * followed.mean_completion_s)
