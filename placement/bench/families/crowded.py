"""The families in which running jobs must make way."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from placement.bench.families.dice import Dice
from placement.bench.families.fabric import GPUS_PER_NODE, Fabric
from placement.bench.families.gangs import DISTRIBUTED_SIZES, RESEARCH_SIZES, draw_workers
from placement.bench.families.history import simulate
from placement.bench.families.scenarios import draw_queue
from placement.models.request import Job, Request, Role, Vacate

_HOUR_S = 3600
_SMALL_SIZES = {1: 42, 2: 20, 4: 16, 8: 6, 12: 2, 16: 2}
_URGENT_SIZES = {4: 2, 8: 4, 16: 4, 32: 4, 64: 2, 128: 1}


def full(nodes: int, jobs: int | None, dice: Dice) -> Request:
    """A cluster at 95% load whose free GPUs are scattered, and urgent gangs that ask for 15% of it."""
    fabric = Fabric(nodes)
    running, _ = simulate(fabric, dice, RESEARCH_SIZES, peak=1, load=0.95, describe=_batch_job(dice))

    def draw() -> Job:
        workers = draw_workers(dice, fabric, _URGENT_SIZES)
        narrowest = "leaf" if workers.count <= fabric.leaf_nodes // 2 else "spine"
        return Job(name="", roles=[workers], priority=1, within=narrowest if dice.chance(0.6) else None)

    return _request(fabric, running + draw_queue(draw, jobs, gpus=0.15 * fabric.gpus, smallest=4))


def giant(nodes: int, jobs: int | None, dice: Dice) -> Request:
    """A cluster without a free GPU, and one urgent job for 35% of its nodes: 700 of 2,000."""
    fabric = Fabric(nodes)
    running, _ = simulate(fabric, dice, DISTRIBUTED_SIZES, peak=1, load=1, describe=_batch_job(dice))
    urgent = Job(name="", roles=[Role(count=nodes * 35 // 100, resources={"gpu": GPUS_PER_NODE})], priority=1)
    return _request(fabric, running + draw_queue(lambda: urgent, 1 if jobs is None else jobs, gpus=0))


def defrag(nodes: int, jobs: int | None, dice: Dice) -> Request:
    """A cluster at 75% load of movable jobs, asked to gather most of its scattered free GPUs into whole nodes."""
    fabric = Fabric(nodes)

    def describe(workers: Role) -> Job:
        return Job(name="", roles=[workers], movable=dice.chance(0.9))

    running, floor = simulate(fabric, dice, _SMALL_SIZES, peak=1, load=0.75, describe=describe)
    empty = nodes - len({task.node for job in running for task in job.running})
    wanted = empty + math.ceil(0.8 * (floor.free_gpus // GPUS_PER_NODE - empty))
    waiting = draw_queue(lambda: describe(draw_workers(dice, fabric, _SMALL_SIZES)), jobs or 0, gpus=0)
    return replace(_request(fabric, running + waiting), vacate=Vacate(count=wanted))


def _batch_job(dice: Dice) -> Callable[[Role], Job]:
    """Makes jobs that began in the last day and save their work at their own interval. Nine in ten are preemptible."""

    def describe(workers: Role) -> Job:
        running_s = 1 + dice.below(24 * _HOUR_S)
        interval_s = dice.pick((_HOUR_S // 2, _HOUR_S, 2 * _HOUR_S, 4 * _HOUR_S))
        job = Job(name="", roles=[workers], preemptible=dice.chance(0.9))
        return replace(job, running_s=running_s, since_checkpoint_s=running_s % interval_s)

    return describe


def _request(fabric: Fabric, jobs: list[Job]) -> Request:
    return Request(cluster=fabric.cluster(fabric.network(800, leaf_ratio=4, spine_ratio=2)), jobs=jobs)
