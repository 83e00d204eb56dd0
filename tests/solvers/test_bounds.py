"""Every bound, held against every answer that brute force finds."""

import math
from dataclasses import dataclass, field

import numpy as np
import pytest

from placement.models import Request
from placement.models.decoding import read
from placement.models.resolving import resolve
from placement.problem import compile_problem
from placement.solvers.bounds.pooled import prove_pooled
from placement.solvers.budget import Budget
from placement.solvers.relaxation import relax
from placement.solvers.rounding import round_relaxation
from placement.solvers.run import Run
from tests.support.brute_force import all_scores
from tests.support.random_requests import random_request

FLAVOURS = {
    "any": {},
    "links": {"objective": "goodput", "training": 1.0, "multi_role": 0.4, "ranking": 0.1, "rules": 0.1},
    "crowded": {"nodes": 2, "jobs": 6, "ranking": 0.5, "rules": 0.1},
    "fractions": {"nodes": 2, "jobs": 5, "fractions": 0.7, "multi_role": 0.1},
    "cost": {"objective": "cost", "rules": 0.1, "training": 0.0},
}


@dataclass(frozen=True)
class Countdown(Budget):
    """Runs out after being asked so many times, wherever the work then is."""

    answers: list[bool] = field(default_factory=list)

    def exhausted(self) -> bool:
        return self.answers.pop() if self.answers else True


def start(request) -> Run:
    run = Run(compile_problem(resolve(read(request, Request))))
    prove_pooled(run)
    return run


def every_answer(request) -> np.ndarray:
    """By answer and term."""
    return np.array(
        [
            [*score.admitted.values(), score.waited or 0, score.goodput if score.cost is None else -score.cost]
            for score in all_scores(request)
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


def check_request(request) -> None:
    answers = every_answer(request)
    for thorough in (False, True):
        for questions in (2, 4, 7, 1000):
            run = start(request)
            assert_bounds_hold(run, answers)
            for term in range(len(run.bounds)):
                relaxed = relax(run, term, Countdown(math.inf, answers=[False] * questions), thorough=thorough)
                assert_bounds_hold(run, answers)
                if relaxed and thorough:
                    round_relaxation(run, relaxed, Budget(math.inf))
                prove_pooled(run)
            assert_bounds_hold(run, answers)


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.parametrize("seed", range(60))
def test_no_answer_beats_a_bound(flavour, seed):
    check_request(random_request(seed, **FLAVOURS[flavour]))
