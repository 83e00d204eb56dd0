import pytest

from placement.bench import rebalancer
from placement.bench.families import generate
from placement.formats.files import File
from placement.formats.vbp import read_vbp
from placement.models.checker import check
from placement.models.decoding import read
from placement.models.request import Request
from placement.models.resolving import resolve
from placement.peers import RULES, CannotExpressError
from tests.bench.racks import gang


def test_gangs_are_outside_its_model():
    with pytest.raises(CannotExpressError):
        rebalancer.propose(resolve(generate("perfect", 16, seed=0)), time_limit_s=1)


def test_it_swaps_in_a_larger_pod_and_names_devices():
    pytest.importorskip("rebalancer")
    # FGD starts with "small" and "other", and best fit with "large" alone. Swapping in "medium" makes 0.9.
    shapes = {"small": (0.3, 6), "medium": (0.5, 6), "other": (0.4, 4), "large": (0.6, 9)}
    jobs = [{"name": name, "roles": [{"resources": {"gpu": gpu, "cpu": cpu}}]} for name, (gpu, cpu) in shapes.items()]
    jobs.append(gang(1, "barred") | {"roles": [{"resources": {"gpu": 1}, "gpu_models": ["other"]}]})
    nodes = [{"name": "a", "resources": {"gpu": 1, "cpu": 10}}]
    resolved = resolve(read({"cluster": {"nodes": nodes}, "jobs": jobs}, Request))
    verdict = check(resolved, rebalancer.propose(resolved, time_limit_s=5))
    assert verdict.valid
    assert verdict.score.admitted["0"] == pytest.approx(0.9)


def test_it_empties_a_bin_that_the_rules_open():
    pytest.importorskip("rebalancer")
    # Largest first gives 4+4, 3+3+3 and 3. The best is 4+3+3 twice.
    resolved = resolve(read_vbp(File("a.vbp", b"1\n10\n2\n4 2\n3 4\n")))
    assert check(resolved, RULES["best_fit_rule_largest"](resolved)).score.cost == 3
    verdict = check(resolved, rebalancer.propose(resolved, time_limit_s=5))
    assert (verdict.valid, verdict.score.cost) == (True, 2)
