"""`placement check`, here and through a service."""

import json

import pytest

from tests.api.inputs import REQUEST, answer_on, encoded
from tests.cli.running import run


@pytest.fixture(params=["here", "remote"])
def check(request, tmp_path):
    file = tmp_path / "request.json"
    file.write_bytes(encoded(REQUEST))
    server = ["--server", request.getfixturevalue("service_url")] if request.param == "remote" else []
    return lambda answer, *flags: run("check", file, "-", *server, *flags, stdin=answer)


def test_a_valid_answer_is_scored(check):
    result = check(answer_on("gpu1", "gpu2"))
    assert result.exit_code == 0
    assert ["goodput", "16"] in [line.split() for line in result.stdout.splitlines()]
    assert "The answer is valid." in result.stdout


def test_violations_are_listed_with_status_1(check):
    result = check(answer_on("gpu1", "gpu9"))
    assert result.exit_code == 1
    assert "gpu9" in result.stdout
    assert "not valid" in result.stdout


def test_json_is_the_verdict(check):
    result = check(answer_on("gpu1", "gpu1"), "--json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["valid"] is False


def test_an_unreadable_answer_is_bad_input(check):
    result = check({"alocations": []})
    assert result.exit_code == 2
    assert "standard input: alocations" in result.stderr


def test_with_queues_scores_are_by_rank(tmp_path):
    file = tmp_path / "request.json"
    file.write_bytes(encoded(REQUEST | {"queues": [{"name": "lab"}]}))
    assert "admitted, rank 0" in run("check", file, "-", stdin=answer_on("gpu1", "gpu2")).stdout
