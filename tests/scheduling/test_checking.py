"""The checker on schedules written by hand."""

import pytest

import placement
from tests.support.builders import job, node, request, role, tasks

RING = {"compute_s": 1, "bytes_per_step": "1G"}
RUNNING = [{"rank": 0, "node": "n1"}]


def cluster(*jobs, **more):
    return request(
        [node("n[1-2]", 2), node("brief", 2, available_s=5)], *jobs, network={"uplink_gbps": {"node": 8}}, **more
    )


def run(name, *spells):
    """Each spell is a start, a finish and the tasks' places."""
    phases = [{"start_s": start, "finish_s": finish, "tasks": tasks(*places)} for start, finish, *places in spells]
    return phases[0] | {"job": name, "finish_s": phases[-1]["finish_s"], "phases": phases if len(phases) > 1 else []}


def timed(name, *roles, **fields):
    return job(name, *roles, **{"duration_s": 10} | fields)


def ring(name, steps):
    return job(name, role(2), training=RING, steps=steps)


def test_progress_is_integrated_through_other_jobs_starts_and_ends():
    # Steps take 2 s alone and 3 s together: a makes 2 in 4 s, 10 in 30 s, and 3 in 6 s.
    allocations = [run("a", (0, 40, "n1", "n2")), run("b", (4, 34, "n1", "n2"))]
    verdict = placement.check(cluster(ring("a", 15), ring("b", 10)), {"allocations": allocations})
    assert (verdict.violations, verdict.step_s) == ([], {"a": 2, "b": 3})
    assert (verdict.score.makespan_s, verdict.score.mean_completion_s) == (40, 37)


def pair(**fields):
    return [timed(name, **fields) for name in "ab"]


AT_ONCE = [run("a", (0, 10, "n1")), run("b", (9, 19, "n1"))]
IN_TURN = [run("a", (0, 10, "n1")), run("b", (10, 20, "n1"))]
GROUP = {"group": "g", "level": "node"}
RESERVING = [timed(name, role(2), training=RING | {"reserved_gbps": 5}) for name in "ab"]
HALVES = [timed(name, role(gpu=0.6)) for name in "ab"]

# By rule: the jobs, a schedule that breaks the rule, and one that does not.
CASES = {
    "capacity": ([timed(name, role(gpu=2)) for name in "ab"], AT_ONCE, IN_TURN),
    "exclusive": ([timed("a", exclusive="node"), timed("b")], AT_ONCE, IN_TURN),
    "apart": (pair(apart=GROUP), AT_ONCE, IN_TURN),
    "together": (pair(together=GROUP), [AT_ONCE[0], run("b", (9, 19, "n2"))], [AT_ONCE[0], run("b", (10, 20, "n2"))]),
    "quota": (pair(queue="q"), AT_ONCE, IN_TURN),
    "devices": (HALVES, *([run("a", (0, 10, ("n1", [0]))), run("b", (9, 19, ("n1", [n])))] for n in (0, 1))),
    "reserved_gbps": (
        RESERVING,
        *([run("a", (0, 10, "n1", "n2")), run("b", (t, t + 10, "n1", "n2"))] for t in (9, 10)),
    ),
    "times": ([timed("a", arrival_s=1)], [run("a", (0, 10, "n1"))], [run("a", (1, 11, "n1"))]),
    "progress": ([ring("a", 5)], [run("a", (0, 5, "n1", "n2"))], [run("a", (0, 5, "n1", "n1"))]),
    "available_s": ([timed("a", duration_s=4)], [run("a", (2, 6, "brief"))], [run("a", (1, 5, "brief"))]),
    "within": ([timed("a", role(2), within="node")], [run("a", (0, 10, "n1", "n2"))], [run("a", (0, 10, "n1", "n1"))]),
    "gang": ([timed("a", role(1, sizes=[3]))], [run("a", (0, 10, "n1", "n2"))], [run("a", (0, 10, "n1", "n1", "n2"))]),
    "movable": ([timed("a", running=RUNNING)], [run("a", (0, 10, "n2"))], [run("a", (0, 10, "n1"))]),
    "preemptible": (
        [timed("a", movable=True, restart_s=2)],
        [run("a", (0, 4, "n1"), (5, 13, "n2"))],
        [run("a", (0, 4, "n1"), (4, 12, "n2"))],
    ),
    "phases": ([timed("a", running=RUNNING), timed("b")], IN_TURN[1:], IN_TURN),
}


@pytest.mark.parametrize("rule", CASES)
def test_each_rule_tells_a_wrong_schedule_from_a_right_one(rule):
    jobs, *schedules = CASES[rule]
    data = cluster(*jobs) | {"queues": [{"name": "q", "limit": {"gpu": 1}}]}
    broken = [{each.rule for each in placement.check(data, {"allocations": s}).violations} for s in schedules]
    assert broken == [{rule}, set()]


@pytest.mark.parametrize(("field", "seconds"), [("score", 19), ("bound", 21)])
def test_a_false_score_or_a_beaten_bound_is_caught(field, seconds):
    answer = {"allocations": IN_TURN, field: {"admitted": {"0": 2}, "makespan_s": seconds}}
    assert [each.rule for each in placement.check(cluster(*pair()), answer).violations] == [field]
