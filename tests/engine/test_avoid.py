"""A role's `avoid`, through everything that reads the rules on nodes."""

import pytest

import placement
from placement.models.decoding import read
from placement.models.resolving import resolve
from placement.peers import RULES
from tests.support.builders import job, node, request, role, tasks

NODES = [
    node("a", labels={"zone": "a", "disk": "ssd"}),
    node("b", labels={"zone": "b", "disk": "hdd"}),
    node("c", labels={"zone": "c", "disk": "ssd"}),
    node("unlabelled"),
]
AVOID = {"zone": ["a"], "disk": "hdd"}
# The first job differs in nothing else, so whatever is cached by a role's rules must tell the two apart.
PAIR = job("any", role(1, 8)), job("picky", role(2, 8, avoid=AVOID))


def nodes_of_picky(answer):
    return {task.node for each in answer.allocations if each.job == "picky" for task in each.tasks}


def test_any_one_value_rules_a_node_out_and_a_missing_label_does_not():
    assert nodes_of_picky(placement.solve(request(NODES, *PAIR))) == {"c", "unlabelled"}


def test_the_checker_tells_roles_apart_by_it():
    allocations = [{"job": "any", "tasks": tasks("a")}, {"job": "picky", "tasks": tasks("b", "c")}]
    verdict = placement.check(request(NODES, *PAIR), {"allocations": allocations})
    assert [(each.rule, each.job) for each in verdict.violations] == [("avoid", "picky")]


@pytest.mark.parametrize("rule", RULES)
def test_the_peers_obey_it(rule):
    data = request(NODES, PAIR[0] | {"priority": 1}, PAIR[1])
    assert nodes_of_picky(RULES[rule](resolve(read(data, placement.Request)))) == {"c", "unlabelled"}


@pytest.mark.parametrize("solver", ["auto", "afs", "pcs", "pd_ors", "gadget"])
def test_schedules_obey_it(solver):
    utility = {"curve": "log", "target": 10, "of": "progress" if solver == "gadget" else "completion"}
    timed = {"steps": 10, "training": {"compute_s": 1, "bytes_per_step": 0}, "preemptible": True, "utility": utility}
    data = request(NODES, PAIR[1] | timed, options={"solver": solver, "time_limit_s": 60, "max_iterations": 5})
    assert nodes_of_picky(placement.schedule(data)) == {"c", "unlabelled"}


def test_a_job_that_it_keeps_waiting_is_told_so():
    data = request(NODES, job("picky", role(3, 8, avoid={"zone": ["a", "b"]})), options={"time_limit_s": 60})
    explanation = placement.explain(data, "picky")
    assert explanation.reason == "never_fits"
    assert explanation.message.endswith("Excluded, of 4 nodes: 2 by avoid on zone.")
    assert "avoid.zone" in explanation.blocked_by
    assert [edit.path for edit in explanation.changes[0].edits] == [["jobs", 0, "roles", 0, "avoid", "zone"]]
