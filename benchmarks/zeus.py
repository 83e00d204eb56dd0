"""Power settings on Zeus's measurements: `PLACEMENT_DATA=... python -m benchmarks.zeus`."""

import csv
import math
import os
import statistics
from collections import defaultdict
from itertools import product
from operator import itemgetter
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

import placement

RATED_W = {"a40": 300, "v100": 250, "p100": 250}
TARGETS = {
    "cifar100": 0.6,
    "imagenet": 0.65,
    "librispeech": 40,
    "movielens-1m": 0.41,
    "squad": 84,
    "sentiment140": 0.84,
}
WEIGHTS = [step / 10 for step in range(11)]
RACKS, NODES_PER_RACK, GPUS_PER_NODE = 8, 4, 8


def measured_settings(folder: Path, model: str) -> dict[str, list[dict]]:
    """By workload: each limit with each batch size that reached the target in every run. The fastest has speed 1."""
    epochs, settings = defaultdict(list), defaultdict(list)
    for row in csv.DictReader((folder / "summary_train.csv").read_text().splitlines()):
        if float(row["target_metric"]) == TARGETS[row["dataset"]]:
            epochs[row["dataset"], row["optimizer"], row["batch_size"]].append(float(row["target_epoch"]))
    for row in csv.DictReader((folder / f"summary_power_{model}.csv").read_text().splitlines()):
        needed = statistics.fmean(epochs[row["dataset"], row["optimizer"], row["batch_size"]] or [math.nan])
        if not math.isnan(needed):
            name, speed = f"{row['batch_size']}@{row['power_limit']}", 1 / (needed * float(row["time_per_epoch"]))
            watts = {"limit_w": float(row["power_limit"]), "draw_w": round(float(row["average_power"]), 3)}
            settings[row["dataset"]].append({"name": name, "speed": speed} | watts)
    fastest = {workload: max(each["speed"] for each in own) for workload, own in settings.items()}
    return {w: [each | {"speed": each["speed"] / fastest[w]} for each in own] for w, own in settings.items()}


def at_fastest_batch(settings: list[dict]) -> list[dict]:
    batch = max(settings, key=lambda each: each["speed"])["name"].partition("@")[0]
    return [each for each in settings if each["name"].partition("@")[0] == batch]


def request(model: str, jobs: list[tuple[int, list[dict]]], racks: int, budget_w: float | None, **options) -> dict:
    """Each job is its GPUs, on one node, and its settings."""
    nodes = [
        {"name": f"r{rack}n[1-{NODES_PER_RACK}]", "resources": {"gpu": GPUS_PER_NODE}, "labels": {"rack": f"r{rack}"}}
        for rack in range(racks)
    ]
    power = {"gpu_w": RATED_W[model], "budget_w": {"rack": budget_w} if budget_w else {}}
    listed = [
        {"name": f"j{number}", "roles": [{"resources": {"gpu": gpus}}], "power": {"settings": settings}}
        for number, (gpus, settings) in enumerate(jobs)
    ]
    return {"cluster": {"levels": ["rack"], "nodes": nodes, "power": power}, "jobs": listed, "options": options}


def lone_choices(folder: Path, model: str) -> list[bool]:
    """By workload and weight: whether the setting chosen has the least of Zeus's cost, found by trying them all."""
    workloads, agreed = list(measured_settings(folder, model).values()), []
    for weight in WEIGHTS:
        asked = request(model, [(1, own) for own in workloads], 1, None, objective="efficiency", energy_weight=weight)
        for own, allocation in zip(workloads, placement.solve(asked).allocations, strict=True):
            cost = {s["name"]: (weight * s["draw_w"] + (1 - weight) * RATED_W[model]) / s["speed"] for s in own}
            agreed.append(cost[allocation.setting] == min(cost.values()))
    return agreed


def rack_choices(folder: Path, model: str, **options) -> list[bool]:
    """By budget: whether one job of each workload, in one rack, reaches the goodput of the best choice of limits."""
    jobs = [(4, at_fastest_batch(own)) for own in measured_settings(folder, model).values()]
    draws, goodputs = (
        sum(np.ix_(*([gpus * each[field] for each in own] for gpus, own in jobs))) for field in ("draw_w", "speed")
    )
    return [
        math.isclose(
            placement.solve(request(model, jobs, 1, budget_w, **options)).score.goodput,
            goodputs[draws <= budget_w].max(),
        )
        for budget_w in np.linspace(draws.min() + 1, draws.max(), 10).round().tolist()
    ]


def random_jobs(workloads: list[list[dict]], gpus: int, seed: int) -> list[tuple[int, list[dict]]]:
    random, jobs = Random(seed), []
    while gpus:
        size = random.choice([size for size in (1, 2, 4, 8) if size <= gpus])
        jobs.append((size, random.choice(workloads)))
        gpus -= size
    return jobs


class Alike(NamedTuple):
    """The goodput with one limit for all."""

    even: float
    """The limit is the budget over the GPUs."""
    ideal: float
    """It is the highest at which the measured draws fit the racks' budgets taken as one, so a rack may be overdrawn."""


def capped_alike(jobs: list[tuple[int, list[dict]]], total_w: float) -> Alike:
    """Each job has its fastest setting within the limit, on a straight line between the measured ones."""
    limits = sorted({each["limit_w"] for _, own in jobs for each in own})
    draws, goodputs = np.zeros((2, len(limits)))
    for gpus, own in jobs:
        measured = sorted({each["limit_w"] for each in own})
        best = [max((each for each in own if each["limit_w"] <= limit), key=itemgetter("speed")) for limit in measured]
        draws += gpus * np.interp(limits, measured, [each["draw_w"] for each in best])
        goodputs += gpus * np.interp(limits, measured, [each["speed"] for each in best])
    even = np.interp(total_w / sum(gpus for gpus, _ in jobs), limits, goodputs)
    return Alike(float(even), float(np.interp(total_w, np.maximum.accumulate(draws), goodputs)))


def under_cap(model: str, workloads: list[list[dict]], share: float, seed: int, racks: int = RACKS, **options) -> tuple:
    """Our answer for a full cluster whose racks get this share of their GPUs' rated power, and `capped_alike`."""
    rack_gpus = NODES_PER_RACK * GPUS_PER_NODE
    jobs, budget_w = random_jobs(workloads, racks * rack_gpus, seed), share * rack_gpus * RATED_W[model]
    return placement.solve(request(model, jobs, racks, budget_w, **options)), capped_alike(jobs, racks * budget_w)


if __name__ == "__main__":
    data = Path(os.environ["PLACEMENT_DATA"], "zeus")
    for label, choices in ("One job", lone_choices), ("Six jobs in a rack", rack_choices):
        found = [same for model in RATED_W for same in choices(data, model)]
        print(f"{label}: {sum(found)} of {len(found)} equal exhaustive search")
    print("GPU | Budget | Goodput | Over even | Over ideal | Least over ideal | Gap | Left waiting")
    for model, share in product(RATED_W, (0.4, 0.5, 0.6)):
        workloads = list(measured_settings(data, model).values())
        answers, alike = zip(*(under_cap(model, workloads, share, seed) for seed in range(3)), strict=True)
        ours = np.array([answer.score.goodput for answer in answers])
        even, ideal = ours / np.array(alike).T - 1
        gap, waiting = statistics.fmean(each.gap for each in answers), sum(len(each.unplaced) for each in answers)
        gains = f"{even.mean():+.1%} | {ideal.mean():+.1%} | {ideal.min():+.1%}"
        print(f"{model.upper()} | {share:.0%} | {ours.mean():.1f} | {gains} | {gap:.1%} | {waiting}")
