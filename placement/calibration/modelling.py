"""Step times by the checker's formula, for a job that has its links to itself."""

from collections.abc import Collection
from typing import NamedTuple

from placement.models.answer import Proposal
from placement.models.checker import check
from placement.models.request import Cluster, Job, MeasuredStep, Network, Node, Request, Role, RunningTask, Training
from placement.models.resolved import GPU
from placement.models.resolving import resolve


class Place(NamedTuple):
    """A placement, as far as the formula tells them apart."""

    model: str
    gpus: tuple[int, ...]
    """By node, most first."""


def place_of(run: MeasuredStep) -> Place:
    return Place((run.gpu_model or "").casefold(), tuple(sorted(run.gpus_per_node, reverse=True)))


class Testbed(NamedTuple):
    """What all runs had in common."""

    network: Network
    gpus_per_task: int

    def step_s(self, training: Training, places: Collection[Place]) -> dict[Place, float]:
        """Each placement becomes a running job on nodes of its own."""
        nodes: list[Node] = []
        jobs = []
        for number, place in enumerate(places):
            hosts = []
            for gpus in place.gpus:
                nodes.append(Node(name=str(len(nodes)), resources={GPU: gpus}, gpu_model=place.model))
                hosts += [nodes[-1].name] * (gpus // self.gpus_per_task)
            role = Role(count=len(hosts), resources={GPU: self.gpus_per_task})
            running = [RunningTask(rank=rank, node=host) for rank, host in enumerate(hosts)]
            jobs.append(Job(name=str(number), roles=[role], running=running, training=training))
        resolved = resolve(Request(cluster=Cluster(nodes=nodes, network=self.network), jobs=jobs))
        step_s = check(resolved, Proposal(allocations=[])).step_s
        return {place: step_s[str(number)] for number, place in enumerate(places)}
