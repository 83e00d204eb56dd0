"""Loads a real service: `python -m benchmarks.overload`. Linux only, for its memory figures.

By default it finds the rate at which the service is saturated, and then sends twice that whatever comes back.
`--small` counts small requests a second instead. The load is made on the same machine, and takes some of its time.
"""

import argparse
import asyncio
import http.client
import multiprocessing
import random
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import msgspec
import numpy as np
import uvloop
from msgspec.structs import replace

import placement
from placement.bench.families import generate
from tests.api.inputs import REQUEST, encoded
from tests.api.service import started_service, wait_until_ready

SATURATING_CONNECTIONS = 32
ELAPSED = re.compile(rb'"elapsed_s":[\d.e-]+')


def mix():
    """By kind of request: its share, and its body."""

    def body(family, nodes, limit_s):
        request = generate(family, nodes, 100, None)
        return msgspec.json.encode(replace(request, options=replace(request.options, time_limit_s=limit_s)))

    return {
        "small": (0.7, encoded(REQUEST)),
        "churn-128, 0.1 s": (0.25, body("churn", 128, 0.1)),
        "thin-512, 1 s": (0.05, body("thin", 512, 1)),
    }


class Callers:
    """Keep-alive connections, as many as are needed. An HTTP library would cost more than the service does."""

    def __init__(self, port, kinds):
        self._port, self._kinds, self._random = port, kinds, random.Random(0)
        self._idle = []
        self.outcomes, self.seconds = Counter(), defaultdict(list)
        self.answers = set()

    async def call(self):
        (kind,) = self._random.choices(list(self._kinds), [share for share, _ in self._kinds.values()])
        began = time.monotonic()
        try:
            async with asyncio.timeout(90):
                status, head, reply = await self._post(self._kinds[kind][1])
        except (OSError, EOFError) as error:
            self.outcomes[f"FAILED: {type(error).__name__}"] += 1
            return
        if status == 200:
            self.outcomes["answered"] += 1
            self.seconds[kind].append(time.monotonic() - began)
            self.answers.add((kind, ELAPSED.sub(b'"elapsed_s":0', reply)))
        elif status in (429, 503) and b"retry-after:" in head and msgspec.json.decode(reply)["remedy"]:
            self.outcomes[f"refused with {status}"] += 1
            self.seconds["refusals"].append(time.monotonic() - began)
        else:
            self.outcomes[f"FAILED: status {status}"] += 1

    async def _post(self, body):
        reader, writer = self._idle.pop(0) if self._idle else await asyncio.open_connection("127.0.0.1", self._port)
        writer.write(b"POST /v1/solve HTTP/1.1\r\nHost: load\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        head = await reader.readuntil(b"\r\n\r\n")
        reply = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        self._idle.append((reader, writer))
        return int(head[9:12]), head, reply

    async def saturate(self, connections, seconds):
        """Answers a second, when each connection sends again as soon as it has its reply."""

        async def keep_calling():
            while time.monotonic() < began + seconds:
                await self.call()

        began, tasks = time.monotonic(), [asyncio.create_task(keep_calling()) for _ in range(connections)]
        await asyncio.sleep(seconds)
        rate = self.outcomes["answered"] / (time.monotonic() - began)
        await asyncio.gather(*tasks)
        return rate

    async def flood(self, rate, seconds):
        """Poisson arrivals, which do not wait for replies."""
        due = time.monotonic()
        end = due + seconds
        async with asyncio.TaskGroup() as calls:
            while (due := due + self._random.expovariate(rate)) < end:
                await asyncio.sleep(due - time.monotonic())
                calls.create_task(self.call())

    def report(self):
        """Returns whether every request got a valid answer or a clear refusal."""
        invalid = sum(not placement.check(self._kinds[kind][1], answer).valid for kind, answer in self.answers)
        print(f"{self.outcomes.total():,} requests:", ", ".join(f"{n:,} {how}" for how, n in self.outcomes.items()))
        print(f"The checker refused {invalid} of the {len(self.answers):,} different answers.")
        for kind, seconds in sorted(self.seconds.items()):
            print(f"  {kind:18}{spread(seconds)}")
        return not invalid and not any(how.startswith("FAILED") for how in self.outcomes)


def spread(seconds):
    median, tail, worst = np.quantile(seconds, [0.5, 0.99, 1]) * 1000
    return f"median {median:,.1f} ms, 99th percentile {tail:,.1f} ms, worst {worst:,.1f} ms"


def probe(port, seconds):
    """The times of /healthz. It runs in a process of its own, so that they do not include the load's event loop."""
    connection, times_s, end = http.client.HTTPConnection("127.0.0.1", port), [], time.monotonic() + seconds
    while (began := time.monotonic()) < end:
        connection.request("GET", "/healthz")
        reply = connection.getresponse()
        reply.read()
        assert reply.status == 200
        times_s.append(time.monotonic() - began)
        time.sleep(0.1)
    return times_s


async def watch_memory(service, seconds):
    figures = []
    for _ in range(10):
        await asyncio.sleep(seconds / 10)
        figures.append(await asyncio.to_thread(service.memory_mib))
    return figures


async def overload(service, port, seconds, prober):
    kinds = mix()
    capacity = await Callers(port, kinds).saturate(SATURATING_CONNECTIONS, min(seconds / 2, 30))
    print(f"Saturated at {capacity:.0f} answers a second. Sending {2 * capacity:.0f} a second for {seconds:.0f} s.")
    callers, probing = Callers(port, kinds), prober.apply_async(probe, (port, seconds))
    _, memory = await asyncio.gather(callers.flood(2 * capacity, seconds), watch_memory(service, seconds))
    sound = callers.report()
    print(f"  {'/healthz':18}{spread(probing.get())}")
    print("Memory (PSS, MiB) after each tenth:", *(f"{figure:.0f}" for figure in memory))
    print(f"Workers replaced: {service.metric('placement_worker_restarts_total'):.0f}")
    return sound


async def small_requests(port, seconds):
    callers = Callers(port, {"small": (1, encoded(REQUEST))})
    print(f"{await callers.saturate(8, seconds):.0f} small requests a second, over 8 connections.")
    return callers.report()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, help="default: 10, or with --small a quarter")
    parser.add_argument("--small", action="store_true")
    asked = parser.parse_args()
    seconds = 60 * (asked.minutes or (0.25 if asked.small else 10))
    with (
        multiprocessing.Pool(1) as prober,
        tempfile.TemporaryDirectory() as folder,
        started_service(Path(folder, "log")) as service,
    ):
        wait_until_ready(service.url)
        port = int(service.url.rpartition(":")[2])
        return uvloop.run(small_requests(port, seconds) if asked.small else overload(service, port, seconds, prober))


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
