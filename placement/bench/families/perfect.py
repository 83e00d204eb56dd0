"""Gangs cut from a packing that uses every GPU and every CPU, so that the optimum admits them all."""

from placement.bench.families.dice import Dice
from placement.bench.families.fabric import CPUS_PER_NODE, GPUS_PER_NODE, Fabric
from placement.models.errors import InputError
from placement.models.request import Job, Network, Request, Role

_TASK_GPUS = {1: 3, 2: 3, 4: 3, 8: 1}
_TASK_COUNTS = {1: 2, 2: 3, 3: 2, 4: 3, 6: 1, 8: 1}
_CPUS_PER_GPU = (4, 6, 8, 10, 12, 14, 16, 18, 20)

_Room = tuple[int, int]
"""GPUs and CPUs."""


def perfect(nodes: int, jobs: int | None, dice: Dice) -> Request:
    """An empty cluster, and jobs confined to a leaf that together fill it exactly."""
    if jobs is not None:
        raise InputError("jobs", "the packing decides how many jobs `perfect` has", "Leave the number out", jobs)
    fabric = Fabric(nodes)
    roles = dice.shuffled([role for leaf in fabric.leaves() for role in _cut_leaf(len(leaf), dice)])
    queue = [Job(name=f"job{n}", roles=[role], within="leaf") for n, role in enumerate(roles)]
    return Request(cluster=fabric.cluster(Network()), jobs=queue)


def _cut_leaf(nodes: int, dice: Dice) -> list[Role]:
    """Cut a task from a random node, and its fellows from others that can spare the same, until nothing is left."""
    rooms = [(GPUS_PER_NODE, CPUS_PER_NODE)] * nodes
    roles = []
    while rooms := dice.shuffled([room for room in rooms if room[0]]):
        task = _draw_task(rooms[0], dice)
        hosts = [node for node, room in enumerate(rooms) if _can_spare(room, task)][: dice.weighted(_TASK_COUNTS)]
        for node in hosts:
            rooms[node] = (rooms[node][0] - task[0], rooms[node][1] - task[1])
        roles.append(Role(count=len(hosts), resources={"gpu": task[0], "cpu": task[1]}))
    return roles


def _draw_task(room: _Room, dice: Dice) -> _Room:
    while True:
        gpus = dice.weighted(_TASK_GPUS)
        task = room if gpus == room[0] else (gpus, gpus * dice.pick(_CPUS_PER_GPU))
        if _can_spare(room, task):
            return task


def _can_spare(room: _Room, task: _Room) -> bool:
    """Whether what the task leaves can itself be cut into tasks with an ordinary number of CPUs a GPU."""
    gpus, cpus = room[0] - task[0], room[1] - task[1]
    return gpus >= 0 and gpus * _CPUS_PER_GPU[0] <= cpus <= gpus * _CPUS_PER_GPU[-1]
