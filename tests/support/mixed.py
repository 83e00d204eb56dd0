"""Random requests in which the features of hardware meet each other, and everything that changes what runs."""

import copy
from random import Random

import msgspec

from tests.support.brute_power import with_power
from tests.support.random_damage import damaged_request
from tests.support.random_requests import entangled_request, random_request, with_fabric
from tests.support.random_sizes import crowded_elastic_request, damaged_elastic_request, elastic_request
from tests.support.starving import starving_request

_SOURCES = (
    lambda seed: random_request(seed, training=0.9, fractions=0.4, terms=seed % 3 == 0),
    lambda seed: random_request(seed, training=0.9, fractions=0.4, changes=1),
    lambda seed: damaged_request(seed, training=0.9, fractions=0.4),
    lambda seed: elastic_request(seed, training=0.9, fractions=0.4),
    crowded_elastic_request,
    damaged_elastic_request,
    entangled_request,
    starving_request,
)
_LINKS = "SYS", "NODE", "PIX", "NV2", "NV4"
_PROFILES = "1g.10gb", "1g.10gb", "2g.20gb", "3g.40gb", "3g.20gb", "7g.80gb"


def mixed_request(seed):
    return with_hardware(_SOURCES[seed % len(_SOURCES)](seed), seed)


def with_hardware(request, seed):
    """With some of: a fabric, presets, shared devices, wiring and power. What power refuses is left out beside it."""
    random = Random(f"hardware {seed}")
    for add in with_fabric, with_presets, with_sharing, with_wiring:
        request = add(request, seed) if random.random() < 0.7 else request
    return with_power(_unchanging(request), seed) if random.random() < 0.3 else request


def with_presets(request, seed):
    """Also NVLink domains that form a level, and jobs that are held to one."""
    random, cluster = Random(f"presets {seed}"), request["cluster"]
    network = cluster["network"]
    network |= {"system": "dgx-a100"} if random.random() < 0.3 else {}
    if cluster["levels"] and "nvlink_label" not in network and random.random() < 0.5:
        network["nvlink_label"] = cluster["levels"][-1]
    for job in request["jobs"]:
        role, training = job["roles"][0], job.get("training", {})
        role |= {"avoid": {"zone": "a"}} if random.random() < 0.1 else {}
        if len(job["roles"]) > 1 or {"max_count", "sizes"} & role.keys():
            continue
        if training and "reserved_gbps" not in training and random.random() < 0.3:
            del training["compute_s"]
            training |= {"model": "llama2-7b", "batch_tokens": 8192}
        plain = not {"segments", "max_per", "max_share"} & role.keys() and not {"within", "max_on"} & job.keys()
        if "nvlink_label" in network and plain and "axes" not in training and random.random() < 0.3:
            job["within"] = network["nvlink_label"]
    return request


def with_sharing(request, seed):
    random = Random(f"sharing {seed}")
    for node in request["cluster"]["nodes"]:
        if random.random() < 0.3:
            node["gpu_memory"] = random.choice(["40Gi", "80Gi"])
    for job in request["jobs"]:
        for role in job["roles"]:
            gpu, rigid = role["resources"].get("gpu", 0), not {"max_count", "sizes"} & role.keys()
            if gpu == 1 and rigid and random.random() < 0.3:
                gpu = role["resources"]["gpu"] = random.choice([0.25, 0.5])
            if 0 < gpu < 1 and "running" not in job and random.random() < 0.35:
                del role["resources"]["gpu"]
                role["mig"] = random.choice(_PROFILES)
            elif gpu:
                role |= {"guaranteed": random.random() < 0.3, "workload": random.choice("ab")}
                role |= {"gpu_memory": random.choice(["8Gi", "30Gi", "60Gi"])} if random.random() < 0.3 else {}
    pairs = [(own, other) for own in "ab" for other in "ab" if random.random() < 0.7]
    slowdowns = [{"workload": own, "beside": other, "factor": random.choice([1.2, 3])} for own, other in pairs]
    return request | {"slowdowns": slowdowns}


def with_wiring(request, seed):
    random, wirings = Random(f"wiring {seed}"), {}
    for node in request["cluster"]["nodes"]:
        if 1 < (count := int(node["resources"].get("gpu", 0))) <= 8 and random.random() < 0.9:
            gpus = range(count)
            links = {frozenset([one, other]): random.choice(_LINKS) for one in gpus for other in gpus}
            rows = [" ".join("X" if one == other else links[frozenset([one, other])] for other in gpus) for one in gpus]
            node["wiring"] = f"of{count}"
            wirings[node["wiring"]] = {"gpus": rows, "nics": [" ".join(random.choices(_LINKS[:3], k=count))]}
    request["cluster"]["wirings"] = wirings
    return request


def _unchanging(request):
    request.pop("vacate", None)
    for job in request["jobs"]:
        job.pop("preemptible", None)
        job.pop("movable", None)
        if job.get("within") == "clique":
            del job["within"]
        for role in job["roles"]:
            if {"max_count", "sizes"} & role.keys():
                ranks = [task["rank"] for task in job.get("running", ()) if task.get("role", "worker") == role["name"]]
                job["running"] = [] if max(ranks, default=0) >= role["count"] else job.get("running", [])
            for name in "max_count", "sizes", "extra_priority":
                role.pop(name, None)
            if any(segment["within"] == "clique" for segment in role.get("segments", ())):
                del role["segments"]
    return request


def carried_out(request, answer):
    """The next request, in which evicted jobs wait again."""
    request, stated = copy.deepcopy(request), msgspec.to_builtins(answer)
    jobs = {job["name"]: job for job in request["jobs"]}
    for evicted in stated["preempted"]:
        del jobs[evicted["job"]]["running"]
    for change in [*stated["allocations"], *stated.get("retuned", ())]:
        job = jobs[change["job"]]
        job |= {"running": change["tasks"]} if "tasks" in change else {}
        if "setting" in change:
            job["power"]["current"] = change["setting"]
    return request
