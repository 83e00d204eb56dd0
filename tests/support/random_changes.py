"""Running jobs that may be evicted or moved, for tiny random requests."""

import math
from collections.abc import Callable
from random import Random
from typing import Any

Data = dict[str, Any]

_MOST_MOVES = 40
"""The placements of all movable jobs together."""


def changeable_jobs(random: Random, nodes: list[Data], draw_job: Callable[[str, int, list[int]], Data]) -> list[Data]:
    """Up to four jobs that leave little room. Some of the GPUs that they leave are taken off the nodes."""
    free = {node["name"]: node["resources"]["gpu"] - math.ceil(node.get("used", {}).get("gpu", 0)) for node in nodes}
    jobs, moves = [], 1
    for number in range(random.choice([2, 3, 3, 4])):
        job = draw_job(f"r{number}", random.choice([1, 1, 2]), [1, 1, 2, 2, 4])
        running = _seat(random, job, free)
        if running is None:
            continue
        ways = math.prod(math.comb(len(nodes) + role["count"] - 1, role["count"]) for role in job["roles"])
        movable = random.random() < 0.5 and moves * ways <= _MOST_MOVES
        moves *= ways if movable else 1
        job |= {"running": running, "movable": movable, "preemptible": random.random() < 0.65}
        job["priority"] = random.choice([-2, -2, -1, -1, 0, 1])
        stated = {"since_checkpoint_s": [0, 600, 7200], "eviction_cost": [0, 1, 10], "running_s": [10, 1000]}
        jobs.append(job | {name: random.choice(values) for name, values in stated.items() if random.random() < 0.25})
    for node in nodes:
        spare = free[node["name"]]
        node["resources"]["gpu"] -= max(0, spare - random.choice([0, 1, 1, 2, 2, 4]))
    return jobs


def options_for_changes(random: Random) -> Data:
    stated = {"max_evicted_ratio": [0.5, 1, 2], "protected_s": [60], "move_price": [0.01, 0.2, 1]}
    return {name: random.choice(values) for name, values in stated.items() if random.random() < 0.25}


def _seat(random: Random, job: Data, free: dict[str, int]) -> list[Data] | None:
    """The job's tasks on nodes with GPUs to spare, which they take from `free`. None if there are too few."""
    left, running = dict(free), []
    for role in job["roles"]:
        gpus = math.ceil(role["resources"]["gpu"])
        for rank in range(role["count"]):
            roomy = [name for name in left if left[name] >= gpus]
            if not roomy:
                return None
            name = random.choice(roomy)
            left[name] -= gpus
            running.append({"role": role["name"], "rank": rank, "node": name})
    free.update(left)
    return running
