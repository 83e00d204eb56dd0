"""The checker, the kernel, the integer program and the choice of settings, against exhaustive search."""

import os
from itertools import islice, product
from random import Random

import msgspec
import pytest

import placement
from placement.solvers.budget import Budget
from placement.solvers.energy.knapsack import Item, affordable, choose, worth
from tests.support.brute_force import all_answers
from tests.support.brute_power import Grid, admission, with_power, without_power
from tests.support.random_requests import random_request, with_neighbours, with_queues
from tests.support.starving import starving_request

SEEDS = range(int(os.environ.get("POWER_SEEDS", "40")))
LIMITS = {"time_limit_s": 600, "max_iterations": 400_000}


def drawn(seed):
    data = random_request(seed, nodes=2 + seed % 3, jobs=1 + seed // 3 % 3)
    data = with_neighbours(data, seed) if seed % 5 == 0 else with_queues(data, seed) if seed % 7 == 0 else data
    return with_power(data, seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_solvers_admit_the_most_choose_the_best_settings_and_bound_every_placement(seed):
    request = drawn(seed)
    grid = Grid(request)
    most, best = grid.best()
    for solver in ("auto", "ilp", "search", "rounding", "best_fit"):
        limits = LIMITS | ({} if solver in ("auto", "ilp") else {"max_iterations": 2000})
        answer = placement.solve(request | {"options": request["options"] | limits | {"solver": solver}})
        plain, name = msgspec.to_builtins(answer), request["options"].get("objective", "goodput")
        sign = -1 if name == "cost" else 1
        assert grid.allows(plain)
        assert sign * getattr(answer.bound, name) >= best - 1e-6 or admission(answer.score) < most
        assert admission(answer.bound)[:-1] >= most[:-1]
        if solver in ("auto", "ilp"):
            assert admission(answer.score) == most
            if name != "cost":
                assert getattr(answer.score, name) == pytest.approx(grid.best_value(plain), rel=1e-4)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_the_checker_passes_just_the_placements_within_the_budgets(seed):
    request = drawn(seed)
    for job in request["jobs"]:
        if settings := job.get("power", {}).get("settings"):
            job["power"] = {"draw_w": settings[0]["limit_w"]}
    grid = Grid(request)
    for answer, _ in islice(all_answers(without_power(request)), 0, 200, 5):
        rules = {each.rule for each in placement.check(request, answer).violations}
        assert ("power" not in rules) == grid.allows(answer)


@pytest.mark.parametrize("seed", SEEDS)
def test_answers_beside_starving_and_damaged_jobs_pass_the_checker(seed):
    data = starving_request(seed)
    for job in data["jobs"]:
        job.pop("preemptible", None)
        job.pop("movable", None)
        if len(job.get("running", ())) > 1 and seed % 2:
            job["running"].pop(seed % len(job["running"]))
    request = with_power(data, seed)
    request["options"] |= {"time_limit_s": 600, "max_iterations": 2000}
    assert placement.check(request, placement.solve(request)).valid


@pytest.mark.parametrize("seed", range(30))
def test_the_knapsack_is_exact_and_its_greedy_choice_is_affordable(seed):
    random, items = Random(seed), []
    for _ in range(random.randint(1, 4)):
        extras = [0, *sorted(random.choices(range(9), k=random.randint(0, 3)))]
        units = {name: random.randint(1, 3) for name in random.sample(range(3), random.randint(0, 2))}
        items += [Item([random.random() + extra / 5 for extra in extras], extras, units)] * random.choice([1, 1, 2])
    left = {name: random.randrange(25) for name in range(3)}
    choices = product(*(range(len(item.values)) for item in items))
    best = max(worth(items, picks) for picks in choices if affordable(items, picks, left))
    picks, bound = choose(items, left, Budget(float("inf")))
    assert affordable(items, picks, left)
    assert worth(items, picks) == pytest.approx(best) == bound
    picks, bound = choose(items, left, None)
    assert affordable(items, picks, left)
    assert bound >= best
