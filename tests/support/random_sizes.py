"""Random requests with elastic jobs."""

import math
from random import Random
from typing import Any

from tests.support.random_requests import Data, random_request, with_neighbours, with_queues


def elastic_request(seed: int, **chances: Any) -> Data:
    """As `random_request`. Up to two jobs get a smaller `count`, and may grow to the one they had or a little more."""
    random = Random(f"sizes {seed}")
    objective = random.choice(["goodput"] * 5 + ["cost"])
    defaults = {"nodes": random.choice([2, 3, 3, 4]), "jobs": random.choice([1, 2, 2]), "objective": objective}
    request = random_request(seed, **defaults | chances)
    for node in request["cluster"]["nodes"]:
        # Which device such a share is on depends on what else is listed, and brute force lists less.
        if node.get("used") == {"gpu": 0.5}:
            del node["used"]
    for job in random.sample(request["jobs"], min(2, len(request["jobs"]))):
        _make_elastic(random, job)
    if random.random() < 0.2:
        request = with_neighbours(request, seed)
        for role in (role for job in request["jobs"] for role in job["roles"]):
            role.pop("max_share", None)
    return with_queues(request, seed) if random.random() < 0.2 else request


def crowded_elastic_request(seed: int) -> Data:
    """Elastic jobs among jobs that may be evicted or moved, sometimes with nodes to vacate."""
    random = Random(f"crowded sizes {seed}")
    request = elastic_request(seed, changes=1, jobs=random.choice([1, 1, 2]))
    for job in request["jobs"]:
        if len(job.get("running", ())) > 1 and not any({"max_count", "sizes"} & role.keys() for role in job["roles"]):
            _make_elastic(random, job)
    if request["options"]["objective"] != "cost" and random.random() < 0.25:
        request["vacate"] = {"count": 1}
    return request


def damaged_elastic_request(seed: int) -> Data:
    """Each running job may have lost a rank."""
    random, request = Random(f"damaged sizes {seed}"), elastic_request(seed, running=1)
    for job in request["jobs"]:
        if "running" in job and random.random() < 0.7:
            random.choice(job["running"])["node"] = "gone"
    return request


def _make_elastic(random: Random, job: Data) -> None:
    role = random.choice([each for each in job["roles"] if each["name"] == "worker"] * 4 + job["roles"])
    step = role["segments"][0]["size"] if "segments" in role else 1
    had, role["resources"]["gpu"] = role["count"], math.ceil(role["resources"]["gpu"])
    role["count"] = random.randrange(step, had + 1, step)
    role["max_count"] = max(had, min(had + random.choice([0, 1, 2]) * step, 4 // step * step))
    if random.random() < 0.25:
        role["sizes"] = [had, role.pop("max_count")]
    if "training" in job and random.random() < 0.3:
        job["training"]["throughput"] = [
            {"gpu_model": model, "gpus": gpus, "speedup": gpus * random.choice([0.4, 0.8, 1.5])}
            for model in random.sample(["", "a100", "H100"], 2)
            for gpus in random.sample([1, 2, 3, 4, 8], 2)
        ]
