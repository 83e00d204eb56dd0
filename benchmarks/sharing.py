"""MIG and pair slowdowns against exact optima: `PLACEMENT_DATA=... python -m benchmarks.sharing`."""

import json
import os
import statistics
from ast import literal_eval
from collections import Counter
from itertools import combinations
from pathlib import Path
from random import Random

import networkx
from ortools.sat.python import cp_model

import placement
from placement.models.hardware import known_model

SEEDS = range(3)
PROFILES = known_model("H100").mig[:-1]
CANNOT_SHARE = 1000
"""The slowdown given to the pairs for which Gavel measured no throughput."""


def layouts() -> set[tuple[int, ...]]:
    """The counts by profile that fit on one device."""
    found = {(0, (0,) * len(PROFILES))}
    for at, profile in enumerate(PROFILES):
        for slots in ((2**profile.slots - 1) << start for start in profile.starts):
            found |= {(used | slots, (*n[:at], n[at] + 1, *n[at + 1 :])) for used, n in found if not used & slots}
    return {counts for _, counts in found}


def most_admitted(asked: Counter, gpus: int) -> float:
    model = cp_model.CpModel()
    copies = {counts: model.new_int_var(0, gpus, "") for counts in layouts()}
    taken = [sum(counts[at] * each for counts, each in copies.items()) for at in range(len(PROFILES))]
    model.add(sum(copies.values()) <= gpus)
    for profile, count in zip(PROFILES, taken, strict=True):
        model.add(count <= asked[profile])
    model.maximize(sum(1000 * profile.slices // 7 * count for profile, count in zip(PROFILES, taken, strict=True)))
    solver = cp_model.CpSolver()
    assert solver.solve(model) == cp_model.OPTIMAL
    return solver.objective_value / 1000


def mig(gpus: int, seed: int) -> list[float]:
    """Instances of 105% of the compute, in a mix that the seed draws."""
    rng, asked = Random(seed), Counter()
    weights = [rng.random() for _ in PROFILES]
    while sum(profile.slices * count for profile, count in asked.items()) < 1.05 * 7 * gpus:
        asked.update(rng.choices(PROFILES, weights))
    names = [profile.name for profile in asked.elements()]
    jobs = [{"name": f"j{at}", "roles": [{"resources": {}, "mig": name}]} for at, name in enumerate(names)]
    request, best = {"cluster": cluster("H100", gpus), "jobs": jobs}, most_admitted(asked, gpus)
    answers = [placement.solve(request | {"options": {"solver": solver}}) for solver in ("best_fit", "auto")]
    return [answer.score.admitted["0"] / best for answer in answers]


def cluster(model: str, gpus: int) -> dict:
    return {"nodes": [{"name": f"n[1-{gpus // 8}]", "resources": {"gpu": 8}, "gpu_model": model}]}


def gavel_factors(folder: Path) -> dict[tuple[str, str], float]:
    """For one-GPU jobs on a V100: throughput alone, over throughput beside the other."""
    table = json.loads((folder / "simulation_throughputs.json").read_text())["v100"]
    single = {key: literal_eval(key)[0] for key in table if literal_eval(key)[1] == 1}
    return {
        (single[own], single[other]): max(table[own]["null"] / rate, 1) if rate else CANNOT_SHARE
        for own in single
        for other in single
        for rate in table[own][other][:1]
    }


def pairs(factors: dict[tuple[str, str], float], gpus: int, seed: int) -> list[float]:
    """Two jobs for each device, so the best answer is a matching of the greatest weight."""
    kinds = Random(seed).choices(sorted({own for own, _ in factors}), k=2 * gpus)
    graph = networkx.Graph()
    for (one, own), (two, other) in combinations(enumerate(kinds), 2):
        graph.add_edge(one, two, weight=0.5 / factors[own, other] + 0.5 / factors[other, own])
    best = sum(graph.edges[pair]["weight"] for pair in networkx.max_weight_matching(graph, maxcardinality=True))
    jobs = [{"name": f"j{at}", "roles": [{"resources": {"gpu": 0.5}, "workload": k}]} for at, k in enumerate(kinds)]
    blind = {"cluster": cluster("V100", gpus), "jobs": jobs}
    request = blind | {"slowdowns": [{"workload": a, "beside": b, "factor": f} for (a, b), f in factors.items()]}
    unaware = placement.check(request, placement.solve(blind)).score
    aware = [placement.solve(request | {"options": {"solver": solver}}).score for solver in ("best_fit", "auto")]
    return [score.goodput / best for score in (unaware, *aware)]


def report(label: str, rows: list[list[float]]) -> None:
    print(label, *(f"{statistics.fmean(column):.2%}" for column in zip(*rows, strict=True)), sep="\t")


if __name__ == "__main__":
    print("MIG, admitted over the optimum: best_fit, auto")
    for size in (8, 64, 1024):
        report(f"{size} GPUs", [mig(size, seed) for seed in SEEDS])
    print("Gavel's pairs, goodput over the optimum: without slowdowns, best_fit, auto")
    measured = gavel_factors(Path(os.environ["PLACEMENT_DATA"], "gavel"))
    for size in (8, 64):
        report(f"{size} GPUs", [pairs(measured, size, seed) for seed in SEEDS])
