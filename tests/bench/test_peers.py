from pathlib import Path

import pytest

from placement.bench.families import FAMILIES, generate
from placement.bench.instances import read_file
from placement.models.checker import check
from placement.models.request import Request
from placement.models.resolving import resolve
from placement.peers import RULES
from tests.bench.racks import gang, placed, racks

EXAMPLES = sorted((Path(__file__).parents[2] / "instances" / "examples").glob("*.yaml"))


def assert_every_rule_is_valid(request):
    resolved = resolve(request)
    for name, rule in RULES.items():
        proposal = rule(resolved)
        assert proposal.allocations, name
        assert check(resolved, proposal).violations == [], name


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"full", "giant", "defrag", "teams"}))
@pytest.mark.parametrize("nodes", [16, 75])
def test_every_rule_passes_the_checker_on_every_family(family, nodes):
    assert_every_rule_is_valid(generate(family, nodes, seed=0))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_every_rule_passes_the_checker_on_every_example(path):
    assert_every_rule_is_valid(read_file(path, Request))


@pytest.mark.parametrize("rule", ["kueue_rule", "slurm_rule", "fgd", "best_fit_rule"])
def test_order_of_service(rule):
    cluster, small, big = racks(A=[3]), gang(1, "small"), gang(3, "big")
    assert list(placed(rule, cluster, small, big)) == ["small"]
    assert list(placed(f"{rule}_largest", cluster, small, big)) == ["big"]
    assert list(placed(f"{rule}_largest", cluster, big, small | {"priority": 1})) == ["small"]


@pytest.mark.parametrize("rule", RULES)
def test_a_failed_gang_gives_its_room_back(rule):
    assert list(placed(rule, racks(A=[2, 1]), gang(3, "wide", within="rack"), gang(3, "any"))) == ["any"]


@pytest.mark.parametrize("rule", RULES)
def test_the_fastest_gpu_model_is_tried_first(rule):
    cluster = {"nodes": [{"name": model, "gpu_model": model, "resources": {"gpu": 1}} for model in ("a", "b")]}
    training = {"compute_s": 1, "bytes_per_step": 1, "speed": {"b": 2}}
    jobs = placed(rule, cluster, gang(1, "first", training=training), gang(1, "second", training=training))
    assert [tasks[0].node for tasks in jobs.values()] == ["b", "a"]


def test_fgd_leaves_a_remainder_that_typical_pods_can_use():
    # 0.3 fits beside 0.5 or beside 0.2. Best fit leaves 0.2 and 0.8; FGD leaves two halves, which the rest ask for.
    nodes = [{"name": name, "resources": {"gpu": 1}, "used": {"gpu": used}} for name, used in (("a", 0.5), ("b", 0.2))]
    jobs = [gang(1, "first", gpus=0.3), *(gang(1, f"half{n}", gpus=0.5) for n in range(9))]
    assert placed("best_fit_rule", {"nodes": nodes}, *jobs)["first"][0].node == "a"
    assert placed("fgd", {"nodes": nodes}, *jobs)["first"][0].node == "b"
