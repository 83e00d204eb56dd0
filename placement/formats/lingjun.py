"""Alibaba's Lingjun fabric (Cao et al., SIGCOMM 2024) with gangs sized as in the Philly trace (Jeon et al., ATC 2019).

The topology file holds only hosts and switches, and the trace only sizes. Everything else below is assumed.
"""

from random import Random

from placement.formats.files import File
from placement.formats.table import has_columns, read_table
from placement.models.errors import InputError
from placement.models.request import Cluster, Job, Network, Node, Prefer, Request, Role, Training

_LEVELS = ("dsw", "psw", "asw")
_SIZE_COLUMN = "num_gpus"

_GPUS_PER_HOST = 8
_NETWORK = Network(gpu_gbps=2400, uplink_gbps={"node": 800, "asw": 3200, "psw": 25_600})
_TRAINING = Training(compute_s=0.5, bytes_per_step="2G")


def read_lingjun(topology: File, trace: File, load: float = 1.0, min_gpus: int = 1, seed: int = 0) -> Request:
    """The empty fabric, and jobs drawn from those of `min_gpus` or more until they ask for `load` times its GPUs."""
    if has_columns(topology, [_SIZE_COLUMN]):
        topology, trace = trace, topology
    nodes = [
        Node(name=row.text("ip"), resources={"gpu": _GPUS_PER_HOST}, labels={key: row.text(key) for key in _LEVELS})
        for row in read_table(topology, ("ip", *_LEVELS), key="ip")
    ]
    sizes = [gpus for row in read_table(trace, [_SIZE_COLUMN]) if (gpus := row.whole(_SIZE_COLUMN)) >= min_gpus]
    if not any(sizes):
        raise InputError(trace.name, f"has no job of {min_gpus} GPUs or more", "Ask for smaller jobs", min_gpus)
    random = Random(seed)
    jobs: list[Job] = []
    wanted = load * len(nodes) * _GPUS_PER_HOST
    while wanted > 0:
        if gpus := random.choices(sizes)[0]:
            jobs.append(_gang(f"job{len(jobs)}", gpus))
            wanted -= gpus
    return Request(cluster=Cluster(nodes=nodes, levels=list(_LEVELS), network=_NETWORK), jobs=jobs)


def _gang(name: str, gpus: int) -> Job:
    """The fewest equal workers that each fit a host."""
    each = max(each for each in range(1, _GPUS_PER_HOST + 1) if gpus % each == 0)
    return Job(
        name=name,
        roles=[Role(count=gpus // each, resources={"gpu": each})],
        prefer=Prefer(within="asw") if each < gpus else None,
        training=_TRAINING if gpus > 1 else None,
    )
