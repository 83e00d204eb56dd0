"""What a cluster looks like after jobs have come and gone under an ordinary scheduler."""

from collections.abc import Callable

from msgspec.structs import replace

from placement.bench.families.dice import Dice
from placement.bench.families.fabric import GPUS_PER_NODE, Fabric, node_name
from placement.bench.families.gangs import Sizes, draw_workers, gpus_of
from placement.models.request import Job, Role, RunningTask

_WAVES = 3


class Floor:
    """Free devices under a scheduler that packs nodes tightly, and takes empty ones from any leaf that has them."""

    def __init__(self, fabric: Fabric, dice: Dice) -> None:
        self.free_gpus = fabric.gpus
        self._dice = dice
        self._leaf_nodes = fabric.leaf_nodes
        self._devices = [list(range(GPUS_PER_NODE)) for _ in range(fabric.nodes)]
        self._empty_count = fabric.nodes
        # Dicts serve as sets with a fixed order.
        self._empty_by_leaf = [dict.fromkeys(leaf) for leaf in fabric.leaves()]
        self._partial_by_free: list[dict[int, None]] = [{} for _ in range(GPUS_PER_NODE)]

    def start(self, workers: Role) -> list[RunningTask] | None:
        """Take GPUs for these workers, if enough nodes are empty for them to be sure of a place."""
        each = int(workers.resources["gpu"])
        fits_partial = workers.count == 1 and any(self._partial_by_free[each:])
        if not fits_partial and self._empty_count < workers.count:
            return None
        leaf = self._dice.below(len(self._empty_by_leaf))
        taken = []
        for _ in range(workers.count):
            nodes = next(filter(None, self._partial_by_free[each:]), None)
            while not nodes and not (nodes := self._empty_by_leaf[leaf]):
                leaf = (leaf + 1) % len(self._empty_by_leaf)
            node = next(reversed(nodes))
            taken.append((node, self._devices[node][:each]))
            self._set_free(node, self._devices[node][each:])
        return [
            RunningTask(rank=rank, node=node_name(node), gpus=gpus) for rank, (node, gpus) in enumerate(sorted(taken))
        ]

    def end(self, tasks: list[RunningTask]) -> None:
        for task in tasks:
            node = int(task.node[1:])
            self._set_free(node, sorted(self._devices[node] + task.gpus))

    def _set_free(self, node: int, devices: list[int]) -> None:
        before, after = len(self._devices[node]), len(devices)
        del self._shelf(node, before)[node]
        self._shelf(node, after)[node] = None
        self._devices[node] = devices
        self.free_gpus += after - before
        self._empty_count += (after == GPUS_PER_NODE) - (before == GPUS_PER_NODE)

    def _shelf(self, node: int, free: int) -> dict[int, None]:
        return self._empty_by_leaf[node // self._leaf_nodes] if free == GPUS_PER_NODE else self._partial_by_free[free]


def simulate(
    fabric: Fabric, dice: Dice, sizes: Sizes, peak: float, load: float, describe: Callable[[Role], Job]
) -> tuple[list[Job], Floor]:
    """The jobs left running after waves of arrivals up to `peak` of the GPUs and random departures down to `load`."""
    floor = Floor(fabric, dice)
    running: list[tuple[Role, list[RunningTask]]] = []
    for _ in range(_WAVES):
        while floor.free_gpus > (1 - peak) * fabric.gpus:
            workers = draw_workers(dice, fabric, sizes)
            if gpus_of(workers) <= floor.free_gpus and (tasks := floor.start(workers)):
                running.append((workers, tasks))
        running = dice.shuffled(running)
        while floor.free_gpus < (1 - load) * fabric.gpus:
            floor.end(running.pop()[1])
    jobs = [replace(describe(workers), name=f"run{n}", running=tasks) for n, (workers, tasks) in enumerate(running)]
    return jobs, floor
