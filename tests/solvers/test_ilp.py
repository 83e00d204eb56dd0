from typing import Any

import msgspec
import pulp
import pytest

from placement.bench.families import generate
from placement.engine import solve
from placement.models.errors import InputError
from placement.solvers.ilp import ilp, prove_exactly
from tests.solvers.programs import awkward_sizes, begin, job, needs_cbc, unhurried
from tests.support import builders
from tests.support.cases import Case, assert_expected, load_cases

BACKENDS = ["cp_sat", pytest.param("cbc", marks=needs_cbc)]


def with_options(request: Any, **options: Any) -> dict[str, Any]:
    plain = msgspec.to_builtins(request)
    return plain | {"options": plain.get("options", {}) | {"solver": "ilp", "time_limit_s": 60, **options}}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", load_cases("core"), ids=str)
def test_core_cases(case: Case, backend: str) -> None:
    assert_expected(case, msgspec.to_builtins(solve(with_options(case.request, backend=backend))))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("threads", [1, 2])
def test_finds_the_packing_that_best_fit_misses(backend: str, threads: int) -> None:
    assert solve(awkward_sizes(solver="best_fit")).score.admitted == {"0": 18}
    answer = solve(awkward_sizes(solver="ilp", backend=backend, threads=threads))
    assert (answer.score.admitted, answer.stopped_by) == ({"0": 20}, "proof")


@pytest.mark.parametrize("backend", BACKENDS)
def test_one_byte_too_many_does_not_fit(backend: str) -> None:
    half = 2**49
    request = {
        "cluster": {"nodes": [{"name": "n", "resources": {"gpu": 8, "memory": 2 * half}}]},
        "jobs": [job("a", gpu=3, memory=half), job("b", gpu=3, memory=half + 1), job("c", gpu=2, memory=half - 2)],
    }
    assert solve(with_options(request, backend=backend)).score.admitted == {"0": 5}


def test_amounts_whose_sum_overflows_64_bits() -> None:
    most = 9 * 10**15
    request = {
        "cluster": {"nodes": [{"name": "n[1-2]", "resources": {"gpu": 8, "disk": most}}]},
        "jobs": [job(f"j{n}", gpu=1, disk=f"{most * 600 + n}m") for n in range(4)],
    }
    answer = solve(with_options(request))
    assert answer.score.admitted == answer.bound.admitted == {"0": 2}


def test_proves_goodput_under_contention() -> None:
    answer = solve(with_options(generate("thin", 16, seed=1)))
    assert (answer.status, answer.stopped_by) == ("optimal", "proof")
    assert answer.bound.goodput < solve(with_options(generate("thin", 16, seed=1), solver="best_fit")).bound.goodput


def test_max_iterations_makes_it_repeatable() -> None:
    request = with_options(generate("perfect", 32, seed=1), max_iterations=40_000)
    first, second = solve(request), solve(request)
    assert first.stopped_by == "iterations"
    assert (first.allocations, first.bound) == (second.allocations, second.bound)


def test_a_request_too_large_for_the_program_still_gets_an_answer() -> None:
    request = with_options(generate("perfect", 2048, seed=1), max_iterations=100)
    answer, first = solve(request), solve(with_options(request, solver="best_fit"))
    assert answer.status == "feasible"
    assert first.score.admitted["0"] <= answer.score.admitted["0"] < answer.bound.admitted["0"]


def test_a_missing_solver_is_named_with_its_remedy(monkeypatch: pytest.MonkeyPatch) -> None:
    for interface in (pulp.GUROBI, pulp.GUROBI_CMD):
        monkeypatch.setattr(interface, "available", lambda _: False)
    with pytest.raises(InputError, match=r"options.backend: gurobi is not installed.*gurobipy.*cp_sat"):
        solve(awkward_sizes(solver="ilp", backend="gurobi"))


def test_prove_exactly_settles_a_small_request() -> None:
    run, budget = begin(awkward_sizes()), unhurried()
    prove_exactly(run, budget)
    assert run.value(0) == 20
    assert all(map(run.is_proved, range(len(run.bounds))))


def test_prove_exactly_spends_nothing_on_a_large_request() -> None:
    run, budget = begin(generate("perfect", 256, seed=1)), unhurried(10**6)
    prove_exactly(run, budget)
    assert (budget.moves, budget.limit_met) == (10**6, None)


def test_prove_exactly_giving_up_is_no_limit_of_the_request() -> None:
    run, budget = begin(generate("perfect", 16, seed=1)), unhurried(10**6)
    prove_exactly(run, budget)
    assert not run.is_proved(0)
    assert budget.moves < 10**6
    assert budget.limit_met is None


def test_the_priorities_left_when_the_budget_ends_cost_nothing(monkeypatch: pytest.MonkeyPatch) -> None:
    jobs = [builders.job(f"j{n}", builders.role(gpu=5), priority=n) for n in range(50)]
    run, renewals = begin(builders.request([builders.node("n[1-4]")], *jobs)), []
    run.bounds[:] = 1e300
    monkeypatch.setattr("placement.solvers.bounds.pooled.prove_pooled", renewals.append)
    ilp(run, unhurried(0))
    assert len(renewals) == 1
