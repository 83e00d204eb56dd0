"""Requests of unusual shapes. Each takes dice and a scale, and ten times the scale is ten times the nodes and jobs."""

from collections.abc import Callable
from itertools import count
from random import Random

CASES: dict[str, Callable[[Random, int], dict]] = {}
MACHINE = {"gpu": 8, "cpu": 96, "memory": "1Ti"}
NETWORK = {"uplink_gbps": {"node": 400, "leaf": 1600, "spine": 6400}}
RING = {"compute_s": 0.4, "bytes_per_step": "2G"}
NODES = 400
"""At scale 1, in most cases."""


def case(make):
    CASES[make.__name__] = make
    return make


def cluster(nodes, widths=(("spine", 256), ("leaf", 16)), **fields):
    """`widths` has the nodes in one domain of each level."""
    return {
        "levels": [level for level, _ in widths],
        "nodes": [
            {"name": f"n{n}", "resources": MACHINE, "labels": {level: f"{level}{n // each}" for level, each in widths}}
            for n in range(nodes)
        ],
        **fields,
    }


def job(name, tasks, gpus, role=None, **fields):
    return {"name": name, "roles": [{"count": tasks, "resources": {"gpu": gpus}, **(role or {})}], **fields}


def gangs(dice, jobs, extra=lambda _: {}):
    """They ask for about 20 GPUs each."""
    sizes = (1, 1), (1, 2), (1, 4), (1, 8), (2, 8), (4, 8), (10, 8)
    return [job(f"j{n}", *dice.choice(sizes), **extra(n)) for n in range(jobs)]


def residents(dice, nodes, extra=lambda _: {}):
    """Running jobs that fill the first `nodes` nodes: pairs of whole nodes, and halves of one."""
    jobs = []
    for first in range(0, nodes, 2):
        pair = [f"n{first}", f"n{first + 1}"]
        for gpus, hosts in [(8, pair)] if dice.random() < 0.5 else [(4, [host]) for host in pair * 2]:
            running = [{"rank": rank, "node": host} for rank, host in enumerate(hosts)]
            jobs.append(job(f"r{len(jobs)}", len(hosts), gpus, running=running, **extra(len(jobs))))
    return jobs


@case
def huge_gang(_, scale):
    segments = {"segments": [{"size": 8, "within": "leaf"}]}
    jobs = [job("huge", 1600 * scale, 8, segments, training=RING), job("late", 800 * scale, 8, priority=-1)]
    return {"cluster": cluster(2000 * scale, network=NETWORK), "jobs": jobs}


@case
def tiny_jobs(dice, scale):
    jobs = [job(f"j{n}", 1, dice.choice((1, 1, 1, 2))) for n in range(5000 * scale)]
    return {"cluster": cluster(700 * scale), "jobs": jobs}


@case
def distinct_shapes(dice, scale):
    def resources():
        return {"gpu": dice.choice((1, 2, 4, 8)), "cpu": dice.randint(1, 60), "memory": f"{dice.randint(1, 600)}Gi"}

    jobs = [job(f"j{n}", dice.randint(1, 4), 0, {"resources": resources()}) for n in range(NODES * scale)]
    return {"cluster": cluster(NODES * scale), "jobs": jobs}


@case
def distinct_nodes(dice, scale):
    machines = cluster(NODES * scale, network=NETWORK)
    for node in machines["nodes"]:
        node["resources"] = {
            "gpu": dice.choice((4, 8, 16)),
            "cpu": dice.randint(32, 256),
            "memory": dice.randint(2**38, 2**41),
        }
        node["used"] = {"cpu": dice.randint(0, 30_000) / 1000}
        node["labels"]["host"] = node["name"]
        node.update(
            gpu_model=f"G{dice.randrange(6)}", uplink_gbps=dice.randint(100, 800), cost_per_hour=dice.uniform(5, 50)
        )
    jobs = gangs(dice, 200 * scale, lambda _: {"training": RING})
    for each in jobs:
        each["roles"][0]["resources"] |= {"cpu": 24, "memory": "128Gi"}
    return {"cluster": machines, "jobs": jobs}


@case
def cheapest_nodes(dice, scale):
    request = distinct_nodes(dice, scale)
    return {**request, "jobs": request["jobs"][::2], "options": {"objective": "cost"}}


@case
def pinned_jobs(dice, scale):
    machines = cluster(NODES * scale)
    for node in machines["nodes"]:
        node["labels"]["host"] = node["name"]
    hosts = [node["name"] for node in machines["nodes"]]
    jobs = [job(f"j{n}", 1, 8, {"selector": {"host": dice.sample(hosts, 2)}}) for n in range(NODES * scale)]
    return {"cluster": machines, "jobs": jobs}


@case
def distinct_taints(_, scale):
    machines = cluster(NODES * scale)
    for n, node in enumerate(machines["nodes"]):
        node["taints"] = [f"team{n // 4}"]
    jobs = [job(f"j{n}", 3, 8, {"tolerations": [f"team{n // 2}"]}) for n in range(200 * scale)]
    return {"cluster": machines, "jobs": jobs}


@case
def distinct_priorities(dice, scale):
    request = evictions(dice, scale)
    for each in request["jobs"]:
        each["priority"] = dice.randrange(10**6)
    return request


@case
def five_levels(dice, scale):
    widths = ("zone", 1024), ("hall", 256), ("spine", 64), ("leaf", 16), ("rack", 4)
    jobs = gangs(dice, 200 * scale, lambda _: {"within": dice.choice(("hall", "spine", "leaf")), "training": RING})
    for role in (each["roles"][0] for each in jobs if each["roles"][0]["count"] > 1):
        role["segments"] = [{"size": 2, "within": "rack"}]
    return {"cluster": cluster(NODES * scale, widths, network=NETWORK), "jobs": jobs}


@case
def nothing_fits(dice, scale):
    machines = cluster(NODES * scale)
    for node in machines["nodes"]:
        node["used"] = {"gpu": dice.randint(5, 8)}
    jobs = [
        job(f"j{n}", dice.randint(1, 16), 0, {"resources": {"gpu": dice.choice((4, 8)), "cpu": dice.randint(1, 64)}})
        for n in range(NODES * scale)
    ]
    return {"cluster": machines, "jobs": jobs}


@case
def several_roles(dice, scale):
    jobs = gangs(dice, 200 * scale, lambda _: {"within": "leaf", "training": {**RING, "pattern": "parameter_server"}})
    for each in jobs:
        each["roles"].append({"name": "ps", "count": dice.randint(1, 4), "resources": {"cpu": dice.choice((16, 48))}})
    return {"cluster": cluster(NODES * scale, network=NETWORK), "jobs": jobs}


@case
def evictions(dice, scale):
    running = residents(
        dice, NODES * scale, lambda _: {"preemptible": True, "since_checkpoint_s": dice.randint(1, 3600)}
    )
    return {"cluster": cluster(NODES * scale), "jobs": running + gangs(dice, 40 * scale, lambda _: {"priority": 1})}


@case
def moves(_, scale):
    running = [job(f"r{n}", 1, 2, movable=True, running=[{"rank": 0, "node": f"n{n}"}]) for n in range(NODES * scale)]
    waiting = [job(f"j{n}", 4, 8, within="leaf") for n in range(20 * scale)]
    return {"cluster": cluster(NODES * scale), "jobs": running + waiting}


@case
def queues(dice, scale):
    teams = 20 * scale
    tree = [{"name": f"org{n}", "limit": {"gpu": 900}} for n in range(teams // 5)]
    tree += [{"name": f"t{n}", "parent": f"org{n // 5}", "quota": {"gpu": 128}} for n in range(teams)]
    running = residents(
        dice, 300 * scale, lambda _: {"queue": f"t{dice.randrange(teams * 3 // 4)}", "preemptible": True}
    )
    waiting = gangs(dice, 100 * scale, lambda _: {"queue": f"t{dice.randrange(teams)}"})
    return {"cluster": cluster(NODES * scale), "queues": tree, "jobs": running + waiting}


@case
def elastic(dice, scale):
    running = residents(dice, 200 * scale)
    for role in (each["roles"][0] for each in running if each["roles"][0]["count"] == 2):
        role.update(count=1, max_count=4)
    waiting = [job(f"j{n}", 2, 8, {"max_count": dice.randint(3, 12)}, training=RING) for n in range(110 * scale)]
    return {"cluster": cluster(NODES * scale, network=NETWORK), "jobs": running + waiting}


@case
def repair(dice, scale):
    def broken(n):
        running = [{"rank": rank, "node": f"n{4 * n + rank}"} for rank in dice.sample(range(4), 3)]
        return job(f"r{n}", 4, 8, within="leaf", training=RING, running=running)

    jobs = [broken(n) for n in range(NODES * scale // 4)] + gangs(dice, 10 * scale)
    return {"cluster": cluster(NODES * scale, network=NETWORK), "jobs": jobs}


@case
def reservations(dice, scale):
    running = residents(dice, 300 * scale, lambda _: {"duration_s": dice.randint(600, 9000), "running_s": 300})
    waiting = gangs(
        dice, 100 * scale, lambda _: {"duration_s": dice.randint(60, 9000), "waited_s": dice.randint(0, 2400)}
    )
    return {"cluster": cluster(NODES * scale), "jobs": [*running, *waiting, job("old", 150 * scale, 8, waited_s=9000)]}


@case
def neighbours(dice, scale):
    def rule(n):
        group = f"g{n // 12}"
        rules = {"exclusive": "node"}, {"together": {"group": f"t{group}", "level": "spine"}}
        return (*rules, {"apart": {"group": group, "level": "leaf"}})[n % 3]

    return {"cluster": cluster(NODES * scale), "jobs": gangs(dice, 200 * scale, rule)}


@case
def axes_and_nvlink(dice, scale):
    def model(n):
        stages, replicas = dice.choice((1, 2, 4)), dice.choice((2, 4))
        axes = [
            {"name": name, "size": size} for name, size in (("tensor", 8), ("pipeline", stages), ("data", replicas))
        ]
        return job(f"j{n}", stages * replicas, 8, training={"model": "llama3-70b", "axes": axes})

    network = {"system": "dgx-h100", "nvlink_label": "rack", "uplink_gbps": {"leaf": 6400}, "routing": "ecmp"}
    machines = cluster(NODES * scale, (("spine", 256), ("leaf", 32), ("rack", 8)), network=network)
    for node in machines["nodes"]:
        node["gpu_model"] = "H100"
    return {"cluster": machines, "jobs": [model(n) for n in range(60 * scale)]}


@case
def power(dice, scale):
    def settings(_):
        slowest = dice.uniform(0.4, 0.9)
        steps = (200, slowest), (300, (1 + slowest) / 2 + 0.02), (400, 1)
        return {"power": {"settings": [{"limit_w": watts, "speed": speed} for watts, speed in steps]}}

    budgets = {"gpu_w": 400, "budget_w": {"leaf": 36_000, "spine": 520_000}}
    return {"cluster": cluster(NODES * scale, power=budgets), "jobs": gangs(dice, 200 * scale, settings)}


@case
def wiring(dice, scale):
    def link(a, b):
        return "X" if a == b else "NV4" if a // 2 == b // 2 else "PIX" if a // 4 == b // 4 else "SYS"

    rows = [" ".join(link(a, b) for b in range(8)) for a in range(8)]
    machines = cluster(NODES * scale, wirings={"paired": {"gpus": rows}})
    for node in machines["nodes"]:
        node["wiring"] = "paired"
    jobs = [job(f"j{n}", dice.randint(1, 2), dice.randint(1, 4)) for n in range(900 * scale)]
    return {"cluster": machines, "jobs": jobs}


@case
def gpu_sharing(dice, scale):
    jobs = [job(f"j{n}", 1, dice.randint(5, 95) / 100) for n in range(1700 * scale)]
    return {"cluster": cluster(100 * scale), "jobs": jobs}


@case
def mig_and_memory(dice, scale):
    def tenant(n):
        if n % 2:
            return job(f"j{n}", 1, 0, {"resources": {}, "mig": dice.choice(("1g.10gb", "2g.20gb", "3g.40gb"))})
        needs = {"gpu_memory": f"{dice.randint(4, 40)}Gi", "workload": f"w{dice.randrange(4)}"}
        return job(f"j{n}", 1, dice.choice((0.25, 0.5)), needs)

    machines = cluster(40 * scale)
    for node in machines["nodes"]:
        node["gpu_model"] = "NVIDIA-A100-SXM4-80GB"
    pairs = [{"workload": f"w{a}", "beside": f"w{b}", "factor": dice.uniform(1, 2)} for a in range(4) for b in range(4)]
    return {"cluster": machines, "jobs": [tenant(n) for n in range(900 * scale)], "slowdowns": pairs}


@case
def schedule(dice, scale):
    arrivals = count(0, 20 / scale)
    jobs = gangs(
        dice, 200 * scale, lambda _: {"training": RING, "steps": dice.randint(100, 9000), "arrival_s": next(arrivals)}
    )
    return {"cluster": cluster(100 * scale, network=NETWORK), "jobs": jobs}
