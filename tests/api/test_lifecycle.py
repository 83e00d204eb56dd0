"""The service while it is cold, busy or broken. Each test holds up or breaks the engine of a real process."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import placement
from tests.api.inputs import REQUEST, answer_on, with_job
from tests.api.service import PATIENCE_S, running_service, wait_for, wait_until_ready

HELD_WARM_UP = """
import os, time
from placement import engine
warm_up = engine.warm_up
def held():
    while not os.path.exists({gate!r}):
        time.sleep(0.05)
    return warm_up()
engine.warm_up = held
"""

FAULTY_SOLVE = """
import placement
from placement import engine
solve = engine.solve
def faulty(request, **timing):
    name = request.request.jobs[0].name if timing else ""
    if name == "withheld":
        raise placement.InternalError("the checker refused the answer")
    if name == "crash":
        raise KeyError("a secret")
    return solve(request, **timing)
engine.solve = faulty
"""


def test_a_cold_service_is_healthy_but_not_ready_and_solves_wait_for_it(tmp_path):
    gate = tmp_path / "gate"
    with (
        ThreadPoolExecutor() as caller,
        running_service(tmp_path / "log", "--concurrency", "1", prelude=HELD_WARM_UP.format(gate=str(gate))) as url,
        placement.Client(url, timeout_s=PATIENCE_S) as client,
    ):
        with pytest.raises(placement.InputError):
            client.solve(with_job(within="rack"))
        early = [caller.submit(client.solve, REQUEST) for _ in range(3)]
        assert httpx.get(f"{url}/healthz").status_code == 200
        assert httpx.get(f"{url}/readyz").status_code == 503
        assert client.check(REQUEST, answer_on("gpu1", "gpu2")).valid
        assert not any(call.done() for call in early)

        gate.touch()
        assert [len(call.result().allocations) for call in early] == [1, 1, 1]
        assert httpx.get(f"{url}/readyz").status_code == 200


def test_a_service_that_cannot_load_its_solver_never_becomes_ready(tmp_path):
    log = tmp_path / "log"
    with running_service(log, prelude="import sys; sys.modules['numba'] = None") as url:
        wait_for(lambda: "could not be loaded" in httpx.get(f"{url}/readyz").text)
        assert httpx.get(f"{url}/readyz").status_code == 503
        assert "numba" in log.read_text()


def test_a_fault_costs_only_its_own_request(tmp_path):
    with running_service(tmp_path / "log", prelude=FAULTY_SOLVE) as url, placement.Client(url) as client:
        wait_until_ready(url)
        with pytest.raises(placement.ServerError, match="the checker refused the answer") as withheld:
            client.solve(with_job(name="withheld"))
        with pytest.raises(placement.ServerError) as crash:
            client.solve(with_job(name="crash"))
        assert withheld.value.status == crash.value.status == 500
        assert "secret" not in str(crash.value)
        assert client.solve(REQUEST).allocations
