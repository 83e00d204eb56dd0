"""The blocking client and the asynchronous one."""

import asyncio
import time
from collections.abc import Mapping
from typing import Self

import httpx

from placement.client.calls import (
    Authority,
    Call,
    Reply,
    answer_call,
    check_call,
    connection,
    explain_call,
    plan_call,
    transport_errors,
)
from placement.models.answer import Answer, Verdict
from placement.models.decoding import Source
from placement.models.explanation import Explanation
from placement.models.plans.base import Plan


class Client:
    """Calls the service at `url`, over connections that it keeps open. Threads may share one.

    `token` is the service's bearer token, and `ca` a PEM file of the issuers to trust for HTTPS. A call that a busy
    service refuses is sent again until `timeout_s` has passed; by default that follows from the request's
    `time_limit_s`. `compress` sends large bodies with gzip, and `headers` go with every call.

    Bad input raises `InputError`, as it does in process; any other failure raises `ServiceError`.
    """

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        ca: Authority | None = None,
        timeout_s: float | None = None,
        compress: bool = False,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._http = httpx.Client(**connection(url, headers, token, ca))
        self._timeout_s, self._compress = timeout_s, compress

    def solve(self, request: Source) -> Answer:
        """Place the request's waiting jobs."""
        return self._send(answer_call("/v1/solve", request))

    def schedule(self, request: Source) -> Answer:
        """Plan when and where every job runs."""
        return self._send(answer_call("/v1/schedule", request))

    def check(self, request: Source, answer: Source) -> Verdict:
        """Check and score anyone's answer."""
        return self._send(check_call(request, answer))

    def explain(self, request: Source, job: str) -> Explanation:
        """Say why a job waits, and which changes would start it."""
        return self._send(explain_call(request, job))

    def plan(self, kind: str, request: Source) -> Plan:
        """Work out how to cut a model or a pipeline, and what to ask for."""
        return self._send(plan_call(kind, request))

    def close(self) -> None:
        """Close the connections."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, call: Call[Reply]) -> Reply:
        call = call.compressed() if self._compress else call
        patience = call.patience(self._timeout_s)
        with transport_errors():
            while True:
                response = self._http.send(call.request(self._http, patience))
                if (pause_s := patience.pause_s(response)) is None:
                    return call.reply(response)
                time.sleep(pause_s)


class AsyncClient:
    """`Client` for asyncio: the same arguments, results and errors."""

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        ca: Authority | None = None,
        timeout_s: float | None = None,
        compress: bool = False,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._http = httpx.AsyncClient(**connection(url, headers, token, ca))
        self._timeout_s, self._compress = timeout_s, compress

    async def solve(self, request: Source) -> Answer:
        """Place the request's waiting jobs."""
        return await self._send(answer_call("/v1/solve", request))

    async def schedule(self, request: Source) -> Answer:
        """Plan when and where every job runs."""
        return await self._send(answer_call("/v1/schedule", request))

    async def check(self, request: Source, answer: Source) -> Verdict:
        """Check and score anyone's answer."""
        return await self._send(check_call(request, answer))

    async def explain(self, request: Source, job: str) -> Explanation:
        """Say why a job waits, and which changes would start it."""
        return await self._send(explain_call(request, job))

    async def plan(self, kind: str, request: Source) -> Plan:
        """Work out how to cut a model or a pipeline, and what to ask for."""
        return await self._send(plan_call(kind, request))

    async def aclose(self) -> None:
        """Close the connections."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _send(self, call: Call[Reply]) -> Reply:
        call = call.compressed() if self._compress else call
        patience = call.patience(self._timeout_s)
        with transport_errors():
            while True:
                response = await self._http.send(call.request(self._http, patience))
                if (pause_s := patience.pause_s(response)) is None:
                    return call.reply(response)
                await asyncio.sleep(pause_s)
