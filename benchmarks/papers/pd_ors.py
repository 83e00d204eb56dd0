"""PD-ORS on its paper's setting, as far as we could reconstruct it: `python -m benchmarks.papers.pd_ors`.

Our own choices: slots of 20 minutes, arrivals uniform over the first 50 of 200, 5-20 Gbps reserved between machines
and 400 inside one, and at least one GPU for a worker.
"""

import math

import numpy as np
from msgspec.structs import replace

from benchmarks.papers.slot_rules import drf, fifo, utility_under
from benchmarks.papers.timing import SEEDS, report, solved
from placement.models.decoding import read
from placement.models.request import Request

SLOT_S, SLOTS, SERVERS, JOBS = 1200, 200, 50, 100


def setting(seed: int) -> Request:
    random = np.random.default_rng(seed)

    def task() -> dict:
        return {"cpu": random.integers(1, 11), "memory": f"{random.integers(2, 33)}G", "disk": random.integers(5, 11)}

    def job(number: int) -> dict:
        batch, ratio = random.integers(1, 201), random.integers(1, 11)
        steepness = random.choice([0, random.uniform(0.01, 1), random.uniform(4, 6)], p=[0.1, 0.55, 0.35])
        return {
            "name": f"j{number}",
            "roles": [
                {"resources": task() | {"gpu": random.integers(1, 5)}, "max_count": batch},
                {"name": "ps", "resources": task(), "max_count": math.ceil(batch / ratio)},
            ],
            "workers_per_server": ratio,
            "arrival_s": SLOT_S * random.integers(SLOTS // 4),
            "preemptible": True,
            # A step is one sample on each worker, and bears its part of the batch's gradients.
            "steps": random.integers(50, 201) * random.integers(20_000, 500_001),
            "training": {
                "pattern": "parameter_server",
                "compute_s": SLOT_S * random.uniform(1e-5, 1e-4),
                "bytes_per_step": round(random.uniform(30e6, 575e6) / batch),
                "reserved_gbps": random.uniform(5, 20),
            },
            "utility": {
                "curve": "sigmoid",
                "value": random.uniform(1, 100),
                "steepness": steepness / SLOT_S,
                "target": SLOT_S * random.uniform(1, 15),
            },
        }

    machine = {"gpu": 45, "cpu": 99, "memory": "306G", "disk": 135}  # 18 average workers
    nodes = [{"name": f"{half}[1-{SERVERS // 2}]", "resources": machine, "labels": {"half": half}} for half in "ab"]
    cluster = {"nodes": nodes, "network": {"gpu_gbps": 400}}
    options = {"objective": "utility", "horizon_s": SLOTS * SLOT_S, "slot_s": SLOT_S}
    return read({"cluster": cluster, "jobs": [job(number) for number in range(JOBS)], "options": options}, Request)


def without_colocation(request: Request) -> Request:
    """As in OASiS, workers have half of the machines and servers the others."""
    jobs = [
        replace(job, roles=[replace(role, selector={"half": half}) for role, half in zip(job.roles, "ab", strict=True)])
        for job in request.jobs
    ]
    return replace(request, jobs=jobs)


def main() -> None:
    entrants = {
        "pd_ors": lambda request: solved(request, solver="pd_ors").score.utility,
        "pd_ors without co-location": lambda request: (
            solved(without_colocation(request), solver="pd_ors").score.utility
        ),
        "DRF": lambda request: utility_under(drf, request),
        "FIFO, 1-30 workers": lambda request: utility_under(fifo, request, most_workers=30),
        "FIFO, all its workers": lambda request: utility_under(fifo, request),
    }
    report(f"{JOBS} jobs", "utility", [setting(seed) for seed in SEEDS], entrants)


if __name__ == "__main__":
    main()
