import pytest

from placement.bench.families import generate
from placement.engine.answering import build_answer
from placement.models.checker import check
from placement.solvers.neighbourhoods import polish
from tests.solvers.programs import awkward_sizes, begin, job, unhurried
from tests.support.random_requests import random_request


def test_repacks_what_best_fit_left_out() -> None:
    run = begin(awkward_sizes())
    polish(run, 0, unhurried())
    assert run.value(0) == 20


def test_lower_priorities_give_way() -> None:
    request = awkward_sizes()
    request["jobs"] += [job(f"filler{number}", fields={"priority": -1}, gpu=1) for number in range(2)]
    run = begin(request)
    assert run.worth.admitted.tolist() == [18, 2]
    polish(run, 0, unhurried())
    assert run.worth.admitted.tolist() == [20, 0]


def test_raises_goodput_repeatably_and_keeps_admission() -> None:
    runs = [begin(generate("mixed", 32, seed=1)) for _ in range(2)]
    before = runs[0].worth
    for run in runs:
        polish(run, run.objective_term, unhurried(100_000))
    assert runs[0].worth.compare(before, runs[0].objective_term) >= 0
    assert runs[0].worth.goodput > before.goodput
    assert runs[0].best.task_node.tolist() == runs[1].best.task_node.tolist()


@pytest.mark.parametrize("seed", range(25))
def test_leaves_a_valid_answer_beside_jobs_that_stay(seed: int) -> None:
    run, budget = begin(random_request(seed, nodes=20, jobs=30, multi_role=0, rules=0.1)), unhurried()
    before = run.worth
    for term in range(len(run.bounds)):
        polish(run, term, unhurried(8000))
    assert run.worth.compare(before, run.objective_term) >= 0
    assert check(run.problem.resolved, build_answer(run, budget)).violations == []
