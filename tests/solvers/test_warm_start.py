from typing import Any

import msgspec
import pytest

from placement.engine import solve
from placement.models.answer import Answer
from tests.solvers.programs import awkward_sizes, job
from tests.support.random_requests import random_request


def warm(request: dict[str, Any], earlier: Any) -> Answer:
    """With no time, so that whatever is gained comes from the warm start."""
    options = request.get("options", {}) | {"solver": "best_fit", "time_limit_s": 0}
    return solve(request | {"options": options, "warm_start": msgspec.to_builtins(earlier)})


def placing(**nodes: list[str]) -> dict[str, Any]:
    return {
        "allocations": [
            {"job": name, "tasks": [{"rank": rank, "node": node} for rank, node in enumerate(hosts)]}
            for name, hosts in nodes.items()
        ]
    }


def nodes_of(answer: Answer) -> dict[str, list[str]]:
    return {each.job: [task.node for task in each.tasks] for each in answer.allocations}


def four_nodes(*jobs: dict[str, Any]) -> dict[str, Any]:
    return {"cluster": {"nodes": [{"name": f"n{n}", "resources": {"gpu": 8}} for n in range(4)]}, "jobs": list(jobs)}


def test_a_better_earlier_answer_is_kept() -> None:
    earlier = solve(awkward_sizes(solver="ilp"))
    assert warm(awkward_sizes(), earlier).allocations == earlier.allocations


@pytest.mark.parametrize("solver", ["auto", "best_fit", "search", "rounding", "ilp"])
def test_an_equally_good_placement_is_kept(solver: str) -> None:
    request = four_nodes(job("a", gpu=8)) | {"options": {"solver": solver}, "warm_start": placing(a=["n2"])}
    assert nodes_of(solve(request)) == {"a": ["n2"]}


def test_a_worse_earlier_answer_is_not() -> None:
    request = four_nodes(job("wide", 3, gpu=8), job("a", gpu=4), job("b", gpu=4))
    assert warm(request, placing(a=["n0"], b=["n1"])).unplaced == []


@pytest.mark.parametrize(
    "stale",
    [
        {"gone": ["n0"]},
        {"b": ["n0", "unlisted"]},
        {"b": ["n0"]},
        {"b": ["n0", "n0"]},
        {"b": ["n0", "n2"]},
        {"b": ["n0", "cordoned"]},
    ],
    ids=["job", "node", "gang", "capacity", "taken", "rule"],
)
def test_a_stale_allocation_is_dropped_and_the_rest_kept(stale: dict[str, list[str]]) -> None:
    request = four_nodes(job("a", gpu=8), job("b", 2, gpu=8))
    request["cluster"]["nodes"].append({"name": "cordoned", "resources": {"gpu": 8}, "schedulable": False})
    answer = warm(request, placing(a=["n2"], **stale))
    assert (nodes_of(answer)["a"], answer.unplaced) == (["n2"], [])


def test_a_device_taken_since_does_not_cost_the_node() -> None:
    request = four_nodes(job("a", gpu=0.5))
    for node in request["cluster"]["nodes"]:
        node["used"] = {"gpu": 1}
    earlier = placing(a=["n3"])
    earlier["allocations"][0]["tasks"][0]["gpus"] = [0]
    task = warm(request, earlier).allocations[0].tasks[0]
    assert (task.node, task.gpus) == ("n3", [1])


@pytest.mark.parametrize("seed", range(60))
def test_never_worse_than_a_valid_earlier_answer(seed: int) -> None:
    request = random_request(seed, nodes=5, jobs=6, fractions=0.4)
    request["options"] |= {"tolerance": 0}
    earlier = solve(request | {"options": request["options"] | {"solver": "ilp", "time_limit_s": 60}})
    score, objective = warm(request, earlier).score, request["options"]["objective"]
    assert (score.admitted, score.waited) == (earlier.score.admitted, earlier.score.waited)
    assert getattr(score, objective) == pytest.approx(getattr(earlier.score, objective))


@pytest.mark.parametrize("seed", range(60))
def test_an_answer_to_another_request_does_no_harm(seed: int) -> None:
    request = random_request(seed, nodes=4, jobs=4)
    cold, answer = warm(request, {"allocations": []}), warm(request, solve(random_request(seed + 1, nodes=5, jobs=4)))
    assert list(answer.score.admitted.values()) >= list(cold.score.admitted.values())
