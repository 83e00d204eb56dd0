"""Sends large requests to a real service: `python -m benchmarks.at_scale`. Linux only, for its memory figures.

The public inputs are left out unless `PLACEMENT_DATA` names their folder.
"""

import argparse
import os
import statistics
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import msgspec
from msgspec.structs import replace

from placement.bench.instances import generated
from placement.formats.files import File
from placement.formats.lingjun import read_lingjun
from placement.formats.openb import read_openb
from placement.models.answer import Answer
from tests.api.service import started_service, wait_until_ready

TIME_LIMITS_S = 0, 0.5, 1, 2
REPEATS = 5
SAMPLE_EVERY_S = 0.25


def requests():
    if folder := os.environ.get("PLACEMENT_DATA"):

        def at(name):
            return File.at(Path(folder, name))

        nodes = at("alibaba-gpu-v2023/openb_node_list_gpu_node.csv")
        yield "openb", read_openb(nodes, at("alibaba-gpu-v2023/openb_pod_list_default.csv"))
        yield "lingjun", read_lingjun(at("lingjun-2023/topo.csv"), at("philly/philly.csv"), 1.0, 2, 100)
    for family, nodes in ("thin", 512), ("churn", 1024), ("large", 12_500):
        yield f"{family}-{nodes}", generated(family, nodes, 100).load()


def measure(http, name, request, limit_s, unseen=False):
    """With `unseen`, every call renames a node, so that no worker has the cluster compiled."""
    request, times_s = replace(request, options=replace(request.options, time_limit_s=limit_s)), []
    for repeat in range(REPEATS if limit_s < 10 else 1):
        *nodes, last = request.cluster.nodes
        renamed = replace(request.cluster, nodes=[*nodes, replace(last, name=f"renamed{repeat}")])
        body = msgspec.json.encode(replace(request, cluster=renamed) if unseen else request)
        started = time.perf_counter()
        reply = http.post("/v1/solve", content=body).raise_for_status()
        times_s.append(time.perf_counter() - started)
    answer = msgspec.json.decode(reply.content, type=Answer)
    print(
        f"{name:12} limit {limit_s:3} s: median {statistics.median(times_s):.3f} s, worst {max(times_s):.3f} s,",
        f"admitted {sum(answer.score.admitted.values()):.1f}, goodput {answer.score.goodput:.1f}, gap {answer.gap:.2%}",
    )


@contextmanager
def sampled_memory(service):
    """Linux keeps no peak of PSS, so a thread samples it."""
    samples, done = [service.memory_mib()], threading.Event()

    def sample():
        while not done.wait(SAMPLE_EVERY_S):
            samples.append(service.memory_mib())

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


@contextmanager
def measured_service():
    """A new service and a client for it. Afterwards, prints its peak memory."""
    with tempfile.TemporaryDirectory() as scratch, started_service(Path(scratch, "log")) as running:
        wait_until_ready(running.url)
        with httpx.Client(base_url=running.url, timeout=120) as http, sampled_memory(running) as memory_mib:
            yield http
        print(f"Peak memory of the service and its workers (PSS, every {SAMPLE_EVERY_S} s): {max(memory_mib):.0f} MiB")


def tenfold(seed):
    """100,000 GPUs with 4,000 gangs, and ten times that."""
    for times in 1, 10:
        request = generated("large", 12_500 * times, seed).load()
        with measured_service() as http:
            measure(http, f"{times}x, unseen", request, 0, unseen=True)
            measure(http, f"{times}x, resent", request, 0)
            measure(http, f"{times}x, resent", request, 2 * times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenfold", type=int, metavar="SEED", help=tenfold.__doc__)
    if (seed := parser.parse_args().tenfold) is not None:
        tenfold(seed)
        return
    with measured_service() as http:
        for label, request in requests():
            for seconds in TIME_LIMITS_S:
                measure(http, label, request, seconds)


if __name__ == "__main__":
    main()
