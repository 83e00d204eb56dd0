import itertools
import math
import random

import msgspec
import numpy as np
import pytest

import placement
from placement.models import InputError, Proposal
from placement.models.decoding import read
from placement.scheduling import schedule
from placement.scheduling.slotted.finishing import Offer, cheapest_finish
from placement.scheduling.slotted.market import Market
from tests.support.builders import job, node, request, role
from tests.support.slotted import assert_within_capacity, phases_by_job, trainer


def due(seconds, value=1):
    return {"curve": "deadline", "target": seconds, "value": value}


def asking(nodes, *jobs, **cluster):
    return request(nodes, *jobs, options={"solver": "pd_ors", "slot_s": 1}, **cluster)


def busy(seed):
    draw = random.Random(seed)
    nodes = [node(f"n{n}", resources={"gpu": 4, "cpu": draw.randint(6, 12)}, uplink_gbps=20) for n in range(4)]
    jobs = [
        trainer(
            f"j{number}",
            draw.uniform(5, 40),
            {"curve": "sigmoid", "target": draw.uniform(3, 12), "value": draw.uniform(1, 9), "steepness": 0.7},
            roles=[
                {"name": "ps", "resources": {"cpu": draw.randint(1, 3)}, "max_count": 4},
                {"resources": {"gpu": 1, "cpu": draw.randint(1, 2)}, "max_count": draw.randint(2, 9)},
            ],
            training={"pattern": "parameter_server", "bytes_per_step": "50M", "reserved_gbps": draw.randint(5, 10)},
            workers_per_server=draw.randint(2, 4),
            arrival_s=number * 0.7,
        )
        for number in range(14)
    ]
    return asking(nodes, *jobs, network={"gpu_gbps": 100})


@pytest.mark.parametrize("seed", range(4))
def test_two_calls_give_what_one_gives(seed):
    asked = busy(seed)
    whole, cut = schedule(asked), 3 + 2 * seed
    first = schedule(asked | {"jobs": asked["jobs"][:cut]})
    sent_back = msgspec.json.decode(msgspec.json.encode(first))["ledger"]
    second = schedule(asked | {"jobs": asked["jobs"][cut:], "ledger": sent_back})

    def places(phases):
        return {job: [(start, round(end, 6), tasks) for start, end, tasks in own] for job, own in phases.items()}

    assert places(phases_by_job(first) | phases_by_job(second)) == places(phases_by_job(whole))
    assert second.ledger == whole.ledger
    assert first.score.utility + second.score.utility == pytest.approx(whole.score.utility)
    assert placement.check(asked, msgspec.to_builtins(whole)).valid
    assert whole.unplaced
    assert second.allocations
    assert_within_capacity(asked, phases_by_job(whole))
    # Every admitted job finishes.
    jobs = {job["name"]: job for job in asked["jobs"]}
    earned = [(jobs[each.job]["utility"], each.finish_s - jobs[each.job]["arrival_s"]) for each in whole.allocations]
    total = sum(utility["value"] / (1 + math.exp(0.7 * (took - utility["target"]))) for utility, took in earned)
    assert whole.score.utility == pytest.approx(total)


def test_a_job_takes_the_workers_and_servers_that_its_deadline_needs():
    roles = [role(max_count=8), {"name": "ps", "resources": {"cpu": 1}, "max_count": 8}]
    asked = trainer("a", 24, due(3), roles=roles, workers_per_server=3)
    (allocation,) = schedule(asking([node("n[1-2]", resources={"gpu": 4, "cpu": 2})], asked)).allocations
    assert (allocation.finish_s, [task.role for task in allocation.tasks]) == (3, ["worker"] * 8 + ["ps"] * 3)


def test_prices_keep_the_last_room_from_a_job_of_little_worth():
    def admitted(value):
        jobs = trainer("first", 2, due(2, 100), roles=[role(3)]), trainer("late", 2, due(2, value))
        return [each.job for each in schedule(asking([node("n", 4)], *jobs)).allocations]

    assert admitted(1) == ["first"]
    assert admitted(100) == ["first", "late"]


def test_a_promise_is_kept_against_a_better_job():
    jobs = (
        trainer("first", 2, due(2)),
        trainer("better", 1, due(1, 99), arrival_s=1),
        trainer("patient", 1, due(9, 99), arrival_s=1),
    )
    answer = schedule(asking([node("n", 1)], *jobs))
    assert [(each.job, each.start_s, each.finish_s) for each in answer.allocations] == [
        ("first", 0, 2),
        ("patient", 2, 3),
    ]


def test_workers_stay_on_one_gpu_model_and_off_closed_nodes():
    nodes = [
        node("slow", 2, gpu_model="a"),
        node("fast", 2, gpu_model="b"),
        node("shut", 8, gpu_model="b", schedulable=False),
    ]
    (allocation,) = schedule(asking(nodes, trainer("a", 8, due(2), 4, {"speed": {"b": 2}}))).allocations
    assert [task.node for task in allocation.tasks] == ["fast"] * 2


def test_the_dynamic_program_agrees_with_brute_force():
    draw = np.random.default_rng(0)
    for _ in range(60):
        offers = [(np.where(draw.random(3) < 0.2, math.inf, draw.random(3)), draw.integers(0, 5, 3)) for _ in range(4)]
        worth = np.sort(draw.uniform(0, 3, 4))[::-1]

        def payoff(chosen, offers=offers, worth=worth):
            price, work = (sum(offers[slot][part][option] for slot, option in chosen.items()) for part in (0, 1))
            return worth[max(chosen)] - price if work >= 7 else 0.0

        plans = (
            {slot: n for slot, n in enumerate(plan) if n >= 0} for plan in itertools.product(range(-1, 3), repeat=4)
        )
        chosen, _ = cheapest_finish([Offer(*each, 7) for each in offers], worth, 7)
        assert payoff(chosen) == pytest.approx(max(map(payoff, plans)))


def test_rounding_fits_and_comes_close_to_the_cheapest_spread():
    draw, ratios = np.random.default_rng(0), []
    for _ in range(60):
        free, demand = draw.integers(3, 10, (4, 2)).astype(float), draw.integers(1, 4, (2, 2)).astype(float)
        size, anywhere = draw.integers(2, 5, 2), np.ones((2, 4), bool)
        market = Market(free, draw.uniform(0.1, 1, (4, 2)) ** 2, demand, anywhere, anywhere[0])
        splits = [[each for each in itertools.product(range(n + 1), repeat=4) if sum(each) == n] for n in size]
        every = np.array(list(itertools.product(*splits)))
        fitting = every[
            (every.transpose(0, 2, 1) @ demand <= free).all(axis=(1, 2)) & (every.any(axis=1).sum(axis=1) > 1)
        ]
        if (found := market.spread(size, [0])) is not None:
            assert (fitting == found).all(axis=(1, 2)).any()
        if len(fitting):
            least = (fitting * market.cost).sum(axis=(1, 2)).min()
            assert market.least_spread(size[None]) <= least + 1e-9
            ratios.append(0 if found is None else least / market.price(found))
    assert np.mean(ratios) > 0.95


def test_rounding_gives_the_cheap_machine_to_the_role_that_saves_more():
    anywhere = np.ones((2, 2), bool)
    market = Market(
        np.array([[4.0, 8], [9, 9]]), np.array([[1.0, 1], [2, 9]]), np.array([[2.0, 0], [2, 4]]), anywhere, anywhere[0]
    )
    assert market.spread(np.array([2, 2]), [0]).tolist() == [[0, 2], [2, 0]]


def test_only_pd_ors_answers_with_a_ledger_and_it_forgets_the_past():
    asked = asking([node("n")], trainer("a", 2, due(9)), trainer("b", 2, due(9), arrival_s=5))
    answer = schedule(asked)
    assert (answer.ledger.slot, [booking.job for booking in answer.ledger.bookings]) == (5, ["b"])
    assert read(answer, Proposal).ledger == answer.ledger
    other = schedule(asked | {"options": {"objective": "utility"}})
    assert b"ledger" not in msgspec.json.encode(other)


def booked(stay=(), **fields):
    stays = [{"slot": 0, "end": 2, "tasks": {"n": [1]}} | dict(stay)]
    return {"ledger": {"slot_s": 1, "bookings": [{"job": "old", "resources": [{"gpu": 1}], "stays": stays} | fields]}}


@pytest.mark.parametrize(
    ("change", "path"),
    [
        (booked(job="a"), "ledger.bookings[0].job"),
        (booked(resources=[{"gpu": 0.5}]), "ledger.bookings[0].resources[0]"),
        (booked(resources=[{"cpu": "lots"}]), "ledger.bookings[0].resources[0].cpu"),
        (booked({"end": 10**6}), "ledger.bookings[0].stays[0].end"),
        (booked({"tasks": {"gone": [1]}}), "ledger.bookings[0].stays[0].tasks"),
        (booked({"tasks": {"n": [1, 1]}}), "ledger.bookings[0].stays[0].tasks"),
        (booked(stay_s=1), "ledger.bookings[0].stay_s"),
        ({"ledger": {"slot_s": 1, "prices": {"gpu": {"low": 2, "high": 1}}}}, "ledger.prices.gpu.low"),
        ({"ledger": {"slot_s": 2}}, "options.slot_s"),
        (booked() | {"options": {"objective": "utility"}}, "ledger"),
        ({"options": {"solver": "search", "slot_s": 1}}, "options.slot_s"),
        ({"jobs": [trainer("a", 1e6, due(1e7))]}, "options.slot_s"),
        ({"jobs": [trainer("a", 2, due(9), training={"bytes_per_step": 9})]}, "jobs[0].training.reserved_gbps"),
        ({"jobs": [trainer("a", 2, due(9), roles=[role(), role(name="more")])]}, "jobs[0].roles"),
    ],
)
def test_bad_input_is_named(change, path):
    with pytest.raises(InputError) as error:
        schedule(asking([node("n", uplink_gbps=1)], trainer("a", 2, due(9))) | change)
    assert error.value.path == path


@pytest.mark.parametrize(("change", "path"), [(booked(), "ledger"), ({"options": {"slot_s": 1}}, "options.slot_s")])
def test_solve_refuses_slots(change, path):
    with pytest.raises(InputError) as error:
        placement.solve(request([node("n")], job("a")) | change)
    assert error.value.path == path
