"""Tiny random requests that mix every feature, small enough for brute force."""

import math
from random import Random
from typing import Any

from tests.support.random_changes import changeable_jobs, options_for_changes

Data = dict[str, Any]

_MODELS = ["A100", "H100"]
_MOST_PLACEMENTS = 5000
"""Of all waiting jobs together, before any rule thins them out."""
_MOST_BESIDE_CHANGES = 150


def random_request(
    seed: int,
    *,
    nodes: int | None = None,
    jobs: int | None = None,
    objective: str | None = None,
    rules: float = 0.15,
    training: float = 0.6,
    fractions: float = 0.2,
    multi_role: float = 0.25,
    running: float = 0.5,
    ranking: float = 0.3,
    changes: float = 0,
    terms: bool = False,
) -> Data:
    """A valid request as plain data, the same for the same arguments.

    `nodes` (2 to 5 if not given) and `jobs` (1 to 4 waiting ones) are counts. The rest are chances: of each placement
    rule, of a `training` block, of a fractional GPU, of a second role, of load on the cluster, and of each of
    priority, weight and `waited_s`. `changes` is the chance of a crowded cluster whose jobs may be evicted or moved.
    `terms` applies `with_terms`.
    """
    draw = _Draw(Random(seed), rules, training, fractions, multi_role, running, ranking)
    cluster = draw.cluster(nodes or draw.random.choice([2, 3, 4, 4, 5, 5]))
    changing = Random(f"changes {seed}").random() < changes
    if changing:
        listed = changeable_jobs(draw.random, cluster["nodes"], draw.job)
        listed += draw.waiting_jobs(jobs or draw.random.choice([1, 2, 2, 3]), cluster["nodes"], _MOST_BESIDE_CHANGES)
        for job in listed:
            job["may_preempt"] = draw.random.random() < 0.85
    else:
        listed = draw.running_jobs(cluster["nodes"])
        listed += draw.waiting_jobs(jobs or draw.random.choice([1, 2, 3, 3, 4, 4]), cluster["nodes"], _MOST_PLACEMENTS)
    draw.random.shuffle(listed)
    chosen = objective or draw.random.choice(["goodput", "goodput", "goodput", "cost"])
    options = {"objective": chosen} | (options_for_changes(draw.random) if changing else {})
    request = {"cluster": cluster, "jobs": listed, "options": options}
    return with_terms(request, seed) if terms else request


def with_queues(request: Data, seed: int) -> Data:
    """The request with most of its jobs in a few queues, some nested, whose quotas and limits often bind."""
    random = Random(f"queues {seed}")
    queues: list[Data] = []
    for number in range(random.randint(1, 3)):
        keys = [key for key in ("gpu", "gpu:A100", "gpu:h100", "cpu") if random.random() < 0.4]
        limit = {key: random.choice([0, 1, 1.5, 2, 3, 4, 6, 8]) for key in keys}
        queues.append({"name": f"q{number}", "limit": limit, "weight": random.choice([1, 1, 3])})
        if number and random.random() < 0.5:
            queues[-1]["parent"] = f"q{random.randrange(number)}"
    for queue in queues:
        if random.random() < 0.6 and all(other.get("parent") != queue["name"] for other in queues):
            key = random.choice(["gpu", "gpu", "gpu:A100"])
            queue["quota"] = {key: min(random.choice([2, 4, 8]), queue["limit"].get(key, 8))}
    jobs = [job | {"queue": random.choice(queues)["name"]} if random.random() < 0.9 else job for job in request["jobs"]]
    return request | {"jobs": jobs, "queues": queues}


def with_avoid(request: Data, seed: int) -> Data:
    """The request with most of its roles kept out of a zone, or of both. Some nodes are in none."""
    random = Random(f"avoid {seed}")

    def avoiding(role: Data) -> Data:
        return role | {"avoid": {"zone": random.choice(["a", "b", ["a", "b"]])}} if random.random() < 0.6 else role

    return request | {"jobs": [job | {"roles": list(map(avoiding, job["roles"]))} for job in request["jobs"]]}


def with_terms(request: Data, seed: int) -> Data:
    """The request with some of the speed model's further terms in each `training` block."""
    random = Random(f"terms {seed}")
    for training in (job["training"] for job in request["jobs"] if "training" in job):
        choices = dict.fromkeys(("reduce_s", "overhead_s", "worker_overhead_s", "server_overhead_s"), (0.03, 0.4))
        choices |= {"overlap": (0.3, 0.8, 1), "node_overhead_s": (0.02, 0.5), "fixed_batch": (True,)}
        choices |= {"sending_share": (0.4,)} if training["pattern"] == "parameter_server" else {}
        training |= {name: random.choice(values) for name, values in choices.items() if random.random() < 0.5}
    return request


def with_fabric(request: Data, seed: int) -> Data:
    """The request with some of: hashed ports, NVLink domains across its tree, axes and measured steps."""
    random, cluster = Random(f"fabric {seed}"), request["cluster"]
    if random.random() < 0.4:
        cluster["network"] |= {"routing": "ecmp", "port_gbps": 5, "channels": random.choice([1, 4])}
    if has_cliques := random.random() < 0.5:
        cluster["network"]["nvlink_label"] = "clique"
        for node in cluster["nodes"]:
            node["labels"] = node.get("labels", {}) | {"clique": random.choice("xy")}
    for job in request["jobs"]:
        workers = [role for role in job["roles"] if role["resources"].get("gpu")]
        if len(workers) != 1:
            continue
        role, training = workers[0], job.get("training")
        rigid = not any({"max_count", "sizes"} & each.keys() for each in job["roles"])
        plain = not {"segments", "max_per", "max_share"} & role.keys()
        even = all(count % 2 == 0 for count in [role["count"], role.get("max_count", 0), *role.get("sizes", ())])
        if has_cliques and plain and even and "max_on" not in job and random.random() < 0.5:
            role["segments"] = [{"size": 2, "within": "clique"}]
        if training is None or "reserved_gbps" in training:
            continue
        devices = math.ceil(role["resources"]["gpu"])
        if random.random() < 0.25:
            gpus = role["count"] * devices
            splits = [[gpus], *([[devices, gpus - devices]] if gpus > devices else [])]
            training["measured"] = [{"gpus_per_node": each, "step_s": random.choice([0.1, 9])} for each in splits]
        if rigid and training.get("pattern") != "parameter_server" and random.random() < 0.6:
            stages = random.choice([size for size in (1, 2, 3, 4) if role["count"] % size == 0])
            outer = [("pipeline", stages), (random.choice(["data", "expert"]), role["count"] // stages)]
            sizes = [("tensor", devices), *random.sample(outer, 2)]
            axes = [{"name": name, "size": n, "bytes_per_step": random.choice([0, "1G", "3G"])} for name, n in sizes]
            if stages > 1 and "segments" not in role and random.random() < 0.4:
                next(axis for axis in axes if axis["name"] == "pipeline")["apart"] = [*cluster["levels"], "node"][0]
            kept = {key: value for key, value in training.items() if key not in ("pattern", "bytes_per_step")}
            job["training"] = kept | {"axes": axes}
    return request


def entangled_request(seed: int) -> Data:
    """Jobs that may be evicted or moved, beside queues, rules about neighbours or both."""
    data = random_request(seed, changes=1, rules=0.05)
    if seed % 3:
        data = with_neighbours(data, seed)
    if seed % 3 != 1:
        data = with_queues(data, seed)
    # With more room, it is more often a limit or a neighbour that is in the way.
    for node in data["cluster"]["nodes"] if seed % 2 else ():
        node["resources"]["gpu"] += 2
    return data


class _Draw:
    def __init__(
        self,
        random: Random,
        rules: float,
        training: float,
        fractions: float,
        multi_role: float,
        running: float,
        ranking: float,
    ) -> None:
        self.random = random
        self._pick = random.choice
        self._rules, self._training, self._fractions = rules, training, fractions
        self._multi_role, self._running, self._ranking = multi_role, running, ranking
        self._above = self._pick([[], ["leaf"], ["leaf"], ["spine", "leaf"]])
        self._levels = [*self._above, "node"]
        self._models = self._pick([[None], _MODELS[:1], _MODELS, [*_MODELS, None]])

    def _sometimes(self, chance: float, **fields: Any) -> Data:
        """Each field with this chance."""
        return {name: value for name, value in fields.items() if self.random.random() < chance}

    def cluster(self, size: int) -> Data:
        nodes = [self._node(f"n{number}") for number in range(size)]
        network = self._sometimes(
            0.4, gpu_gbps=self._pick([100, 1000]), contention_penalty=self._pick([0.2, 1]), sharing="equal"
        )
        network["uplink_gbps"] = self._sometimes(0.8, **{level: self._pick([10, 25, 100]) for level in self._levels})
        if self._above:
            node = self._pick(nodes)
            path = [node["labels"].get(key, node["name"]) for key in self._above]
            link = {"path": path[: self.random.randint(1, len(path))], "gbps": self._pick([2, 400])}
            network |= self._sometimes(0.3, links=[link])
        return {"levels": self._above, "nodes": nodes, "network": network}

    def _node(self, name: str) -> Data:
        pick = self._pick
        labels = self._sometimes(0.9, **{key: f"{key}{pick('12')}" for key in self._above}, zone=pick("ab"))
        resources = {
            "gpu": pick([0, 1, 2, 2, 3, 4, 4, 4, 4, 8]),
            "cpu": pick([4, 8, 8, 16]),
            "memory": pick(["32Gi", "64Gi"]),
        }
        return (
            {"name": name, "resources": resources, "labels": labels, "cost_per_hour": pick([0, 1, 2, 3.5, 5])}
            | ({"gpu_model": model} if (model := pick(self._models)) else {})
            | self._sometimes(self._rules / 2, taints=pick([["spot"], ["spot", "old"]]))
            | self._sometimes(self._rules / 4, schedulable=False)
            | self._sometimes(0.15, uplink_gbps=pick([5, 200]))
            | self._sometimes(self._running / 3, used=pick([{"cpu": 3}, {"gpu": 1}, {"gpu": 0.5}, {"cpu": 9}]))
        )

    def running_jobs(self, nodes: list[Data]) -> list[Data]:
        """Ranks fall anywhere: they may be scattered, break the job's own rules or overfill a node."""
        jobs = []
        free = {node["name"]: list(range(node["resources"]["gpu"])) for node in nodes}
        while len(jobs) < 2 and self.random.random() < self._running:
            job = self.job(f"r{len(jobs)}", most_tasks=4, gpus=[1])
            job["running"] = []
            for role in job["roles"]:
                for rank in range(role["count"]):
                    node = self._pick([name for name in free if free[name]] or list(free))
                    task = {"role": role["name"], "rank": rank, "node": node}
                    if role["resources"].get("gpu") and free[node]:
                        task |= self._sometimes(0.6, gpus=[free[node].pop(self.random.randrange(len(free[node])))])
                    job["running"].append(task)
            self.random.shuffle(job["running"])
            jobs.append(job)
        return jobs

    def waiting_jobs(self, count: int, nodes: list[Data], most_placements: int) -> list[Data]:
        most_tasks = 4
        while True:
            jobs = [self.job(f"j{number}", most_tasks, gpus=[1, 1, 1, 1, 2, 2, 2, 4]) for number in range(count)]
            roles = [role for job in jobs for role in job["roles"]]
            placements = math.prod(math.comb(len(nodes) + role["count"] - 1, role["count"]) for role in roles)
            if placements <= most_placements or most_tasks == 1:
                return jobs
            if self.random.random() < 0.1:
                most_tasks -= 1

    def job(self, name: str, most_tasks: int, gpus: list[int]) -> Data:
        pick, chance = self._pick, self.random.random
        trains = chance() < self._training
        gpu = pick([0.25, 0.4, 0.5, 0.7]) if chance() < self._fractions else pick(gpus if trains else [0, *gpus])
        roles = [self._role("worker", self.random.randint(1, most_tasks), gpu)]
        if chance() < self._multi_role:
            second, its_gpu = pick([("ps", 0), ("ps", 0), ("ps", 0), ("leader", 0), ("leader", 1), ("leader", 0.5)])
            roles.insert(pick([0, 1]), self._role(second, self.random.randint(1, min(2, most_tasks)), its_gpu))
        prefer = {"within": pick(self._levels), "wait_s": pick([0, 60, 600])}
        return (
            {"name": name, "roles": roles}
            | ({"training": self._profile(any(role["name"] == "ps" for role in roles))} if trains else {})
            | self._sometimes(self._rules, within=pick(self._levels), prefer=prefer, mix_gpu_models=True)
            | self._sometimes(
                self._ranking, priority=pick([-1, 1, 5]), weight=pick([0.5, 2, 3]), waited_s=pick([30, 900])
            )
        )

    def _role(self, name: str, count: int, gpu: float) -> Data:
        pick = self._pick
        resources = {"gpu": gpu} | self._sometimes(0.6, cpu=pick([1, "1500m", 2, 4]), memory=pick(["8Gi", "20Gi"]))
        sizes = pick([[2], [4], [4, 2]]) if count == 4 else [count]
        return (
            {"name": name, "count": count, "resources": resources}
            | self._sometimes(
                self._rules * (count > 1) * 1.5,
                segments=[{"size": size, "within": pick(self._levels)} for size in sizes],
                max_per={pick(self._levels): pick([1, 2, 2, 3])},
            )
            | self._sometimes(self._rules / 2, selector={"zone": pick(["a", "b", ["a", "b"]])})
            | self._sometimes(self._rules * (self._models != [None]), gpu_models=[pick(self._models[:2]) or ""])
            | self._sometimes(0.4, tolerations=["spot"])
        )

    def _profile(self, has_servers: bool) -> Data:
        pick = self._pick
        return {
            "pattern": pick(["ring", "ring", "all_to_all"] + ["parameter_server"] * 6 * has_servers),
            "compute_s": pick([0.2, 0.5, 1]),
            "bytes_per_step": pick(["100M", "500M", "2G"]),
        } | self._sometimes(0.5, speed=self._sometimes(0.7, a100=pick([0.5, 1.2]), H100=pick([1.5, 2.2])))


def with_neighbours(request: Data, seed: int, chance: float = 0.3) -> Data:
    """The request, with each rule about neighbours and spreading added to each job by this chance."""
    random, levels = Random(seed), [*request["cluster"]["levels"], "node"]
    groups = [{"group": name, "level": random.choice(levels)} for name in "gggh"]
    groups[:3] = groups[:1] * 3
    for job in request["jobs"]:
        for field, value, often in (
            ("exclusive", random.choice(levels), 0.6),
            ("together", random.choice(groups), 1.3),
            ("apart", random.choice(groups), 1.3),
            ("even_split", random.choice(levels), 1),
        ):
            if random.random() < chance * often:
                job[field] = value
        if random.random() < chance and not any("segments" in role for role in job["roles"]):
            job["max_on"] = {"selector": {"zone": random.choice("ab")}, "tasks": random.choice([0, 1, 1, 2])}
        for role in job["roles"]:
            if role["count"] > 1 and random.random() < chance / 2:
                role["max_share"] = {random.choice(levels): random.choice([0.5, 0.75])}
    return request
