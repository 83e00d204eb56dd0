"""No starvation, backfill, the cap on idle GPUs, strict order and maintenance windows."""

from functools import partial
from random import Random

import pytest

import placement
from placement.solvers import reserving
from placement.solvers.kernel import entries
from tests.cli.running import run
from tests.solvers.test_brute_force import answer_to
from tests.support.builders import answer, job, node, racks, request, role, tasks
from tests.support.random_requests import random_request, with_neighbours
from tests.support.starving import applied, assert_right_by_brute_force, starving_request

OLD = job("old", role(gpu=8), running=tasks("n1"))
TIMED = OLD | {"duration_s": 900, "running_s": 300}
BIG = job("big", role(2, 8), waited_s=7200)


def two_nodes(*jobs, **options):
    return request([node("n[1-2]")], *jobs, options=options)


def outcome(data):
    """By waiting job: its nodes or its reason. Then the reserved nodes by job."""
    found = placement.solve(data)
    jobs = {each.job: sorted({task.node for task in each.tasks}) for each in found.allocations}
    return jobs | {each.job: each.reason for each in found.unplaced}, {each.job: each.nodes for each in found.reserved}


def test_starving_jobs_go_oldest_first_though_others_would_admit_more():
    jobs = job("full", role(gpu=8)), job("older", role(gpu=5), waited_s=2001), job("old", role(gpu=6), waited_s=2000)
    assert outcome(request([node("n")], *jobs)) == (
        {"older": ["n"], "full": "reserved", "old": "outranked"},
        {"old": ["n"]},
    )


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "reserved"),
        ({"duration_s": 600}, ["n2"]),  # old has 900 - 300 s left
        ({"duration_s": 601}, "reserved"),
        ({"priority": 1}, ["n2"]),
        ({"priority": -1, "preemptible": True}, ["n2"]),
        ({"priority": -1, "preemptible": True, "permanent": True}, "reserved"),
        ({"preemptible": True}, "reserved"),
    ],
)
def test_who_may_take_reserved_room(fields, expected):
    jobs, reserved = outcome(two_nodes(TIMED, BIG, job("small", **fields)))
    assert (jobs["small"], reserved) == (expected, {"big": ["n1", "n2"]})


@pytest.mark.parametrize("old", [OLD, TIMED | {"running_s": 901}])
def test_nothing_is_backfilled_before_an_unknown_end(old):
    assert outcome(two_nodes(old, BIG, job("small", duration_s=1)))[0]["small"] == "reserved"


def test_the_message_and_the_table_say_for_whom_and_until_when():
    data = two_nodes(TIMED, BIG, job("small"))
    message = placement.solve(data).unplaced[1].message
    assert "2 nodes reserved for 'big', which has waited 7,200 s" in message
    assert "duration_s is at most 600" in message
    assert "Reserved for big: n[1-2], with room for it in 600 s." in run("solve", "-", stdin=data).stdout


@pytest.mark.parametrize(
    "jobs",
    [
        [OLD | {"permanent": True}, BIG],
        [OLD, job("big", role(3, 8), waited_s=7200)],
        [OLD, BIG, job("service", priority=1, permanent=True)],
    ],
)
def test_a_job_that_never_could_start_reserves_nothing(jobs):
    found, reserved = outcome(two_nodes(*jobs, job("small")))
    assert (found["small"], reserved) == (["n2"], {})


def test_a_repair_is_owed_room_before_any_starving_job():
    damaged = job("damaged", role(2, 8), running=tasks("n2"))
    data = two_nodes(job("old", running=tasks("n1")), job("starving", waited_s=9000), damaged)
    assert outcome(data) == ({"damaged": "insufficient", "starving": "reserved"}, {"damaged": ["n1"]})


def test_a_job_over_its_limit_is_owed_nothing_and_a_holder_keeps_its_part_of_one():
    small = job("small", role(gpu=2), queue="q", priority=-1)
    busy = [job(f"on-{name}", running=tasks(name)) for name in ("n1", "n2", "n3")]
    data = request([node("n[1-3]")], *busy, BIG | {"queue": "q"}, small)
    found = {gpus: outcome(data | {"queues": [{"name": "q", "limit": {"gpu": gpus}}]}) for gpus in (15, 17, 18)}
    assert (found[15][0]["big"], found[15][1]) == ("quota", {})
    assert (found[17][0]["small"], found[18][0]["small"]) == ("reserved", ["n3"])


def at_its_limit(*jobs):
    own = job("own", role(gpu=6), running=tasks("n2"), queue="q")
    big = job("big", role(gpu=8), queue="q", waited_s=7200)
    return request([node("n[1-2]")], own, big, *jobs) | {"queues": [{"name": "q", "limit": {"gpu": 8}}]}


def test_a_job_at_its_limit_holds_the_budget_and_its_own_teams_node():
    data = at_its_limit(job("small", queue="q"), job("stranger", role(gpu=8)))
    assert outcome(data) == ({"big": "quota", "small": "reserved", "stranger": ["n1"]}, {"big": ["n2"]})


def test_the_checker_keeps_a_holders_budget_from_jobs_on_other_nodes():
    proposed = answer(small=tasks("n1")) | {"reserved": [{"job": "big", "nodes": ["n2"]}]}
    (violation,) = placement.check(at_its_limit(job("small", queue="q", duration_s=5)), proposed).violations
    assert "what it needs of its queue's limit" in violation.message


def test_a_holder_that_wants_a_rack_to_itself_keeps_others_out_of_all_of_it():
    running = job("a", running=tasks("a1")), job("b", role(2, 8), running=tasks("b1", "b2"), permanent=True)
    found, reserved = outcome(racks(*running, job("alone", exclusive="rack", waited_s=1800), job("small")))
    assert (found["small"], reserved) == ("reserved", {"alone": ["a2"]})


def test_a_starving_job_that_can_preempt_needs_no_reservation():
    found = placement.solve(two_nodes(OLD | {"preemptible": True, "priority": -1}, BIG))
    assert (found.preempted, found.reserved) == ([{"job": "old", "for": "big"}], [])


def test_a_job_below_the_holder_evicts_rather_than_take_reserved_room():
    low = job("low", role(gpu=8), running=tasks("n3"), priority=-1, preemptible=True)
    big = job("big", role(2, 8, selector={"pool": "a"}), waited_s=7200)
    found = placement.solve(request([node("n[1-2]", labels={"pool": "a"}), node("n3")], OLD, low, big, job("small")))
    assert (found.preempted, found.reserved[0].nodes) == ([{"job": "low", "for": "small"}], ["n1", "n2"])


def test_a_job_above_the_holder_keeps_its_eviction():
    low = job("low", role(gpu=8), running=tasks("n2"), priority=-1, preemptible=True)
    data = two_nodes(OLD, low, BIG, job("urgent", priority=1), job("small"))
    assert outcome(data) == ({"urgent": ["n2"], "big": "insufficient", "small": "reserved"}, {"big": ["n1", "n2"]})


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("solver", ["auto", "best_fit"])
def test_the_checker_accepts_reservations_beside_evictions_and_moves(solver, seed):
    data = starving_request(seed, partial(random_request, changes=1))
    found = placement.solve(data | {"options": data["options"] | {"solver": solver, "max_iterations": 300}})
    assert placement.check(data, found).violations == []


@pytest.mark.parametrize("limit", [1, 2])
def test_a_holder_that_keeps_changing_still_gets_an_answer(monkeypatch, limit):
    monkeypatch.setattr(reserving, "_ROUNDS_WITH_CHANGES", limit)
    for seed in range(12):
        answer_to(starving_request(seed, partial(random_request, changes=1)), solver="best_fit")


def test_reserving_beside_evictions_compiles_nothing_more():
    low = job("low", role(gpu=8), running=tasks("n2"), priority=-1, preemptible=True)
    placement.solve(two_nodes(OLD, low, BIG, job("urgent", priority=1)))
    assert len(entries.act.signatures) == 1


def in_racks(a=None, b=None):
    """Rack a has 6 GPUs in use, and rack b has 1."""
    running = job("a", role(gpu=6), running=tasks("a1"), **a or {}), job("b", running=tasks("b1"), **b or {})
    return racks(*running, BIG | {"within": "rack"})


def test_the_emptiest_room_is_reserved_unless_another_is_known_to_be_free_sooner():
    assert outcome(in_racks())[1] == {"big": ["b1", "b2"]}
    assert outcome(in_racks({"duration_s": 60}, {"duration_s": 70}))[1] == {"big": ["a1", "a2"]}


def test_of_room_that_is_free_as_soon_the_busiest_is_reserved():
    wide = job("wide", role(2, 8), running=tasks("n2", "n3"), duration_s=100, running_s=10)
    assert outcome(request([node("n[1-3]")], wide, BIG, job("small"))) == (
        {"big": "insufficient", "small": ["n1"]},
        {"big": ["n2", "n3"]},
    )


@pytest.mark.parametrize(
    ("b", "nodes", "expected"),
    [({}, ["a1", "a2"], "a"), ({}, ["a1", "gone"], "b"), ({"duration_s": 5}, ["a1", "a2"], "b")],
)
def test_a_reservation_that_is_sent_back_is_kept_while_it_serves(b, nodes, expected):
    data = in_racks(b=b) | {"reserved": [{"job": "big", "nodes": nodes}]}
    assert outcome(data)[1] == {"big": [f"{expected}1", f"{expected}2"]}


def test_the_cap_releases_the_nodes_beyond_it():
    jobs = OLD, job("big", role(3, 8), waited_s=7200), job("x", role(gpu=8)), job("y", role(gpu=8))
    data = request([node("n[1-3]")], *jobs, options={"max_idle_gpus": 8})
    assert outcome(data)[0] == {"big": "insufficient", "x": ["n3"], "y": "reserved"}
    assert placement.solve(data).reserved[0].released == ["n3"]


def test_under_strict_order_only_a_hopeless_job_is_passed():
    jobs = job("huge", role(9, 8)), job("first"), job("pair", role(2, 8)), job("last", duration_s=1)
    found, _ = outcome(two_nodes(TIMED, *jobs, strict_order=True))
    assert found == {"huge": "never_fits", "first": ["n2"], "pair": "insufficient", "last": "reserved"}


def test_a_node_with_a_window_takes_only_jobs_that_end_in_time():
    data = request([node("n", available_s=60)], job("in", duration_s=60), job("over", duration_s=61), job("unknown"))
    assert outcome(data)[0] == {"in": ["n"], "over": "never_fits", "unknown": "never_fits"}
    assert "1 by a maintenance window" in placement.solve(data).unplaced[0].message
    assert [each.rule for each in placement.check(data, answer(over=tasks("n"))).violations] == ["available_s"]


BOTH = {"job": "big", "nodes": ["n1", "n2"]}


@pytest.mark.parametrize(
    ("proposed", "options", "said"),
    [
        (answer(), {}, "is owed room"),
        (answer() | {"reserved": [BOTH | {"nodes": ["n2"]}]}, {}, "would not hold it"),
        (answer() | {"reserved": [BOTH | {"nodes": ["n9"]}]}, {}, "not in the cluster"),
        (answer() | {"reserved": [BOTH | {"job": "small"}]}, {}, "not a starving job"),
        (answer() | {"reserved": [BOTH, BOTH]}, {}, "only one job"),
        (answer() | {"reserved": [BOTH | {"released": ["n2"]}]}, {}, "does not require it"),
        (answer() | {"reserved": [BOTH]}, {"max_idle_gpus": 7}, "holds 8 GPUs idle"),
        (answer(small=tasks("n2")) | {"reserved": [BOTH]}, {}, "takes room reserved for 'big'"),
        (answer(small=tasks("n2")) | {"reserved": [BOTH]}, {"strict_order": True}, "waits before it"),
    ],
)
def test_the_checker_holds_an_answer_to_its_reservation(proposed, options, said):
    (violation,) = placement.check(two_nodes(TIMED, BIG, job("small", duration_s=601), **options), proposed).violations
    assert said in violation.message


@pytest.mark.parametrize(
    ("data", "path"),
    [
        (two_nodes(job("j", permanent=True, duration_s=5)), "jobs[0].duration_s"),
        (two_nodes(job("j", duration_s=0)), "jobs[0].duration_s"),
        (two_nodes(strict_order=True, max_idle_gpus=8), "options.max_idle_gpus"),
    ],
)
def test_contradictions_are_errors(data, path):
    with pytest.raises(placement.InputError) as caught:
        placement.solve(data)
    assert caught.value.path == path


@pytest.mark.parametrize("seed", range(60))
def test_brute_force_agrees_and_asking_again_changes_nothing(seed):
    data = starving_request(seed)
    assert_right_by_brute_force(data, answer_to(data, solver="ilp"))
    first = answer_to(data, max_iterations=2000)
    for send_back in (False, True):
        second = answer_to(applied(data, first, send_back=send_back), max_iterations=2000)
        assert second.allocations == []
        assert [(each.job, each.nodes) for each in second.reserved] == [
            (each.job, each.nodes) for each in first.reserved
        ]


@pytest.mark.parametrize("seed", [*range(10), 45, 67])
def test_brute_force_agrees_beside_rules_about_neighbours(seed):
    data = with_neighbours(starving_request(seed), seed)
    assert_right_by_brute_force(data, answer_to(data, solver="ilp"))


def rounds(*, timed, send_back, starvation_s=300, queue=None):
    """The jobs that have not started after 70 rounds of 60 s, in each of which more small jobs arrive than can run."""
    random, left_s = Random(1), {}
    data = racks(options={"time_limit_s": 0, "starvation_s": starvation_s})
    if queue:
        data["cluster"]["nodes"].append(node("spare[1-4]"))
        data["queues"] = [queue]
    large = {5: job("rack", role(2, 8), within="rack"), 6: job("never", role(5, 8)), 12: job("all", role(4, 8))}
    for number in range(70):
        arrivals = [job(f"s{number}-{each}", role(gpu=random.choice([1, 2]))) for each in range(6)]
        for new in [*arrivals, large[number]] if number in large else arrivals:
            left_s[new["name"]] = 60 * random.randint(2, 9)
            data["jobs"].append(new | {"waited_s": 0} | ({"duration_s": left_s[new["name"]]} if timed else {}))
            data["jobs"][-1] |= {"queue": queue["name"]} if queue else {}
        found = placement.solve(data)
        assert "never" not in [each.job for each in found.reserved]
        data = applied(data, found, send_back=send_back)
        for each in data["jobs"]:
            each["running_s" if "running" in each else "waited_s"] += 60
        data["jobs"] = [each for each in data["jobs"] if each.get("running_s", 0) < left_s[each["name"]]]
    return {each["name"] for each in data["jobs"] if "running" not in each} & {"rack", "never", "all"}


@pytest.mark.parametrize(("timed", "send_back"), [(False, False), (False, True), (True, False)])
def test_every_large_job_starts_among_steady_small_arrivals(timed, send_back):
    assert rounds(timed=timed, send_back=send_back) == {"never"}


@pytest.mark.parametrize(("quota", "timed"), [(24, False), (32, True)])
def test_every_large_job_starts_though_small_ones_keep_its_queue_at_its_limit(quota, timed):
    queue = {"name": "q", "quota": {"gpu": quota}, "limit": {"gpu": 32}}
    assert rounds(timed=timed, send_back=False, queue=queue) == {"never"}


def test_without_the_rule_they_starve():
    assert rounds(timed=False, send_back=False, starvation_s=1e9) == {"rack", "never", "all"}
