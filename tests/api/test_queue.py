"""A service with one full lane, and more to do than it can."""

import asyncio
from contextlib import contextmanager

import pytest

import placement
from placement.api import lanes as lanes_module
from placement.api.lanes import Lanes
from placement.api.problems import StatusError
from tests.api import wire
from tests.api.inputs import REQUEST, answer_on, encoded, named
from tests.api.service import TOKEN, wait_for


@contextmanager
def occupied(service, name):
    """Requests whose names start with `long` search until their time ends, or this block does."""
    gate = service.log.with_name("go")
    gate.unlink(missing_ok=True)
    with wire.post(service, encoded(named(name, 3000))) as connection:
        service.worker_at(name)
        try:
            yield
        finally:
            gate.touch()
        assert wire.reply_on(connection).status == 200


def waiting(service, count):
    wait_for(lambda: service.metric("placement_queue_depth") == count)


def test_short_requests_pass_long_ones_which_then_get_their_full_turn(strict, caller, background):
    with occupied(strict, "long-a"):
        second = background(caller.solve, named("long-b", 3000))
        waiting(strict, 1)
        assert caller.solve(REQUEST).allocations
        assert caller.check(REQUEST, answer_on("gpu1", "gpu2")).valid
        assert caller.explain(REQUEST, "train").outcome == "starts"
        assert not second.done()
    assert (second.result().stopped_by, second.result().warnings) == ("proof", [])


def test_a_long_request_that_gets_no_full_turn_is_answered_from_its_trial(strict, caller):
    with occupied(strict, "long-c"):
        answer = caller.solve(request := named("long-d", 1.5))
    assert placement.check(request, answer).valid
    assert answer.stopped_by == "time"
    assert "busy" in answer.warnings[-1]


def test_a_trial_that_will_not_end_is_killed_to_let_others_by(strict, caller):
    with occupied(strict, "long-e"), wire.post(strict, encoded(named("trial-stuck", 3000))):
        strict.worker_at("trial-stuck")
        assert caller.solve(REQUEST).allocations
        waiting(strict, 1)


def test_a_full_queue_refuses_and_the_client_tries_again(strict, caller, http, background):
    def refusals():
        return strict.metric("placement_requests_total", status="429")

    async def solve_async(request):
        async with placement.AsyncClient(strict.url, token=TOKEN) as client:
            return await client.solve(request)

    with occupied(strict, "long-f"):
        calls = [background(caller.solve, named(f"long-g{number}", 3000)) for number in range(2)]
        waiting(strict, 2)
        refused = http.post("/v1/solve", json=named("long-h", 3000))
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert caller.solve(REQUEST).allocations
        with placement.Client(strict.url, token=TOKEN, timeout_s=1) as hasty, pytest.raises(placement.ServiceError):
            hasty.solve(named("long-i", 3000))

        for solve in caller.solve, lambda request: asyncio.run(solve_async(request)):
            before = refusals()
            calls.append(background(solve, named("long-j", 3000)))
            wait_for(lambda before=before: refusals() > before)
    assert all(call.result().allocations for call in calls)


def test_bodies_in_hand_are_bounded_but_leave_room_for_small_ones(strict, http):
    large = encoded(REQUEST).ljust(1_200_000)
    with wire.post(strict, large, len(large) + 1):
        wait_for(lambda: strict.metric("placement_queue_bytes") == len(large))
        assert http.post("/v1/solve", content=large).status_code == 429
        assert http.post("/v1/solve", json=REQUEST).status_code == 200


def test_waiting_is_bounded_in_count_and_time_and_loses_no_worker():
    async def scenario():
        lanes = Lanes(concurrency=1, max_queue=2)
        lanes.add("a")
        lanes.add("b")
        full, trial = await lanes.take("new", 0), await lanes.take("new", 0)
        assert (full.mode, trial.mode) == ("full", "trial")
        with pytest.raises(TimeoutError):
            await lanes.take("new", 0)

        new, long = (asyncio.create_task(lanes.take(line, None)) for line in ("new", "long"))
        await asyncio.sleep(0)
        with pytest.raises(StatusError, match="full"):
            await lanes.take("new", None)
        lanes.give_back(full)
        long.cancel()  # just after it was given the worker
        assert await new == full
        assert (lanes.waiting, lanes.running) == (0, 2)

    asyncio.run(scenario())


def test_a_queue_that_is_behind_takes_no_more_unless_it_waits_for_the_solver(monkeypatch):
    async def scenario():
        lanes = Lanes(concurrency=1, max_queue=100)
        tickets = [asyncio.create_task(lanes.take("new", None)) for _ in range(2)]
        await asyncio.sleep(0)
        lanes.require_room("new")
        lanes.add("a")
        with pytest.raises(StatusError, match="behind"):
            lanes.require_room("new")
        lanes.give_back(await tickets[0])
        lanes.require_room("new")

    monkeypatch.setattr(lanes_module, "_STALE_S", -1)
    asyncio.run(scenario())
