import itertools
import math
import random

import pytest
from msgspec.structs import replace

import placement
from placement.models.decoding import read
from placement.models.plans.checks import plan_faults
from placement.models.plans.cloud import EXAMPLE, CloudRequest
from placement.planning.cloud.program import solve_exactly
from placement.planning.cloud.relaxation import Relaxation
from placement.planning.cloud.shopping import shop
from placement.solvers.budget import Budget

PREPARE, TRAIN = EXAMPLE["tasks"]


def planned(request, **changes):
    return placement.plan("cloud", {**request, "options": {"time_limit_s": 60}, **changes})


def random_request(seed):
    dice = random.Random(seed)
    places = [{"cloud": cloud, "region": region} for cloud, region in ("ax", "ay", "bx")]
    offers = [
        {**dice.choice(places), "instance": f"i{at}", "gpu_model": model, "price_per_hour": dice.randint(4, 12)}
        | ({"spot_price_per_hour": dice.randint(1, 6)} if dice.random() < 0.4 else {})
        for at, model in enumerate("PQPQ")
    ]
    tasks = [
        {
            "name": f"t{at}",
            "after": [f"t{earlier}" for earlier in range(at) if dice.random() < 0.6],
            "output_bytes": dice.choice([0, 20, 100]) * 10**9,
            "spot": dice.random() < 0.4,
            "spot_overhead": 0.5,
            "runs": [{"gpu_model": model, "duration_s": 900 * dice.randint(1, 8)} for model in "PQ"],
            "input": {**dice.choice(places), "bytes": 50 * 10**9} if dice.random() < 0.3 else None,
        }
        for at in range(4)
    ]
    routes = [{"source": "b", "destination": "a/y", "price_per_gb": 0.01, "gbps": 0.2}]
    egress = {"between_clouds": {"price_per_gb": 0.09, "gbps": 0.5}, "routes": routes}
    return {"offers": offers, "tasks": tasks[::-1], "egress": egress}


def every_plan(request):
    """Its cost and time."""
    tasks = request["tasks"][::-1]

    def moved(here, there, size):
        ends = "".join(end["cloud"] + end["region"] for end in (here, there))
        price, gbps = (0.02, 10) if ends[0] == ends[2] else (0.01, 0.2) if ends == "bxay" else (0.09, 0.5)
        return (0, 0) if ends[:2] == ends[2:] else (size / 1e9 * price, size * 8 / 1e9 / gbps)

    def options(task):
        for offer, run in itertools.product(request["offers"], task["runs"]):
            if offer["gpu_model"] == run["gpu_model"]:
                yield offer, offer["price_per_hour"], run["duration_s"]
                if task["spot"] and "spot_price_per_hour" in offer:
                    yield offer, offer["spot_price_per_hour"], 1.5 * run["duration_s"]

    for chosen in itertools.product(*map(options, tasks)):
        cost, finish = 0, []
        for task, (offer, price, seconds) in zip(tasks, chosen, strict=True):
            feeds = [
                (chosen[at][0], tasks[at]["output_bytes"], finish[at]) for at in (int(n[1]) for n in task["after"])
            ]
            start = 0
            for there, size, ready in feeds + ([(task["input"], task["input"]["bytes"], 0)] if task["input"] else []):
                fee, delay = moved(there, offer, size)
                cost, start = cost + fee, max(start, ready + delay)
            cost += price * seconds / 3600
            finish.append(start + seconds)
        yield cost, max(finish)


@pytest.mark.parametrize("seed", range(25))
def test_it_equals_brute_force(seed):
    request = random_request(seed)
    plans = list(every_plan(request))
    (least_cost, its_time), least_time = min(plans), min(time for _, time in plans)
    deadline = (its_time + least_time) / 2
    in_time = min(cost for cost, time in plans if time <= deadline + 1e-6)
    for changes, best in (
        ({}, least_cost),
        ({"deadline_s": deadline}, in_time),
        ({"objective": "time"}, least_time),
        ({"deadline_s": least_time - 1}, least_time),
    ):
        plan = planned(request, **changes)
        assert (plan.value, plan.status) == (pytest.approx(best), "optimal")
    assert [miss.achieved for miss in plan.missed] == [pytest.approx(least_time)]
    assert plan.cost == pytest.approx(min(cost for cost, time in plans if time <= least_time + 1e-6))

    # The search alone solves most of these, so the two proofs are held to brute force directly.
    market = shop(read(request, CloudRequest)).market
    relaxation = Relaxation(market, deadline, in_time)
    for _ in range(20):
        relaxation.step(0.01)
    assert relaxation.look_ahead()[0] <= in_time + 1e-9
    found, bound = solve_exactly(market, deadline, Budget(math.inf), quickest=False)
    assert (found.cost, bound) == pytest.approx((in_time, in_time))
    assert relaxation.least_costs()[range(4), found.site, found.option].max() <= in_time + 1e-9


@pytest.mark.parametrize(
    ("deadline_s", "instance", "spot", "cost", "time_s"),
    [
        (None, "t4", False, 1 + 16, 3600 + 28800),
        # Moving 100 GB costs 9 and takes 80 s. On spot machines the run takes 2.5 hours at 4.
        (15000, "h100", True, 1 + 9 + 10, 3600 + 80 + 9000),
        (10880, "h100", False, 1 + 9 + 20, 3600 + 80 + 7200),
    ],
)
def test_a_deadline_buys_speed(deadline_s, instance, spot, cost, time_s):
    plan = planned(EXAMPLE, deadline_s=deadline_s)
    assert (plan.tasks[1].instance, plan.tasks[1].spot, plan.target_met) == (instance, spot, True)
    assert (plan.cost, plan.time_s) == pytest.approx((cost, time_s))


def test_alternatives_that_miss_the_deadline_are_not_valid():
    # Only cloud a has CPUs, and its T4 is also the cheapest offer for `train` once spot machines are ruled out.
    plan = planned(EXAMPLE, tasks=[PREPARE, {**TRAIN, "spot": False}])
    assert [(each.value, each.valid, each.note) for each in plan.alternatives] == [(17, False, "takes 32,400 s")] * 2


def test_a_cloud_whose_regions_each_lack_some_task_is_still_an_alternative():
    cpu, t4, h100 = EXAMPLE["offers"]
    plan = planned(EXAMPLE, offers=[cpu, {**t4, "region": "far"}, h100], deadline_s=None)
    assert (plan.cost, plan.alternatives[0].value) == (1 + 2 + 16, 1 + 2 + 16)


def test_its_jobs_go_to_their_regions():
    nodes = [
        {"name": cloud, "resources": {"gpu": 1, "cpu": 16}, "gpu_model": "H100"}
        | {"labels": {"cloud": cloud, "region": "default"}}
        for cloud in "ba"
    ]
    answer = placement.solve({"cluster": {"nodes": nodes}, "jobs": planned(EXAMPLE).jobs})
    assert {each.job: each.tasks[0].node for each in answer.allocations} == {"prepare": "a", "train": "b"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tasks": [{**PREPARE, "after": ["train"]}, TRAIN]}, "cycle: 'prepare' -> 'train' -> 'prepare'"),
        ({"tasks": [PREPARE, {"name": "train"}]}, r"tasks\[1\].runs: 'train' has no profile"),
        ({"tasks": [{**PREPARE, "runs": [{"gpu_model": "H10", "duration_s": 1}]}]}, "suits 'prepare'.*Write 'h100'"),
        ({"tasks": [{**PREPARE, "output_bytes": "lots"}]}, r"tasks\[0\].output_bytes: 'lots' is not a quantity"),
        ({"offers": [{"cloud": "a", "instance": "x", "cpus": 16, "spot_price_per_hour": 1}]}, "`spot: true`"),
        ({"offers": [{"cloud": "a", "instance": "x"}]}, r"offers\[0\]: 'x' has no price"),
        ({"offers": []}, "offers: there are none"),
        ({"catalogue": "aws/vms.csv"}, "catalogue"),
    ],
)
def test_errors_name_their_cause(changes, message):
    with pytest.raises(placement.InputError, match=message):
        planned(EXAMPLE, **changes)


def test_a_route_that_matches_nothing_is_pointed_out():
    plan = planned(EXAMPLE, egress={"routes": [{"source": "a/defualt", "price_per_gb": 0}]})
    assert "Write 'a/default'" in plan.warnings[0]


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"deadline_s": 12000}, "deadline is missed"),
        ({"tasks": [PREPARE, {**TRAIN, "spot": False}]}, "not open to it"),
        ({"tasks": [{**PREPARE, "runs": [{"cpus": 17, "duration_s": 3600}]}, TRAIN]}, "does not suit"),
        ({"egress": {"between_clouds": {"price_per_gb": 0.1}}}, "the cost of train"),
        ({"egress": {"between_clouds": {"price_per_gb": 0.09, "gbps": 5}}}, "the start of train"),
    ],
)
def test_the_check_refuses_a_plan_for_another_request(changes, fault):
    plan = replace(planned(EXAMPLE), alternatives=[])
    assert fault in " ".join(plan_faults(read({**EXAMPLE, **changes}, CloudRequest), plan))
