"""Both clients, against a real service."""

import asyncio
import pickle
import socket

import httpx
import numpy as np
import pytest

import placement
from placement.client.calls import GRACE_S, answer_call
from tests.api.inputs import REQUEST, answer_on, encoded, with_job, with_node, with_role

TYPED = placement.Request(
    cluster=placement.Cluster(nodes=[placement.Node(name="gpu[1-4]", resources={"gpu": 8})]),
    jobs=[placement.Job(name="train", roles=[placement.Role(count=2, resources={"gpu": 8})])],
)


def solve_blocking(url, request, **settings):
    with placement.Client(url, **settings) as client:
        return client.solve(request)


def solve_async(url, request, **settings):
    async def call():
        async with placement.AsyncClient(url, **settings) as client:
            return await client.solve(request)

    return asyncio.run(call())


@pytest.fixture(params=[solve_blocking, solve_async])
def solve(request):
    return request.param


@pytest.fixture
def own_socket():
    """Bound, so that nothing else has its port. It refuses connections until it is told to listen."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


def url_of(bound):
    return f"http://127.0.0.1:{bound.getsockname()[1]}"


@pytest.mark.parametrize(
    "form", [TYPED, REQUEST, encoded(REQUEST), with_role(count=np.int64(2))], ids=["typed", "dict", "bytes", "numpy"]
)
def test_any_form_of_request_gets_the_answer_that_it_gets_in_process(service_url, solve, form):
    assert solve(service_url, form).allocations == placement.solve(form).allocations != []


def test_an_answer_goes_back_to_be_checked(client):
    answer = client.solve(REQUEST)
    verdict = client.check(REQUEST, answer)
    assert verdict.valid
    assert verdict == placement.check(REQUEST, answer)


def test_one_async_client_carries_many_calls_at_once(service_url):
    names = [f"job{number}" for number in range(12)]

    async def calls():
        async with placement.AsyncClient(service_url) as client:
            answers = await asyncio.gather(*(client.solve(with_job(name=name)) for name in names))
            return answers, await client.check(REQUEST, answer_on("gpu1", "gpu1"))

    answers, verdict = asyncio.run(calls())
    assert [answer.allocations[0].job for answer in answers] == names
    assert not verdict.valid


@pytest.mark.parametrize(
    ("bad", "kind"),
    [
        (b"{", placement.MalformedError),
        (with_job(within="rack"), placement.InputError),
        (with_node(uplink_gbps=float("nan")), placement.InputError),
        (with_job(weight=object), placement.InputError),
        ({**REQUEST, "options": {"time_limit_s": 1e300}}, placement.TooLargeError),
        (with_node(name="n[1-1000000000]"), placement.TooLargeError),
        (with_role(max_count=4, resources={"gpu": 0.5}), placement.UnsupportedError),
    ],
)
def test_bad_input_raises_what_it_raises_in_process(service_url, solve, bad, kind):
    with pytest.raises(kind) as local:
        placement.solve(bad)
    with pytest.raises(kind) as remote:
        solve(service_url, bad)
    assert type(remote.value) is type(local.value) is kind
    assert (remote.value.path, str(remote.value)) == (local.value.path, str(local.value))


def test_text_that_cannot_be_sent_is_bad_input(client):
    with pytest.raises(placement.InputError):
        client.solve(with_job(name="\ud800"))


def test_a_refused_connection_is_reported_without_the_password(own_socket, solve):
    with pytest.raises(placement.ServiceConnectionError, match="placement serve") as caught:
        solve(url_of(own_socket).replace("//", "//user:secret@"), REQUEST)
    assert "secret" not in str(caught.value)


def test_silence_times_out(own_socket, solve):
    own_socket.listen()
    with pytest.raises(placement.ServiceTimeoutError):
        solve(url_of(own_socket), REQUEST, timeout_s=0.5)


def test_the_default_wait_outlasts_the_time_limit():
    call = answer_call("/v1/solve", {**REQUEST, "options": {"time_limit_s": 600}})
    with httpx.Client() as http:
        sent = call.request(http, call.patience(None))
    assert sent.extensions["timeout"]["read"] > 600 + GRACE_S


def test_a_wrong_path_is_no_fault_of_the_request(service_url, solve):
    with pytest.raises(placement.ServerError, match="/elsewhere/v1/solve") as caught:
        solve(f"{service_url}/elsewhere", REQUEST)
    assert pickle.loads(pickle.dumps(caught.value)).status == 404


@pytest.mark.parametrize("status", [200, 502])
def test_a_reply_from_something_else_is_quoted(status):
    reply = httpx.Response(status, text="<h1>Gateway</h1>", request=httpx.Request("POST", "http://127.0.0.1/v1/solve"))
    with pytest.raises(placement.ServerError, match="Gateway"):
        answer_call("/v1/solve", REQUEST).reply(reply)


@pytest.mark.parametrize("url", ["127.0.0.1:8000", "ftp://127.0.0.1", "http://", "http://127.0.0.1:port"])
def test_an_address_must_be_http(url):
    with pytest.raises(placement.InputError, match="not an HTTP address"):
        placement.Client(url)


def test_the_asynchronous_client_explains(service_url):
    async def call():
        async with placement.AsyncClient(service_url) as client:
            return await client.explain(TYPED, "train")

    assert asyncio.run(call()).message == "It starts on 2 nodes."
