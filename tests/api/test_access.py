"""Who may call, and which settings are refused. Nothing here listens beyond loopback."""

import os

import httpx
import pytest
from typer.testing import CliRunner

import placement
from placement.api import server
from placement.api.settings import usable_cores
from placement.cli import app
from tests.api.inputs import REQUEST, encoded
from tests.api.service import TOKEN


@pytest.mark.parametrize("given", ["", "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}0", f"Basic {TOKEN}", TOKEN])
def test_a_wrong_token(http, given):
    reply = http.post("/v1/solve", json=REQUEST, headers={"Authorization": given})
    assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_only_the_probes_and_the_docs_are_open(strict):
    expected = dict.fromkeys(["/healthz", "/readyz", "/docs", "/openapi.json", "/docs-files/swagger-ui.css"], 200)
    expected |= dict.fromkeys(["/metrics", "/v1/solve", "/healthz/", "/elsewhere"], 401)
    with httpx.Client(base_url=strict.url) as stranger:
        assert {path: stranger.get(path).status_code for path in expected} == expected
        paths = stranger.get("/openapi.json").json()["paths"]
    assert paths["/v1/solve"]["post"]["security"]
    assert "security" not in paths["/healthz"]["get"]


@pytest.mark.parametrize(("token", "status"), [(f"{TOKEN}\n", 0), ("wrong", 1), ("", 1), ("two words", 2)])
def test_commands_take_the_token_from_the_environment(strict, token, status):
    done = CliRunner().invoke(app, ["solve", "-", "--server", strict.url], encoded(REQUEST), {"PLACEMENT_TOKEN": token})
    assert done.exit_code == status, done.output


def test_a_token_that_cannot_be_sent_is_not_quoted():
    with pytest.raises(placement.InputError) as caught:
        placement.Client("http://127.0.0.1", token="secret\r\nX: y")
    assert "secret" not in repr(caught.value)


@pytest.fixture
def serve(monkeypatch):
    """Runs the command up to the point where it would listen, and gives its settings or its error."""

    def run(*flags, **environment):
        monkeypatch.setattr(server, "run", (reached := []).append)
        done = CliRunner().invoke(app, ["serve", *flags], env={"PLACEMENT_TOKEN": None, **environment})
        assert done.exit_code == (0 if reached else 2), done.output
        return reached[0] if reached else done.output

    return run


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "192.0.2.1", "localhost.example", "127.0.0.1.example"])
def test_another_address_needs_a_token_or_an_explicit_waiver(serve, host):
    assert "--allow-anonymous" in serve("--host", host)
    assert serve("--host", host, PLACEMENT_TOKEN=TOKEN).token == TOKEN
    assert serve("--host", host, "--allow-anonymous").token is None


def test_loopback_is_the_default_and_needs_none(serve):
    assert serve().host == "127.0.0.1"
    assert [serve(PLACEMENT_HOST=host).host for host in ("::1", "localhost")] == ["::1", "localhost"]
    assert "--allow-anonymous" in serve(PLACEMENT_HOST="0.0.0.0", PLACEMENT_TOKEN="", PLACEMENT_ALLOW_ANONYMOUS="0")


def test_a_token_file(serve, tmp_path):
    file = tmp_path / "token"
    file.write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    assert serve("--token-file", str(file)).token == TOKEN
    assert TOKEN not in repr(serve("--token-file", str(file)))
    assert "only one" in serve("--token-file", str(file), PLACEMENT_TOKEN="other")
    file.write_text("\n")
    assert "empty" in serve("--token-file", str(file))


def test_other_settings_that_cannot_work(serve, tmp_path):
    assert "--tls-cert" in serve("--tls-key", str(tmp_path / "key"))
    assert "--overrun-s" in serve("--overrun-s", "nan")
    assert "--port" in serve("--port", "http")


def test_the_port_that_kubernetes_injects_is_ignored(serve):
    assert serve(PLACEMENT_PORT="tcp://192.0.2.1:80").port == 8000
    assert serve(PLACEMENT_PORT="81").port == 81


@pytest.mark.parametrize(("quota", "cores"), [("max 100000", 4), ("150000 100000", 2), ("900000 100000", 4)])
def test_concurrency_follows_affinity_and_quota(monkeypatch, tmp_path, quota, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2, 4, 6}, raising=False)
    (tmp_path / "cpu.max").write_text(quota)
    assert usable_cores(tmp_path / "cpu.max") == cores
