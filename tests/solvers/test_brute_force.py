"""The checker, the search and the formulation each state the rules. Brute force holds the three together."""

import math
from typing import Any, get_args

import pytest
from msgspec.structs import replace

from placement.engine import solve
from placement.models.answer import Answer, Score
from placement.models.checker import check_request
from placement.models.request import SolverName
from tests.solvers.programs import needs_cbc
from tests.support.brute_force import best_score
from tests.support.random_requests import random_request, with_avoid

MIXES: dict[str, dict[str, Any]] = {
    "everything": {},
    "contention": {"training": 1, "rules": 0.05, "ranking": 0.1, "objective": "goodput", "nodes": 4, "jobs": 3},
    "roles_and_fractions": {"multi_role": 0.9, "fractions": 0.5, "rules": 0.3},
    "servers_beside_running_jobs": {"training": 1, "multi_role": 0.6, "rules": 0.05, "running": 0.8},
    "further_terms": {"training": 1, "multi_role": 0.4, "rules": 0.05, "objective": "goodput", "terms": True},
}


def answer_to(request: dict[str, Any], **options: Any) -> Answer:
    request = request | {"options": request["options"] | {"time_limit_s": 60, **options}}
    answer = solve(request)
    assert check_request(request, answer).violations == []
    return answer


def ranked(score: Score, objective: str) -> list[float]:
    """Greater is better in each term."""
    return [
        *score.admitted.values(),
        score.waited or 0,
        -score.cost if objective == "cost" else getattr(score, objective),
    ]


def assert_bounds_hold(answer: Answer, best: Score, objective: str) -> None:
    """The optimum is at least as good as any answer on every prefix of the terms, so every bound must cover it."""
    if answer.reserved:  # its bounds range over fewer answers, which tests/support/starving.py enumerates
        return
    bounds = ranked(replace(answer.bound, waited=best.waited), objective)  # an answer states none for `waited`
    for bound, reached in zip(bounds, ranked(best, objective), strict=True):
        assert bound >= reached - 1e-9 * abs(reached)


def assert_optimal(request: dict[str, Any], backend: str) -> None:
    objective, best = request["options"]["objective"], best_score(request)
    answer = answer_to(request, solver="ilp", backend=backend)
    found, wanted = ranked(answer.score, objective), ranked(best, objective)
    if not answer.reserved:
        assert found[:-1] == pytest.approx(wanted[:-1], rel=1e-9)
        assert found[-1] == pytest.approx(wanted[-1], rel=1e-4)
    assert answer.status == "optimal"
    assert_bounds_hold(answer, best, objective)


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("mix", MIXES)
def test_ilp_finds_and_proves_the_optimum(mix: str, seed: int) -> None:
    assert_optimal(random_request(seed, **MIXES[mix]), "cp_sat")


@needs_cbc
@pytest.mark.parametrize("seed", range(107, 119))
@pytest.mark.parametrize("mix", MIXES)
def test_ilp_finds_and_proves_the_optimum_with_cbc(mix: str, seed: int) -> None:
    assert_optimal(random_request(seed, **MIXES[mix]), "cbc")


@pytest.mark.parametrize("backend", ["cp_sat", pytest.param("cbc", marks=needs_cbc)])
@pytest.mark.parametrize("seed", range(300, 340))
def test_weights_without_a_common_step_are_proved_too(seed: int, backend: str) -> None:
    request = random_request(seed, jobs=4, ranking=0.6)
    for number, job in enumerate(request["jobs"]):
        job["weight"] = math.sqrt(number + 2) / 3
    assert_optimal(request, backend)


@pytest.mark.parametrize("seed", range(30))
def test_ilp_finds_and_proves_the_optimum_where_roles_avoid_nodes(seed: int) -> None:
    assert_optimal(with_avoid(random_request(seed), seed), "cp_sat")


@pytest.mark.parametrize("seed", [57, 809, 1101])
def test_ilp_is_right_where_cp_sat_presolve_loses_the_optimum(seed: int) -> None:
    assert_optimal(random_request(seed, **MIXES["contention"]), "cp_sat")


@pytest.mark.parametrize("seed", range(200, 215))
@pytest.mark.parametrize("mix", MIXES)
def test_every_solver_is_valid_and_its_bounds_hold_however_early_it_stops(mix: str, seed: int) -> None:
    request = random_request(seed, **MIXES[mix])
    objective, best = request["options"]["objective"], best_score(request)
    for solver in get_args(SolverName):
        for max_iterations in (0, 150, 5000):
            answer = answer_to(request, solver=solver, max_iterations=max_iterations)
            assert_bounds_hold(answer, best, objective)
