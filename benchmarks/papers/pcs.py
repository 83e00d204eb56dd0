"""PCS's trade of speed for predictability, beside its paper's baselines: `python -m benchmarks.papers.pcs`.

The workload is that of `afs`, with fewer jobs. A baseline's estimate for a job is its finish in a replay that has no
later arrivals, which is the best that any estimate made at submission could know.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.papers import afs
from benchmarks.papers.timing import SEEDS, report, solved
from placement.models.request import Request
from placement.models.timed import resolve_timed
from placement.scheduling.floor import Floor
from placement.scheduling.methods.afs import Afs
from placement.scheduling.methods.online import Curves
from placement.scheduling.methods.pcs import FIFO, Pcs, estimate_errors, search_front
from placement.solvers.budget import Budget

LIMITS = 0.02, 0.1, 0.3
ITERATIONS = 10_000

Outcome = tuple[np.ndarray, np.ndarray]
"""By job: its finish, and the estimate of that."""


def setting(seed: int) -> Request:
    return afs.setting(seed, jobs=80, load=1.0)


def searched(limit: float, request: Request) -> Outcome:
    answer = solved(request, solver="pcs", max_estimate_error=limit, max_iterations=ITERATIONS, time_limit_s=60)
    return tuple(np.array([(each.finish_s, each.estimate_s) for each in answer.allocations]).T)


def fifo(request: Request) -> Outcome:
    policy = Pcs(floor := Floor(resolve_timed(request)), FIFO)
    afs.play(floor, lambda _: policy.decide())
    return floor.clock.job_finish_s, policy.estimates_s


def replayed(rule_for: Callable[[Floor], afs.Rule], request: Request) -> Outcome:
    rule = rule_for(floor := Floor(resolve_timed(request)))
    afs.play(floor, rule)
    finish_s, estimates_s = floor.clock.job_finish_s.copy(), np.zeros(len(request.jobs))
    for last in reversed(range(len(request.jobs))):
        floor.clock.job_arrival_s[last + 1 :] = math.inf
        floor.rewind()
        while floor.clock.job_finish_s[last] == math.inf:
            floor.advance(rule(floor) or math.inf)
        estimates_s[last] = floor.clock.job_finish_s[last]
    return finish_s, estimates_s


def elastic(floor: Floor) -> afs.Rule:
    policy = Afs(floor)
    return lambda _: policy.decide()


def tiresias(floor: Floor) -> afs.Rule:
    return partial(afs.tiresias, afs.THRESHOLDS_S[1], Curves(floor).caps(afs.EFFICIENCIES[1]))


def figures(request: Request, finish_s: np.ndarray, estimates_s: np.ndarray) -> tuple[float, float, float]:
    arrival_s = np.array([job.arrival_s for job in request.jobs])
    errors = estimate_errors(arrival_s, finish_s, estimates_s)
    return (finish_s - arrival_s).mean(), errors.mean(), np.percentile(errors, 99)


def main() -> None:
    requests = [setting(seed) for seed in SEEDS]
    report("Without estimates", "mean_completion_s", requests, {})
    entrants = {
        "FIFO": fifo,
        **{f"pcs, error at most {limit}": partial(searched, limit) for limit in LIMITS},
        "afs": partial(replayed, elastic),
        "Tiresias-L": partial(replayed, tiresias),
    }
    print("With estimates: mean_completion_s, the mean error and its 99th percentile")
    for name, entrant in entrants.items():
        time_s, mean, tail = np.mean([figures(request, *entrant(request)) for request in requests], axis=0)
        print(f"  {name:28}{time_s:8.0f}{mean:8.1%}{tail:8.0%}", flush=True)
    print("The front for the first seed: mean_completion_s, the mean error and the knobs")
    for trial in search_front(Floor(resolve_timed(requests[0])), Budget(math.inf, ITERATIONS), LIMITS[1]):
        knobs = ", ".join(f"{name} {value:.2g}" for name, value in trial.knobs._asdict().items())
        print(f"  {trial.table.mean_completion_s:8.0f}{trial.error:8.1%}  {knobs}")


if __name__ == "__main__":
    main()
