"""Bodies that are compressed, slow, broken or too large."""

import gzip
from contextlib import suppress

import pytest

import placement
from tests.api import wire
from tests.api.inputs import REQUEST, encoded
from tests.api.service import TOKEN, wait_for

GZIP = {"Content-Encoding": "gzip"}
PACKED = gzip.compress(encoded(REQUEST))


def test_the_client_compresses_a_large_body(strict):
    with placement.Client(strict.url, token=TOKEN, compress=True) as client:
        assert client.solve(encoded(REQUEST).ljust(2 * 2**20)).allocations
        with pytest.raises(placement.TooLargeError, match="Once inflated"):
            client.solve(encoded(REQUEST).ljust(2 * 2**20 + 1))


def test_a_gzip_bomb_is_refused_within_the_memory_cap(strict, http):
    before = strict.metric("placement_worker_restarts_total")
    bomb = gzip.compress(b" " * 2**22) * 384  # twice the cap
    reply = http.post("/v1/solve", content=bomb, headers=GZIP)
    assert (reply.status_code, reply.json()["problem"]) == (413, "Once inflated, the body is larger than 2 MiB")
    assert strict.metric("placement_worker_restarts_total") == before


@pytest.mark.parametrize("body", [encoded(REQUEST), PACKED[:-9], PACKED[:-8] + bytes(8), PACKED + b"more", b""])
def test_broken_gzip(http, body):
    assert http.post("/v1/solve", content=body, headers=GZIP).status_code == 400


def test_another_encoding(http):
    assert http.post("/v1/solve", json=REQUEST, headers={"Content-Encoding": "br"}).status_code == 415


def test_slow_callers_hold_no_worker_and_time_out(strict, caller):
    with (
        wire.post(strict, b'{"cluster"', 1000) as slow_body,
        wire.post(strict, b"{", 2**40) as too_large,
        wire.connect(strict) as silent,
        wire.connect(strict) as slow_head,
    ):
        slow_head.sendall(b"POST /v1/solve HTTP/1.1\r\nHost:")
        assert caller.solve(REQUEST).allocations
        assert wire.reply_on(slow_body).status == 408
        refusal = wire.reply_on(too_large)
        assert (refusal.status, b"--max-body-mib" in refusal.read()) == (413, True)
        assert all(map(wire.is_dropped, (silent, slow_head, too_large)))


def test_an_upload_that_breaks_off_is_forgotten(strict):
    before = strict.metric("placement_requests_total", status="499")
    wire.post(strict, b'{"cluster"', 1000).close()
    wait_for(lambda: strict.metric("placement_requests_total", status="499") == before + 1)


def test_endless_headers_are_cut_off(strict):
    with wire.connect(strict) as connection:
        with suppress(ConnectionError):
            connection.sendall(b"GET /healthz HTTP/1.1\r\nX: " + b"x" * 2**22 + b"\r\n\r\n")
        assert wire.is_dropped(connection)
