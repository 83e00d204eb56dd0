"""Limits in the checker, the search, the formulation and the bounds, held to brute force."""

from itertools import islice
from typing import get_args

import pytest

from placement.models.checker import check_request
from placement.models.request import SolverName
from tests.solvers.test_brute_force import answer_to, assert_bounds_hold, assert_optimal
from tests.support.brute_force import all_answers, best_score
from tests.support.random_requests import random_request, with_queues


@pytest.mark.parametrize("seed", range(50))
def test_every_solver_obeys_limits_and_ilp_is_optimal(seed: int) -> None:
    request = with_queues(random_request(seed, jobs=4, rules=0.1), seed)
    assert_optimal(request, "cp_sat")
    best = best_score(request)
    for solver in get_args(SolverName):
        assert_bounds_hold(answer_to(request, solver=solver, max_iterations=300), best, request["options"]["objective"])


def test_the_checker_accepts_just_the_answers_within_limits() -> None:
    verdicts = set()
    for seed in range(40):
        request = with_queues(random_request(seed, rules=0), seed)
        unlimited = request | {"queues": [queue | {"limit": {}} for queue in request["queues"]]}
        valid = [proposed for proposed, _ in all_answers(request)]
        for proposed, _ in islice(all_answers(unlimited), 0, 150, 13):
            verdict = check_request(request, proposed)
            assert verdict.valid == (proposed in valid), seed
            verdicts.update(violation.rule for violation in verdict.violations)
    assert "quota" in verdicts
