from itertools import islice, product
from random import Random

import pytest

from placement.models.checker import check_request
from tests.support.brute_force import all_answers, best_score, fits
from tests.support.builders import answer, tasks
from tests.support.cases import load_cases
from tests.support.random_requests import random_request


def test_every_valid_answer_passes_with_the_same_score():
    for seed in range(150):
        data = random_request(seed, terms=seed % 2 == 1)
        for proposed, score in islice(all_answers(data), 0, 120, 17):
            verdict = check_request(data, proposed | {"score": score})
            assert verdict.valid, (seed, verdict.violations)


def test_the_checker_accepts_no_placement_that_brute_force_lacks():
    def hosts(allocation):
        return tuple(sorted((task["role"], task["node"]) for task in allocation["tasks"]))

    verdicts = set()
    for seed in range(150):
        data, random = random_request(seed, jobs=1, rules=0.3), Random(seed)
        valid = {hosts(each) for proposed, _ in all_answers(data) for each in proposed["allocations"]}
        names = [node["name"] for node in data["cluster"]["nodes"]]
        (roles,) = (job["roles"] for job in data["jobs"] if job["name"] == "j0")
        for _ in range(6):
            listed = [
                task for role in roles for task in tasks(*random.choices(names, k=role["count"]), role=role["name"])
            ]
            verdict = check_request(data, answer(j0=listed))
            verdicts.add(verdict.valid)
            assert not verdict.valid or hosts({"tasks": listed}) in valid, seed
    assert verdicts == {True, False}


def test_a_job_is_reported_as_left_waiting_exactly_when_it_fits():
    outcomes = set()
    for seed, rules in product(range(250), (0.2, 0.5)):
        data = random_request(seed, jobs=1, multi_role=0, rules=rules)
        verdict = check_request(data, {"allocations": [], "unplaced": [{"job": "j0", "reason": "fragmented"}]})
        assert verdict.valid != fits(data, "j0", empty=False), (seed, rules)
        outcomes.add(verdict.valid)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("name", "goodput"),
    [("speed-all-to-all", 16 * 0.5 / 0.57), ("speed-parameter-server", 4 / 4.2), ("two-jobs-jointly", 4)],
)
def test_brute_force_finds_the_known_best(name, goodput):
    (case,) = (case for case in load_cases("core") if case.name == name)
    assert best_score(case.request).goodput == pytest.approx(goodput)
