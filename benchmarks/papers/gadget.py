"""GADGET on its paper's setting: `python -m benchmarks.papers.gadget [JOBS...]`.

The paper takes arrivals from a Google trace; ours are uniform over the 200 slots.
"""

import sys

import numpy as np

from benchmarks.papers.slot_rules import drf, fifo, tiresias, utility_under
from benchmarks.papers.timing import SEEDS, report, solved
from placement.models.decoding import read
from placement.models.request import Request

SLOT_S, SLOTS, SERVERS = 60, 200, 50


def setting(seed: int, jobs: int = 100) -> Request:
    random = np.random.default_rng(seed)
    racks = int(random.integers(2, 6))
    nodes = [
        {
            "name": f"s{server}",
            "resources": {"gpu": random.choice([1, 2, 4, 8])},
            "labels": {"rack": f"r{server % racks}"},
            "uplink_gbps": random.uniform(10, 100),
        }
        for server in range(SERVERS)
    ]
    links = [{"path": [f"r{rack}"], "gbps": random.uniform(200, 3200)} for rack in range(racks)]

    def job(number: int) -> dict:
        steps_per_slot = random.uniform(50, 500)
        return {
            "name": f"j{number}",
            "roles": [{"resources": {"gpu": 1}, "max_count": random.integers(1, 6)}],
            "arrival_s": SLOT_S * random.integers(SLOTS),
            "preemptible": True,
            "steps": steps_per_slot * random.uniform(1000, 6000),
            # A worker's speed is a constant in the paper, so the ring reserves bandwidth and spends no time sending.
            "training": {
                "compute_s": SLOT_S / steps_per_slot,
                "bytes_per_step": 1,
                "reserved_gbps": random.uniform(0.1, 5),
            },
            "utility": {
                "curve": "sigmoid",
                "of": "progress",
                "value": random.uniform(1, 100),
                "steepness": random.uniform(0, 1),
                "target": random.uniform(300, 3000),
            },
        }

    cluster = {"levels": ["rack"], "nodes": nodes, "network": {"links": links}}
    options = {"objective": "utility", "horizon_s": SLOTS * SLOT_S, "slot_s": SLOT_S}
    return read({"cluster": cluster, "jobs": [job(number) for number in range(jobs)], "options": options}, Request)


def main() -> None:
    entrants = {
        "gadget": lambda request: solved(request, solver="gadget", time_limit_s=5).score.utility,
        "DRF": lambda request: utility_under(drf, request),
        "Tiresias": lambda request: utility_under(tiresias, request, most_workers=10),
        "FIFO": lambda request: utility_under(fifo, request, most_workers=10),
    }
    for jobs in map(int, sys.argv[1:] or ["100", "800"]):
        report(f"{jobs} jobs", "utility", [setting(seed, jobs) for seed in SEEDS], entrants)


if __name__ == "__main__":
    main()
