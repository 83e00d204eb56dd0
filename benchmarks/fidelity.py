"""The speed formula against the flow simulation, on random placements: python -m benchmarks.fidelity"""

import argparse
from itertools import product

import numpy as np

from placement.models.answer import Proposal
from placement.models.checker import check
from placement.models.decoding import read
from placement.models.request import Request
from placement.models.resolving import resolve
from placement.simulation.flows import Sender, step_times

LEAVES, LEAF_NODES, NODE_GBPS, PORT_GBPS = 4, 8, 800, 100
LOADS = {"light": 0.05, "medium": 0.2, "heavy": 0.8}
"""A job's time on its nodes' links when alone, over its computing time, on average."""
DRAWS = 6


def scattered_jobs(random, load, mixed):
    """Jobs of 2 to 8 whole nodes that fill the cluster, each on nodes drawn at random, in rank order."""
    free, jobs = random.permutation(LEAVES * LEAF_NODES).tolist(), []
    while len(free) >= 2:
        count = min(int(random.choice([2, 4, 4, 8])), len(free))
        nodes, free = sorted(free[:count]), free[count:]
        compute_s, gpus = random.uniform(0.5, 1.5), 8 * count
        sent = load * random.uniform(0.5, 1.5) * compute_s * NODE_GBPS * 1e9 / 8
        training = {"bytes_per_step": round(sent / 2)}
        if (kind := random.random()) < 0.2 and mixed:
            training = {"pattern": "all_to_all", "bytes_per_step": round(sent * gpus / (8 * (gpus - 8)))}
        elif 0.2 <= kind < 0.4 and count >= 4:
            sizes = ("tensor", 8, 0), ("data", count // 2, sent / 16), ("pipeline", 2, sent / 80)
            training = {"axes": [{"name": name, "size": n, "bytes_per_step": round(b)} for name, n, b in sizes]}
        jobs.append(
            {
                "name": f"job{len(jobs)}",
                "roles": [{"count": count, "resources": {"gpu": 8}}],
                "training": training | {"compute_s": compute_s},
                "running": [{"rank": rank, "node": f"n{node}"} for rank, node in enumerate(nodes)],
            }
        )
    return jobs


def errors(seed, load, ratio, routing, mixed):
    """Each job's error beside its mean over several phases and hashes."""
    random = np.random.default_rng(seed)
    nodes = [
        {"name": f"n{node}", "resources": {"gpu": 8}, "labels": {"leaf": f"l{node // LEAF_NODES}"}}
        for node in range(LEAVES * LEAF_NODES)
    ]
    uplinks = {"node": NODE_GBPS, "leaf": NODE_GBPS * LEAF_NODES / ratio}
    network = {"uplink_gbps": uplinks, "routing": routing, "port_gbps": PORT_GBPS}
    cluster = {"levels": ["leaf"], "nodes": nodes, "network": network}
    resolved = resolve(read({"cluster": cluster, "jobs": scattered_jobs(random, load, mixed)}, Request))
    modelled = list(check(resolved, Proposal(allocations=[])).step_s.values())
    simulated = [
        step_times([Sender(resolved, job, on, random) for job, on in resolved.load.nodes.items()], random)
        for _ in range(DRAWS)
    ]
    return np.array(modelled) / np.mean(simulated, axis=0) - 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds, ratios = range(arguments.first_seed, arguments.first_seed + arguments.seeds), (1, 2, 4, 8)
    print("Mean absolute error of step_s: rings and hybrid jobs; with a fifth of the jobs all-to-all\n")
    print("| Routing | Load | " + " | ".join(f"{ratio}:1" for ratio in ratios) + " |\n" + "|---" * 6 + "|")
    for routing, (name, load) in product(("ideal", "ecmp"), LOADS.items()):
        cells = []
        for ratio in ratios:
            found = [
                np.hstack([errors(seed, load, ratio, routing, mixed) for seed in seeds]) for mixed in (False, True)
            ]
            cells.append("; ".join(f"{np.abs(each).mean():.0%}" for each in found))
        print(f"| `{routing}` | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
