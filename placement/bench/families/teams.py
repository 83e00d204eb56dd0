"""The family in which teams share a cluster through queues."""

from placement.bench.families.dice import Dice
from placement.bench.families.fabric import Fabric
from placement.bench.families.gangs import RESEARCH_SIZES, draw_workers
from placement.bench.families.history import simulate
from placement.bench.families.scenarios import draw_queue
from placement.models.request import Job, Queue, Request, Role

_DEPARTMENTS = 4
_TEAMS = 20
_LONGEST_WAIT_S = 2000
"""One job in ten is then starving."""


def teams(nodes: int, jobs: int | None, dice: Dice) -> Request:
    """A cluster at 70% load. Quotas cover 80% of it, and half of the teams may borrow only half as much again."""
    fabric = Fabric(nodes)
    queues = [Queue(name=f"department{number}") for number in range(_DEPARTMENTS)]
    quota = fabric.gpus * 8 // (10 * _TEAMS)
    for number in range(_TEAMS):
        parent, limit = queues[number % _DEPARTMENTS].name, quota * 3 // 2
        queues.append(
            Queue(
                name=f"team{number}",
                parent=parent,
                quota={"gpu": quota},
                limit={"gpu": limit} if dice.chance(0.5) else {},
                weight=dice.pick((1, 1, 2)),
            )
        )

    def describe(workers: Role, waited_s: int = 0) -> Job:
        queue, priority = dice.pick(queues[_DEPARTMENTS:]).name, dice.pick((0, 0, 1, 2))
        return Job(name="", roles=[workers], queue=queue, priority=priority, waited_s=waited_s)

    def draw() -> Job:
        return describe(draw_workers(dice, fabric, RESEARCH_SIZES), dice.below(_LONGEST_WAIT_S))

    running, _ = simulate(fabric, dice, RESEARCH_SIZES, peak=0.9, load=0.7, describe=describe)
    cluster = fabric.cluster(fabric.network(800, leaf_ratio=4, spine_ratio=2))
    return Request(cluster=cluster, jobs=running + draw_queue(draw, jobs, gpus=0.6 * fabric.gpus), queues=queues)
