"""Alibaba's "openb" GPU trace (alibaba/clusterdata, cluster-trace-gpu-v2023; Weng et al., ATC 2023)."""

from collections import defaultdict
from statistics import fmean

from msgspec.structs import replace

from placement.formats.files import File
from placement.formats.table import Row, has_columns, read_table
from placement.formats.trace import Trace
from placement.models.request import Cluster, Job, Node, Quantity, Request, Role
from placement.models.resolved import WHOLE

_NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu", "model")
_POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli")


def read_openb(nodes: File, pods: File) -> Request:
    """Every pod as a waiting one-task job on the empty cluster. The two files may come in either order."""
    cluster, rows = _read(nodes, pods, _POD_COLUMNS)
    return Request(cluster=cluster, jobs=[_pod(row) for row in rows])


def read_openb_trace(nodes: File, pods: File) -> Trace:
    """A pod arrives when it was created, and runs for as long as it did. One that was never scheduled is left out."""
    cluster, rows = _read(nodes, pods, (*_POD_COLUMNS, "creation_time", "scheduled_time", "deletion_time"))
    jobs = []
    for row in (row for row in rows if row.optional("scheduled_time")):
        if (duration_s := row.number("deletion_time") - row.number("scheduled_time")) <= 0:
            raise row.error("deletion_time", "is not after scheduled_time", "Correct it, or delete the row")
        jobs.append(replace(_pod(row), arrival_s=row.number("creation_time"), duration_s=duration_s))
    return Trace(Request(cluster=cluster, jobs=jobs))


def read_published(results: File) -> dict[tuple[str, str], float]:
    """By pod list and policy: the mean % of GPUs allocated at 100% arrived, from the FGD simulator's results."""
    runs = defaultdict(list)
    for row in read_table(results, ("workload", "sc_policy", "100")):
        runs[row.text("workload").casefold(), row.text("sc_policy").casefold()].append(row.percent("100"))
    return {key: fmean(values) for key, values in runs.items()}


def _read(nodes: File, pods: File, columns: tuple[str, ...]) -> tuple[Cluster, list[Row]]:
    if has_columns(nodes, _POD_COLUMNS) and not has_columns(pods, _POD_COLUMNS):
        nodes, pods = pods, nodes
    cluster = Cluster(nodes=[_node(row) for row in read_table(nodes, _NODE_COLUMNS, key="sn")])
    return cluster, read_table(pods, columns, key="name")


def _node(row: Row) -> Node:
    return Node(
        name=row.text("sn"), resources=_resources(row, row.whole("gpu")), gpu_model=row.optional("model") or None
    )


def _pod(row: Row) -> Job:
    devices, share = row.whole("num_gpu"), row.whole("gpu_milli")
    if devices and not (share == WHOLE or (devices == 1 and 0 < share < WHOLE)):
        remedy = f"Write {WHOLE} for whole GPUs, or 1 to {WHOLE - 1} for a share of a single one"
        raise row.error("gpu_milli", f"{share} does not go with num_gpu {devices}", remedy)
    gpus = share / WHOLE if devices and share < WHOLE else devices
    models = dict.fromkeys(filter(None, map(str.strip, row.optional("gpu_spec").split("|"))))
    role = Role(resources=_resources(row, gpus), gpu_models=list(models) if gpus else [])
    return Job(name=row.text("name"), roles=[role])


def _resources(row: Row, gpus: float) -> dict[str, Quantity]:
    resources: dict[str, Quantity] = {"cpu": f"{row.whole('cpu_milli')}m", "memory": f"{row.whole('memory_mib')}Mi"}
    return resources | {"gpu": gpus} if gpus else resources
