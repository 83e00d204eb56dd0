"""Consolidation alone, from a wasteful start or from best fit. The checker judges every result."""

import math
from random import Random
from typing import Any

import pytest

from placement.engine import solve
from placement.engine.answering import build_answer
from placement.models.answer import Answer
from placement.models.checker import check
from placement.models.decoding import read
from placement.models.request import Request
from placement.models.resolving import resolve
from placement.problem import compile_problem
from placement.solvers.bounds.pooled import prove_pooled
from placement.solvers.budget import Budget
from placement.solvers.consolidating import consolidate
from placement.solvers.run import Run
from tests.support.random_requests import random_request

Data = dict[str, Any]


def node(name: str, cost: float = 1, cpu: float = 10, **more: object) -> Data:
    return {"name": name, "resources": {"cpu": cpu}, "cost_per_hour": cost, **more}


def job(name: str, cpu: float | str, **role: object) -> Data:
    return {"name": name, "roles": [{"resources": {"cpu": cpu}, **role}]}


def request(nodes: list[Data], jobs: list[Data], **options: object) -> Data:
    return {"cluster": {"levels": ["leaf"], "nodes": nodes}, "jobs": jobs, "options": {"objective": "cost", **options}}


def start(data: Data, hosts: str = "") -> Run:
    """A run whose best answer has the waiting jobs' tasks on `hosts`, in order; or best fit's."""
    run = Run(compile_problem(resolve(read(data, Request))))
    if hosts:
        problem = run.problem
        names = [problem.resolved.fleet.names[index] for index in problem.tree.listed_as]
        assert run.best.placed.all()
        run.best.task_node[problem.start.task_node < 0] = [names.index(name) for name in hosts.split()]
        run.board.load(run.best)
        run.worth = run.board.worth()
        run.record = run.worth.objective
    prove_pooled(run)
    return run


def finish(run: Run, moves: float = math.inf) -> Answer:
    budget = Budget(math.inf, moves)
    consolidate(run, budget)
    answer = build_answer(run, budget)
    assert check(run.problem.resolved, answer).violations == []
    return answer


def hosts_of(answer: Answer) -> dict[str, list[str]]:
    return {each.job: [task.node for task in each.tasks] for each in answer.allocations}


def triplets(cut: int, bins: int = 12, **options: object) -> Data:
    """Tasks cut three to a node from `bins` nodes, which they fill exactly in three resources."""
    random, jobs = Random(cut), list[Data]()
    for _ in range(bins):
        cuts = {}
        for resource in "abc":
            first, second = random.randint(25, 45), random.randint(25, 35)
            cuts[resource] = first, second, 100 - first - second
        for piece in range(3):
            resources = {resource: sizes[piece] for resource, sizes in cuts.items()}
            jobs.append({"name": f"j{len(jobs)}", "roles": [{"resources": resources}]})
    nodes = [{"name": f"n[1-{2 * bins}]", "resources": dict.fromkeys("abc", 100), "cost_per_hour": 1}]
    return request(nodes, jobs, **options)


def test_swaps_where_no_task_fits_anywhere_else() -> None:
    jobs = [job(f"j{index}", cpu) for index, cpu in enumerate([5, 4, 3, 3, 3, 2])]
    answer = finish(start(request([node("n[1-3]")], jobs), "n1 n1 n2 n2 n2 n3"))
    assert (answer.score.cost, answer.stopped_by) == (2, "proof")


@pytest.mark.parametrize(("last", "cost"), [("1", 1), ("1001m", 2)])
def test_capacity_is_exact_to_a_thousandth(last: str, cost: int) -> None:
    jobs = [job("large", 10**12 - 1), job("small", last)]
    run = start(request([node("n[1-2]", cpu=10**12)], jobs), "n1 n2")
    assert finish(run).score.cost == cost


def test_overload_by_the_largest_quantities_is_not_taken_for_room() -> None:
    jobs = [job(f"j{index}", 5 * 10**15 + index) for index in range(9)]
    assert finish(start(request([node("n[1-9]", cpu=9 * 10**15)], jobs))).score.cost == 9


def test_exchanges_a_dear_node_for_two_cheap_ones() -> None:
    nodes = [node("dear", cost=5), node("cheap[1-2]", cost=2, cpu=5)]
    assert finish(start(request(nodes, [job("a", 5), job("b", 5)]), "dear dear")).score.cost == 4


def test_exchanges_three_small_nodes_for_a_large_one() -> None:
    nodes = [node("large", cost=5, cpu=12), node("small[1-3]", cost=2, cpu=4)]
    assert finish(start(request(nodes, [job("a", 4, count=3)]), "small1 small2 small3")).score.cost == 5


@pytest.mark.parametrize(("used", "cost"), [(2, 3), (3, 4)])
def test_fills_what_load_leaves_of_a_node_that_is_paid_for(used: int, cost: int) -> None:
    nodes = [node("busy", cost=3, used={"cpu": used}), node("idle")]
    running = {**job("old", 4), "running": [{"role": "worker", "rank": 0, "node": "busy"}]}
    assert finish(start(request(nodes, [running, job("new", 4)]), "idle")).score.cost == cost


@pytest.mark.parametrize(
    ("cheap", "rule"), [({"taints": ["spot"]}, {}), ({}, {"selector": {"disk": "ssd"}}), ({"schedulable": False}, {})]
)
def test_passes_over_a_cheaper_node_that_the_task_may_not_use(cheap: Data, rule: Data) -> None:
    ssd = {"disk": "ssd"}
    nodes = [node("cheap", **cheap), node("fair", cost=2, labels=ssd), node("dear", cost=3, labels=ssd)]
    assert hosts_of(finish(start(request(nodes, [job("a", 1, **rule)]), "dear"))) == {"a": ["fair"]}


@pytest.mark.parametrize(
    ("gang", "role", "cost"),
    [
        ({}, {}, 1),
        ({"within": "leaf"}, {}, 2),
        ({}, {"max_per": {"node": 2}}, 3),
        ({"within": "leaf"}, {"max_per": {"node": 2}}, 4),
    ],
)
def test_a_gang_draws_together_as_far_as_its_rules_allow(gang: Data, role: Data, cost: int) -> None:
    nodes = [node("a[1-4]", cost=2, labels={"leaf": "a"}), node("b", labels={"leaf": "b"})]
    run = start(request(nodes, [{**job("gang", 1, count=4, **role), **gang}]), "a1 a2 a3 a4")
    assert finish(run).score.cost == cost


def test_a_gang_keeps_to_one_gpu_model() -> None:
    nodes = [
        {"name": name, "resources": {"gpu": 2}, "gpu_model": model, "cost_per_hour": cost}
        for name, model, cost in [("h[1-3]", "H100", 3), ("a", "A100", 1)]
    ]
    gang = {"name": "gang", "roles": [{"count": 3, "resources": {"gpu": 1}}]}
    assert finish(start(request(nodes, [gang]), "h1 h2 h3")).score.cost == 6


def test_tasks_that_ask_for_nothing_leave_their_nodes_too() -> None:
    idle = {"name": "idle", "roles": [{"count": 2, "resources": {"cpu": 0}}]}
    assert finish(start(request([node("n[1-2]")], [idle]), "n1 n2")).score.cost == 1


@pytest.mark.parametrize("seed", range(5))
def test_recovers_a_perfect_packing(seed: int) -> None:
    run = start(triplets(seed))
    assert -run.worth.objective > 12
    answer = finish(run)
    assert (answer.score.cost, answer.status) == (12, "optimal")


def test_the_search_solver_consolidates() -> None:
    assert solve(triplets(0, bins=20, solver="search", time_limit_s=600, max_iterations=200_000)).score.cost == 20


def test_a_limit_on_moves_is_kept_and_gives_one_answer_for_a_seed() -> None:
    first, again, other = (finish(start(triplets(0, bins=60, seed=seed)), moves=500) for seed in (1, 1, 2))
    assert first.stopped_by == "iterations"
    assert hosts_of(first) == hosts_of(again) != hosts_of(other)


def test_random_requests_keep_every_rule_and_every_job() -> None:
    improved = 0
    for seed in range(150):
        run = start(random_request(seed, nodes=12, jobs=10, objective="cost", rules=0.3))
        before = run.best.placed, run.worth
        finish(run, moves=2000)
        assert run.best.placed[before[0]].all()
        change = run.worth.compare(before[1], run.objective_term + 1)
        assert change >= 0
        improved += change
    assert improved >= 10
