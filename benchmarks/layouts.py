"""Language models on fragmented 7:1 fabrics, judged by the flow simulation: python -m benchmarks.layouts

The ideal is the job's step with the cluster to itself, on the best of all the places that the two found.
"""

import argparse
import math
import time
from itertools import product

import numpy as np

from placement.engine import solve, warm_up
from placement.models.checker import check
from placement.models.decoding import read
from placement.models.request import Request
from placement.models.resolving import resolve
from placement.peers import RULES
from placement.simulation.flows import Sender, step_times

LEAF_NODES, POD_LEAVES, NODE_GBPS, RATIO = 16, 8, 3200, 7
JOBS = {
    512: ("llama3-70b", {"pipeline": 4, "data": 16}),
    1024: ("gpt3-175b", {"pipeline": 8, "data": 16}),
    2048: ("deepseek-v3", {"expert": 8, "pipeline": 8, "data": 4}),
    4096: ("gpt3-175b", {"pipeline": 8, "data": 64}),
    8192: ("llama3-405b", {"pipeline": 16, "data": 64}),
}
"""By GPUs. Each also has a tensor axis of 8, innermost."""
ORDERS = {"Llama 3": ("expert", "pipeline", "data"), "Megatron": ("expert", "data", "pipeline")}
DRAWS = 3


def fragmented(seed, gpus, order, routing):
    """Smaller rings hold about half of a cluster that is three times the job's size, as if they came and went."""
    random, (model, sizes) = np.random.default_rng(seed), JOBS[gpus]
    pod = LEAF_NODES * POD_LEAVES
    count = pod * math.ceil(3 * gpus / 8 / pod)
    nodes = [
        {
            "name": f"n{node}",
            "resources": {"gpu": 8},
            "gpu_model": "H100",
            "labels": {"pod": f"p{node // pod}", "leaf": f"l{node // LEAF_NODES}"},
        }
        for node in range(count)
    ]
    # Nodes are shuffled over about two leaves, so a small job often straddles a pair.
    shuffled, jobs = np.argsort(np.arange(count) + random.uniform(0, LEAF_NODES, count)).tolist(), []
    while shuffled:
        size = int(random.choice([1, 1, 2, 2, 4, 8]))
        hosts, shuffled = sorted(shuffled[:size]), shuffled[size:]
        if random.random() < 0.5:
            training = {"compute_s": random.uniform(0.5, 2), "bytes_per_step": f"{random.integers(2, 30)}G"}
            running = [{"rank": rank, "node": f"n{node}"} for rank, node in enumerate(hosts)]
            roles = [{"count": len(hosts), "resources": {"gpu": 8}}]
            jobs.append({"name": f"job{len(jobs)}", "roles": roles, "training": training, "running": running})
    axes = [{"name": "tensor", "size": 8}, *({"name": name, "size": sizes[name]} for name in order if name in sizes)]
    roles = [{"count": gpus // 8, "resources": {"gpu": 8}}]
    jobs.append({"name": "llm", "roles": roles, "training": {"model": model, "axes": axes}})
    uplinks = {"leaf": NODE_GBPS * LEAF_NODES / RATIO, "pod": NODE_GBPS * pod / RATIO}
    network = {"system": "dgx-h100", "uplink_gbps": uplinks, "routing": routing}
    return {"cluster": {"levels": ["pod", "leaf"], "nodes": nodes, "network": network}, "jobs": jobs}


def simulated_s(resolved, answer, seed):
    """The waiting job's step, beside the running jobs that share a link with it."""
    (allocation,), random, found = answer.allocations, np.random.default_rng(seed), []
    hosts = [resolved.fleet.index[task.node] for task in allocation.tasks]
    for _ in range(DRAWS):
        ours = Sender(resolved, len(resolved.gang_of) - 1, hosts, random)
        others = [Sender(resolved, job, on, random) for job, on in resolved.load.nodes.items()]
        sharers = [other for other in others if not other.links.keys().isdisjoint(ours.links)]
        found.append(step_times([ours, *sharers], random)[0])
    return np.mean(found)


def compare(seed, gpus, order, routing):
    """The step of the ideal, of Kueue's rule and of ours, and our time to answer."""
    request = fragmented(seed, gpus, order, routing)
    began = time.perf_counter()
    ours = solve(request)
    elapsed_s, resolved = time.perf_counter() - began, resolve(read(request, Request))
    theirs = RULES["kueue_rule"](resolved)
    assert check(resolved, theirs).valid
    alone = resolve(read(request | {"jobs": request["jobs"][-1:]}, Request))
    places = ours, theirs, solve(alone), RULES["kueue_rule"](alone)
    ideal_s = min(simulated_s(alone, answer, seed) for answer in places)
    return ideal_s, simulated_s(resolved, theirs, seed), simulated_s(resolved, ours, seed), elapsed_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--gpus", type=int, action="append", choices=JOBS)
    parser.add_argument("--routing", default="ideal", choices=["ideal", "ecmp"])
    arguments = parser.parse_args()
    warm_up()
    print("| GPUs | Model | Rank order | Ideal step | Kueue's rule | `auto` | Won back | In |\n" + "|---" * 8 + "|")
    for gpus, (name, order) in product(arguments.gpus or JOBS, ORDERS.items()):
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
        found = np.array([compare(seed, gpus, order, arguments.routing) for seed in seeds])
        ideal_s, theirs_s, ours_s, _ = found.mean(axis=0)
        won = f"{(theirs_s - ours_s) / (theirs_s - ideal_s):.0%}" if theirs_s > 1.001 * ideal_s else ""
        losses = " | ".join(f"{step_s / ideal_s - 1:+.1%}" for step_s in (theirs_s, ours_s))
        row = f"{gpus:,} | {JOBS[gpus][0]} | {name} | {ideal_s:.2f} s | {losses} | {won} | {found[:, 3].max():.2f} s"
        print(f"| {row} |", flush=True)


if __name__ == "__main__":
    main()
