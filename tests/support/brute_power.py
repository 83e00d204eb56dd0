"""Random requests with power, and their right answers by trying every placement in every setting."""

import copy
import math
from collections import Counter
from itertools import product
from random import Random

from placement.models import Request
from placement.models.decoding import read
from placement.models.reference import step_times
from placement.models.resolving import resolve
from tests.support.brute_force import all_answers

_RATED_W = {"A100": 300, "H100": 400}


def with_power(request, seed):
    """With budgets that often bind, and settings or a draw for most jobs."""
    random, request = Random(f"power {seed}"), copy.deepcopy(request)
    cluster, by_model = request["cluster"], random.random() < 0.4
    nodes, levels = cluster["nodes"], [*cluster.get("levels", []), "node"]
    power = cluster["power"] = {"gpu_w": 300, "budget_w": {}}
    if by_model and all("gpu_model" in node for node in nodes):
        power["gpu_w"] = _RATED_W
    for level in levels:
        if random.random() < 0.5:
            power["budget_w"][level] = random.choice([500, 800, 1200, 1700]) * (1 if level == "node" else 1.5)
    if random.random() < 0.4:
        power["total_w"] = random.choice([900, 1500, 2500, 4000])
    if random.random() < 0.4:
        node = random.choice(nodes)
        path = [node.get("labels", {}).get(level, node["name"]) for level in levels[: random.randint(1, len(levels))]]
        power["domains"] = [{"path": path, "budget_w": random.choice([0, 450, 1000, 5000])}]
    for job in request["jobs"]:
        gpus = [role["resources"].get("gpu", 0.5 * ("mig" in role)) for role in job["roles"]]
        if by_model:
            job.pop("mix_gpu_models", None)
        if any(gpus) and (any(each % 1 for each in gpus) or random.random() < 0.2):
            job["power"] = {"draw_w": random.choice([120, 250.5])} if random.random() < 0.7 else {}
        elif any(gpus):
            settings = [
                {"limit_w": limit, "speed": round((limit / 300) ** random.uniform(0.1, 0.9), 3)}
                | ({"draw_w": round(limit * random.uniform(0.7, 1), 1)} if random.random() < 0.5 else {})
                for limit in random.sample([100, 150, 200, 300], random.randint(1, 3))
            ]
            job["power"] = {"settings": settings, "adjustable": random.random() < 0.5}
            if job.get("running"):
                job["power"]["current"] = random.choice(settings)["limit_w"]
            elif by_model:
                settings.append({"limit_w": 275, "speed": 1.3, "gpu_model": random.choice(list(_RATED_W))})
    if request["options"].get("objective") != "cost" and random.random() < 0.5:
        request["options"] |= {"objective": "efficiency", "energy_weight": random.choice([0.3, 0.8, 1])}
    return request


def without_power(request):
    cluster = {key: value for key, value in request["cluster"].items() if key != "power"}
    jobs = [{key: value for key, value in job.items() if key != "power"} for job in request["jobs"]]
    options = {key: value for key, value in request["options"].items() if key != "energy_weight"}
    if options.get("objective") == "efficiency":
        del options["objective"]
    return request | {"cluster": cluster, "jobs": jobs, "options": options}


def admission(score):
    return *(round(score.admitted[key], 6) for key in sorted(score.admitted, key=int)[::-1]), round(
        score.waited or 0, 6
    )


class Grid:
    """Restates docs/energy.md on the request as written."""

    def __init__(self, request):
        self._request, self._power = request, request["cluster"]["power"]
        self._resolved = resolve(read(without_power(request), Request))
        self._nodes = {node["name"]: node for node in request["cluster"]["nodes"]}
        self._jobs = {job["name"]: job for job in request["jobs"]}
        self._peak_w = max(
            (self._rated_w(n) for n, node in self._nodes.items() if node["resources"].get("gpu")), default=1
        )
        self._running = {name: job["running"] for name, job in self._jobs.items() if job.get("running")}
        self._unavoidable = self._drawn(self._running, self._least(self._running))

    def best(self):
        """The best admission, and the best objective of the answers that reach it."""
        lawful = [(admission(score), answer, score) for answer, score in all_answers(without_power(self._request))]
        lawful = [each for each in lawful if self.allows(each[1])]
        most = max(each[0] for each in lawful)
        return most, max(self.best_value(a) if s.cost is None else -s.cost for own, a, s in lawful if own == most)

    def allows(self, answer):
        tasks = self._tasks(answer)
        return self._within_budgets(tasks, self._least(tasks))

    def best_value(self, answer):
        """Over every choice of settings for this placement."""
        tasks, resolved = self._tasks(answer), self._resolved
        number = {name: index for index, name in enumerate(self._jobs)}
        nodes_of = {number[each["job"]]: each["tasks"] for each in answer["allocations"]}
        nodes_of = {job: [resolved.fleet.index[task["node"]] for task in own] for job, own in nodes_of.items()}
        steps = step_times(resolved, resolved.load.nodes | nodes_of)
        options = self._request["options"]
        weight = options.get("energy_weight", 0)

        def value(name, draw_w, speed):
            job, index = self._jobs[name], number[name]
            pace = job["training"]["compute_s"] / steps[index] if "training" in job else 1
            goodput = job.get("weight", 1) * resolved.gangs[resolved.gang_of[index]].gpus * pace * speed
            return goodput * self._peak_w / (weight * draw_w + (1 - weight) * self._peak_w)

        return max(
            math.fsum(value(name, *mode) for name, mode in zip(tasks, modes, strict=True))
            for modes in product(*(self._modes(name, own) for name, own in tasks.items()))
            if self._within_budgets(tasks, {name: mode[0] for name, mode in zip(tasks, modes, strict=True)})
        )

    def _tasks(self, answer):
        return self._running | {each["job"]: each["tasks"] for each in answer["allocations"]}

    def _rated_w(self, node):
        stated = self._power["gpu_w"]
        return stated[self._nodes[node]["gpu_model"].upper()] if isinstance(stated, dict) else stated

    def _gpus(self, name, tasks):
        each = {role.get("name", "worker"): role["resources"].get("gpu", 0) for role in self._jobs[name]["roles"]}
        return [(task["node"], gpus) for task in tasks if (gpus := each[task.get("role", "worker")])]

    def _modes(self, name, tasks):
        """Pairs of draw and speed."""
        power, hosts = self._jobs[name].get("power", {}), [node for node, _ in self._gpus(name, tasks)]
        if not hosts:
            return [(1, 1)]
        node = max(hosts, key=self._rated_w)
        model = self._nodes[node].get("gpu_model", "").upper()
        settings = [each for each in power.get("settings", []) if each.get("gpu_model", model) == model]
        if name in self._running and not power.get("adjustable"):
            settings = [each for each in settings if each["limit_w"] == power["current"]]
        modes = [(each.get("draw_w", each["limit_w"]), each["speed"]) for each in settings]
        return modes or [(power.get("draw_w", self._rated_w(node)), 1)]

    def _least(self, tasks):
        return {name: min(self._modes(name, own))[0] for name, own in tasks.items()}

    def _drawn(self, tasks, draws_w):
        """By label path."""
        loads = [(node, gpus * draws_w[name]) for name, own in tasks.items() for node, gpus in self._gpus(name, own)]
        for name, node in self._nodes.items():
            used = min(node.get("used", {}).get("gpu", 0), node["resources"].get("gpu", 0))
            loads.append((name, used and used * self._rated_w(name)))
        drawn, levels = Counter(), self._resolved.fleet.levels
        for node, watts in loads:
            path = [self._nodes[node].get("labels", {}).get(level, node) for level in levels]
            for length in range(len(path) + 1):
                drawn[tuple(path[:length])] += watts
        return drawn

    def _within_budgets(self, tasks, draws_w):
        levels, own = (
            self._resolved.fleet.levels,
            {tuple(d["path"]): d["budget_w"] for d in self._power.get("domains", [])},
        )
        for path, watts in self._drawn(tasks, draws_w).items():
            budget = self._power["budget_w"].get(levels[len(path) - 1]) if path else self._power.get("total_w")
            budget = own.get(path, budget)
            if budget is not None and watts > max(budget, self._unavoidable[path]) + 1e-6:
                return False
        return True
