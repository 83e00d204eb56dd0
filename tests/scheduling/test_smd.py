"""SMD and its exact form, against enumeration of the paper's own formulas."""

import math
from itertools import product
from random import Random

import numpy as np
import pytest

from placement.models import Request, UnsupportedError
from placement.models.decoding import read
from placement.models.timed import resolve_timed
from placement.scheduling import schedule
from placement.scheduling.methods.smd import admit, exact_smd
from placement.scheduling.methods.smd.admission import Bids, best_choice, seeded_choice
from placement.scheduling.methods.smd.applicants import Pool
from placement.scheduling.methods.smd.ratios import relaxed_counts
from placement.scheduling.plan import Plan
from placement.solvers.budget import Budget
from tests.support.builders import job, request, role

RESOURCES = "gpu", "cpu"


def random_job(random, name, most):
    pick = random.choice
    roles = [
        {"name": "worker", "count": pick([1, 1, 2]), "resources": {"gpu": pick([1, 2]), "cpu": pick([1, 2, 3])}},
        {"name": "ps", "count": 1, "resources": {"gpu": 0, "cpu": pick([1, 2, 3])}},
    ]
    training = {
        "pattern": "parameter_server",
        "compute_s": random.uniform(1, 9),
        "bytes_per_step": pick([0, 1e8, 5e8, 2e9]),
        "reserved_gbps": 8,
        "overlap": pick([0, 0.4]),
        "overhead_s": pick([0, 0.5]),
        "worker_overhead_s": pick([0, 0.02, 0.3]),
        "server_overhead_s": pick([0, 0.02, 0.3]),
    } | pick([{"fixed_batch": True}, {"sending_share": 0.5}])
    utility = {"curve": "sigmoid", "value": random.uniform(1, 9), "target": random.uniform(20, 70), "steepness": 0.1}
    return job(
        name,
        *(each | {"max_count": most} for each in random.sample(roles, 2)),
        steps=10,
        training=training,
        utility=utility,
        max_resources={"gpu": random.randint(4, 2 * most), "cpu": random.randint(6, 4 * most)},
    )


def pooled(seed, jobs=3, most=3, **options):
    random = Random(seed)
    nodes = [{"name": "pool", "resources": {"gpu": random.randint(6, 4 * most), "cpu": random.randint(12, 8 * most)}}]
    listed = [random_job(random, f"j{number}", most) for number in range(jobs)]
    return request(nodes, *listed, options={"objective": "utility", "time_limit_s": 60} | options)


def planned(data):
    return Plan(resolve_timed(read(data, Request)))


def time_s(listed, w, p):
    t, written = listed["training"], next(each["count"] for each in listed["roles"] if each["name"] == "worker")
    rest_s = t["overhead_s"] + t["worker_overhead_s"] * w + t["server_overhead_s"] * p
    rest_s += 2 * (1 - t["overlap"]) * t.get("sending_share", 1) * t["bytes_per_step"] * w / (p * 1e9)
    if t.get("fixed_batch"):
        return listed["steps"] * (t["compute_s"] * written / w + rest_s)
    return listed["steps"] * written * (t["compute_s"] + rest_s) / w


def every_size(listed, pool):
    """Its time, utility and use."""
    ps, worker = sorted(listed["roles"], key=lambda each: each["name"])
    for w, p in product(*(range(each["count"], each["max_count"] + 1) for each in (worker, ps))):
        use = [w * worker["resources"][key] + p * ps["resources"][key] for key in RESOURCES]
        if all(used <= min(listed["max_resources"][key], pool[key]) for used, key in zip(use, RESOURCES, strict=True)):
            seconds, curve = time_s(listed, w, p), listed["utility"]
            yield seconds, curve["value"] / (1 + math.exp(curve["steepness"] * (seconds - curve["target"]))), use


def optimum(data, charging_caps):
    pool = data["cluster"]["nodes"][0]["resources"]
    choices = [
        [(0, [0, 0])]
        + [
            (value, [*each["max_resources"].values()] if charging_caps else use)
            for _, value, use in every_size(each, pool)
        ]
        for each in data["jobs"]
    ]
    return max(
        sum(value for value, _ in chosen)
        for chosen in product(*choices)
        if all(sum(use[at] for _, use in chosen) <= pool[key] for at, key in enumerate(RESOURCES))
    )


@pytest.mark.parametrize("seed", range(30))
def test_both_exact_forms_equal_brute_force(seed):
    data = pooled(seed)
    capped, actual = planned(data), planned(data)
    pool = Pool(capped)
    admit(
        capped,
        pool,
        [each.fastest[None] for each in pool.applicants],
        best_choice,
        Budget(math.inf),
        charging_caps=True,
    )
    exact_smd(actual, Budget(math.inf))
    assert capped.best.utility == pytest.approx(optimum(data, charging_caps=True))
    assert actual.best.utility == pytest.approx(optimum(data, charging_caps=False), rel=1e-4)
    assert not actual.best.phases.start_s.any()
    assert -actual.least_loss >= actual.best.utility


@pytest.mark.parametrize("seed", range(4))
def test_the_square_root_finds_the_fastest_size_and_the_grid_comes_within_epsilon(seed):
    data = pooled(seed, jobs=12, most=24)
    for each in Pool(planned(data)).applicants:
        least_s = min(every_size(data["jobs"][each.job], data["cluster"]["nodes"][0]["resources"]))[0]
        assert each.time_s(each.fastest) == pytest.approx(least_s)
        relaxed = relaxed_counts(each, Budget(math.inf))
        assert each.fits(relaxed * (1 - 1e-7))
        assert time_s(data["jobs"][each.job], *relaxed) <= 1.01 * least_s


@pytest.mark.parametrize("seed", range(15))
def test_admission_against_every_subset(seed):
    random = np.random.default_rng(seed)
    bids = Bids(np.arange(10), random.uniform(1, 3, 10), random.uniform(0.05, 0.4, (10, 3)))
    subsets = np.array(list(product((0, 1), repeat=10)))
    most = (subsets @ bids.value)[(subsets @ bids.shares <= 1).all(axis=1)].max()
    for choose, share in (best_choice, 1 - 1e-6), (seeded_choice, 0.99):
        chosen = choose(bids, Budget(math.inf))
        assert bids.fit(chosen)
        assert bids.value[chosen].sum() >= share * most


@pytest.mark.parametrize("seed", range(10))
def test_the_published_method_stays_in_its_model_and_auto_reaches_the_stronger_optimum(seed):
    data = pooled(seed)
    published = schedule(pooled(seed, solver="smd"))
    assert 0.8 * (most := optimum(data, charging_caps=True)) <= published.score.utility <= most + 1e-6
    best = schedule(pooled(seed, max_iterations=20_000))
    assert published.bound.utility >= best.score.utility >= optimum(data, charging_caps=False) * (1 - 1e-4)


def test_a_job_that_fits_the_pool_but_not_the_nodes_starts_when_it_can():
    data = pooled(0, solver="smd")
    data["cluster"]["nodes"] = [{"name": "n[1-2]", "resources": {"gpu": 3}}]
    for each in data["jobs"]:
        each.update(roles=[role(gpu=2), role(gpu=0, name="ps")], max_resources={})
    starts_s, finishes_s = zip(*((each.start_s, each.finish_s) for each in schedule(data).allocations), strict=True)
    assert sorted(starts_s) == [0, 0, min(finishes_s)]


@pytest.mark.parametrize("cap", [1, 1000])
def test_nobody_is_admitted_whose_cap_is_below_its_least_size_or_above_the_pool(cap):
    data = pooled(0, solver="smd", max_iterations=0)
    for each in data["jobs"]:
        each["max_resources"]["cpu"] = cap
    assert len(schedule(data).unplaced) == 3


@pytest.mark.parametrize(
    ("field", "value"), [("reserved_gbps", None), ("node_overhead_s", 1), ("reduce_s", 1), ("arrival_s", 5)]
)
def test_what_lies_outside_the_model_is_refused_by_name(field, value):
    data = pooled(0, solver="smd")
    (data["jobs"][1] if field == "arrival_s" else data["jobs"][1]["training"])[field] = value
    with pytest.raises(UnsupportedError, match=rf"jobs\[1\]\S*\.{field}"):
        schedule(data)
