"""SJF-BCO on its paper's setting: `python -m benchmarks.papers.sjf_bco`.

The paper gives no link speeds, gradient sizes or overheads, only that contention and overhead add at most 15%. With
`LIGHT` they add about that much to a ring that is spread thinly over shared nodes. `HEAVY` is ours: ten times as much.
"""

import math
from collections.abc import Callable

import numpy as np

from benchmarks.papers.timing import SEEDS, report, solved
from placement.models.decoding import read
from placement.models.request import Request
from placement.models.timed import resolve_timed
from placement.scheduling.methods.sjf_bco import Balancer
from placement.scheduling.plan import Plan
from placement.solvers.budget import Budget

JOBS_BY_GPUS = {1: 80, 2: 14, 4: 26, 8: 30, 16: 8, 32: 2}
LIGHT, HEAVY = 0.02, 0.2
"""The time that a large ring takes to send over a link of its own, as a share of its computing."""
LINK_GBPS = 10


def setting(seed: int, servers: int = 20, sending: float = LIGHT) -> Request:
    random = np.random.default_rng(seed)

    def job(number: int, gpus: int) -> dict:
        steps = compute_s = 0
        while not 50 <= steps * compute_s <= 300:
            steps, compute_s = int(random.integers(1000, 6001)), random.uniform(0.01, 0.05)
        sending_s = sending * compute_s * random.uniform(0.5, 1.5)
        training = {
            "compute_s": compute_s,
            "bytes_per_step": round(sending_s * LINK_GBPS * 1e9 / 8 / 2),
            "reduce_s": sending_s / 10,
            "node_overhead_s": sending * compute_s / 4,
        }
        roles = [{"count": gpus, "resources": {"gpu": 1}}]
        return {"name": f"j{number}", "roles": roles, "steps": steps, "training": training}

    sizes = random.permutation(np.repeat(list(JOBS_BY_GPUS), list(JOBS_BY_GPUS.values()))).tolist()
    jobs = [job(number, gpus) for number, gpus in enumerate(sizes)]
    nodes = [{"name": f"s{n}", "resources": {"gpu": int(random.choice([4, 8, 16, 32]))}} for n in range(servers)]
    network = {"gpu_gbps": 100, "uplink_gbps": {"node": LINK_GBPS}, "sharing": "equal", "contention_penalty": 0.5}
    cluster = {"nodes": nodes, "network": network}
    return read({"cluster": cluster, "jobs": jobs, "options": {"objective": "makespan"}}, Request)


def baseline(rule: str) -> Callable[[Request], float]:
    """Jobs go in the order of submission. As in the paper, all rules but the random one bisect the limit on load."""

    def makespan_s(request: Request) -> float:
        plan, random = Plan(resolve_timed(request)), np.random.default_rng(0)
        balancer = Balancer(plan, Budget(math.inf))
        if rule == "random":
            return balancer.run(balancer.jobs, lambda load_s, _: random.permutation(len(load_s))).makespan_s
        choices = {
            "list": lambda load_s, _: np.argsort(load_s, kind="stable"),
            "first": lambda load_s, _: np.arange(len(load_s)),
        }
        balancer.bisect(balancer.jobs, [choices[rule]])
        return plan.best.makespan_s

    return makespan_s


def main() -> None:
    entrants = {
        "sjf_bco": lambda request: solved(request, solver="sjf_bco", time_limit_s=60).score.makespan_s,
        "list scheduling": baseline("list"),
        "first-fit": baseline("first"),
        "random": baseline("random"),
    }
    for servers, sending in (20, LIGHT), (10, LIGHT), (20, HEAVY):
        title = f"{servers} servers, {'light' if sending == LIGHT else 'heavy'} traffic"
        report(title, "makespan_s", [setting(seed, servers, sending) for seed in SEEDS], entrants)


if __name__ == "__main__":
    main()
