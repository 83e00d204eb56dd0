import pytest

from placement.models import Score
from placement.models.checker import check_request
from tests.support.builders import answer, job, node, racks, request, role, tasks


def rules_broken(data, proposed):
    verdict = check_request(data, proposed)
    assert verdict.valid == (not verdict.violations)
    return {violation.rule for violation in verdict.violations}


def on(*places):
    return answer(j=tasks(*places))


def waiting(reason):
    return {"allocations": [], "unplaced": [{"job": "j", "reason": reason}]}


def unlike(first, *roles, **fields):
    """Node n, with these fields, beside a plain node m."""
    return request([node("n", **first), node("m")], job("j", *roles, **fields))


ONE, TWO, FOUR = racks(job("j")), racks(job("j", role(2))), racks(job("j", role(4)))
BESIDE_OLD = racks(job("j"), job("old", running=tasks(("a1", [0]))))
HUGE = {"memory": 9e15}

# Each row: the rule, a request, an answer that breaks only that rule, and a near one that is valid.
RULES = [
    ("job", ONE, answer(k=tasks("a1")), answer()),
    ("job", BESIDE_OLD, answer(old=tasks("a2")), on("a2")),
    ("job", ONE, {"allocations": on("a1")["allocations"] * 2}, on("a1")),
    ("job", ONE, answer() | {"unplaced": []}, waiting("undecided")),
    ("job", ONE, waiting("undecided") | on("a1"), on("a1") | {"unplaced": []}),
    ("gang", TWO, on("a1"), answer(j=tasks("a1", "a2")[::-1])),
    ("gang", TWO, answer(j=tasks("a1") * 2), on("a1", "a1")),
    ("gang", ONE, answer(j=tasks("a1", role="ps")), on("a1")),
    ("node", ONE, on("c1"), on("b1")),
    ("capacity", unlike({"resources": {"cpu": 1}}, role(resources={"cpu": 1})), on("m"), on("n")),
    (
        "capacity",
        request(
            [node("n", resources={"cpu": 1}, used={"cpu": "1m"}), node("m", resources={"cpu": 1})],
            job("j", role(resources={"cpu": 1})),
        ),
        on("n"),
        on("m"),
    ),
    (
        "capacity",
        request([node("n[1-3]", resources=HUGE)], job("j", role(3, resources=HUGE))),
        on("n1", "n1", "n1"),
        on("n1", "n2", "n3"),
    ),
    ("devices", BESIDE_OLD, on(("a1", [0])), on(("a1", [1]))),
    ("devices", ONE, on(("a1", [8])), on(("a1", [7]))),
    ("devices", ONE, on(("a1", [-1])), on(("a1", [0]))),
    ("devices", ONE, on(("a1", [0, 1])), on("a1")),
    ("devices", racks(job("j", role(gpu=2))), on(("a1", [3, 3])), on(("a1", [3, 5]))),
    ("devices", racks(job("j", role(2, 0.6))), on(("a1", [0]), ("a1", [0])), on("a1", ("a1", [0]))),
    ("devices", unlike({"gpu": 2}, role(3, 0.6)), on("n", "n", "n"), on("n", "n", "m")),
    ("schedulable", unlike({"schedulable": False}), on("n"), on("m")),
    ("taints", unlike({"taints": ["spot", "old"]}, role(tolerations=["spot"])), on("n"), on("m")),
    ("selector", unlike({"labels": {"zone": "a"}}, role(selector={"zone": ["a", "b"]})), on("m"), on("n")),
    ("avoid", unlike({"labels": {"zone": "a"}}, role(avoid={"zone": ["a", "b"]})), on("n"), on("m")),
    ("gpu_models", unlike({"gpu_model": "H100"}, role(gpu_models=["h100"])), on("m"), on("n")),
    ("mix_gpu_models", unlike({"gpu_model": "H100"}, role(2)), on("n", "m"), on("n", "n")),
    ("within", racks(job("j", role(2), within="rack")), on("a1", "b1"), on("a1", "a2")),
    ("prefer", racks(job("j", role(2), prefer={"within": "node", "wait_s": 9})), on("a1", "a2"), on("a1", "a1")),
    (
        "segments",
        racks(job("j", role(4, segments=[{"size": 2, "within": "rack"}]))),
        on("a1", "a1", "a2", "b1"),
        on("a1", "a2", "b1", "b1"),
    ),
    ("max_per", racks(job("j", role(2, max_per={"rack": 1}))), on("a1", "a2"), on("a1", "b1")),
    ("contiguous", FOUR, on("a1", "b1", "a2", "b2"), on("a1", "b1", "b2", "a2")),
    ("contiguous", FOUR, on("a1", "a2", "a1", "a2"), on("a1", "a2", "a2", "a1")),
    ("left_waiting", ONE, waiting("fragmented"), waiting("undecided")),
]


@pytest.mark.parametrize(("rule", "data", "wrong", "right"), RULES, ids=[row[0] for row in RULES])
def test_each_rule_is_held(rule, data, wrong, right):
    assert rules_broken(data, wrong) == {rule}
    assert rules_broken(data, right) == set()


def test_a_node_over_capacity_still_takes_tasks_that_ask_for_something_else():
    data = request([node("n", resources={"gpu": 1, "cpu": 1}, used={"cpu": 2})], job("j"))
    assert rules_broken(data, on("n")) == set()


# The ring sends 1 GB over a 1 GB/s link: a step takes 2 s, so goodput is 2 GPUs × 1/2.
TRAINS = racks(
    job("j", role(2), training={"compute_s": 1, "bytes_per_step": "1G"}), network={"uplink_gbps": {"rack": 8}}
)


def claiming(allocation=None, **claims):
    stated = {"step_s": 2, "spans": {"rack": {"domains": 2, "fewest": 1}}} | (allocation or {})
    return {
        "allocations": [on("a1", "b1")["allocations"][0] | stated],
        "score": {"admitted": {"0": 2}, "goodput": 1},
        "bound": {"admitted": {"0": 2}, "goodput": 2},
        "gap": 0.5,
        "status": "feasible",
    } | claims


@pytest.mark.parametrize(
    ("proposed", "rules"),
    [
        (claiming(), set()),
        (claiming({"step_s": 2.001}), {"step_s"}),
        (claiming({"spans": {"rack": {"domains": 1, "fewest": 1}}}), {"spans"}),
        (claiming({"spans": {"rack": {"domains": 2, "fewest": 3}}}), {"spans"}),
        (claiming(score={"admitted": {"0": 2}, "goodput": 2}), {"score"}),
        (claiming(score={"admitted": {"1": 2}}), {"score"}),
        (claiming(bound={"admitted": {"0": 2}, "goodput": 0.5}), {"bound"}),
        (claiming(gap=0.4), {"gap"}),
        (claiming(status="optimal"), {"status"}),
    ],
)
def test_stated_figures_are_verified(proposed, rules):
    assert rules_broken(TRAINS, proposed) == rules


def test_the_score_counts_running_jobs_and_every_priority():
    data = request(
        [node("a", cost_per_hour=1), node("b", cost_per_hour=2), node("c", cost_per_hour=4, used={"gpu": 1})],
        job("old", role(gpu=4), weight=2, waited_s=99, running=tasks("a")),
        job("j", role(2, 0.25), priority=3, waited_s=10),
        job("cpu", role(gpu=0), waited_s=20),
        job("out", priority=-1),
        options={"objective": "cost"},
    )
    proposed = answer(j=tasks("a", "b"), cpu=tasks("b"))
    admitted = {"3": 0.5, "0": 8.1, "-1": 0}
    assert check_request(data, proposed).score == Score(admitted, waited=7, goodput=8.5, cost=3)
    assert rules_broken(data, proposed | {"bound": {"admitted": admitted, "cost": 2}}) == set()
    assert rules_broken(data, proposed | {"bound": {"admitted": admitted, "cost": 4}}) == {"bound"}


def test_violations_are_capped():
    assert len(check_request(ONE, answer(**{f"k{n}": [] for n in range(500)})).violations) == 100


def test_a_job_that_never_fits_is_owed_nothing():
    assert rules_broken(racks(job("j", role(gpu=9), waited_s=1800)), waiting("never_fits")) == set()
