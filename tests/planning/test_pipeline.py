"""Hand-worked pipelines, and exhaustive enumeration of small random ones."""

import itertools
import math
import os
import random

import pytest
from msgspec.structs import replace

import placement
from placement.models.decoding import read
from placement.models.plans.checks import plan_faults
from placement.models.plans.pipeline import EXAMPLE, PipelineRequest
from placement.planning.pipeline import paths

SEEDS = int(os.getenv("FUZZ_EXAMPLES", 60))
FEEDING = {
    "pools": [{"name": "host", "cores": 8}, {"name": "pcie", "gbps": 80}],
    "feeders": [
        {"name": "sample", "pool": "host", "core_s": 0.6},
        {"name": "cache", "pool": "host", "core_s": 0.1, "fixed_s": 0.05},
        {"name": "copy", "pool": "pcie", "sent_bytes": "500M"},
    ],
}


def pipeline(request, **changes):
    return placement.plan("pipeline", {**request, **changes, "options": {"time_limit_s": 60}})


def misses(plan):
    return {miss.target: miss.achieved for miss in plan.missed}


def test_merging_batches_after_an_exit_saves_gpus():
    # 100 × 0.02 replicas, then 25 × 0.08. Filling a batch after the exit takes 1/25 s in place of 1/100.
    plan = pipeline(EXAMPLE)
    assert [(stage.layers, stage.replicas) for stage in plan.stages] == [(["early"], 2), (["late"], 2)]
    assert (plan.value, plan.bound, plan.latency_s) == (4, 4, pytest.approx(0.1 + 0.03))
    assert plan.alternatives[0].value == 10
    cluster = {"nodes": [{"name": "n", "resources": {"gpu": 4}, "gpu_model": "A100"}]}
    assert not placement.solve({"cluster": cluster, "jobs": plan.jobs}).unplaced


def test_a_tight_latency_limit_forbids_the_merge():
    assert pipeline(EXAMPLE, max_latency_s=0.11).value == 10


def test_a_thinned_batch_may_be_quicker():
    # 100 × (0.02 + 0.08 × (0.5 + 0.5 × 0.25))
    assert pipeline(EXAMPLE, fixed_share=0.5).alternatives[0].value == 7


def test_impossible_targets_get_the_nearest():
    assert misses(pipeline(EXAMPLE, max_latency_s=0.05)) == pytest.approx({"max_latency_s": 0.1})
    assert misses(pipeline(EXAMPLE, gpus=[{"model": "A100", "count": 2}])) == pytest.approx({"rate_per_s": 50})
    layers = [{**layer, "memory": "50G"} for layer in EXAMPLE["layers"]]
    plan = pipeline(EXAMPLE, layers=layers, gpus=[{"model": "A100", "memory": "40G"}])
    assert (misses(plan), plan.target_met) == ({"gpus[0].memory": 50e9}, False)


def test_a_miss_that_there_was_no_time_to_prove_is_not_called_optimal():
    request = {**EXAMPLE, "gpus": [{"model": "A100", "count": 2}], "options": {"time_limit_s": 0}}
    plan = placement.plan("pipeline", request)
    assert (plan.gap, plan.status, len(plan.warnings)) == (0, "feasible", 1)


def test_a_deep_model_fits_its_gpus_even_with_no_time():
    layers = [{"name": f"l{n}", "time_s": 0.001, "memory": 1} for n in range(300)]
    request = {"layers": layers, "gpus": [{"model": "T4", "memory": 3}], "rate_per_s": 1}
    plan = placement.plan("pipeline", {**request, "options": {"time_limit_s": 0}})
    assert (plan.value, plan.target_met) == (100, True)


def test_feeders_share_their_pools_so_that_none_stalls():
    # 0.6 / 6 = 0.05 + 0.1 / 2, where even shares take 0.6 / 4. 4 Gb in 0.1 s needs 40 Gb/s.
    plan = pipeline(FEEDING)
    assert [each.cores or each.gbps for each in plan.feeders] == pytest.approx([6, 2, 40])
    assert (plan.value, plan.alternatives[0].value, plan.status) == (pytest.approx(0.1), 0.15, "optimal")
    assert plan.jobs[0].roles[0].resources == {"cpu": 8}


def test_no_more_gpus_are_asked_for_than_the_feeders_can_feed():
    plan = pipeline({**EXAMPLE, **FEEDING})
    assert (misses(plan), plan.value) == (pytest.approx({"rate_per_s": 10}), 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layers": [{"name": "a", "after": ["b"]}, {"name": "b"}]}, "cycle: 'a' -> 'b' -> 'a'"),
        ({"layers": [{"name": "a", "time_s": {"T4": 1}}]}, "'a' has no profile for 'A100'"),
        ({"layers": [{"name": "a", "exit_share": 0.5}, {"name": "b", "after": []}]}, "exit at 'a' lies beside 'b'"),
        ({"objective": "cost"}, "'A100' has no price"),
        ({"gpus": []}, "there is no GPU"),
        ({"rate_per_s": None}, "no rate to meet"),
        ({**FEEDING, "feeders": [{"name": "f", "pool": "pcie", "core_s": 1}]}, "'f' has no profile for the pool"),
        ({**FEEDING, "pools": [{"name": "host", "cores": 1}]}, "Use at least 2"),
    ],
)
def test_errors_name_their_cause(change, message):
    with pytest.raises(placement.InputError, match=message):
        pipeline(EXAMPLE, **change)


def test_the_check_refuses_too_few_replicas_and_too_many_gpus():
    request, plan = read(EXAMPLE, PipelineRequest), pipeline(EXAMPLE)
    starved = replace(plan, stages=[plan.stages[0], replace(plan.stages[1], replicas=1)])
    assert "cannot keep up" in next(plan_faults(request, starved))
    assert "than there are" in next(plan_faults(replace(request, gpus=[replace(request.gpus[0], count=3)]), plan))


def random_request(seed):
    dice = random.Random(seed)

    def sometimes(**fields):
        return {name: value for name, value in fields.items() if dice.random() < 0.6}

    gpus = [
        {"model": f"g{n}", "cost_per_hour": dice.choice([round(dice.uniform(0.5, 2), 1), dice.uniform(0.5, 2)]) + n}
        | sometimes(memory=dice.randint(8, 25), count=dice.randint(1, 7))
        for n in range(dice.randint(1, 3))
    ]
    exits, layers = dice.random() < 0.6, []
    for n in range(dice.randint(2, 6)):
        times = {kind["model"]: dice.uniform(0.05, 1) / (1 + rank) for rank, kind in enumerate(gpus)}
        layer = {"name": f"l{n}", "time_s": times, "output_bytes": dice.randint(0, 500), "memory": dice.randint(1, 10)}
        after = [f"l{other}" for other in dice.sample(range(n), min(n, 2))]
        layers.append(layer | (sometimes(exit_share=dice.uniform(0, 0.7)) if exits else {"after": after}))
    return {
        "layers": layers,
        "gpus": gpus,
        "rate_per_s": dice.uniform(1, 8),
        "objective": dice.choice(["gpus", "cost"]),
        **sometimes(max_latency_s=dice.uniform(0.8, 3), gbps=dice.uniform(1e-5, 1e-4), fixed_share=dice.random()),
    }


def every_pipeline(request):
    """Each as its stages' (GPU, memory, load), its latency without merges, and its last stage's share."""
    layers, fixed = request["layers"], request.get("fixed_share", 1)
    left = list(itertools.accumulate(layers, lambda share, each: share * (1 - each.get("exit_share", 0)), initial=1))

    def crossing_s(cut):
        read_later = {name for n in range(cut, len(layers)) for name in layers[n].get("after", [f"l{n - 1}"])}
        sent = sum(layer["output_bytes"] for layer in layers[:cut] if layer["name"] in read_later)
        return sent * 8e-9 / request.get("gbps", math.inf)

    def rest(start):
        for end, gpu in itertools.product(range(start + 1, len(layers) + 1), request["gpus"]):
            times = [
                layers[n]["time_s"][gpu["model"]] * (fixed + (1 - fixed) * left[n] / left[start])
                for n in range(start, end)
            ]
            load = max(left[start] * sum(times), left[start] * crossing_s(start), left[end] * crossing_s(end))
            stage = gpu, sum(layer["memory"] for layer in layers[start:end]), load
            for stages, delay, last in rest(end) if end < len(layers) else [([], 0, left[start])]:
                yield [stage, *stages], crossing_s(start) + sum(times) + delay, last

    return list(rest(0))


def replicas(load, rate):
    return max(1, math.ceil(load * rate - 1e-7))


def in_stock(stages, rate):
    used = [sum(replicas(load, rate) for other, _, load in stages if other is gpu) for gpu, _, _ in stages]
    return all(count <= gpu.get("count", math.inf) for count, (gpu, _, _) in zip(used, stages, strict=True))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_it_equals_brute_force(seed, monkeypatch):
    # With few likely cuts the exact search has to find the answer, as it does in a deep model.
    monkeypatch.setattr(paths, "_FIRST_CUTS", [40, 1][seed % 2])
    request = random_request(seed)
    plan = pipeline(request)

    def overfill(stages):
        return max(1, *(memory / gpu.get("memory", math.inf) for gpu, memory, _ in stages))

    options = [each for each in every_pipeline(request) if in_stock(each[0], 0)]
    least = min(overfill(stages) for stages, _, _ in options)
    assert max([1, *(miss.achieved / miss.asked for miss in plan.missed if "memory" in miss.target)]) == least
    options = [each for each in options if overfill(each[0]) <= least]

    rate = plan.rate_per_s
    if rate < request["rate_per_s"]:
        assert not any(in_stock(stages, rate * 1.0001) for stages, _, _ in options)
    timed = [(stages, delay + (1 / last - 1) / rate) for stages, delay, last in options if in_stock(stages, rate)]
    limit = max(request.get("max_latency_s", math.inf), min(latency for _, latency in timed))
    assert misses(plan).get("max_latency_s", request.get("max_latency_s", math.inf)) == pytest.approx(limit)

    priced = request["objective"] == "cost"
    costs = [
        sum(replicas(load, rate) * (gpu["cost_per_hour"] if priced else 1) for gpu, _, load in stages)
        for stages, latency in timed
        if latency <= limit * (1 + 1e-9)
    ]
    assert (plan.value, plan.bound) == pytest.approx((min(costs), min(costs)))


@pytest.mark.parametrize("seed", range(SEEDS // 6))
def test_the_shares_of_cores_equal_brute_force(seed):
    dice = random.Random(seed)
    cores, works = dice.randint(3, 12), [(dice.uniform(0.1, 2), dice.uniform(0, 0.3)) for _ in range(3)]
    feeders = [
        {"name": f"f{n}", "pool": "p", "core_s": work, "fixed_s": fixed} for n, (work, fixed) in enumerate(works)
    ]
    cycles = [
        max(fixed + work / share for (work, fixed), share in zip(works, shares, strict=True))
        for shares in itertools.product(range(1, cores), repeat=3)
        if sum(shares) <= cores
    ]
    assert pipeline({"pools": [{"name": "p", "cores": cores}], "feeders": feeders}).value == pytest.approx(min(cycles))
