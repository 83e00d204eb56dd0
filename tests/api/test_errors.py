"""Every error is a problem body, and bad input is never the service's fault."""

import httpx
import pytest

from tests.api.inputs import REQUEST, answer_on, each_bad_input, encoded, with_job, with_role


def problem_in(reply: httpx.Response, status: int) -> dict:
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    problem = reply.json()
    assert problem["status"] == status
    assert problem["remedy"]
    assert problem["remedy"] in problem["detail"]
    return problem


@each_bad_input
def test_bad_input_names_the_place_and_the_remedy(service_url, bad):
    problem = problem_in(httpx.post(f"{service_url}/v1/solve", content=bad.body), bad.status)
    assert problem["path"] == bad.path
    assert bad.says in problem["detail"]


def test_the_value_is_sent_back(service_url):
    assert problem_in(httpx.post(f"{service_url}/v1/solve", json=with_role(count=-3)), 422)["value"] == -3


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(b"", id="empty"),
        pytest.param(b"[" * 100_000, id="deep"),
        pytest.param(encoded(with_job(weight=7)).replace(b"7", b"[" * 300 + b"]" * 300), id="deep value"),
        pytest.param(encoded(with_job(weight=7)).replace(b"7", b"9" * 4000), id="long integer"),
        pytest.param(encoded(with_job(weight=7)).replace(b"7", b"9" * 50_000), id="longer integer"),
        pytest.param(encoded(with_job(weight="x" * 500_000)), id="long value"),
        pytest.param(encoded(with_job(weight=list(range(50_000)))), id="long list"),
        pytest.param(encoded(with_job(**{"x" * 500_000: 1})), id="long field name"),
        pytest.param(encoded(with_job(within="\ud800")), id="lone surrogate"),
    ],
)
def test_awkward_values_get_a_short_refusal(service_url, body):
    reply = httpx.post(f"{service_url}/v1/solve", content=body)
    assert reply.status_code in (400, 413, 422)
    problem_in(reply, reply.status_code)
    assert len(reply.content) < 10_000


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_past_the_limit_is_refused(service_url, chunked):
    body = encoded(REQUEST).ljust(2**20 + 1)
    reply = httpx.post(f"{service_url}/v1/solve", content=iter([body]) if chunked else body)
    assert "--max-body-mib" in problem_in(reply, 413)["remedy"]


def test_a_body_at_the_limit_is_solved(service_url):
    assert httpx.post(f"{service_url}/v1/solve", content=encoded(REQUEST).ljust(2**20)).status_code == 200


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ({"request": with_job(within="rack"), "answer": answer_on()}, "request.jobs[0].within"),
        ({"request": with_job(weight="heavy"), "answer": answer_on()}, "request.jobs[0].weight"),
        ({"request": REQUEST, "answer": {"alocations": []}}, "answer.alocations"),
    ],
)
def test_a_check_says_which_half_is_at_fault(service_url, body, path):
    assert problem_in(httpx.post(f"{service_url}/v1/check", json=body), 422)["path"] == path


def test_an_unknown_route(service_url):
    assert "/v2/solve" in problem_in(httpx.post(f"{service_url}/v2/solve"), 404)["detail"]


def test_a_wrong_method(service_url):
    reply = httpx.get(f"{service_url}/v1/solve")
    assert problem_in(reply, 405)["remedy"] == "Use POST"
    assert reply.headers["allow"] == "POST"


def test_a_job_that_never_ends_cannot_be_scheduled(service_url):
    problem = problem_in(httpx.post(f"{service_url}/v1/schedule", json=REQUEST), 422)
    assert problem["path"] == "jobs[0].duration_s"
