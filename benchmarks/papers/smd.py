"""SMD on its paper's setting: `python -m benchmarks.papers.smd`.

The paper leaves some things open, and these readings are ours. Layer times are for one worker's batch, overheads are in
seconds, and layers overlap wait-free. An owner's cap is a multiple of a c4.8xlarge's processors and memory. Each unit
of the cluster is a node. A utility's unit of time puts a typical job near the middle of the targets.
"""

import math
from collections.abc import Callable

import numpy as np

from benchmarks.papers.timing import SEEDS, report, solved
from placement.models.decoding import read
from placement.models.request import Request
from placement.models.timed import resolve_timed
from placement.scheduling.methods.smd import admit, exact_smd
from placement.scheduling.methods.smd.admission import best_choice
from placement.scheduling.methods.smd.applicants import Applicant, Pool
from placement.scheduling.plan import Plan
from placement.solvers.budget import Budget

UNIT = {"cpu": 3400, "gpu": 600, "memory": "1400G", "storage": "1200G"}
MOST_TASKS = 64
MOVES = 200_000


def setting(seed: int, synchronous: bool = True, jobs: int = 50, units: int = 5) -> Request:
    random, unit_s = np.random.default_rng(seed), 3600 if synchronous else 120

    def whole(least: int, most: int) -> int:
        return int(random.integers(least, most + 1))

    def role(name: str, gpus: int) -> dict:
        resources = {"gpu": gpus, "cpu": whole(1, 10), "memory": f"{whole(2, 32)}G", "storage": f"{whole(5, 10)}G"}
        return {"name": name, "resources": resources, "max_count": MOST_TASKS}

    def job(number: int) -> dict:
        backward_s, forward_s, sending_s = random.uniform([0.001, 0.001, 0.08], [0.3, 0.5, 0.5], (whole(10, 100), 3)).T
        training = {
            "pattern": "parameter_server",
            "compute_s": float(forward_s.sum()) * (whole(1, 100) if synchronous else 1),
            "overhead_s": float(backward_s.sum()),
            "overlap": wait_free_overlap(backward_s, sending_s),
            "bytes_per_step": f"{whole(30, 575)}M",
            "reserved_gbps": random.uniform(5, 20),
            "worker_overhead_s": random.uniform(3, 4),
            "server_overhead_s": random.uniform(0, 0.01),
        } | ({"fixed_batch": True} if synchronous else {"sending_share": random.uniform(1e-6, 1)})
        utility = {"curve": "sigmoid", "value": random.uniform(1, 100), "target": random.uniform(1, 15) * unit_s}
        instances = whole(1, 20)
        return {
            "name": f"j{number}",
            "roles": [role("worker", whole(1, 4)), role("ps", 0)],
            "steps": whole(50, 200),
            "training": training,
            "max_resources": {"cpu": 36 * instances, "memory": f"{60 * instances}G"},
            "utility": utility | {"steepness": random.uniform(4, 6) / unit_s},
        }

    cluster = {"nodes": [{"name": f"unit[1-{units}]", "resources": UNIT}]}
    listed = [job(number) for number in range(jobs)]
    return read({"cluster": cluster, "jobs": listed, "options": {"objective": "utility"}}, Request)


def wait_free_overlap(backward_s: np.ndarray, sending_s: np.ndarray) -> float:
    """A layer is pushed once its backward step and the push before are done, and then pulled."""
    pushed_s = pulled_s = 0.0
    for ready_s, seconds in zip(backward_s.cumsum(), sending_s, strict=True):
        pushed_s = max(pushed_s, ready_s) + seconds
        pulled_s = max(pulled_s, pushed_s) + seconds
    return float(1 - (pulled_s - backward_s.sum()) / (2 * sending_s.sum()))


def optimus(job: Applicant) -> np.ndarray:
    """Adds a worker or a server, whichever gains more. Time is compared, so that a flat utility does not stop it."""
    counts = job.least
    while True:
        options = np.vstack([counts, counts + np.eye(2, dtype=int)])
        if not (best := np.argmin(np.where(job.fits(options), job.time_s(options), math.inf))):
            return counts
        counts = options[best]


def equal_counts(job: Applicant) -> np.ndarray:
    """ESW, at its fastest size."""
    options = np.arange(1, MOST_TASKS + 1).repeat(2).reshape(-1, 2)
    return options[np.argmin(np.where(job.fits(options), job.time_s(options), math.inf))]


def baseline(rule: Callable[[Applicant], np.ndarray]) -> Callable[[Request], float]:
    """Each is given the best admission for its sizes."""

    def utility(request: Request) -> float:
        plan = Plan(resolve_timed(request))
        pool = Pool(plan)
        counts = [rule(job)[None] for job in pool.applicants]
        admit(plan, pool, counts, best_choice, Budget(math.inf, MOVES), charging_caps=True)
        return plan.best.utility

    return utility


def charging_use(request: Request) -> float:
    plan = Plan(resolve_timed(request))
    exact_smd(plan, Budget(math.inf, MOVES))
    return plan.best.utility


def main() -> None:
    entrants = {
        "smd": lambda request: solved(request, solver="smd", time_limit_s=60, max_iterations=MOVES).score.utility,
        "Optimus": baseline(optimus),
        "ESW": baseline(equal_counts),
        "exact, charging caps": baseline(lambda job: job.fastest),
        "exact, charging use": charging_use,
        "bound that smd proves": lambda request: solved(request, solver="smd", time_limit_s=0).bound.utility,
    }
    for jobs in 50, 200:
        for synchronous in True, False:
            title = f"{jobs} {'' if synchronous else 'a'}synchronous jobs"
            report(title, "utility", [setting(seed, synchronous, jobs) for seed in SEEDS], entrants)


if __name__ == "__main__":
    main()
