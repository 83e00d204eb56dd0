"""The real kube-scheduler and our loop place the same pods, in turn, through one real API server.

    make kubernetes-tools && python -m benchmarks.kube_scheduler

kube-scheduler packs by MostAllocated and has no rate limit. Its clock starts at its first binding. Ours starts once
the nodes and pods are listed, so it includes translating and solving.
"""

import argparse
import json
import math
import random
import re
import statistics
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import placement
from placement.formats.kubernetes.objects import Pod
from placement.managers.kubernetes.api import Api
from placement.managers.kubernetes.loop import Loop
from placement.managers.kubernetes.mirror import Mirror
from placement.managers.kubernetes.settings import Settings
from placement.managers.solving import Solver
from tests.api.service import running_service, wait_until_ready
from tests.formats.kubernetes_objects import container, node, pod
from tests.managers.kubernetes.control_plane import ControlPlane, eventually

PODS = "/api/v1/namespaces/default/pods"
GPU = "nvidia.com/gpu"
PACKING = {
    "plugins": {"multiPoint": {"disabled": [{"name": "NodeResourcesBalancedAllocation"}]}},
    "pluginConfig": [
        {
            "name": "NodeResourcesFit",
            "args": {"scoringStrategy": {"type": "MostAllocated", "resources": [{"name": GPU, "weight": 1}]}},
        }
    ],
}


def create(plane, items):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(plane.create, items))


def pods_for(scheduler, sizes):
    for index, gpus in enumerate(sizes):
        limits = {GPU: gpus, "cpu": 7 * gpus, "memory": f"{60 * gpus}Gi"}
        yield pod(f"p{index}", containers=[container(limits=limits)], schedulerName=scheduler)


def nodes_used(plane, sizes):
    taken = Counter()
    for each in json.loads(plane.api.call("GET", PODS))["items"]:
        taken[each["spec"]["nodeName"]] += sizes[int(each["metadata"]["name"][1:])]
    assert max(taken.values()) <= 8
    return len(taken)


def theirs(plane, sizes, score_percent):
    """Seconds in its algorithm, and seconds from the first binding to the last."""
    create(plane, pods_for("default-scheduler", sizes))
    mirror = Mirror(plane.api, PODS, Pod, threading.Event())

    def bound():
        return sum(bool(each.spec.node_name) for each in mirror.current().values())

    with plane.native_scheduler(profiles=[PACKING], percentageOfNodesToScore=score_percent) as metrics:
        eventually(bound)
        began = time.perf_counter()
        eventually(lambda: bound() == len(sizes), timeout_s=900)
        binding_s = time.perf_counter() - began
        summed = re.search(r"^scheduler_scheduling_algorithm_duration_seconds_sum (\S+)", metrics(), re.MULTILINE)
    mirror.forget()
    return float(summed[1]), binding_s


def ours(plane, sizes, client):
    """Seconds for the first decision and the median of five more, and for the whole round."""
    create(plane, pods_for("placement", sizes))
    calls = []

    def solve(request):
        began = time.perf_counter()
        answer = client.solve(request)
        calls.append((request, time.perf_counter() - began))
        return answer

    loop = Loop(Api(plane.admin_config), Solver(solve), Settings(apply=True, time_limit_s=0), lambda line: None)
    loop.prepare()
    began = time.perf_counter()
    loop.play()
    round_s = time.perf_counter() - began
    loop.close()
    time.sleep(2)
    for _ in range(5):
        solve(calls[0][0])
    return calls[0][1], statistics.median(seconds for _, seconds in calls[1:]), round_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=3000)
    parser.add_argument("--score-percent", type=int, default=0, help="of nodes; 0 is its default, and 100 packs best")
    given = parser.parse_args()
    sizes = random.Random(0).choices([1, 2, 4, 8], k=given.pods)
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder)) as plane:
        create(plane.start(), (node(f"n{index:05}", f"r{index // 16}") for index in range(given.nodes)))
        algorithm_s, binding_s = theirs(plane, sizes, given.score_percent)
        their_nodes = nodes_used(plane, sizes)
        while plane.get(PODS, limit=1)["items"]:
            plane.api.call("DELETE", PODS, gracePeriodSeconds=0, limit=500)
        with running_service(Path(folder, "service.log")) as url, placement.Client(url) as client:
            wait_until_ready(url)
            first_s, again_s, round_s = ours(plane, sizes, client)
        our_nodes = nodes_used(plane, sizes)
    print("| | kube-scheduler | placement | Ratio |\n|---|---|---|---|")
    for what, seconds in (("a cluster not seen before", first_s), ("the same nodes again", again_s)):
        print(f"| Deciding, {what} | {algorithm_s:.2f} s | {seconds:.3f} s | {algorithm_s / seconds:.0f} |")
    print(f"| Nodes used; at least {math.ceil(sum(sizes) / 8)} | {their_nodes} | {our_nodes} | |")
    rates = f"{given.pods / binding_s:.0f} | {given.pods / round_s:.0f} | {binding_s / round_s:.1f}"
    print(f"| Pods bound a second | {rates} |")


if __name__ == "__main__":
    main()
