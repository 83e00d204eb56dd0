"""The families that draw a queue for a cluster with a history."""

from collections.abc import Callable

from msgspec.structs import replace

from placement.bench.families.dice import Dice
from placement.bench.families.fabric import Fabric
from placement.bench.families.gangs import (
    DISTRIBUTED_SIZES,
    PRETRAINING_SIZES,
    RESEARCH_SIZES,
    Sizes,
    draw_speeds,
    draw_training,
    draw_workers,
    gpus_of,
    research_job,
    trained_job,
)
from placement.bench.families.history import Floor, simulate
from placement.models.request import Job, Request, Role


def churn(nodes: int, jobs: int | None, dice: Dice) -> Request:
    """A research cluster at 60% load, fragmented by departures, with half as much demand again as there is room."""
    fabric = Fabric(nodes)
    running, floor = simulate(fabric, dice, RESEARCH_SIZES, peak=0.95, load=0.6, describe=_ring_job(dice, share=0.5))
    waiting = draw_queue(lambda: research_job(dice, fabric, RESEARCH_SIZES), jobs, gpus=1.5 * floor.free_gpus)
    return Request(cluster=fabric.cluster(fabric.network(800, leaf_ratio=4, spine_ratio=2)), jobs=running + waiting)


def thin(nodes: int, jobs: int | None, dice: Dice) -> Request:
    """A half-loaded cluster whose leaves are oversubscribed 16:1. The whole queue fits, so goodput decides."""
    return _on_thin_links(nodes, jobs, dice, DISTRIBUTED_SIZES)


def congested(nodes: int, jobs: int | None, dice: Dice) -> Request:
    """As `thin`, with gangs so large that most must span leaves, and share uplinks whatever is done."""
    return _on_thin_links(nodes, jobs, dice, PRETRAINING_SIZES)


def _on_thin_links(nodes: int, jobs: int | None, dice: Dice, sizes: Sizes) -> Request:
    fabric = Fabric(nodes)
    running, floor = simulate(fabric, dice, DISTRIBUTED_SIZES, peak=0.95, load=0.5, describe=_ring_job(dice))

    def draw() -> Job:
        workers = draw_workers(dice, fabric, sizes)
        return trained_job(dice, workers, {"ring": 6, "all_to_all": 3, "parameter_server": 1})

    waiting = draw_queue(draw, jobs, gpus=0.85 * floor.free_gpus, witness=floor)
    return Request(cluster=fabric.cluster(fabric.network(400, leaf_ratio=16, spine_ratio=4)), jobs=running + waiting)


def mixed(nodes: int, jobs: int | None, dice: Dice) -> Request:
    """An empty cluster of three GPU models in equal shares, and a queue for 97% of it whose jobs gain unequally."""
    fabric = Fabric(nodes)

    def draw() -> Job:
        training = replace(draw_training(dice), speed=draw_speeds(dice))
        # The drawn step is a modern GPU's; `compute_s` is the K80's.
        training = replace(training, compute_s=round(4 * training.compute_s, 2))
        return Job(name="", roles=[draw_workers(dice, fabric, RESEARCH_SIZES)], training=training)

    network = fabric.network(400, leaf_ratio=2, spine_ratio=1, gpu_gbps=1200)
    cluster = fabric.cluster(network, models=("V100", "P100", "K80"))
    return Request(cluster=cluster, jobs=draw_queue(draw, jobs, gpus=0.97 * fabric.gpus))


def easy(nodes: int, jobs: int | None, dice: Dice) -> Request:
    """Ring jobs that all fit, on a lightly fragmented fabric without oversubscription: any packing rule does well."""
    fabric = Fabric(nodes)
    describe = _ring_job(dice)
    running, floor = simulate(fabric, dice, DISTRIBUTED_SIZES, peak=0.4, load=0.3, describe=describe)
    waiting = draw_queue(
        lambda: describe(draw_workers(dice, fabric, DISTRIBUTED_SIZES)), jobs, gpus=0.7 * floor.free_gpus, witness=floor
    )
    return Request(cluster=fabric.cluster(fabric.network(3200, leaf_ratio=1, spine_ratio=1)), jobs=running + waiting)


def large(nodes: int, jobs: int | None, dice: Dice) -> Request:
    """Zones, spines and leaves at 10% load, with 8 waiting gangs for every 25 nodes."""
    fabric = Fabric(nodes)
    running, _ = simulate(fabric, dice, DISTRIBUTED_SIZES, peak=0.12, load=0.1, describe=_ring_job(dice, share=0.5))
    count = nodes * 8 // 25 if jobs is None else jobs
    waiting = draw_queue(lambda: research_job(dice, fabric, DISTRIBUTED_SIZES), count, gpus=0)
    cluster = fabric.cluster(fabric.network(3200, leaf_ratio=1, spine_ratio=7), zones=True)
    return Request(cluster=cluster, jobs=running + waiting)


def _ring_job(dice: Dice, share: float = 1.0) -> Callable[[Role], Job]:
    """Makes jobs of workers alone, this share of which state their `training`."""
    return lambda workers: Job(name="", roles=[workers], training=draw_training(dice) if dice.chance(share) else None)


def draw_queue(
    draw: Callable[[], Job], count: int | None, gpus: float, witness: Floor | None = None, smallest: int = 1
) -> list[Job]:
    """`count` jobs, or else jobs for `gpus` GPUs. Those are placed on the `witness`, to be sure that all fit."""
    if count is not None:
        return [replace(draw(), name=f"job{n}") for n in range(count)]
    queue: list[Job] = []
    while gpus >= smallest:
        job = draw()
        workers = next(role for role in job.roles if "gpu" in role.resources)
        if gpus_of(workers) <= gpus and (witness is None or witness.start(workers)):
            gpus -= gpus_of(workers)
            queue.append(replace(job, name=f"job{len(queue)}"))
    return queue
