"""AFS-L beside its paper's baselines: `python -m benchmarks.papers.afs`.

The paper replays Microsoft's traces on 64 GPUs with measured curves. Ours are generated: Poisson arrivals, GPU times
spread evenly over three orders of magnitude, and curves by Amdahl's law. A rigid baseline there gets the size that the
user asked for. Here it gets the size at which a job is still so efficient, and the best such level for each workload.
"""

import heapq
import math
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.papers.timing import SEEDS, report, solved
from placement.models.decoding import read
from placement.models.request import Request
from placement.models.timed import resolve_timed
from placement.problem.assignment import NONE
from placement.scheduling.floor import Floor
from placement.scheduling.methods.online import Curves, apply_sizes

NODES, NODE_GPUS = 16, 4
SHORTEST_S, LONGEST_S = 300, 300_000
EFFICIENCIES = 0.5, 0.7, 0.9
THRESHOLDS_S = 3_000, 30_000

Rule = Callable[[Floor], float | None]
"""Decides a moment, and may say by when it wants to decide again."""


def setting(seed: int, jobs: int = 200, load: float = 0.7) -> Request:
    """`load` is the share of the cluster that the jobs would take on one GPU each."""
    random = np.random.default_rng(seed)
    lengths_s = np.exp(random.uniform(math.log(SHORTEST_S), math.log(LONGEST_S), jobs))
    arrivals_s = np.cumsum(random.exponential(lengths_s.mean() / (load * NODES * NODE_GPUS), jobs))

    def job(number: int) -> dict:
        most, serial = int(random.choice([4, 8, 16, 32])), math.exp(random.uniform(math.log(0.01), math.log(0.2)))
        curve = [{"gpus": gpus, "speedup": gpus / (1 + serial * (gpus - 1))} for gpus in range(1, most + 1)]
        return {
            "name": f"j{number}",
            "roles": [{"resources": {"gpu": 1}, "max_count": most}],
            "steps": lengths_s.item(number),
            "arrival_s": arrivals_s.item(number),
            "preemptible": True,
            "training": {"compute_s": 1, "bytes_per_step": 0, "throughput": curve},
        }

    nodes = [{"name": f"n[1-{NODES}]", "resources": {"gpu": NODE_GPUS}}]
    return read({"cluster": {"nodes": nodes}, "jobs": [job(number) for number in range(jobs)]}, Request)


def play(floor: Floor, rule: Rule) -> float:
    """From time 0. Returns the mean completion time."""
    floor.rewind()
    while floor.advance(rule(floor) or math.inf):
        pass
    return floor.timetable().mean_completion_s


def by_key(floor: Floor, sizes: np.ndarray, key: np.ndarray) -> None:
    """Runs each job that still fits, the least key first. Both arrays are by job."""
    jobs, room, wanted = np.sort(floor.active), floor.clock.pool_gpus, []
    jobs = jobs[np.argsort(key[jobs], kind="stable")]
    for size, gpus in zip(sizes[jobs].tolist(), floor.clock.size_gpus[sizes[jobs]].tolist(), strict=True):
        wanted.append(size if gpus <= room else NONE)
        room -= gpus * (gpus <= room)
    apply_sizes(floor, jobs, np.array(wanted, np.int64), may_pass=False)


def srtf(sizes: np.ndarray, floor: Floor) -> None:
    by_key(floor, sizes, floor.clock.job_left / floor.clock.size_rate[sizes])


def srsf(sizes: np.ndarray, floor: Floor) -> None:
    by_key(floor, sizes, floor.clock.job_left / floor.clock.size_rate[sizes] * floor.clock.size_gpus[sizes])


def tiresias(threshold_s: float, sizes: np.ndarray, floor: Floor) -> float:
    """Two queues in order of arrival. A job drops to the second once it has had so many seconds of one GPU."""
    clock = floor.clock
    gpus = clock.size_gpus[sizes]
    credit_s = threshold_s - (clock.job_work - clock.job_left) / clock.size_rate[sizes] * gpus
    by_key(floor, sizes, credit_s < 1e-3)
    return clock.now + (credit_s / gpus)[(credit_s >= 1e-3) & (clock.job_variant != NONE)].min(initial=math.inf)


def max_min(floor: Floor) -> None:
    """The job with the fewest GPUs takes one more."""
    jobs, first = np.sort(floor.active), floor.menu.job_sizes
    held, turns = np.zeros(len(jobs), np.int64), [(0, place) for place in range(len(jobs))]
    for _ in range(int(floor.clock.pool_gpus)):
        if turns:
            _, place = heapq.heappop(turns)
            held[place] += 1
            if held[place] < len(floor.menu.of_job(jobs[place])):
                heapq.heappush(turns, (held[place], place))
    apply_sizes(floor, jobs, np.where(held > 0, first[jobs] + held - 1, NONE))


def at_best(*rules: Callable[..., float | None]) -> Callable[[Request], float]:
    """The best of some rigid rules, each at every level of efficiency."""

    def mean_completion_s(request: Request) -> float:
        floor = Floor(resolve_timed(request))
        sizings = [Curves(floor).caps(efficiency) for efficiency in EFFICIENCIES]
        return min(play(floor, partial(rule, sizes)) for rule in rules for sizes in sizings)

    return mean_completion_s


def main() -> None:
    entrants = {
        "afs": lambda request: solved(request, solver="afs").score.mean_completion_s,
        "auto, 20 s": lambda request: solved(request, time_limit_s=20).score.mean_completion_s,
        "max-min": lambda request: play(Floor(resolve_timed(request)), max_min),
        "SRSF": at_best(srsf),
        "SRTF": at_best(srtf),
        "Tiresias-L": at_best(*(partial(tiresias, threshold_s) for threshold_s in THRESHOLDS_S)),
    }
    for load in 0.7, 2.0:
        report(f"load {load}", "mean_completion_s", [setting(seed, load=load) for seed in SEEDS], entrants)


if __name__ == "__main__":
    main()
