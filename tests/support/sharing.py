"""Random requests whose tasks share GPUs, and a brute force for them that uses nothing from the package."""

import random
from collections import defaultdict
from fractions import Fraction
from itertools import combinations, product

GI = 2**30
MEMORY = {"A100-40GB": 40 * GI, "A100-80GB": 80 * GI, "A30": 24 * GI, "V100": 16 * GI}
# By model and profile: the slots that it covers from each legal start, as `nvidia-smi mig -lgipp` lists them.
EIGHTH, HALF = ["0", "1", "2", "3", "4", "5", "6"], ["0123", "4567"]
NARROW, WIDE = ["01", "23", "45"], ["01", "23", "45", "67"]
SLOTS = {
    "A100-40GB": {"1g.5gb": EIGHTH, "1g.10gb": WIDE, "2g.10gb": NARROW, "3g.20gb": HALF, "4g.20gb": ["0123"]},
    "A100-80GB": {"1g.10gb": EIGHTH, "1g.20gb": WIDE, "2g.20gb": NARROW, "3g.40gb": HALF, "4g.40gb": ["0123"]},
    "A30": {"1g.6gb": ["0", "1", "2", "3"], "2g.12gb": ["01", "23"]},
    "V100": {},
}
WORKLOADS = "abc"


def random_role(rng, models, mig):
    profiles = [name for model in models for name in SLOTS[model]]
    role = {"count": rng.choice([1, 1, 1, 2]), "resources": {}}
    if profiles and rng.random() < mig:
        return role | {"mig": rng.choice(profiles)}
    role["resources"]["gpu"] = rng.choice([0.25, 0.3, 0.5, 0.5, 0.7, 1])
    if rng.random() < 0.5:
        role["gpu_memory"] = rng.choice([2, 8, 12, 20, 30]) * GI
    return role | {"guaranteed": rng.random() < 0.4, "workload": rng.choice(WORKLOADS)}


def random_job(rng, name, models, mig):
    roles = [random_role(rng, models, mig) | {"name": f"r{at}"} for at in range(1 + (rng.random() < 0.2))]
    job = {"name": name, "roles": roles, "priority": rng.choice([0, 0, 1]), "weight": rng.choice([1, 1, 2])}
    return job | ({"training": {"compute_s": 1, "bytes_per_step": 0}} if rng.random() < 0.5 else {})


def random_request(seed, mig, slowdowns=False, tasks=6):
    """At most three devices, some of which have a running task."""
    rng = random.Random(seed)
    sizes = rng.choice([[1], [2], [1, 1], [2, 1]])
    models = [rng.choice(list(MEMORY)[: 3 if mig == 1 else 4]) for _ in sizes]
    nodes = [{"name": f"n{at}", "resources": {"gpu": sizes[at]}, "gpu_model": models[at]} for at in range(len(sizes))]
    request = {"cluster": {"nodes": nodes}, "jobs": [], "options": {"time_limit_s": 600, "max_iterations": 200}}
    if slowdowns:
        request["slowdowns"] = [
            {"workload": own, "beside": other, "factor": rng.choice([1, 1.2, 2, 3]), "gpu_model": model}
            for own, other, model in product(WORKLOADS, WORKLOADS, ("", models[0]))
            if rng.random() < 0.6
        ]
    for number in range(rng.randrange(3)):
        job = random_job(rng, f"running{number}", models, mig)
        if places := list(placements(request, job, running_places(request))):
            request["jobs"].append(job | {"running": as_tasks(job, rng.choice(places))})
    while tasks > 0:
        request["jobs"].append(job := random_job(rng, f"j{tasks}", models, mig))
        tasks -= sum(role["count"] for role in job["roles"])
    return request


def tasks_of(job):
    return [(role, rank) for role in job["roles"] for rank in range(role["count"])]


def as_tasks(job, places):
    return [
        {"role": role["name"], "rank": rank, "node": node, "gpus": [device]}
        | ({"mig_start": int(slots[0])} if slots else {})
        for (role, rank), (node, device, slots) in zip(tasks_of(job), places, strict=True)
    ]


def model_of(request, name):
    return next(node["gpu_model"] for node in request["cluster"]["nodes"] if node["name"] == name)


def share_of(request, role):
    if "mig" not in role:
        return Fraction(str(role["resources"]["gpu"]))
    return Fraction(1000 * int(role["mig"][0]) // (4 if role["mig"] in SLOTS["A30"] else 7), 1000)


def running_places(request):
    """Triples of a job, a role and a place, which is a node, a device and the slots covered."""
    found = []
    for job in request["jobs"]:
        for (role, _), task in zip(tasks_of(job), job.get("running", ()), strict=False):
            covers = SLOTS[model_of(request, task["node"])].get(role.get("mig"), [])
            slots = next((each for each in covers if int(each[0]) == task["mig_start"]), "")
            found.append((job, role, (task["node"], task["gpus"][0], slots)))
    return found


def seats(request, role):
    return [
        (node["name"], device, slots)
        for node in request["cluster"]["nodes"]
        for device in range(node["resources"]["gpu"])
        for slots in (SLOTS[node["gpu_model"]].get(role["mig"], []) if "mig" in role else [""])
    ]


def by_device(placed):
    devices = defaultdict(list)
    for job, role, (node, device, slots) in placed:
        devices[node, device].append((job, role, slots))
    return devices


def is_lawful(request, placed):
    for (node, _), tenants in by_device(placed).items():
        roles, covered = [role for _, role, _ in tenants], "".join(slots for _, _, slots in tenants)
        if covered:
            if len(set(covered)) < len(covered) or any("mig" not in role for role in roles):
                return False
            continue
        memory, shares = MEMORY[model_of(request, node)], [share_of(request, role) for role in roles]
        taken = sum(role.get("gpu_memory", share * memory) for role, share in zip(roles, shares, strict=True))
        if sum(shares) > 1 or taken > memory or sum(role["guaranteed"] for role in roles) > 1:
            return False
    return True


def with_job(job, places):
    return [(job, role, place) for (role, _), place in zip(tasks_of(job), places, strict=True)]


def candidates(request, job):
    """Every place for a job on one model, with each role's ranks in order of node."""
    by_role = []
    for role in job["roles"]:
        own = seats(request, role)
        by_role.append([*combinations(own, role["count"]), *((seat,) * 2 for seat in own if role["count"] == 2)])
    for chosen in product(*by_role):
        places = [place for role in chosen for place in role]
        if len({model_of(request, node) for node, _, _ in places}) == 1:
            yield places


def placements(request, job, placed):
    return (places for places in candidates(request, job) if is_lawful(request, placed + with_job(job, places)))


def score(request, placed):
    """What is admitted at priorities 1 and 0, and the goodput."""
    factors = {(e["gpu_model"], e["workload"], e["beside"]): e["factor"] for e in request.get("slowdowns", ())}
    slowed = defaultdict(lambda: 1)
    for (node, _), tenants in by_device(placed).items():
        for at, (job, role, _) in enumerate(tenants):
            pairs = [(role.get("workload"), other.get("workload")) for _, other, _ in tenants[:at] + tenants[at + 1 :]]
            each = [factors.get((model_of(request, node), *pair), factors.get(("", *pair), 1)) for pair in pairs]
            slowed[job["name"]] = max(slowed[job["name"]], 1 + sum(each) - len(each))
    worth = [(job, job["weight"] * share_of(request, role)) for job, role, _ in placed]
    admitted = [float(sum(value for job, value in worth if job["priority"] == priority)) for priority in (1, 0)]
    return (*admitted, float(sum(value / slowed[job["name"]] for job, value in worth)))


def best_score(request):
    states = {None: running_places(request)}
    for job in request["jobs"]:
        for placed in () if "running" in job else list(states.values()):
            for places in placements(request, job, placed):
                after = placed + with_job(job, places)
                # Between instances, only the slots covered and the jobs admitted matter.
                key = frozenset(
                    item
                    for at, (own, role, (node, device, slots)) in enumerate(after)
                    for item in [own["name"], *([(node, device, slot) for slot in slots] or [(at, node, device)])]
                )
                states.setdefault(key, after)
    return max(score(request, placed) for placed in states.values())
