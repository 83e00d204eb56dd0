"""What the relaxation proves beyond pooling, its prices, and the knapsack that prices its fillings."""

import math
from itertools import product

import numpy as np
import pytest

from placement.bench.families import generate
from placement.solvers.budget import Budget
from placement.solvers.kernel.knapsack import create_knapsack, fill_bins
from placement.solvers.relaxation import master, relax
from tests.support.builders import job, node, request, role
from tests.support.runs import start


def bounds(source, term, **how) -> tuple[float, float]:
    """Before and after relaxing."""
    run = start(source)
    pooled = run.bounds[term]
    relax(run, term % len(run.bounds), Budget(math.inf), **how)
    return pooled, run.bounds[term]


def copies(count, **resources):
    name = "-".join(map(str, resources.values()))
    return [job(f"{name}-{number}", {"resources": resources}) for number in range(count)]


def on_models(name, gpus, fast):
    return job(name, role(1, gpus), training={"compute_s": 1, "bytes_per_step": 0, "speed": {"fast": fast}})


MODELS = [node("f", gpu_model="fast"), node("s", gpu_model="slow")]


def test_a_device_holds_one_share_of_more_than_half():
    assert bounds(request([node("n", 4)], *copies(7, gpu=0.6)), 0) == pytest.approx((3.6, 2.4))


def test_a_node_holds_whole_tasks():
    assert bounds(request([node("n[1-3]")], *copies(9, gpu=3)), 0) == (24, 18)


def test_only_a_thorough_relaxation_packs_other_resources():
    crowded = request([{"name": "n[1-3]", "resources": {"gpu": 8, "cpu": 10}}], *copies(9, gpu=1, cpu=4))
    assert bounds(crowded, 0) == (7, 7)
    assert bounds(crowded, 0, thorough=True) == (7, 6)


def test_cost_counts_nodes_that_cannot_be_shared():
    nodes = [{"name": "n[1-9]", "resources": {"cpu": 10, "disk": 10}, "cost_per_hour": 1.5}]
    # No two of these fit together, though they add up to less than three nodes.
    tasks = [*copies(2, cpu=7, disk=4), *copies(2, cpu=4, disk=7)]
    assert bounds(request(nodes, *tasks, options={"objective": "cost"}), -1) == (-4.5, -6)


def test_the_fast_model_goes_to_those_that_gain_most_and_is_priced_at_the_margin():
    run = start(request(MODELS, *(on_models(f"j{fast}", 4, fast) for fast in (2, 3, 5))))
    relax(run, run.objective_term, Budget(math.inf))
    assert run.bounds[-1] == pytest.approx(4 * (5 + 3 + 1))
    price = dict(zip(run.problem.nodes.models, run.prices.model_price, strict=True))
    # Too dear for the job that would gain 1 a GPU, and cheap enough for the one that would gain 2.
    assert 1 - 1e-9 <= price["fast"] - price["slow"] <= 2 + 1e-9


def test_a_large_job_is_not_split_between_models():
    # Half of `large` beside `small` on the fast node would give 4·5 + 4·4 + 4·1 = 40.
    split = request(MODELS, on_models("small", 4, 5), on_models("large", 8, 4))
    assert bounds(split, -1)[1] == pytest.approx(8 * 4 + 4)


def test_blocks_of_kinds_give_the_same_bound(monkeypatch):
    mixed = generate("mixed", 64, seed=1)
    monkeypatch.setattr("placement.solvers.relaxation.MOST_SINGLE_KINDS", 0)  # no branching
    singly = bounds(mixed, -1)[1]
    monkeypatch.setattr(master, "MOST_SINGLE_KINDS", master._BLOCKS)
    assert bounds(mixed, -1)[1] == pytest.approx(singly, rel=1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_the_knapsack_is_exact_and_optimistic_when_cut_short(seed):
    random = np.random.default_rng(seed)
    size = random.integers(0, 6, (6, 3))
    size[:, seed % 3] += 1
    supply, most, room = random.integers(1, 5, 6), random.integers(1, 4, 6), random.integers(0, 20, (2, 3))
    allowed, value = random.random((2, 6)) < 0.8, random.random(6) - 0.1
    every = np.array(list(product(*(range(count + 1) for count in np.minimum(supply, most)))))
    for work in (0, 30, 10**6):
        knapsack = create_knapsack(size, supply, most, room, allowed, rounds=2)
        knapsack.value[:] = value
        fill_bins(knapsack, work)
        for bin_class, fillings in enumerate(knapsack.fillings.reshape(2, 2, 6)):
            valid = every[(every @ size <= room[bin_class]).all(axis=1) & ~every[:, ~allowed[bin_class]].any(axis=1)]
            best = (valid @ value).max()
            assert all(filling in valid.tolist() for filling in fillings.tolist())
            assert knapsack.ceiling[bin_class] >= best
            if work == 10**6:
                assert (fillings[0] @ value, knapsack.ceiling[bin_class]) == pytest.approx((best, best))
