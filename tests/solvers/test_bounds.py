"""Every bound, held against every answer that brute force finds."""

import math
from dataclasses import dataclass, field

import numpy as np
import pytest

from placement.solvers.bounds.pooled import prove_pooled
from placement.solvers.budget import Budget
from placement.solvers.relaxation import relax
from placement.solvers.rounding import round_relaxation
from placement.solvers.run import Run
from tests.support.brute_force import all_scores
from tests.support.builders import job, node, racks, request, role
from tests.support.random_requests import random_request
from tests.support.runs import start

FLAVOURS = {
    "any": {},
    "links": {"objective": "goodput", "training": 1.0, "multi_role": 0.4, "ranking": 0.1, "rules": 0.1},
    "terms": {"objective": "goodput", "training": 1.0, "multi_role": 0.4, "rules": 0.1, "terms": True},
    "crowded": {"nodes": 2, "jobs": 6, "ranking": 0.5, "rules": 0.1},
    "fractions": {"nodes": 2, "jobs": 5, "fractions": 0.7, "multi_role": 0.1},
    "wide": {"nodes": 7, "jobs": 2, "objective": "goodput", "training": 1.0, "running": 0.8, "rules": 0.05},
    "cost": {"objective": "cost", "rules": 0.1, "training": 0.0},
}


@dataclass(frozen=True)
class Countdown(Budget):
    """Runs out after being asked so many times, wherever the work then is."""

    answers: list[bool] = field(default_factory=list)

    def exhausted(self) -> bool:
        return self.answers.pop() if self.answers else True


def every_answer(source) -> np.ndarray:
    """By answer and term."""
    return np.array(
        [
            [*score.admitted.values(), score.waited or 0, score.goodput if score.cost is None else -score.cost]
            for score in all_scores(source)
        ]
    )


def assert_bounds_hold(run: Run, answers: np.ndarray) -> None:
    ahead, level = np.zeros(len(answers), bool), np.ones(len(answers), bool)
    for term, bound in enumerate(run.bounds):
        best = answers[ahead | level, term].max()
        assert bound >= best - 1e-10 * abs(best), f"term {term}"
        same = np.isclose(answers[:, term], run.value(term), rtol=1e-10, atol=1e-12)
        ahead |= level & ~same & (answers[:, term] > run.value(term))
        level &= same


def check_request(source) -> None:
    answers = every_answer(source)
    for thorough in (False, True):
        for questions in (2, 4, 7, 1000):
            run = start(source)
            assert_bounds_hold(run, answers)
            if questions > 4:
                run.bounds[:] = 1e300  # or most terms would be proved already, and never relaxed
            for term in range(len(run.bounds)):
                relaxed = relax(run, term, Countdown(math.inf, answers=[False] * questions), thorough=thorough)
                assert_bounds_hold(run, answers)
                if relaxed and thorough:
                    round_relaxation(run, relaxed, Budget(math.inf))
            prove_pooled(run)
            assert_bounds_hold(run, answers)


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.parametrize("seed", range(18))
def test_no_answer_beats_a_bound(flavour, seed):
    check_request(random_request(seed, **FLAVOURS[flavour]))


def test_each_priority_is_bounded_by_what_those_above_it_leave():
    sizes = {3: [5], 2: [4, 4, 4], 1: [4], 0: [1, 1]}
    jobs = [job(f"j{p}-{n}", role(size), priority=p) for p, each in sizes.items() for n, size in enumerate(each)]
    assert start(request([node("n[1-2]")], *jobs)).bounds[:4].tolist() == [5, 8, 0, 2]


def test_a_light_job_left_out_beside_a_heavy_one_takes_no_room_from_lower_priorities():
    # The light job's worth is lost when it is added to the heavy one's.
    heavy, light = job("heavy", role(20), priority=1, weight=1e9), job("light", role(1, 8), priority=1, weight=1e-6)
    lower = [job(f"j{n}", role(gpu=size)) for n, size in enumerate([3, 2, 2])]
    assert start(request([node("n[1-3]")], heavy, light, *lower)).bounds[1] == 4


def goodput_bound(source) -> float:
    run = start(source)
    relax(run, run.objective_term, Budget(math.inf))
    return run.bounds[run.objective_term]


def gang(name, count, pattern="ring", **fields):
    """Whole nodes; a step computes for 1 s and exchanges 1 GB."""
    training = {"pattern": pattern, "compute_s": 1, "bytes_per_step": "1G"}
    return job(name, role(count, 8), training=training, **fields)


# A rack's uplink carries 0.1 GB a second, and a node's 1 GB.
LINKS = {"uplink_gbps": {"node": 8, "rack": 0.8}}


@pytest.mark.parametrize(
    ("waiting", "step_s"),
    [
        (gang("one-node", 1), 1),
        (gang("one-rack", 2), 1 + 2 * 15 / 16),
        (gang("two-racks", 3), 1 + 10 * 2 * 23 / 24),
        (gang("halved", 4, "all_to_all"), 1 + 10 * 16 * 16 / 32),
    ],
    ids=lambda value: value["name"] if isinstance(value, dict) else "",
)
def test_a_job_is_charged_for_the_links_that_it_must_cross(waiting, step_s):
    gpus = 8 * waiting["roles"][0]["count"]
    assert goodput_bound(racks(waiting, network=LINKS)) == pytest.approx(gpus / step_s)


def test_two_gangs_cannot_both_have_the_one_rack_with_room():
    nodes = [node("a[1-3]", labels={"rack": "a"}), node("b1", labels={"rack": "b"})]
    both = request(nodes, gang("one", 2), gang("other", 2), levels=["rack"], network=LINKS)
    assert goodput_bound(both) == pytest.approx(16 / (1 + 15 / 8) + 16 / (1 + 150 / 8))


def test_a_job_cannot_take_its_fastest_links_from_different_spines():
    # Each spine has one quick rack and one slow one, and the spines' own links are slower still.
    nodes = [node(f"{spine}{rack}", labels={"spine": spine, "rack": rack}) for spine in "st" for rack in "ab"]
    network = {"uplink_gbps": {"spine": 0.08, "rack": 0.8}, "links": [{"path": [s, "a"], "gbps": 80} for s in "st"]}
    split = request(nodes, gang("ring", 2), levels=["spine", "rack"], network=network)
    assert goodput_bound(split) == pytest.approx(16 / (1 + 150 / 8))
