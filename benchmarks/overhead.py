"""Measures what HTTP adds to a solve: `python -m benchmarks.overhead`."""

import gc
import http.client
import json
import statistics
import tempfile
import time
from pathlib import Path

import msgspec

import placement
from tests.api.inputs import REQUEST, encoded
from tests.api.service import running_service, wait_until_ready

RESOURCES = {"gpu": 8, "cpu": 96, "memory": "1Ti"}
NODES = [
    {"name": f"gpu{number:05}", "resources": RESOURCES, "labels": {"leaf": f"l{number // 32}"}}
    for number in range(28_000)
]
LARGE = {**REQUEST, "cluster": {"levels": ["leaf"], "nodes": NODES}}


def busy(running: int = 100, nodes: int = 1024) -> dict:
    """One gang of 8 nodes waits beside jobs of 4. Every node is listed by itself, and every task names its devices."""
    labels = [{"spine": f"s{number // 128}", "leaf": f"l{number // 16}"} for number in range(nodes)]
    task = {"gpu": 8, "cpu": 64, "memory": "512Gi"}
    jobs = [
        {
            "name": f"r{job}",
            "roles": [{"count": 4, "resources": task}],
            "running": [{"rank": n, "node": NODES[9 * job + n]["name"], "gpus": list(range(8))} for n in range(4)],
        }
        for job in range(running)
    ]
    return {
        "cluster": {"levels": ["spine", "leaf"], "nodes": [NODES[n] | {"labels": labels[n]} for n in range(nodes)]},
        "jobs": [*jobs, {"name": "new", "roles": [{"count": 8, "resources": task}]}],
    }


def measure(url: str, request: dict, repeats: int) -> None:
    """The ways take turns, so that other load on the machine falls on each alike."""
    body = encoded({**request, "options": {"time_limit_s": 0}})
    plain = json.loads(body)
    connection = http.client.HTTPConnection(url.removeprefix("http://"))

    def post() -> None:
        connection.request("POST", "/v1/solve", body)
        reply = connection.getresponse()
        assert reply.status == 200
        reply.read()

    with placement.Client(url) as client:
        ways = {
            "in process": lambda: msgspec.json.encode(placement.solve(body)),
            "HTTP": post,
            "Client": lambda: client.solve(plain),
        }
        times_s: dict[str, list[float]] = {name: [] for name in ways}
        for _ in range(repeats):
            for name, call in ways.items():
                started = time.perf_counter()
                call()
                times_s[name].append(time.perf_counter() - started)
    connection.close()
    medians = (f"{name} {statistics.median(times) * 1000:.2f} ms" for name, times in times_s.items())
    print(f"{len(body):,} bytes:", ", ".join(medians))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder, "log")) as address:
        wait_until_ready(address)
        placement.solve(REQUEST)
        gc.freeze()  # as the service does, or collections would slow only the solves in process
        measure(address, REQUEST, 500)
        measure(address, busy(), 200)
        measure(address, LARGE, 21)
