"""Whatever befalls a worker costs at most its own request."""

import pytest

import placement
from tests.api import wire
from tests.api.inputs import REQUEST, encoded, knapsack, named, with_job
from tests.api.service import has_ended, wait_for


def restarts(service, cause):
    return service.metric("placement_worker_restarts_total", cause=cause)


def assert_cut_short(request, answer, admitted):
    assert placement.check(request, answer).valid
    assert (answer.stopped_by, answer.score.admitted) == ("time", {"0": admitted})
    assert "was stopped" in answer.warnings[-1]


def test_a_stuck_search_is_killed_and_the_first_answer_sent(strict, caller):
    before, request = restarts(strict, "overran"), knapsack("stuck", 0.5)
    assert_cut_short(request, caller.solve(request), 5)
    assert restarts(strict, "overran") == before + 1


def test_a_search_that_sticks_later_leaves_its_improvement(strict, caller, background):
    request = knapsack("improved-stuck", 2.5)
    call = background(caller.solve, request)
    worker = strict.worker_at("improved-stuck")
    assert_cut_short(request, call.result(), 8)
    assert call.result().elapsed_s > 2.5
    wait_for(lambda: has_ended(worker))


def test_a_stuck_scheduler_is_killed(caller):
    request = {**with_job(name="plan-stuck", duration_s=60), "options": {"time_limit_s": 0.5}}
    answer = caller.schedule(request)
    assert (answer.stopped_by, answer.score.makespan_s) == ("time", 60)


def test_a_stuck_explanation_is_killed(caller):
    explanation = caller.explain(named("why-stuck", 0.5), "why-stuck")
    assert explanation.outcome == "starts"
    assert "was stopped" in explanation.warnings[-1]


def test_the_first_answer_has_a_cap_of_its_own(caller):
    with pytest.raises(placement.ServerError, match="--first-answer-s") as caught:
        caller.explain(named("early-stuck", 0), "early-stuck")
    assert caught.value.status == 504


@pytest.mark.parametrize(("name", "admitted"), [("killed-stuck", 5), ("improved-killed-stuck", 8)])
def test_a_worker_killed_in_its_search_still_yields_an_answer(strict, caller, background, name, admitted):
    before, request = restarts(strict, "died"), knapsack(name, 500)
    call = background(caller.solve, request)
    strict.worker_at(name).kill()
    assert_cut_short(request, call.result(), admitted)
    assert restarts(strict, "died") == before + 1


def test_a_worker_killed_before_any_answer_costs_its_request(strict, caller, background):
    call = background(caller.solve, named("early-killed-stuck", 500))
    strict.worker_at("early-killed-stuck").kill()
    with pytest.raises(placement.ServerError, match="worker died"):
        call.result()
    assert caller.solve(REQUEST).allocations


def test_idle_workers_that_die_are_replaced(strict, caller):
    before = restarts(strict, "died")
    for worker in strict.family()[2:]:
        worker.kill()
    wait_for(lambda: restarts(strict, "died") == before + 2)
    assert caller.solve(REQUEST).allocations


def test_running_out_of_memory(strict, caller):
    before, request = restarts(strict, "memory"), knapsack("hog", 500)
    assert_cut_short(request, caller.solve(request), 5)
    with pytest.raises(placement.TooLargeError, match="--worker-memory-mib"):
        caller.solve(named("early-hog", 1))
    assert restarts(strict, "memory") == before + 2


def test_a_caller_that_hangs_up_frees_its_worker(strict):
    before = restarts(strict, "hung_up")
    with wire.post(strict, encoded(named("left-stuck", 3000))):
        worker = strict.worker_at("left-stuck")
    wait_for(lambda: has_ended(worker))
    assert restarts(strict, "hung_up") == before + 1


def test_a_fault_is_reported_without_quoting_the_request(strict, caller):
    with pytest.raises(placement.ServerError, match="the checker refused the answer") as withheld:
        caller.solve(named("withheld", 60))
    with pytest.raises(placement.ServerError) as crash:
        caller.solve(named("confidential-crash", 60))
    assert withheld.value.status == crash.value.status == 500
    wait_for(lambda: "KeyError" in strict.log.read_text())
    assert "confidential" not in str(crash.value) + strict.log.read_text()
