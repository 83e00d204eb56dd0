"""Microsoft's Philly trace (Jeon et al., ATC 2019), as the table that petuum/adaptdl made of it."""

import math

from placement.formats.files import File
from placement.formats.table import read_table
from placement.formats.trace import RESTART_S, Trace
from placement.models.request import Cluster, Job, Node, Request, Role

_GPUS_PER_NODE = 8
_CLUSTER = Cluster(nodes=[Node(name="n[01-64]", resources={"gpu": _GPUS_PER_NODE})])
"""The table names none. The whole trace keeps this one about three quarters busy."""


def read_philly(file: File) -> Trace:
    """Jobs are named for their lines, take whole nodes where their size allows, and may be paused."""
    rows = read_table(file, ("timestamp", "duration", "num_gpus"))
    moments = [row.moment("timestamp") for row in rows]
    first, jobs = min(moments), []
    for row, moment in zip(rows, moments, strict=True):
        gpus = row.whole("num_gpus", least=1)
        each = gpus if gpus <= _GPUS_PER_NODE else math.gcd(gpus, _GPUS_PER_NODE)
        job = Job(
            name=f"line-{row.line}",
            roles=[Role(count=gpus // each, resources={"gpu": each})],
            arrival_s=moment - first,
            duration_s=row.number("duration", positive=True),
            preemptible=True,
            restart_s=RESTART_S,
        )
        jobs.append(job)
    return Trace(Request(cluster=_CLUSTER, jobs=jobs))
