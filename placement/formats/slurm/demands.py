"""Which nodes a Slurm job may use, and what it needs of each."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from placement.formats.slurm import values
from placement.formats.slurm.records import Share, SlurmJob, SlurmNode, Snapshot

_SIMPLE_CONSTRAINT = re.compile(r"[\w.+:=-]+(?:(?:[&,][\w.+:=-]+)*|(?:\|[\w.+:=-]+)*)")
_MEASURES: list[Callable[[SlurmNode], int]] = [
    lambda node: node.cpus,
    lambda node: node.memory,
    lambda node: values.gpu_count(node.gres),
    lambda node: node.threads,
]


class Choice(NamedTuple):
    """The labels that a job's nodes must have and must lack, and the greatest of each resource among those nodes."""

    labels: list[str]
    avoided: list[str]
    models: list[str]
    largest: Share
    threads: int


class Choices:
    """Each rule that some job has about its nodes becomes a label on the nodes that satisfy it, or that it excludes."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._names = set(snapshot.nodes)
        self.members: dict[str, set[str]] = {}
        self._known: dict[tuple[str, ...], Choice] = {}
        self._partitions: dict[str, set[str]] = defaultdict(set)
        self._rankings: dict[tuple[tuple[str, ...], ...], list[list[tuple[int, str]]]] = {}
        for node in snapshot.nodes.values():
            for name in node.partitions:
                self._partitions[name].add(node.name)
        for partition in snapshot.partitions.values():
            self._partitions[partition.name].update(self.expand(partition.nodes))

    def expand(self, names: Iterable[str]) -> set[str]:
        nodes, found = self._snapshot.nodes, set[str]()
        for name in names:
            if name in self._snapshot.node_sets:
                listed, feature = self._snapshot.node_sets[name]
                found.update(listed, (node.name for node in nodes.values() if feature in node.features))
            else:
                found.update(nodes if name.upper() == "ALL" else [name])
        return found

    def of(self, job: SlurmJob) -> Choice:
        models = _models(job)
        named = ",".join(job.required) if len(job.required) >= job.node_count else ""
        key = (job.partition, job.constraint, job.reservation, ",".join(job.excluded), named, *models)
        if key not in self._known:
            rules, excluded = self._rules(job), self._names.intersection(job.excluded)
            avoided = {f"exclude:{job.id}": excluded} if excluded else {}
            self.members.update(rules | avoided)
            cpus, memory, gpus, threads = (
                next((amount for amount, name in ranking if name not in excluded), 0)
                for ranking in self._ranked(tuple(rules), tuple(models))
            )
            self._known[key] = Choice(list(rules), list(avoided), models, Share(cpus, memory, gpus), threads or 1)
        return self._known[key]

    def _ranked(self, labels: tuple[str, ...], models: tuple[str, ...]) -> list[list[tuple[int, str]]]:
        """The nodes with these labels and models, greatest first: by CPUs, by memory, by GPUs and by threads."""
        if (labels, models) not in self._rankings:
            fewest, *others = sorted([self._names, *(self.members[label] for label in labels)], key=len)
            nodes = [self._snapshot.nodes[name] for name in fewest.intersection(*others)]
            nodes = [node for node in nodes if not models or tuple(values.gpu_models(node.gres)) == models]
            self._rankings[labels, models] = [
                sorted(((measure(node), node.name) for node in nodes), reverse=True) for measure in _MEASURES
            ]
        return self._rankings[labels, models]

    def _rules(self, job: SlurmJob) -> dict[str, set[str]]:
        nodes, rules = self._snapshot.nodes, {}
        partition = job.partition.split(",")[0]
        if self._partitions:
            rules[f"partition:{partition}"] = self._partitions.get(partition, set())
        if (label := f"constraint:{job.constraint}") in self.members:
            rules[label] = self.members[label]
        elif _SIMPLE_CONSTRAINT.fullmatch(job.constraint):
            rules[label] = {node.name for node in nodes.values() if _satisfies(node, job.constraint)}
        if reservation := self._snapshot.reservations.get(job.reservation):
            rules[f"reservation:{reservation.name}"] = self.expand(reservation.nodes)
        if len(job.required) >= max(job.node_count, 1):
            rules[f"nodelist:{job.id}"] = set(job.required)
        return rules


def _satisfies(node: SlurmNode, constraint: str) -> bool:
    present = (feature in node.features for feature in re.split("[&,|]", constraint))
    return any(present) if "|" in constraint else all(present)


def _models(job: SlurmJob) -> list[str]:
    return values.gpu_models(entry for entries in job.gres.values() for entry in entries)


class Demand(NamedTuple):
    nodes: int
    share: Share


def demand_of(job: SlurmJob, choice: Choice, nodes: int = 0) -> Demand:
    """Totals are spread evenly, rounding up, over `nodes` or else the fewest nodes that can hold them."""
    gpus = {unit: values.gpu_count(entries) for unit, entries in job.gres.items()}
    tasks = max(job.tasks, 1)
    all_gpus = gpus["job"] or gpus["task"] * tasks
    all_cpus = max(job.cpus, all_gpus * job.cpus_per_gpu)
    largest = choice.largest
    nodes = nodes or max(job.node_count, 1, _parts(all_gpus, largest.gpus), _parts(all_cpus, largest.cpus))
    each_gpus = max(
        gpus["node"],
        gpus["socket"] * max(job.sockets_per_node, 1),
        gpus["task"] * _parts(tasks, nodes),
        _parts(all_gpus, nodes),
    )
    cpus = max(job.cpus_per_node, _parts(all_cpus, nodes), each_gpus * job.cpus_per_gpu, 1)
    cpus = _parts(cpus, choice.threads) * choice.threads  # Slurm hands out whole cores
    memory = job.memory_per_gpu * each_gpus or job.memory_per_node or job.memory_per_cpu * cpus
    return Demand(nodes, Share(cpus, memory, each_gpus))


def _parts(total: int, each: int) -> int:
    return -(-total // each) if each else 0


def unrepresented(job: SlurmJob) -> list[str]:
    """What the job asks for that its translation leaves out."""
    others = sorted({entry.name for entries in job.gres.values() for entry in entries} - {"gpu"})
    found = {
        "several partitions": "," in job.partition,
        "several GPU models": len(_models(job)) > 1,
        "a constraint with brackets, counts or both & and |": job.constraint
        and not _SIMPLE_CONSTRAINT.fullmatch(job.constraint),
        "some of its nodes by name": 0 < len(job.required) < job.node_count,
        "a singleton or delayed dependency": re.search(r"singleton|\+", job.dependency),
        f"the GRES {', '.join(others)}": others,
    }
    return job.oddities + [oddity for oddity, present in found.items() if present]
