"""The integer program, the bounds and warm starts, where running jobs may be evicted or moved."""

import pytest
from msgspec.structs import replace

import placement
from placement.bench.instances import generated
from tests.support.brute_force import best_score
from tests.support.builders import answer, job, node, racks, request, role, tasks
from tests.support.random_requests import random_request


def solved(data, **options):
    return placement.solve(data | {"options": data["options"] | {"time_limit_s": 60, **options}})


def in_order(score, options, ranks):
    """Greater is better in each term. A bound states no `waited`, so it is left out."""
    terms = [term for rank in ranks for term in (-(score.evicted or {}).get(rank, 0), score.admitted[rank])]
    objective = -score.cost if options["objective"] == "cost" else score.goodput
    return [*terms, 0 if "move_price" in options else -(score.moved or 0), objective]


def assert_exact(data):
    best, exact, quick = best_score(data), solved(data, solver="ilp"), solved(data, solver="best_fit")
    wanted, found, reached, bounds = (
        in_order(score, data["options"], best.admitted) for score in (best, exact.score, quick.score, quick.bound)
    )
    assert found == pytest.approx(wanted, rel=1e-4)
    assert exact.status == "optimal"
    for optimum, value, bound in zip(wanted, reached, bounds, strict=True):
        assert bound >= optimum - 1e-6
        if value != pytest.approx(optimum):
            break


@pytest.mark.parametrize("seed", [*range(120), 1199, 2308])
def test_ilp_finds_the_optimum_and_no_bound_excludes_it(seed):
    assert_exact(random_request(seed, changes=1, terms=seed % 3 == 0))


def running(place, gpu=8, **fields):
    return job(f"on_{place}", role(gpu=gpu), running=tasks(place), **fields)


@pytest.mark.parametrize("solver", ["auto", "ilp"])
def test_between_equal_losses_what_starts_counts_as_well_as_what_stays(solver):
    victims = [running(place, gpu, preemptible=True, eviction_cost=1) for place, gpu in (("a", 4), ("b", 2))]
    data = request([node("a", 7), node("b", 4)], *victims, job("urgent", role(gpu=4), priority=1))
    data["jobs"] += [job("wide", role(gpu=3))]
    assert solved(data, solver=solver).score.admitted == {"1": 4, "0": 4 + 3}
    # Only the larger victim leaves room for this one.
    data["jobs"][-1] = job("wide", role(gpu=3, resources={"gpu": 3, "cpu": 1}))
    data["cluster"]["nodes"][0]["resources"]["cpu"] = data["jobs"][0]["roles"][0]["resources"]["cpu"] = 1
    found = solved(data, solver=solver)
    assert (found.score.admitted, found.preempted) == ({"1": 4, "0": 2 + 3}, [{"job": "on_a", "for": "urgent"}])


def test_the_quick_bound_prices_the_cheapest_nodes_of_one_domain():
    costs = {"a1": 1, "a2": 9, "b1": 3, "b2": 4}
    victims = [running(place, preemptible=True, eviction_cost=cost) for place, cost in costs.items()]
    anywhere, confined = (
        solved(racks(*victims, job("urgent", role(2, gpu=8), priority=1, within=level)), solver="best_fit")
        for level in (None, "rack")
    )
    assert anywhere.bound.evicted["0"] == pytest.approx(1 + 3)
    assert confined.bound.evicted["0"] == pytest.approx(3 + 4)


def test_the_quick_bound_counts_the_gpus_that_must_move():
    movers = [running(place, gpu, movable=True) for place, gpu in {"a1": 1, "a2": 6, "b1": 2, "b2": 3}.items()]
    assert solved(racks(*movers, job("big", role(2, gpu=8))), solver="best_fit").bound.moved == 1 + 2


def test_ilp_makes_no_swap_that_cannot_be_carried_out():
    def trains(name, place, faster):
        training = {"compute_s": 1, "bytes_per_step": 0, "speed": {faster: 2}}
        return job(name, role(gpu=8), running=tasks(place), movable=True, training=training)

    nodes = [node("a", gpu_model="A"), node("b", gpu_model="B")]
    found = solved(request(nodes, trains("x", "a", "B"), trains("y", "b", "A")), solver="ilp", move_price=0.01)
    assert (found.allocations, found.status, found.score.goodput) == ([], "optimal", 16)


@pytest.mark.parametrize("place", ["a", "b"])
def test_a_warm_start_keeps_its_victim(place):
    data = request([node("a"), node("b")], *(running(each, preemptible=True) for each in "ab"))
    data["jobs"].append(job("urgent", role(gpu=8), priority=1))
    earlier = answer(urgent=tasks(place)) | {"preempted": [{"job": f"on_{place}", "for": "urgent"}]}
    assert solved(data | {"warm_start": earlier}, solver="best_fit").preempted == earlier["preempted"]


@pytest.mark.parametrize(("mover", "stayer"), ["ab", "ba"])
def test_a_warm_start_keeps_its_move(mover, stayer):
    data = request([node("a"), node("b")], *(running(each, 4, movable=True) for each in "ab"), job("big", role(gpu=8)))
    earlier = answer(big=tasks(mover), **{f"on_{mover}": tasks(stayer)})
    found = solved(data | {"warm_start": earlier}, solver="best_fit")
    assert {each.job: each.tasks[0].node for each in found.allocations} == {"big": mover, f"on_{mover}": stayer}


def test_the_victims_rank_is_bounded_by_the_gpus_that_are_left_to_it():
    answer = placement.solve(replace(generated("giant", 400, 0).load(), options=placement.Options(time_limit_s=0)))
    assert answer.bound.admitted["0"] <= 400 * 8 - answer.score.admitted["1"] + 1e-6
