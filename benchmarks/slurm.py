"""The loop against Slurm's own selection, both on a real slurmctld: `python -m benchmarks.slurm [SEEDS]`.

128 nodes of 8 GPUs lie in 8 leaves. Work that runs already is scattered over 40% of the nodes, and the gangs bring the
load to 95%. Slurm tries every gang at once, so that none waits behind another, as with perfect backfill.
"""

import os
import random
import sys
from collections import Counter, defaultdict
from typing import NamedTuple

import placement
from placement.formats.slurm.values import hosts
from placement.managers.plans import News
from placement.managers.slurm.loop import SlurmLoop
from placement.managers.solving import Solver
from tests.managers.slurm_cluster import running_slurm, wait_until

LEAVES, LEAF_SIZE, LOAD, BUSY = 8, 16, 0.95, 0.4
NODES = [f"n{index:03}" for index in range(LEAVES * LEAF_SIZE)]
SCHEDULING = "bf_interval=1,bf_busy_nodes,max_switch_wait=86400,default_queue_depth=10000"
SMALL, LARGE = [1, 2, 2, 3, 4, 4, 6, 8], [1, 2, 4, 6, 8, 12, 16, 24]
WORKLOADS = {
    "1-8 whole nodes": (SMALL, [8], False),
    "1-8 whole nodes, in one leaf": (SMALL, [8], True),
    "1-8 nodes, 2-8 GPUs each": (SMALL, [2, 4, 8, 8], False),
    "1-24 nodes, 2-8 GPUs each": (LARGE, [2, 4, 8, 8], False),
}


class Gang(NamedTuple):
    name: str
    nodes: int
    gpus: int
    in_leaf: bool

    def flags(self):
        return f"--job-name={self.name}", f"--nodes={self.nodes}", f"--gres=gpu:{self.gpus}"


def draw(seed, sizes, widths, in_leaf):
    dice = random.Random(seed)
    busy = defaultdict(list)
    for node in dice.sample(NODES, round(BUSY * len(NODES))):
        busy[dice.choice(widths)].append(node)
    left = int(LOAD * 8 * len(NODES)) - sum(gpus * len(nodes) for gpus, nodes in busy.items())
    gangs = []
    while left >= min(widths):
        gang = Gang(f"gang{len(gangs)}", dice.choice(sizes), dice.choice(widths), in_leaf)
        if gang.nodes * gang.gpus <= left:
            gangs.append(gang)
            left -= gang.nodes * gang.gpus
    return busy, gangs


def as_they_came(slurm, gangs):
    for gang in gangs:
        switches = ["--switches=1@1-0"] * gang.in_leaf
        slurm.run("salloc", "--no-shell", "--immediate", *gang.flags(), *switches, check=False)


def largest_first(slurm, gangs):
    """The order that PriorityWeightJobSize is for, and the usual one for packing."""
    as_they_came(slurm, sorted(gangs, key=lambda gang: (gang.gpus, gang.nodes), reverse=True))


def by_the_loop(slurm, gangs):
    for gang in gangs:
        slurm.submit("--hold", "--comment=placement" + " within=leaf" * gang.in_leaf, *gang.flags())
    os.environ["SLURM_CONF"] = slurm.environment["SLURM_CONF"]
    SlurmLoop(solver=Solver(placement.solve), news=News(lambda _: None), apply=True, hand_back_after_s=300).play()
    wait_until(lambda: all(job["nodes"] or not job["priority"] for job in slurm.jobs().values()), "the pinned jobs")
    assert not any("returned" in job["admin_comment"] for job in slurm.jobs().values()), "Slurm placed a gang for us"


def leaves_by_gang(side, busy, gangs):
    """As Slurm reports them, for the gangs that started."""
    with running_slurm(LEAVES, LEAF_SIZE, run_jobs=False, scheduling=SCHEDULING) as slurm:
        for gpus, nodes in busy.items():
            slurm.run("salloc", "--no-shell", "--immediate", f"--nodelist={','.join(nodes)}", f"--gres=gpu:{gpus}")
        side(slurm, gangs)
        started = {job["name"]: hosts(job["nodes"]) for job in slurm.jobs().values() if job["nodes"]}
    return {
        gang: len({int(node[1:]) // LEAF_SIZE for node in started[gang.name]}) for gang in gangs if gang.name in started
    }


def main(seeds):
    sides = {"Slurm, as they came": as_they_came, "Slurm, largest first": largest_first, "placement": by_the_loop}
    print("| Gangs | Placed by | GPUs placed | Of | Leaves a gang |\n|---|---|---|---|---|")
    for workload, (sizes, widths, in_leaf) in WORKLOADS.items():
        placed, leaves, asked, compared = Counter(), Counter(), 0, 0
        for seed in range(seeds):
            busy, gangs = draw(seed, sizes, widths, in_leaf)
            results = {name: leaves_by_gang(side, busy, gangs) for name, side in sides.items()}
            # Otherwise a side could look tidy by leaving the awkward gangs out.
            common = [gang for gang in gangs if gang.nodes > 1 and all(gang in result for result in results.values())]
            asked += sum(gang.nodes * gang.gpus for gang in gangs)
            compared += len(common)
            for name, result in results.items():
                placed[name] += sum(gang.nodes * gang.gpus for gang in result)
                leaves[name] += sum(result[gang] for gang in common)
        for name in sides:
            print(f"| {workload} | {name} | {placed[name]} | {asked} | {leaves[name] / compared:.3f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
