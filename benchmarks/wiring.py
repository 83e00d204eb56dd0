"""What choosing devices by wiring gains and costs on 12,500 nodes: `python -m benchmarks.wiring`."""

import time
from pathlib import Path
from random import Random

import msgspec

import placement
from placement.formats.files import File
from placement.formats.nvidia_smi import read_matrix

NODES = 12_500
WIRING = read_matrix(File.at(Path(__file__).parents[1] / "instances" / "wiring" / "bridged.txt"))
SHAPES = {
    "whole nodes": [(4, 8)],
    "mixed": [(1, 1), (1, 2), (1, 2), (1, 4), (2, 2), (4, 4)],
    "single GPUs": [(1, 1)],
}
"""Tasks, and the GPUs of each."""


def request(shapes: list[tuple[int, int]], wired: bool) -> bytes:
    """Half of the nodes have up to three GPUs taken at random. Waiting jobs ask for half of the cluster."""
    random, jobs, asked = Random(0), [], 0
    for node in range(0, NODES, 2):
        gpus = random.sample(range(8), random.randint(1, 3))
        running = [{"rank": 0, "node": f"n{node}", "gpus": gpus}]
        jobs.append({"name": f"old{node}", "roles": [{"resources": {"gpu": len(gpus)}}], "running": running})
    while asked < 4 * NODES:
        count, gpus = random.choice(shapes)
        jobs.append({"name": f"new{len(jobs)}", "roles": [{"count": count, "resources": {"gpu": gpus}}]})
        asked += count * gpus
    nodes = [{"name": f"n[0-{NODES - 1}]", "resources": {"gpu": 8}, "wiring": "bridged" if wired else None}]
    cluster = {"nodes": nodes, "wirings": {"bridged": WIRING}}
    return msgspec.json.encode({"cluster": cluster, "jobs": jobs, "options": {"time_limit_s": 0}})


def measure(body: bytes) -> str:
    times_s = []
    for _ in range(3):
        started = time.process_time()
        answer = placement.solve(body)
        times_s.append(time.process_time() - started)
    pairs = [task.gpus for each in answer.allocations for task in each.tasks if len(task.gpus) == 2]
    bridged = sum(WIRING.gpus[a].split()[b].startswith("NV") for a, b in pairs)
    return f"{min(times_s):.2f} s" + (f", {bridged / len(pairs):.0%} of 2-GPU tasks on NVLink" if pairs else "")


if __name__ == "__main__":
    for name, shapes in SHAPES.items():
        print(f"{name}: plain {measure(request(shapes, False))}; wired {measure(request(shapes, True))}")
