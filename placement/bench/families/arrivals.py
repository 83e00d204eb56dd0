"""A seeded trace for replays: distributed training jobs that arrive at random on an oversubscribed fabric."""

import math

from msgspec.structs import replace

from placement.bench.families import check_arguments
from placement.bench.families.dice import Dice
from placement.bench.families.fabric import Fabric
from placement.bench.families.gangs import DISTRIBUTED_SIZES, PRETRAINING_SIZES, draw_workers, gpus_of, trained_job
from placement.formats.trace import RESTART_S, Trace
from placement.models.errors import InputError
from placement.models.request import Request

_SIZES = {"thin": DISTRIBUTED_SIZES, "congested": PRETRAINING_SIZES}
_LOAD = 0.6
"""The share of the GPUs that would be busy if no job ever waited for the network."""
_COMPUTING_S = 300, 30_000


def generate_trace(family: str, nodes: int, jobs: int, seed: int, leaf_ratio: float = 16) -> Trace:
    """A family's jobs and fabric, with a time for computing that is even on a logarithmic scale."""
    if family not in _SIZES:
        raise InputError("family", f"{family!r} has no trace", f"Use one of {', '.join(_SIZES)}", family)
    check_arguments(family, nodes, jobs)
    fabric, dice = Fabric(nodes), Dice(f"arrivals/{nodes}/{seed}")
    drawn, moment, gpu_s = [], 0.0, 0.0
    for number in range(jobs):
        workers = draw_workers(dice, fabric, _SIZES[family])
        job = trained_job(dice, workers, {"ring": 6, "all_to_all": 3, "parameter_server": 1})
        assert job.training
        computing_s = math.exp(dice.between(*map(math.log, _COMPUTING_S)))
        steps = round(computing_s / job.training.compute_s)
        drawn.append(replace(job, name=f"job-{number}", steps=steps, arrival_s=moment))
        moment -= math.log(1 - dice.between(0, 1))
        gpu_s += gpus_of(workers) * computing_s
    span_s = gpu_s / (_LOAD * fabric.gpus)
    timed = [
        replace(job, arrival_s=round(job.arrival_s / moment * span_s), preemptible=True, restart_s=RESTART_S)
        for job in drawn
    ]
    return Trace(Request(cluster=fabric.cluster(fabric.network(400, leaf_ratio, spine_ratio=4)), jobs=timed))
