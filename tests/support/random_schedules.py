"""Random requests for schedules, with any rule that a request for now may have."""

import random

import placement
from tests.support.random_requests import random_request

OBJECTIVES = "completion_time", "makespan", "utility"


def random_schedule_request(seed, **features):
    dice = random.Random(seed)
    request = random_request(seed, **features)
    objective = OBJECTIVES[seed % 3]
    request["options"] = {"objective": objective, "max_iterations": 300, "time_limit_s": 300, "seed": seed}
    request["options"] |= dice.choice([{}, {}, {"strict_order": True}, {"protected_s": 8}])
    if objective == "utility" and dice.random() < 0.6:
        request["options"]["horizon_s"] = dice.choice([15, 60])
    if dice.random() < 0.2:
        dice.choice(request["cluster"]["nodes"])["available_s"] = 25
    crowded = any("over capacity" in warning for warning in placement.solve(_now(request)).warnings)
    for job in request["jobs"]:
        if job.get("running") and (crowded or dice.random() < 0.2):
            job["permanent"] = True
        else:
            _add_timing(dice, job)
    return request


def _now(request):
    return request | {"options": {"time_limit_s": 0}}


def _add_timing(dice, job):
    paced = "training" in job and dice.random() < 0.8
    job |= {"steps": dice.choice([3, 10, 40])} if paced else {"duration_s": dice.choice([5, 10, 30])}
    job |= {"running_s": 2} if job.get("running") else {"arrival_s": dice.choice([0, 0, 4, 11])}
    job |= {"preemptible": dice.random() < 0.4, "movable": dice.random() < 0.2, "restart_s": dice.choice([0, 1])}
    job["utility"] = {
        "curve": dice.choice(["linear", "log", "sigmoid", "deadline"]),
        "of": "progress" if paced and dice.random() < 0.5 else "completion",
        "target": dice.choice([8, 40]),
    }
    if "training" in job and dice.random() < 0.2:
        job["training"] = job["training"] | {"reserved_gbps": dice.choice([5, 50])}
    for role in job["roles"]:
        if dice.random() < 0.3:
            role["max_count"] = 3 * role.get("count", 1)
