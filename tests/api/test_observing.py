"""Metrics, logs and recordings."""

import gzip
import re

import pytest

from placement.bench.instances import find_instances
from tests.api.inputs import REQUEST, encoded, with_job, with_role
from tests.api.service import TOKEN, wait_for


def test_metrics_count_what_was_answered(strict, http):
    def figures():
        phases = "upload", "queue", "read", "solve", "encode", "total"
        return [
            strict.metric("placement_unplaced_jobs_total", reason="never_fits"),
            strict.metric("placement_gap_bucket", route="/v1/solve", le="0.0001"),
            *(strict.metric("placement_request_seconds_count", route="/v1/solve", phase=phase) for phase in phases),
        ]

    before = figures()
    http.post("/v1/solve", json=with_role(count=5))
    assert figures() == [figure + 1 for figure in before]


def test_no_caller_can_add_a_label(http):
    http.request("PATCH", "/made-up")
    assert "made-up" not in (text := http.get("/metrics").text)
    assert 'route="other",status="404"' in text


def test_a_request_is_logged_by_its_id_and_without_its_secrets(strict, http):
    reply = http.post(f"/v1/solve?key={TOKEN}", json=with_job(name="private"), headers={"X-Request-ID": "loop-7"})
    assert reply.headers["X-Request-ID"] == "loop-7"
    (line,) = wait_for(lambda: [line for line in strict.log_lines() if line.get("request_id") == "loop-7"])
    assert (line["route"], line["status"]) == ("/v1/solve", 200)
    assert not re.search(f"{TOKEN}|private", strict.log.read_text())


@pytest.mark.parametrize("given", [b"", b"x" * 129, b'a "b"', "é".encode()])
def test_an_odd_id_is_replaced(http, given):
    assert re.fullmatch("[0-9a-f]{16}", http.get("/healthz", headers={"X-Request-ID": given}).headers["X-Request-ID"])


def test_recordings_are_private_bounded_and_replayable(strict, http):
    folder = strict.log.with_name("recorded")
    (folder / "notes.txt").write_text("not the service's")
    for number in range(3):
        body = gzip.compress(encoded(with_job(name=f"job{number}")).ljust(500_000))
        http.post("/v1/solve", content=body, headers={"Content-Encoding": "gzip", "X-Request-ID": f"../r{number}"})
        http.post("/v1/solve", json={**REQUEST, "invalid": True})
    (last,) = wait_for(lambda: list(folder.glob("*r2.json")))
    assert [instance.load().jobs[0].name for instance in find_instances([folder])] == ["job1", "job2"]
    assert (last.stat().st_mode & 0o777, folder.stat().st_mode & 0o777) == (0o600, 0o700)
    assert (folder / "notes.txt").exists()
