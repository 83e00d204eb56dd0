"""Hand-worked splits, and exhaustive enumeration of small random ones."""

import itertools
import os
import random

import pytest
from msgspec.structs import replace

import placement
from placement.models.decoding import read
from placement.models.plans.checks import plan_faults
from placement.models.plans.checks.split import _misplaced, _trained, _uses
from placement.models.plans.split import EXAMPLE, SplitRequest
from placement.planning.split import closure

SEEDS = int(os.getenv("FUZZ_EXAMPLES", 60))
LINK = {"gbps": 8e-6}
"""A thousand bytes a second."""


def split(request, **changes):
    return placement.plan("split", {**request, **changes, "options": {"time_limit_s": 60}})


def layers_of(plan):
    return [part.layers for part in plan.parts]


def test_the_cut_lies_where_the_data_has_shrunk():
    # 0.03 s on the phone, 40 kB at 20 Mb/s, and 0.2 s / 20 in the cloud.
    plan = split(EXAMPLE)
    assert (plan.value, plan.status) == (pytest.approx(0.03 + 0.016 + 0.01), "optimal")
    assert layers_of(plan) == [["image", "features"], ["classifier"]]
    others = {other.name: other.value for other in plan.alternatives}
    assert others == pytest.approx({"all on phone": 0.23, "all on cloud": 0.2515, "even split": 0.2515})
    cluster = {"nodes": [{"name": "n", "resources": {"gpu": 1}}]}
    assert not placement.solve({"cluster": cluster, "jobs": plan.jobs}).unplaced


def test_energy_counts_only_the_tiers_that_state_power():
    # Sending the image takes 0.24 s at 0.1 W, which is less than 0.03 s at 4 W.
    tiers = [{**EXAMPLE["tiers"][0], "power_w": 4, "send_power_w": 0.1}, EXAMPLE["tiers"][1]]
    assert split(EXAMPLE, objective="energy", tiers=tiers).value == pytest.approx(0.024)


def test_a_cut_need_not_follow_the_listed_order_and_an_output_crosses_once():
    layers = [
        {"name": "small", "output_bytes": 1000},
        {"name": "heavy1", "after": ["small"], "time_s": 100},
        {"name": "heavy2", "after": ["small"], "time_s": 100},
        {"name": "large", "after": [], "output_bytes": 10**6},
        {"name": "light", "time_s": 1},
    ]
    plan = split({"tiers": [{"name": "a", **LINK}, {"name": "b", "speed": 100}], "layers": layers})
    assert (plan.value, layers_of(plan)[1]) == (pytest.approx(1 + 1 + 2), ["heavy1", "heavy2"])


def test_jobs_that_share_a_tier_cannot_all_have_their_best_cut():
    # Alone, each would shrink its data on storage, in 0.6 s. Storage has time for only one a second.
    layers = [{"name": "data", "output_bytes": 900}, {"name": "frozen", "time_s": 0.6, "output_bytes": 10}]
    request = {
        "tiers": [{"name": "storage", **LINK}, {"name": "compute", "devices": 4}],
        "layers": [*layers, {"name": "head", "time_s": 0.1, "backward_s": 0.2}],
        "trains_from": "head",
        "rate_per_s": 1,
        "workloads": [{"name": "a"}, {"name": "b"}],
    }
    assert sorted(each.latency_s for each in split(request).workloads) == pytest.approx([0.91, 1.8])
    (miss,) = split(request, rate_per_s=2).missed
    assert (miss.target, miss.asked, miss.achieved) == ("rate_per_s", 2, pytest.approx(1 / 0.91))


def test_each_table_is_cached_pushed_down_or_pulled():
    def table(name, size, kept):
        scan = {"name": f"scan-{name}", "time_s": 0.1, "output_bytes": kept}
        return [{"name": name, "after": [], "output_bytes": size, "cacheable": True}, scan]

    layers = [*table("hot", 5000, 5000), *table("selective", 5000, 10), *table("tiny", 100, 90)]
    layers.append({"name": "join", "after": ["scan-hot", "scan-selective", "scan-tiny"], "time_s": 0, "tier": "db"})
    plan = split({"tiers": [{"name": "s3", "speed": 0.5, **LINK}, {"name": "db", "memory": 5000}], "layers": layers})
    assert (plan.parts[1].cached, plan.parts[0].layers) == (["hot"], ["selective", "scan-selective", "tiny"])
    assert plan.value == pytest.approx(0.1 + (0.2 + 0.01) + (0.1 + 0.1))
    assert [other.name for other in plan.alternatives if not other.valid] == ["all cached"]


@pytest.mark.parametrize(("hidden", "sent"), [(16, 4 * 16), (256, 600)])
def test_partial_activations_move_in_place_of_features_while_they_are_smaller(hidden, sent):
    layers = [
        {"name": "features", "output_bytes": 600},
        {"name": "first", "time_s": 0.01, "output_bytes": hidden, "partial": True},
        {"name": "rest", "time_s": 0.01},
    ]
    plan = split({"tiers": [{"name": "shards", "devices": 4, **LINK}, {"name": "trainer"}], "layers": layers})
    assert plan.parts[0].sent_bytes == sent


def test_an_impossible_latency_gets_the_nearest():
    plan = split(EXAMPLE, objective="throughput", max_latency_s=0.01)
    assert not plan.target_met
    assert [(miss.target, miss.achieved) for miss in plan.missed] == [("max_latency_s", pytest.approx(0.056))]


def test_a_huge_time_that_bars_a_tier_does_not_upset_small_limits():
    layers = [{"name": f"l{n}", "time_s": {"phone": 1e9 / n, "cloud": 1e-6 * n}} for n in range(1, 8)]
    plan = split(EXAMPLE, layers=[{"name": "input"}, *layers], max_latency_s=1e-6, rate_per_s=1e6)
    assert (plan.value, len(plan.missed)) == (pytest.approx(28e-6), 2)


def test_no_time_still_gets_a_checked_plan():
    assert placement.plan("split", {**EXAMPLE, "options": {"time_limit_s": 0}}).value == pytest.approx(0.056)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"after": ["classifier"]}, "cycle: 'features' -> 'classifier' -> 'features'"),
        ({"time_s": None}, r"layers\[1\].time_s: the layer 'features' has no profile for 'phone'"),
        ({"time_s": {"phone": 1}}, "'features' has no profile for 'cloud'"),
        ({"tier": "clod"}, "Write 'cloud'"),
        ({"cacheable": True}, "'features' is not an input"),
        ({"memory": "3 apples"}, r"layers\[1\].memory"),
    ],
)
def test_errors_name_the_layer(change, message):
    image, features, classifier = EXAMPLE["layers"]
    with pytest.raises(placement.InputError, match=message):
        split(EXAMPLE, layers=[image, {**features, **change}, classifier])


def test_a_tiers_resources_must_be_ones_that_solve_takes():
    with pytest.raises(placement.InputError, match=r"tiers\[1\].resources.gpu"):
        split(EXAMPLE, tiers=[EXAMPLE["tiers"][0], {"name": "cloud", "resources": {"gpu": 1.5}}])


def test_the_check_refuses_a_backward_edge_and_a_hidden_miss():
    request, plan = read(EXAMPLE, SplitRequest), split(EXAMPLE)
    phone, cloud = plan.parts
    swapped = [replace(phone, layers=["image", "classifier"]), replace(cloud, layers=["features"])]
    assert "before its input" in next(plan_faults(request, replace(plan, parts=swapped)))
    assert "does not report" in next(plan_faults(replace(request, max_latency_s=0.01), plan))


def random_request(seed):
    dice = random.Random(seed)
    tier_count, jobs = dice.choice([(2, 1), (2, 1), (3, 1), (2, 2), (3, 2)])

    def graph():
        layers = []
        for n in range(dice.randint(3, {2: 9, 3: 6, 4: 5, 6: 4}[tier_count * jobs])):
            after = dice.sample([each["name"] for each in layers], min(n, dice.choice([0, 1, 1, 1, 2, 2, 3])))
            sizes = {"output_bytes": dice.randint(0, 900), "memory": dice.randint(0, 300)}
            flag = "partial" if after else "cacheable"
            layers.append(
                {"name": f"l{n}", "after": after, "time_s": dice.random(), **sizes, flag: dice.random() < 0.2}
            )
        dice.shuffle(layers)
        return layers

    def sometimes(**fields):
        return {name: value for name, value in fields.items() if dice.random() < 0.5}

    tiers = [
        {"name": f"t{n}", "speed": dice.uniform(0.5, 2 + 3 * n), "devices": dice.randint(1, 2)}
        | {"power_w": dice.uniform(0.1, 3), "send_power_w": dice.random(), **sometimes(memory=dice.randint(200, 1200))}
        | ({"gbps": dice.uniform(4e-6, 4e-5)} if n < tier_count - 1 else {})
        for n in range(tier_count)
    ]
    rated = dice.random() < 0.5
    workloads = [
        {"name": f"w{n}", "layers": graph(), **sometimes(max_latency_s=dice.uniform(1, 4))}
        | ({"rate_per_s": dice.uniform(0.1, 1)} if rated else {})
        for n in range(jobs)
    ]
    objective = dice.choice(["latency", "throughput", "energy"])
    return {"tiers": tiers, "workloads": workloads, "objective": objective}


def outcomes(request):
    """For every valid assignment: each target's ratio to its limit, and the objective as something to minimise."""
    tiers, workloads = request.tiers, request.filled_workloads()
    options = []
    for workload in workloads:
        names, trained = [layer.name for layer in workload.layers], _trained(workload)
        every = (dict(zip(names, at, strict=True)) for at in itertools.product(range(len(tiers)), repeat=len(names)))
        valid = (at for at in every if not any(_misplaced(tiers, workload, at, trained)))
        options.append([_uses(tiers, workload, at, trained) for at in valid])
    rates = [each.rate_per_s or 1 for each in workloads]
    for chosen in itertools.product(*options):
        ratios, loads, latency, energy = {}, [], [0] * len(rates), [0] * len(rates)
        for n, tier in enumerate(tiers):
            uses = [own[n] for own in chosen]
            sends = [use.sent_bytes * 8e-9 / (tier.gbps or 1) for use in uses]
            loads.append(sum(rate * use.work_s / tier.devices for rate, use in zip(rates, uses, strict=True)))
            loads.append(sum(rate * send for rate, send in zip(rates, sends, strict=True)))
            for job, (use, send) in enumerate(zip(uses, sends, strict=True)):
                latency[job] += use.compute_s + send
                energy[job] += use.work_s * tier.power_w + send * tier.send_power_w
            if tier.memory:
                ratios[f"tiers[{n}].memory"] = sum(use.memory for use in uses) / tier.memory
        for job, workload in enumerate(workloads):
            if workload.rate_per_s:
                ratios[f"workloads[{job}].rate_per_s"] = max(loads)
            if workload.max_latency_s:
                ratios[f"workloads[{job}].max_latency_s"] = latency[job] / workload.max_latency_s
        each = latency if request.objective == "latency" else energy
        mean = sum(rate * figure for rate, figure in zip(rates, each, strict=True)) / sum(rates)
        yield ratios, -sum(rates) / max(loads) if request.objective == "throughput" else mean


@pytest.mark.parametrize("seed", range(SEEDS))
def test_it_equals_brute_force(seed, monkeypatch):
    # Each way to the answer must be exact alone: halving, and CP-SAT with nothing ruled out before it.
    monkeypatch.setattr(closure, "_FEW", [150, 0, 150][seed % 3])
    monkeypatch.setattr(closure, "_MOST_PROBED", [3000, 3000, -1][seed % 3])
    request = random_request(seed)
    plan, left = split(request), list(outcomes(read(request, SplitRequest)))
    allowed = {miss.target: max(miss.achieved / miss.asked, miss.asked / miss.achieved) for miss in plan.missed}
    for field in "memory", "rate_per_s", "max_latency_s":
        paths = [path for path in left[0][0] if path.endswith(field)]
        nearest = min(max([1, *map(ratios.get, paths)]) for ratios, _ in left)
        assert max([1, *(allowed.get(path, 1) for path in paths)]) == pytest.approx(nearest, rel=1e-4)
        left = [each for each in left if all(each[0][path] <= allowed.get(path, 1) + 1e-8 for path in paths)]
    best = min(value for _, value in left)
    assert (plan.value, plan.status) == (pytest.approx(abs(best), rel=1e-4), "optimal")
    assert (plan.bound if plan.sense == "min" else -plan.bound) <= best + 1e-9
