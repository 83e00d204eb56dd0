"""The tables of docs/simulate.md: `python -m benchmarks.replays orders DATA`, `placers` or `weights DATA`."""

import sys
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from msgspec.structs import replace

from placement.bench.families.arrivals import generate_trace
from placement.formats.files import File
from placement.formats.gavel import read_gavel
from placement.formats.openb import read_openb_trace
from placement.formats.pollux import read_pollux
from placement.formats.trace import Trace
from placement.models.request import Cluster, Network
from placement.simulation import Conditions, Figures, Policy, replay
from placement.solvers import prices

ORDERS = "fifo:kueue", "backfill:kueue", "drf", "optimus", "tiresias", "pcs", "srtf", "afs", "auto"
TOLD_NO_TIMES = "fifo:kueue", "drf", "tiresias"
BUSIEST_OF_GAVEL = "0e4a51", "7f04ca", "6214e9"


def pollux(data: Path, number: int) -> Trace:
    return read_pollux(File.at(data / f"pollux/workloads-2.0/workload-{number}.csv"), data / "pollux/traces")


def gavel(data: Path, name: str) -> Trace:
    trace, throughputs = data / f"gavel/traces/msr-seed0/{name}.trace", data / "gavel/simulation_throughputs.json"
    return read_gavel(File.at(trace), File.at(throughputs))


def replays(traces: list[Trace], policy: str, network: str = "formula", misjudge: float = 1) -> list[Figures]:
    return [
        replay(trace, Policy.named(policy), Conditions(network, misjudge, seed)) for seed, trace in enumerate(traces)
    ]


def mean(results: list[Figures], figure: str) -> float:
    return fmean(getattr(each, figure) for each in results)


def compare_orders(data: Path) -> None:
    workloads = {
        "Pollux": [pollux(data, number) for number in (1, 2, 3)],
        "Gavel": [gavel(data, name) for name in BUSIEST_OF_GAVEL],
    }
    for name, traces in workloads.items():
        print(f"{name}: policy, mean h, misjudged h, p99 h, fairness, estimate error, mean h by workload")
        for policy in ORDERS:
            told = replays(traces, policy)
            misled = told if policy in TOLD_NO_TIMES else replays(traces, policy, misjudge=2)
            seconds = mean(told, "mean_completion_s"), mean(misled, "mean_completion_s"), mean(told, "p99_completion_s")
            figures = *(each / 3600 for each in seconds), mean(told, "fairness"), mean(told, "estimate_error")
            by_workload = [round(each.mean_completion_s / 3600, 2) for each in told + misled]
            print(f"{policy:15}", *(f"{figure:8.2f}" for figure in figures), by_workload, flush=True)


def compare_placers() -> None:
    print("family, leaves, policy, mean completion h, mean running h, completion h by seed")
    for family, leaf_ratio in ("thin", 16), ("congested", 16), ("congested", 4):
        traces = [generate_trace(family, 64, 400, seed, leaf_ratio) for seed in range(3)]
        rows = {
            placer: replays(traces, f"backfill:{placer}", "flows")
            for placer in ("kueue", "best_fit", "solver", "moving")
        }
        unlimited = [trace.on(replace(trace.request.cluster, network=Network())) for trace in traces]
        for placer, results in (rows | {"no network": replays(unlimited, "backfill")}).items():
            hours, waiting = (mean(results, name) / 3600 for name in ("mean_completion_s", "mean_waiting_s"))
            by_seed = [round(each.mean_completion_s / 3600, 2) for each in results]
            print(f"{family:9} {leaf_ratio:2}:1 {placer:10} {hours:6.2f} {hours - waiting:6.2f}", by_seed, flush=True)


def openb(data: Path, pods: str, first_node: int) -> Trace:
    """On one node in 40, and ten times as fast: the trace alone leaves its cluster nearly idle."""
    names = "openb_node_list_gpu_node.csv", f"openb_pod_list_{pods}.csv"
    trace = read_openb_trace(*(File.at(data / "alibaba-gpu-v2023" / name) for name in names))
    return trace.on(Cluster(nodes=trace.request.cluster.nodes[first_node::40])).compressed(10)


def compare_weights(data: Path) -> None:
    print("workload, weight, mean waiting s, waiting s by run")
    workloads = {
        "openb": [openb(data, pods, first) for first, pods in enumerate(("default", "gpushare60", "gpushare100"))],
        "thin": [generate_trace("thin", 64, 400, seed).compressed(1.3) for seed in range(8)],
    }
    large, face = ([(name, value) for value in (0.0, 0.9)] for name in ("_LARGE_WEIGHT", "_FACE_VALUE"))
    for workload, changes in ("openb", large + face), ("thin", large):
        for name, value in [("_LARGE_WEIGHT", prices._LARGE_WEIGHT), *changes]:
            with patch.object(prices, name, value):
                results = replays(workloads[workload], "backfill:best_fit")
            by_run = [round(each.mean_waiting_s) for each in results]
            print(f"{workload:5} {name:13} {value:3} {mean(results, 'mean_waiting_s'):8.0f}", by_run, flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["orders", folder]:
            compare_orders(Path(folder))
        case ["placers"]:
            compare_placers()
        case ["weights", folder]:
            compare_weights(Path(folder))
        case _:
            sys.exit(__doc__)
