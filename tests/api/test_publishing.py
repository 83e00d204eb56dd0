"""The interim answers that a worker would send are valid, and describing them does not disturb the solve."""

import msgspec
import pytest
from msgspec.structs import replace

import placement
from placement import engine, scheduling
from placement.bench.families import generate
from placement.engine import supervising
from tests.api.inputs import REQUEST, encoded


class Notes:
    def __init__(self):
        self.searches, self.answers = 0, []

    def grant(self, time_limit_s):
        return time_limit_s

    def searching(self, finishing_s):
        self.searches += 1

    def publish(self, answer):
        self.answers.append(answer)


def assert_harmless(solve, request):
    notes, options = Notes(), replace(request.options, time_limit_s=600, max_iterations=1500)
    request = replace(request, options=options)
    answer = solve(request, supervisor=notes)
    assert replace(answer, elapsed_s=0) == replace(solve(request), elapsed_s=0)
    assert notes.searches == 1
    assert notes.answers or answer.reserved  # the search below a reservation publishes nothing
    assert all(each.stopped_by == "time" and placement.check(request, each).valid for each in notes.answers)


@pytest.fixture
def eager(monkeypatch, caplog):
    monkeypatch.setattr(supervising, "_QUIET_S", 0)
    monkeypatch.setattr(supervising, "_SEARCH_PER_PUBLICATION", 0)
    yield
    assert not caplog.get_records("call")


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("family", ["perfect", "thin", "churn"])
@pytest.mark.parametrize("changes", [{}, {"waited_s": 9000}, {"preemptible": True, "movable": True}], ids=str)
def test_solves(family, changes):
    request = generate(family, 16, 0, None)
    jobs = [replace(job, **changes, priority=0 if job.running else 1) for job in request.jobs]
    assert_harmless(engine.solve, replace(request, jobs=jobs))


@pytest.mark.usefixtures("eager")
def test_a_schedule():
    jobs = [
        {"name": f"job{size}", "roles": [{"count": size, "resources": {"gpu": 8}}], "duration_s": 100 - size**2}
        for size in range(1, 5)
    ]
    assert_harmless(scheduling.schedule, msgspec.convert({**REQUEST, "jobs": jobs}, placement.Request))


def test_a_request_with_no_time_reports_nothing():
    engine.solve(encoded({**REQUEST, "options": {"time_limit_s": 0}}), supervisor=(notes := Notes()))
    assert (notes.searches, notes.answers) == (0, [])
