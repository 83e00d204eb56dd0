"""The `rounding` solver. The engine's checker sees each of these answers."""

from random import Random

import msgspec
import pytest

import placement
from placement.bench.families import generate
from tests.support.builders import job, request
from tests.support.cases import assert_expected, load_cases
from tests.support.random_requests import random_request


def solve(source, solver="rounding"):
    data = msgspec.to_builtins(source)
    options = data.get("options", {}) | {"solver": solver, "time_limit_s": 600, "max_iterations": 2000}
    return placement.solve(data | {"options": options})


@pytest.mark.parametrize("case", load_cases("core"), ids=str)
def test_a_core_case(case):
    assert_expected(case, msgspec.to_builtins(solve(case.request)))


@pytest.mark.parametrize("seed", range(60))
def test_it_obeys_every_rule_and_never_loses_to_best_fit(seed):
    source = random_request(seed, nodes=5, jobs=12, fractions=seed % 3 / 3, multi_role=0.1)
    answer = solve(source)
    assert placement.check(source, answer).violations == []
    ours, theirs = (list(each.score.admitted.values()) for each in (answer, solve(source, "best_fit")))
    assert ours >= theirs


def test_it_matches_jobs_to_models():
    mixed = generate("mixed", 256, seed=1)
    answer = solve(mixed)
    assert answer.gap < 0.01
    assert answer.allocations == solve(mixed).allocations


def test_it_fills_devices_exactly_without_running_out_of_cpus():
    # Largest first pairs the 0.4s and wastes the rest; 0.4 + 0.3 + 0.3 fills each of the 80 devices.
    random = Random(0)
    pods = [
        job(f"p{number}", {"resources": {"gpu": share, "cpu": random.choice([1, 2, 6])}})
        for number, share in enumerate([0.4, 0.3, 0.3] * 80)
    ]
    nodes = [{"name": f"{cpus}-[1-5]", "resources": {"gpu": 8, "cpu": cpus}} for cpus in (64, 112)]
    assert solve(request(nodes, *pods)).unplaced == []


def test_it_packs_the_fewest_nodes():
    tasks = [job(f"t{number}", {"resources": {"cpu": cpus}}) for number, cpus in enumerate([4, 3, 3] * 30)]
    nodes = [{"name": "n[1-60]", "resources": {"cpu": 10}, "cost_per_hour": 1}]
    answer = solve(request(nodes, *tasks, options={"objective": "cost"}))
    assert (answer.score.cost, answer.status) == (30, "optimal")
