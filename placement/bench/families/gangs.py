"""The parts of a generated job: its size, its workers, what it sends and where it must stay."""

from collections.abc import Mapping

from msgspec.structs import replace

from placement.bench.families.dice import Dice
from placement.bench.families.fabric import GPUS_PER_NODE, Fabric
from placement.models.request import Job, Pattern, Prefer, Role, Segment, Training

Sizes = Mapping[int, int]
"""How often each number of GPUs is asked for."""

# The sizes seen in the Philly trace (Jeon et al., ATC 2019), with more weight on large jobs: they run and wait longer,
# so a snapshot holds more of them than the arrivals do.
RESEARCH_SIZES: Sizes = {1: 42, 2: 12, 4: 13, 8: 14, 12: 1, 16: 8, 24: 2, 32: 5, 64: 2, 128: 1}
PRETRAINING_SIZES: Sizes = {1: 1, 8: 2, 16: 3, 32: 6, 48: 3, 64: 8, 96: 3, 128: 3, 256: 1}
DISTRIBUTED_SIZES: Sizes = {1: 10, 2: 8, 4: 12, 8: 20, 12: 3, 16: 20, 24: 6, 32: 13, 64: 6, 128: 2}

# Up to a node's own 12 CPUs a GPU, less room for parameter servers: these never strand a GPU.
MODEST_CPUS = (4, 6, 8, 10)
VARIED_CPUS = (4, 6, 8, 10, 12, 12, 16, 20)

# Ranges of seconds of compute and of megabytes a step, from small vision models to language models of a few billion
# parameters. An all-to-all sends activations, and parameter servers are used for the smaller models.
_INTENSITIES: dict[Pattern, list[tuple[tuple[float, float], tuple[float, float]]]] = {
    "ring": [((0.1, 0.4), (50, 500)), ((0.2, 0.6), (500, 3000)), ((0.5, 1.5), (3000, 14000))],
    "all_to_all": [((0.2, 0.6), (50, 300)), ((0.4, 1.2), (300, 1500))],
    "parameter_server": [((0.1, 0.4), (50, 300)), ((0.3, 0.8), (300, 1300))],
}


def draw_workers(dice: Dice, fabric: Fabric, sizes: Sizes, cpus_per_gpu: tuple[int, ...] = MODEST_CPUS) -> Role:
    """Workers for at most a quarter of the cluster, on whole nodes where the size allows."""
    while (gpus := dice.weighted(sizes)) > fabric.gpus // 4:
        pass
    each = next(each for each in (GPUS_PER_NODE, 4, 2, 1) if gpus % each == 0)
    cpus = min(each * dice.pick(cpus_per_gpu), 88)
    return Role(
        count=gpus // each, resources={"gpu": each, "cpu": cpus, "memory": f"{each * dice.pick((32, 64, 96))}Gi"}
    )


def gpus_of(workers: Role) -> int:
    return workers.count * int(workers.resources["gpu"])


def draw_training(dice: Dice, pattern: Pattern = "ring") -> Training:
    seconds, megabytes = dice.pick(_INTENSITIES[pattern])
    compute_s = round(dice.between(*seconds), 2)
    return Training(pattern=pattern, compute_s=compute_s, bytes_per_step=f"{round(dice.between(*megabytes), -1):.0f}M")


def trained_job(dice: Dice, workers: Role, patterns: Mapping[Pattern, int]) -> Job:
    """A job with `training`. Only one of several workers has a choice of pattern."""
    pattern = dice.weighted(patterns) if workers.count > 1 else "ring"
    roles = [workers]
    if pattern == "parameter_server":
        roles.append(Role(name="ps", count=(workers.count + 1) // 2, resources={"cpu": 8, "memory": "32Gi"}))
    return Job(name="", roles=roles, training=draw_training(dice, pattern))


def draw_speeds(dice: Dice) -> dict[str, float]:
    """Speeds relative to a K80, in the ranges that Gavel measured (Narayanan et al., OSDI 2020)."""
    if dice.chance(0.2):  # Recommendation models gain little, and are slower on a V100 than on a P100.
        p100, v100_over_p100 = dice.between(1.5, 2.1), dice.between(0.43, 0.51)
    else:
        p100 = dice.between(5.0, 8.7) if dice.chance(0.15) else dice.between(1.7, 5.0)
        v100_over_p100 = dice.between(0.85, 1.85)
    return {"K80": 1.0, "P100": round(p100, 2), "V100": round(min(p100 * v100_over_p100, 11.6), 2)}


def research_job(dice: Dice, fabric: Fabric, sizes: Sizes) -> Job:
    """A job of a shared research cluster: any priority, perhaps with `training`, a launcher and topology rules."""
    workers = draw_workers(dice, fabric, sizes, VARIED_CPUS)
    if workers.count >= 4 and dice.chance(0.25):
        size = 4 if workers.count >= 8 else 2
        workers = replace(workers, segments=[Segment(size=size, within="leaf")])
    if gpus_of(workers) > 1 and dice.chance(0.5):
        job = trained_job(dice, workers, {"ring": 8, "all_to_all": 1, "parameter_server": 1})
    elif workers.count > 1 and dice.chance(0.3):
        job = Job(name="", roles=[Role(name="launcher", resources={"cpu": 4, "memory": "16Gi"}), workers])
    else:
        job = Job(name="", roles=[workers])
    job = replace(job, priority=dice.weighted({0: 6, 1: 3, 2: 1}))
    if workers.count == 1:
        return job
    narrowest = "leaf" if workers.count <= fabric.leaf_nodes // 2 and not workers.segments else "spine"
    rule = dice.weighted({"within": 4, "prefer": 2, "both": 1, "none": 3})
    within = {"within": narrowest, "both": "spine"}.get(rule)
    return replace(job, within=within, prefer=Prefer(within="leaf") if rule in ("prefer", "both") else None)
