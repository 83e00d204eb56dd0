from random import Random
from typing import Any

import pytest

from placement.engine import solve
from placement.solvers.deciding import decide, may_need_deciding
from tests.solvers.programs import awkward_sizes, begin, unhurried
from tests.support.brute_force import fits
from tests.support.random_requests import random_request


def tight_gangs(seed: int) -> dict[str, Any]:
    """Gangs of three roles that need about all that a few nodes have."""
    pick = Random(seed).choice

    def role(name: str) -> dict[str, Any]:
        rules = pick([{}, {}, {"max_per": {pick(["leaf", "node"]): 1}}, {"segments": [{"size": 2, "within": "leaf"}]}])
        resources = {"gpu": pick([0, 0.4, 0.7, 1, 2, 3]), "cpu": pick([1, 2, 3, 4])}
        return {"name": name, "count": 2 if rules else pick([1, 2]), "resources": resources, **rules}

    nodes = [
        {
            "name": f"n{number}",
            "resources": {"gpu": pick([2, 3, 4]), "cpu": pick([5, 6, 8])},
            "labels": {"leaf": pick("ab")},
            "used": pick([{}, {}, {"cpu": 2}, {"gpu": 0.5}]),
        }
        for number in range(pick([3, 4]))
    ]
    jobs = [{"name": name, "roles": list(map(role, "abc")), "within": pick([None, None, "leaf"])} for name in "xy"]
    return {"cluster": {"levels": ["leaf"], "nodes": nodes}, "jobs": jobs, "options": {}}


def assert_true_reasons(request: dict[str, Any]) -> None:
    request["options"] |= {"solver": "best_fit", "time_limit_s": 60}
    answer = solve(request)
    by_name = {each["name"]: each for each in request["jobs"]}
    for allocation in answer.allocations:
        assert fits(request, allocation.job, empty=False)
    for waiting in answer.unplaced:
        if not fits(request, waiting.job, empty=True):
            assert waiting.reason == "never_fits"
        elif not fits(request, waiting.job, empty=False):
            assert waiting.reason in ("insufficient", "fragmented")
        else:
            assert waiting.reason == "outranked"
            started = {
                each.job: {
                    "running": [{"role": t.role, "rank": t.rank, "node": t.node, "gpus": t.gpus} for t in each.tasks]
                }
                for each in answer.allocations
            }
            # Devices that a running job leaves unnamed could be numbered anew.
            if not any(each.get("running") for each in request["jobs"]):
                after = request | {"jobs": [each | started.get(name, {}) for name, each in by_name.items()]}
                assert not fits(after, waiting.job, empty=False)


@pytest.mark.parametrize("seed", range(120))
def test_reasons_for_tight_gangs_equal_brute_force(seed: int) -> None:
    assert_true_reasons(tight_gangs(seed))


@pytest.mark.parametrize("seed", range(100))
def test_reasons_for_any_job_equal_brute_force(seed: int) -> None:
    assert_true_reasons(random_request(seed, multi_role=0.8, fractions=0.4, rules=0.3))


def one_gang(
    nodes: list[dict[str, Any]], sizes: list[int], within: str | None = None, **options: Any
) -> dict[str, Any]:
    roles = [{"name": f"r{number}", "resources": {"gpu": gpus}} for number, gpus in enumerate(sizes)]
    return {
        "cluster": {"levels": ["leaf"], "nodes": nodes},
        "jobs": [{"name": "gang", "roles": roles, "within": within}],
        "options": {"solver": "best_fit", "time_limit_s": 60, **options},
    }


def leaves(count: int) -> list[dict[str, Any]]:
    return [{"name": f"l{n}-[1-2]", "resources": {"gpu": 10}, "labels": {"leaf": f"l{n}"}} for n in range(count)]


# These fill two nodes of 10 only as 5 + 3 + 2 and 4 + 2 + 2 + 2.
JUST_FITS = [5, 4, 3, 2, 2, 2, 2]
# No subset of these makes 10.
JUST_FAILS = [7, 6, 5, 2]


def test_a_gang_that_greedy_placing_misses_is_started() -> None:
    assert solve(one_gang(leaves(1), JUST_FITS, max_iterations=0)).unplaced[0].reason == "undecided"
    assert solve(one_gang(leaves(1), JUST_FITS)).score.admitted == {"0": 20}


def test_ruling_a_gang_out_tightens_the_bound() -> None:
    assert solve(one_gang(leaves(1), JUST_FAILS, max_iterations=0)).bound.admitted == {"0": 20}
    answer = solve(one_gang(leaves(1), JUST_FAILS))
    assert (answer.unplaced[0].reason, answer.bound.admitted) == ("never_fits", {"0": 0})


def test_equal_domains_are_asked_about_once() -> None:
    left = []
    for count in (1, 2000):
        run = begin(one_gang(leaves(count), JUST_FAILS, within="leaf"))
        assert may_need_deciding(run)
        decide(run, budget := unhurried(10**6))
        assert not may_need_deciding(run)
        left.append(budget.moves)
    assert left[0] == left[1]


def test_the_one_domain_that_differs_is_found() -> None:
    roomy = {"name": "last-[1-2]", "resources": {"gpu": 10}, "labels": {"leaf": "z"}}
    uneven = [
        {"name": f"l{n}-{gpus}", "resources": {"gpu": gpus}, "labels": {"leaf": f"l{n}"}}
        for n in range(300)
        for gpus in (1, 19)
    ]
    answer = solve(one_gang([*uneven, roomy], JUST_FITS, within="leaf"))
    assert {task.node for task in answer.allocations[0].tasks} == {"last-1", "last-2"}


def test_nothing_is_spent_when_nothing_is_in_doubt() -> None:
    run, budget = begin(awkward_sizes()), unhurried(0)
    assert not may_need_deciding(run)
    assert not decide(run, budget)
    assert budget.limit_met is None
