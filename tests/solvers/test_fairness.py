import math
from typing import get_args

import pytest

from placement.engine import solve
from placement.models.checker import check_request
from placement.models.request import SolverName
from tests.solvers.test_brute_force import MIXES, answer_to, assert_bounds_hold, assert_optimal
from tests.support.brute_force import best_score
from tests.support.builders import answer, job, node, request, role, tasks
from tests.support.random_requests import random_request


def one_fast_node(objective: str) -> dict:
    jobs = (
        job(name, role(gpu=gpus), training={"compute_s": 1, "bytes_per_step": 0, "speed": {"H100": speed}})
        for name, gpus, speed in (("large", 8, 1.5), ("small", 2, 2.5))
    )
    return request([node("a", gpu_model="A100"), node("h", gpu_model="H100")], *jobs, options={"objective": objective})


@pytest.mark.parametrize(("objective", "winner"), [("goodput", "large"), ("fairness", "small")])
def test_fairness_gives_the_fast_model_to_the_job_that_would_lose_most(objective: str, winner: str) -> None:
    found = answer_to(one_fast_node(objective))
    assert [each.job for each in found.allocations if each.tasks[0].node == "h"] == [winner]
    assert found.status == "optimal"


def test_the_checker_scores_fairness_and_catches_a_false_claim() -> None:
    # The small job is at full speed and worth 1; the large one is at 2/3 of it.
    proposed = answer(large=tasks("a"), small=tasks("h")) | {"score": {"admitted": {"0": 10}, "fairness": 2}}
    verdict = check_request(one_fast_node("fairness"), proposed)
    assert (verdict.score.fairness, verdict.score.goodput) == pytest.approx((1 + math.log(67, 100), 13))
    assert [each.rule for each in verdict.violations] == ["score"]


def test_a_cluster_without_nodes_has_no_fairness() -> None:
    found = solve(request([], job("j"), options={"objective": "fairness"}))
    assert (found.score.fairness, found.bound.fairness, found.gap) == (0, 0, 0)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("mix", MIXES)
def test_ilp_is_optimal_and_every_bound_holds(mix: str, seed: int) -> None:
    data = random_request(seed, **MIXES[mix] | {"objective": "fairness"})
    assert_optimal(data, "cp_sat")
    best = best_score(data)
    for solver in get_args(SolverName):
        assert_bounds_hold(answer_to(data, solver=solver, max_iterations=300), best, "fairness")
