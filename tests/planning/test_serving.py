import itertools
import math
import random
from fractions import Fraction

import pytest
from msgspec.structs import replace

import placement
from placement.models.decoding import read
from placement.models.plans.checks import plan_faults
from placement.models.plans.serving import EXAMPLE, ServingRequest
from placement.planning.serving.bounds import Bounds
from placement.planning.serving.demand import demand_of
from placement.planning.serving.program import regroup
from placement.solvers.budget import Budget


def planned(request, **changes):
    return placement.plan("serving", {**request, "options": {"time_limit_s": 60}, **changes})


def random_request(seed):
    dice = random.Random(seed)
    models = [
        {
            "name": f"m{at}",
            "memory": dice.randint(1, 14),
            "rps": dice.randint(4, 12),
            "parallel": [{"gpus": 2, "rps": dice.randint(6, 22)}],
            "affinity": dice.choice("aaab"),
        }
        for at in range(dice.randint(2, 4))
    ]
    for model in models:
        if model["memory"] <= 10 and dice.random() < 0.4:
            del model["parallel"]
    streams = [
        {"name": f"s{at}", "model": dice.choice(models)["name"], "rps": dice.randint(1, 9)}
        for at in range(dice.randint(2, 5))
    ]
    sizes = {"gpus": dice.randint(3, 12), "gpu_memory": 10, "max_group_gpus": dice.randint(4, 8)}
    return {**sizes, "models": models, "streams": streams}


def every_plan(request):
    """The GPUs and tolerance of every valid plan that no other beats in both."""
    models = {model["name"]: model for model in request["models"]}

    def groups_of(streams):
        held = [models[name] for name in {stream["model"] for stream in streams}]
        for width in 1, 2:
            speeds = {m["name"]: m["rps"] if width == 1 else m.get("parallel", [{"rps": 0}])[0]["rps"] for m in held}
            if all(speeds.values()) and sum(m["memory"] for m in held) <= 10 * width:
                loads = [Fraction(stream["rps"], speeds[stream["model"]]) for stream in streams]
                if len({model["affinity"] for model in held}) == 1:
                    for replicas in range(math.ceil(sum(loads)), request["max_group_gpus"] // width + 1):
                        yield replicas * width, replicas / max(loads)

    def plans_of(streams):
        if not streams:
            return {0: math.inf}
        best = {}
        for joins in itertools.product([True, False], repeat=len(streams) - 1):
            rest = plans_of([stream for stream, join in zip(streams[1:], joins, strict=True) if not join])
            for gpus, tolerance in groups_of([streams[0], *itertools.compress(streams[1:], joins)]):
                for more, other in rest.items():
                    best[gpus + more] = max(best.get(gpus + more, 0), min(tolerance, other))
        return best

    return plans_of(request["streams"])


@pytest.mark.parametrize("seed", range(40))
def test_it_equals_brute_force(seed):
    request = random_request(seed)
    plans = every_plan(request)
    within = [tolerance for gpus, tolerance in plans.items() if gpus <= request["gpus"]]
    plan = planned(request)
    assert plan.status == "optimal"
    assert plan.value == pytest.approx(float(max(within)) if within else min(plans))
    assert plan.target_met == bool(within)

    enough = [gpus for gpus, tolerance in plans.items() if tolerance >= 3]
    plan = planned(request, burst_tolerance=3)
    assert plan.target_met == (min(enough, default=math.inf) <= request["gpus"])
    if plan.target_met:
        assert (plan.value, plan.status) == (min(enough), "optimal")
    elif within:
        assert plan.missed[0].achieved == pytest.approx(float(max(within)))

    # The search alone solves most of these, so the two proofs are held to brute force directly.
    demand = demand_of(read(request, ServingRequest))
    assert all(Bounds(demand).gpus(float(tolerance)) <= gpus for gpus, tolerance in plans.items())
    if enough:
        groups, least = regroup(demand, 3, 100, Budget(math.inf))
        assert demand.gpus(groups, 3) == least == min(enough)


def test_small_models_share_gpus_beside_a_large_one():
    # chat keeps 0.6 of a two-GPU replica busy, embed 5/9 of a GPU and rank 1/2. Two replicas of chat give 3.33, and
    # the other two GPUs give 2 / (5/9) = 3.6 if they are shared, or 1.8 if not.
    plan = planned(EXAMPLE)
    assert [(group.models, group.gpus_per_replica, group.replicas) for group in plan.groups] == [
        (["chat"], 2, 2),
        (["embed", "rank"], 1, 2),
    ]
    assert (plan.value, plan.alternatives[0].value) == pytest.approx((10 / 3, 1.8))
    cluster = {"nodes": [{"name": "n[1-2]", "resources": {"gpu": 3}}]}
    assert not placement.solve({"cluster": cluster, "jobs": plan.jobs}).unplaced


def test_a_stream_past_the_group_limit_gets_the_nearest_limit():
    plan = planned(EXAMPLE, max_group_gpus=1)
    assert [(miss.target, miss.asked, miss.achieved) for miss in plan.missed] == [("max_group_gpus", 1, 2)]


def test_a_replica_wider_than_a_node_is_several_tasks():
    role = planned(EXAMPLE, gpus_per_node=1).jobs[0].roles[0]
    assert (role.count, role.resources) == (4, {"gpu": 1})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"streams": [{"model": "chit", "rps": 1}]}, r"streams\[0\].model: there is no profile of the model 'chit'"),
        ({"gpu_memory": "40G"}, r"models\[0\].parallel: 'chat' needs 4 GPUs of 40G, and has no profile"),
        ({"models": [{"name": "chat", "memory": 1}]}, r"models\[0\].rps: 'chat' has no profile"),
        ({"models": [{"name": "chat", "memory": "big"}]}, r"models\[0\].memory: 'big' is not a quantity"),
        ({"streams": [{"model": "chat", "rps": 1}] * 2}, r"streams\[1\].name"),
        ({"streams": [{"model": "chat", "rps": 1e9}]}, "GPUs for the mean rates are more than the limit"),
    ],
)
def test_errors_name_their_cause(changes, message):
    with pytest.raises(placement.InputError, match=message):
        planned(EXAMPLE, **changes)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"gpu_memory": "60G"}, "do not fit"),
        ({"gpus": 5}, "gpus is missed"),
        ({"max_group_gpus": 3}, "max_group_gpus is missed"),
        ({"burst_tolerance": 4}, "burst_tolerance is missed"),
        ({"streams": [{**stream, "rps": 2 * stream["rps"]} for stream in EXAMPLE["streams"]]}, "mean rates"),
        ({"models": [{**model, "affinity": model["name"]} for model in EXAMPLE["models"]]}, "affinity"),
    ],
)
def test_the_check_refuses_a_plan_for_another_request(changes, fault):
    assert fault in " ".join(plan_faults(read({**EXAMPLE, **changes}, ServingRequest), planned(EXAMPLE)))


def test_the_check_misses_a_stream():
    plan = planned(EXAMPLE)
    assert "exactly one" in next(plan_faults(read(EXAMPLE, ServingRequest), replace(plan, groups=plan.groups[1:])))
