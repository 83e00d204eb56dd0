"""Exclusive use, groups of jobs, and spreading."""

from collections import Counter
from itertools import islice
from random import Random
from typing import get_args

import pytest

from placement import InputError, check, solve
from placement.models.request import SolverName
from tests.solvers.test_brute_force import answer_to, assert_bounds_hold, assert_optimal
from tests.support.brute_force import all_answers, best_score, fits
from tests.support.builders import answer, job, node, racks, request, role, tasks
from tests.support.random_requests import random_request, with_neighbours

BY_RACK = {"group": "g", "level": "rack"}
FIRST_ANSWER = {"solver": "best_fit", "time_limit_s": 0}


def hosts(result):
    return {each.job: [task.node for task in each.tasks] for each in result.allocations}


def test_an_exclusive_job_avoids_others_and_they_avoid_it():
    result = solve(
        racks(job("old", running=tasks("a1")), job("own", exclusive="rack", priority=1), job("x", role(3, 8)))
    )
    assert hosts(result)["own"][0] in ("b1", "b2")
    (left,) = result.unplaced
    assert (left.job, left.reason) == ("x", "outranked")
    assert left.message.endswith("Barred, of 4 nodes: 2 by another job's exclusive use of the rack.")


def test_used_gpus_are_somebodys_job_and_used_cpus_are_not():
    resources = {"gpu": 8, "cpu": 8}
    nodes = [node("a", resources=resources, used={"gpu": 1}), node("b", resources=resources, used={"cpu": 1})]
    assert hosts(solve(request(nodes, job("own", exclusive="node")))) == {"own": ["b"]}


def test_jobs_kept_apart_take_a_rack_each():
    result = solve(racks(job("old", apart=BY_RACK, running=tasks("b2")), *(job(name, apart=BY_RACK) for name in "xy")))
    assert hosts(result)["x"][0] in ("a1", "a2")
    assert [each.job for each in result.unplaced] == ["y"]
    assert result.status == "optimal"


def test_a_job_waits_for_room_beside_its_group():
    result = solve(racks(job("old", together=BY_RACK, running=tasks("b2")), job("x", role(2, 8), together=BY_RACK)))
    (left,) = result.unplaced
    assert left.reason == "fragmented"
    assert left.message == (
        "Needs 2 tasks of 8 GPUs, in one rack with group g; its nodes have 31 GPUs free, but there is room for 1 of "
        "its 2 tasks in any one rack. Barred, of 4 nodes: 2 by group g in another rack."
    )


def test_best_fit_finds_the_rack_that_holds_a_whole_group():
    nodes = [node("a1", labels={"rack": "a"}), node("b[1-3]", labels={"rack": "b"})]
    jobs = [job(name, role(1, 8), together=BY_RACK) for name in "xyz"]
    assert not solve(request(nodes, *jobs, levels=["rack"], options=FIRST_ANSWER)).unplaced


def test_running_jobs_that_break_their_rules_are_no_error():
    both = [job(name, exclusive="node", apart=BY_RACK, running=tasks("a1")) for name in ("old", "older")]
    assert hosts(solve(racks(*both, job("x", apart=BY_RACK))))["x"][0] in ("b1", "b2")


@pytest.mark.parametrize(
    ("fields", "place", "rule"),
    [
        ({"exclusive": "rack"}, "a2", "exclusive"),
        ({"apart": BY_RACK}, "a2", "apart"),
        ({"together": BY_RACK}, "b1", "together"),
    ],
)
def test_the_checker_names_the_rule_and_the_other_job(fields, place, rule):
    verdict = check(racks(job("old", running=tasks("a1"), **fields), job("x", **fields)), answer(x=tasks(place)))
    (violation,) = verdict.violations
    assert (violation.rule, violation.job) == (rule, "x")
    assert "'old'" in violation.message


def test_a_share_caps_the_tasks_in_a_domain():
    result = solve(racks(job("x", role(7, 1, max_share={"node": 0.3}))))
    assert sorted(Counter(hosts(result)["x"]).values()) == [1, 2, 2, 2]  # 0.3 × 7 = 2.1


def spot_racks(*jobs, **options):
    """Rack a has four spot nodes. Rack b has two, and two that are not."""
    spot = [node(names, labels={"rack": names[0], "buy": "spot"}) for names in ("a[1-4]", "b[1-2]")]
    return request([*spot, node("b[3-4]", labels={"rack": "b"})], *jobs, levels=["rack"], options=options)


def test_best_fit_finds_the_one_place_that_a_cap_on_spot_leaves():
    capped = job("x", role(3, 8), within="rack", max_on={"selector": {"buy": "spot"}, "tasks": 1})
    assert sorted(hosts(solve(spot_racks(capped, **FIRST_ANSWER)))["x"])[1:] == ["b3", "b4"]


def test_a_cap_on_spot_can_rule_a_job_out():
    data = spot_racks(job("x", role(4, 8), max_on={"selector": {"buy": "spot"}, "tasks": 1}))
    assert solve(data).unplaced[0].message == (
        "Needs 4 tasks of 8 GPUs, with at most 1 on nodes with buy spot; "
        "even on the empty cluster it does not fit under that cap."
    )
    assert [each.rule for each in check(data, answer(x=tasks("b1", "b2", "b3", "b4"))).violations] == ["max_on"]


def test_a_cap_on_a_label_that_no_node_has_gets_a_warning():
    (warning,) = solve(spot_racks(job("x", max_on={"selector": {"buy": "spto"}, "tasks": 0}))).warnings
    assert warning.startswith("jobs[0].max_on.selector.buy: no node has the value 'spto'. Write 'spot'")


@pytest.mark.parametrize("options", [FIRST_ANSWER, {"time_limit_s": 60}])
@pytest.mark.parametrize(("fields", "split"), [({}, [2, 4]), ({"even_split": "rack"}, [3, 3])])
def test_an_even_split_uses_no_more_racks(options, fields, split):
    nodes = [node(f"{rack}[1-4]", labels={"rack": rack}) for rack in "abc"]
    result = solve(request(nodes, job("x", role(6, 8), **fields), levels=["rack"], options=options))
    assert sorted(Counter(name[0] for name in hosts(result)["x"]).values()) == split


@pytest.mark.parametrize(
    ("jobs", "path", "words"),
    [
        ([job("x", exclusive="rak")], "jobs[0].exclusive", "'rack'"),
        ([job("x", even_split="row")], "jobs[0].even_split", "unknown level"),
        ([job("x", apart={"group": "g", "level": "row"})], "jobs[0].apart.level", "unknown level"),
        ([job("x", apart=BY_RACK), job("y", apart=BY_RACK | {"level": "node"})], "jobs[1].apart.level", "jobs[0]"),
        (
            [job("x", role(2, segments=[{"size": 2, "within": "rack"}]), max_on={"selector": {"a": "b"}, "tasks": 1})],
            "jobs[0].max_on",
            "segments",
        ),
        ([job("x", role(3, max_share={"rack": 0.25}))], "jobs[0].roles[0].max_share.rack", "less than one task"),
    ],
)
def test_bad_input_is_named(jobs, path, words):
    with pytest.raises(InputError) as raised:
        solve(racks(*jobs))
    assert raised.value.path == path
    assert words in str(raised.value)


@pytest.mark.parametrize("seed", range(60))
def test_every_solver_agrees_with_brute_force(seed):
    data = with_neighbours(random_request(seed, rules=0.05), seed)
    assert_optimal(data, "cp_sat")
    best = best_score(data)
    for solver in get_args(SolverName):
        assert_bounds_hold(answer_to(data, solver=solver, max_iterations=500), best, data["options"]["objective"])


def test_the_checker_agrees_with_brute_force():
    verdicts = set()
    for seed in range(150):
        data = with_neighbours(random_request(seed, jobs=1, multi_role=0, running=0.9, rules=0.05), seed, 0.5)
        valid = [proposed for proposed, _ in all_answers(data) if proposed["allocations"]]
        assert all(check(data, proposed).valid for proposed in islice(valid, 5)), seed
        waiting = {"allocations": [], "unplaced": [{"job": "j0", "reason": "fragmented"}]}
        assert check(data, waiting).valid != fits(data, "j0", empty=False), seed

        count = next(each["roles"][0]["count"] for each in data["jobs"] if each["name"] == "j0")
        drawn = sorted(Random(seed).choices([each["name"] for each in data["cluster"]["nodes"]], k=count))
        verdicts.add(accepted := check(data, answer(j0=tasks(*drawn))).valid)
        assert not accepted or drawn in [sorted(t["node"] for t in each["allocations"][0]["tasks"]) for each in valid]
    assert verdicts == {True, False}
