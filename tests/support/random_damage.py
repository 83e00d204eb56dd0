"""Random requests in which running jobs have lost ranks."""

from random import Random
from typing import Any

from tests.support.random_requests import Data, random_request, with_neighbours, with_queues


def damaged_request(seed: int, **chances: Any) -> Data:
    """As `random_request`. Up to three ranks of a running job are left out, or put on a node that is not listed."""
    random = Random(-seed)
    request = random_request(seed, **{"running": 0.9, "jobs": random.choice([1, 1, 2]), "rules": 0.25} | chances)
    losses = 3
    for job in request["jobs"]:
        running = job.get("running", [])
        for task in random.sample(running, min(len(running), random.randint(0, losses))):
            losses -= 1
            if len(running) > 1 and random.random() < 0.5:
                running.remove(task)
            else:
                task["node"] = "gone"
    if random.random() < 0.3:
        request = with_neighbours(request, seed)
    return with_queues(request, seed) if random.random() < 0.25 else request
