"""Pollux's workloads and measured step times (petuum/adaptdl, branch osdi21-artifact; Qiao et al., OSDI 2021)."""

import math
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from placement.formats.files import File
from placement.formats.table import Row, read_table
from placement.formats.trace import RESTART_S, Trace
from placement.models.request import Cluster, Job, Network, Node, Request, Role, Throughput, Training
from placement.models.speed import BYTES_PER_GIGABIT, times_sent

_GPUS_PER_NODE = 4
_NODE_GBPS = 50
_CLUSTER = Cluster(
    nodes=[Node(name="n[01-16]", resources={"gpu": _GPUS_PER_NODE})], network=Network(uplink_gbps={"node": _NODE_GBPS})
)
_TIMES = ("local_bsz", "step_time", "sync_time")

_Layout = tuple[int, int]
"""How many GPUs, on how many nodes."""


def read_pollux(workload: File, traces: Path, cluster: Cluster | None = None) -> Trace:
    """Jobs keep their batch size, and may be paused and resized. `traces` has a folder for each application.

    Every GPU of the `cluster` is taken to be as fast as those measured.
    """
    cluster = cluster or _CLUSTER
    models = sorted({(node.gpu_model or "").casefold() for node in cluster.nodes})
    folders = {folder.name.casefold(): folder for folder in traces.glob("*/")}
    application, iterations = cache(_Application), cache(_iterations)
    jobs, asked = [], []
    for row in read_table(workload, ("name", "time", "application", "num_replicas", "batch_size"), key="name"):
        if not (folder := folders.get(row.text("application").casefold())):
            problem = f"{row.text('application')!r} has no folder in {traces}"
            raise row.error("application", problem, "Name Pollux's traces folder, after the workload")
        batch, replicas = row.whole("batch_size", least=1), row.whole("num_replicas", least=1)
        validation = folder / f"validation-{batch}.csv"
        for path in (folder / "placements.csv", folder / "scalability.csv", validation):
            if not path.is_file():
                column = "batch_size" if path == validation else "application"
                raise row.error(column, f"needs {path}, which is missing", "Use one that was measured")
        sizes, training = application(folder).training(batch, models)
        job = Job(
            name=row.text("name"),
            roles=[Role(resources={"gpu": 1}, sizes=sorted({*sizes, replicas}))],
            training=training,
            steps=iterations(validation),
            arrival_s=row.number("time"),
            preemptible=True,
            restart_s=RESTART_S,
        )
        jobs.append(job)
        asked.append(replicas)
    return Trace(Request(cluster=cluster, jobs=jobs), asked)


def _iterations(validation: Path) -> int:
    return max(row.whole("iteration", least=1) for row in read_table(File.at(validation), ("iteration",)))


class _Application:
    def __init__(self, folder: Path) -> None:
        rows: dict[_Layout, list[Row]] = defaultdict(list)
        for row in read_table(File.at(folder / "placements.csv"), ("placement", *_TIMES)):
            by_node = [int(digit) for digit in str(row.whole("placement", least=1))]
            rows[sum(by_node), len(by_node)].append(row)
        for row in read_table(File.at(folder / "scalability.csv"), ("num_replicas", "num_nodes", *_TIMES)):
            rows[row.whole("num_replicas", least=1), row.whole("num_nodes", least=1)].append(row)
        self._times = {layout: _mean_times(own) for layout, own in rows.items()}
        batches = [batch for times in self._times.values() for batch in times]
        self._least_batch, self._most_batch = min(batches), max(batches)

    def training(self, batch: int, models: list[str]) -> tuple[list[int], Training]:
        """The sizes that were measured, and speeds that give those step times on the fewest nodes.

        A job sends just enough that splitting a node's GPUs over two costs what Pollux measured.
        """
        layouts = sorted(self._times, reverse=True)
        nodes = {gpus: nodes for gpus, nodes in layouts if gpus == layouts[-1][0] or batch >= gpus * self._least_batch}
        step_s = {gpus: self._batch_s((gpus, nodes[gpus]), batch) for gpus in sorted(nodes)}
        sent = {gpus: times_sent("ring", (1, 1, 0), (gpus, gpus, 0), 1) for gpus in step_s}
        send_s, whole = 0.0, _GPUS_PER_NODE
        if whole in step_s and (whole, 2) in self._times:
            lost_s = max(self._batch_s((whole, 2), batch) - step_s[whole], 0)
            send_s = min([lost_s / sent[whole], *(0.9 * step_s[n] / sent[n] for n in step_s if n > whole)])
        compute_s = {gpus: seconds - send_s * sent[gpus] * (gpus > whole) for gpus, seconds in step_s.items()}
        unit_s = compute_s[min(compute_s)]
        throughput = [
            Throughput(gpus=gpus, speedup=unit_s / seconds, gpu_model=model)
            for model in models
            for gpus, seconds in compute_s.items()
        ]
        sends = round(send_s * _NODE_GBPS * BYTES_PER_GIGABIT)
        return list(step_s), Training(compute_s=unit_s, bytes_per_step=sends, throughput=throughput, fixed_batch=True)

    def _batch_s(self, layout: _Layout, batch: int) -> float:
        """What is too much for a GPU is done in several passes, with one synchronisation."""
        own, times = math.ceil(batch / layout[0]), self._times[layout]
        passes = math.ceil(own / self._most_batch)
        step_s, sync_s = (
            np.interp(math.ceil(own / passes), list(times), each) for each in zip(*times.values(), strict=True)
        )
        return float(step_s + (passes - 1) * max(step_s - sync_s, 0))


def _mean_times(rows: list[Row]) -> dict[int, list[float]]:
    """By one GPU's batch, ascending: the time of a step, and of its synchronisation."""
    times = defaultdict(list)
    for row in rows:
        times[row.whole("local_bsz", least=1)].append((row.number("step_time", positive=True), row.number("sync_time")))
    return {batch: np.mean(times[batch], axis=0).tolist() for batch in sorted(times)}
