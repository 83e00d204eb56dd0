"""The OpenAPI document describes what the service really takes and sends."""

import re

import httpx
import jsonschema
import pytest

from tests.api.inputs import with_job


@pytest.fixture(scope="module")
def document(service_url):
    return httpx.get(f"{service_url}/openapi.json").json()


def validate(document, content, value):
    jsonschema.validate(value, {**content["schema"], "components": document["components"]})


def validate_reply(document, operation, reply):
    described = operation["responses"][str(reply.status_code)]["content"]
    validate(document, described[reply.headers["content-type"]], reply.json())


def replies_to_examples(service_url, document, route):
    operation = document["paths"][route]["post"]
    content = operation["requestBody"]["content"]["application/json"]
    replies = {}
    for name, example in content["examples"].items():
        validate(document, content, example["value"])
        reply = httpx.post(service_url + route, json=example["value"])
        assert reply.status_code == 200, reply.text
        validate_reply(document, operation, reply)
        replies[name] = reply.json()
    return replies


def test_the_solve_examples_do_what_they_say(service_url, document):
    answers = replies_to_examples(service_url, document, "/v1/solve")
    placed = {name: [each["job"] for each in answer["allocations"]] for name, answer in answers.items()}
    assert placed == {"smallest": ["train"], "network": ["llm"], "busy": ["notebook"]}


def test_the_explain_example_does_what_it_says(service_url, document):
    (explanation,) = replies_to_examples(service_url, document, "/v1/explain").values()
    assert (explanation["outcome"], explanation["reason"]) == ("waits", "fragmented")


def test_the_check_examples_do_what_they_say(service_url, document):
    verdicts = replies_to_examples(service_url, document, "/v1/check")
    assert {name: verdict["valid"] for name, verdict in verdicts.items()} == {"valid": True, "overfull": False}


def test_the_schema_and_the_service_both_refuse_a_misspelt_field(service_url, document):
    operation = document["paths"]["/v1/solve"]["post"]
    misspelt = with_job(withn="node")
    with pytest.raises(jsonschema.ValidationError, match="withn"):
        validate(document, operation["requestBody"]["content"]["application/json"], misspelt)
    reply = httpx.post(f"{service_url}/v1/solve", json=misspelt)
    assert reply.status_code == 422
    validate_reply(document, operation, reply)


@pytest.mark.parametrize("route", ["/healthz", "/readyz"])
def test_the_probes_reply_as_described(service_url, document, route):
    reply = httpx.get(service_url + route)
    assert reply.json()["status"] == "ok"
    validate_reply(document, document["paths"][route]["get"], reply)


def test_the_root_is_a_page_and_the_docs_stay_where_they_were(service_url):
    assert httpx.get(service_url).headers["content-type"].startswith("text/html")
    assert "/openapi.json" in httpx.get(f"{service_url}/docs").text


def test_the_docs_need_nothing_from_elsewhere(service_url):
    page = httpx.get(f"{service_url}/docs").text
    assert "://" not in page
    files = re.findall(r'(?:src|href)="(/[^"]+)"', page)
    assert [httpx.get(service_url + file).status_code for file in files] == [200, 200, 200]
