"""The service while it starts and ends."""

import ssl

import httpx
import pytest
import trustme

import placement
from tests.api import wire
from tests.api.inputs import REQUEST, encoded, named
from tests.api.service import PATIENCE_S, faulty_service, has_ended, wait_for


def test_a_service_with_tls_from_cold_start_to_shutdown(tmp_path, background):
    issuer, ca, cert = trustme.CA(), tmp_path / "ca.pem", tmp_path / "cert.pem"
    issuer.cert_pem.write_to_path(ca)
    issuer.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(cert)
    (tmp_path / "cold").touch()
    with (
        faulty_service(tmp_path, "--concurrency", "1", "--queue-timeout-s", "0", "--tls-cert", str(cert)) as service,
        placement.Client(service.url, ca=ca, timeout_s=PATIENCE_S) as client,
        httpx.Client(base_url=service.url, verify=ssl.create_default_context(cafile=ca)) as http,
    ):
        with placement.Client(service.url) as wary, pytest.raises(placement.ServiceConnectionError, match="issuer"):
            wary.solve(REQUEST)

        early = background(client.solve, named("long", 3000))
        wait_for(lambda: service.metric("placement_queue_depth"))
        assert (http.get("/healthz").status_code, http.get("/readyz").status_code) == (200, 503)
        (tmp_path / "cold").unlink()
        service.worker_at("long")
        assert http.get("/readyz").status_code == 200

        # Too large for a trial, it finds the one full lane taken.
        crowded = http.post("/v1/solve", content=encoded(REQUEST).ljust(5 * 2**20), timeout=PATIENCE_S)
        assert (crowded.status_code, crowded.headers["Retry-After"]) == (503, "1")

        family = service.family()
        for process in family:  # as an init system does
            process.terminate()
        wait_for(lambda: "Waiting for connections" in service.log.read_text())
        (tmp_path / "go").touch()
        assert (early.result().stopped_by, early.result().warnings) == ("proof", [])
        http.close()
        client.close()
        wait_for(lambda: all(map(has_ended, family)))


def test_the_fork_server_is_replaced_and_every_process_ends_with_the_service(tmp_path):
    with faulty_service(tmp_path, "--concurrency", "1") as service, placement.Client(service.url) as client:
        wait_for(lambda: service.metric("placement_workers") == 2)
        _, fork_server, *first_workers = service.family()
        fork_server.kill()
        assert client.solve(REQUEST).allocations
        for worker in first_workers:
            worker.kill()
        wait_for(lambda: service.metric("placement_worker_restarts_total") == service.metric("placement_workers") == 2)

        with wire.post(service, encoded(named("stuck", 3000))):
            family = [service.worker_at("stuck"), *service.family()]
            service.process.kill()
            wait_for(lambda: all(map(has_ended, family)))


def test_a_service_that_cannot_load_its_solver_never_becomes_ready(tmp_path):
    (tmp_path / "broken").touch()
    with faulty_service(tmp_path) as service:
        for reply in (
            httpx.post(f"{service.url}/v1/solve", json=REQUEST, timeout=60),
            httpx.get(f"{service.url}/readyz"),
        ):
            assert (reply.status_code, reply.json()["problem"]) == (503, "The solver could not be loaded")
        assert "numba" in service.log.read_text()
