"""A snapshot of Slurm as a request. A job's name is its id, and each of its nodes is one task."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import msgspec

from placement.formats.slurm import values
from placement.formats.slurm.demands import Choices, demand_of
from placement.formats.slurm.readiness import opted_in
from placement.formats.slurm.records import Share, SlurmJob, SlurmNode, Snapshot
from placement.formats.slurm.topology import topology_of
from placement.models.errors import InputError
from placement.models.request import Cluster, Job, Node, Prefer, Quantity, Role, RunningTask, Segment
from placement.models.wording import show, suggest

Priorities = Mapping[str, int]
"""By `qos:NAME` or `partition:NAME`."""

_CLOSED_STATES = frozenset(
    {"DOWN", "DRAIN", "DRAINED", "DRAINING", "FAIL", "FAILING", "FUTURE", "ERROR", "UNKNOWN", "INVALID", "INVALID_REG"}
    | {"POWERING_DOWN", "POWER_DOWN", "REBOOT_REQUESTED", "REBOOT_ISSUED"}
)
_SILENT_STATES = frozenset({"NOT_RESPONDING", "NO_RESPOND"})
_ASLEEP_STATES = frozenset({"POWERING_UP", "POWERED_DOWN"})
_RESERVED_STATES = frozenset({"RESERVED", "MAINT", "MAINTENANCE"})
_YES = "yes"


def parse_priorities(settings: Iterable[str]) -> Priorities:
    priorities = {}
    for setting in settings:
        if not (found := re.fullmatch(r"((?:qos|partition):[^=]+)=(-?\d{1,9})", setting)):
            remedy = "Write it like qos:high=100 or partition:debug=10"
            raise InputError("--priority", f"{show(setting)} is not a priority", remedy, setting)
        priorities[found[1]] = int(found[2])
    return priorities


def _takes_jobs(node: SlurmNode) -> bool:
    """Slurm does not expect an answer from a node that is off or booting, and gives it jobs all the same."""
    lost = node.states & _SILENT_STATES and not node.states & _ASLEEP_STATES
    return not (lost or node.states & _CLOSED_STATES)


class Translation:
    """Translate the jobs first: the cluster carries the labels that they select by."""

    def __init__(self, snapshot: Snapshot, priorities: Priorities) -> None:
        self._snapshot = snapshot
        self._priorities = priorities
        self._topology = topology_of(snapshot)
        self._choices = Choices(snapshot)
        self._explained: dict[str, list[Share]] = defaultdict(list)

    def priority(self, job: SlurmJob) -> int:
        """Slurm's own number would not do: it differs for every job, and is 0 for a held one."""
        name = job.partition.split(",")[0]
        partition = self._snapshot.partitions.get(name)
        tier = self._priorities.get(f"partition:{name}", partition.tier if partition else 0)
        return tier + self._priorities.get(f"qos:{job.qos}", 0)

    def waiting(self, job: SlurmJob) -> Job:
        """Raises `InputError` if its comment cannot be obeyed."""
        demand = demand_of(job, self._choices.of(job))
        segments = []
        if job.segment and demand.nodes % job.segment == 0 and (level := self._topology.enclosing(job.segment)):
            segments = [Segment(size=job.segment, within=level)]
        role = msgspec.structs.replace(self._role(job, "worker", demand.nodes, demand.share), segments=segments)
        within = [self._asked_level(job), self._topology.fabric if segments else self._topology.enclosing(demand.nodes)]
        one_switch = job.one_switch_wait_s is not None and "leaf" in self._topology.levels
        return msgspec.structs.replace(
            self._job(job, [role]),
            within=max(filter(None, within), key=self._topology.levels.index, default=None),
            prefer=Prefer(within="leaf", wait_s=job.one_switch_wait_s or 0) if one_switch else None,
            exclusive="node" if self._takes_whole_nodes(job) else None,
            waited_s=max(0.0, self._snapshot.now - max(job.submitted, job.start)),
        )

    def running(self, job: SlurmJob) -> Job:
        """A job that Slurm has given nodes, whose load is therefore part of what the nodes report."""
        shares = self._shares(job, job.nodes)
        for name, share in shares.items():
            self._explained[name].append(share)
        running = self._placed(job, shares, max(0.0, self._snapshot.now - job.start))
        return msgspec.structs.replace(running, permanent=running.permanent and "COMPLETING" not in job.states)

    def promised(self, job: SlurmJob, nodes: list[str]) -> Job:
        """A pending job, as if it had just started on these nodes."""
        return self._placed(job, self._shares(job, nodes), 0.0)

    def cluster(self) -> Cluster:
        snapshot = self._snapshot
        labels: dict[str, dict[str, str]] = defaultdict(dict)
        for label, members in self._choices.members.items():
            for name in members:
                labels[name][label] = _YES
        taints: dict[str, list[str]] = defaultdict(list)
        windows: dict[str, float] = {}
        for reservation in snapshot.reservations.values():
            starts_in = reservation.start - snapshot.now
            for name in self._choices.expand(reservation.nodes) if reservation.end > snapshot.now else ():
                if starts_in > 0:
                    windows[name] = min(starts_in, windows.get(name, starts_in))
                else:
                    taints[name].append(f"reservation:{reservation.name}")
        nodes = [
            Node(
                name=name,
                resources=self._resources(Share(node.cpus, node.memory, values.gpu_count(node.gres))),
                labels=self._topology.labels.get(name, {}) | labels[name],
                gpu_model=self._gpu_model(node),
                used=self._resources(self._unexplained(node)),
                taints=taints[name] or (["reservation"] if node.states & _RESERVED_STATES else []),
                schedulable=_takes_jobs(node) and name not in snapshot.down_nodes,
                available_s=windows.get(name),
            )
            for name, node in sorted(snapshot.nodes.items())
        ]
        return Cluster(nodes=nodes, levels=self._topology.levels)

    def _job(self, job: SlurmJob, roles: list[Role]) -> Job:
        partition = self._snapshot.partitions.get(job.partition)
        limit = job.time_limit_s or (partition.max_time_s if partition else None) or None
        return Job(name=str(job.id), roles=roles, priority=self.priority(job), duration_s=limit, permanent=not limit)

    def _role(self, job: SlurmJob, name: str, count: int, share: Share) -> Role:
        choice = self._choices.of(job)
        return Role(
            name=name,
            count=count,
            resources=self._resources(share),
            max_per={"node": 1} if count > 1 else {},
            gpu_models=choice.models,
            selector=dict.fromkeys(choice.labels, _YES),
            avoid=dict.fromkeys(choice.avoided, _YES),
            tolerations=[f"reservation:{job.reservation}"] if job.reservation else [],
        )

    def _shares(self, job: SlurmJob, nodes: list[str]) -> dict[str, Share]:
        """What it has of each node; where Slurm does not tell, what it asked for."""
        shares = {}
        for name in nodes:
            if not (node := self._snapshot.nodes.get(name)):
                continue
            share = job.shares.get(name) if job.holds_nodes else None
            if not share:
                share = demand_of(job, self._choices.of(job), max(len(nodes), job.node_count)).share
                if self._takes_whole_nodes(job):
                    share = Share(node.cpus, share.memory or node.memory, values.gpu_count(node.gres))
            named = len(share.devices) == share.gpus and max(share.devices, default=0) < values.gpu_count(node.gres)
            shares[name] = share if named else share._replace(devices=())
        return shares

    def _placed(self, job: SlurmJob, shares: dict[str, Share], running_s: float) -> Job:
        alike: dict[Share, list[str]] = defaultdict(list)
        for name, share in shares.items():
            alike[share._replace(devices=())].append(name)
        roles: list[Role] = []
        tasks = []
        for share, names in alike.items():
            role = f"worker{len(roles) + 1}" if roles else "worker"
            roles.append(self._role(job, role, len(names), share))
            tasks += [
                RunningTask(role=role, rank=rank, node=name, gpus=list(shares[name].devices))
                for rank, name in enumerate(names)
            ]
        return msgspec.structs.replace(self._job(job, roles), running=tasks, running_s=running_s)

    def _asked_level(self, job: SlurmJob) -> str | None:
        """From a comment like `placement within=leaf`."""
        level = None
        for word in job.comment.split()[1:] if opted_in(job) else ():
            key, _, level = word.partition("=")
            if key != "within":
                raise InputError("comment", f"{show(word)} is not a setting", "Write within=LEVEL", word)
            if level not in self._topology.levels:
                remedy = suggest(level, self._topology.levels) if self._topology.levels else "Configure a topology"
                raise InputError("comment", f"{show(level)} is not a level", remedy, level)
        return level

    def _takes_whole_nodes(self, job: SlurmJob) -> bool:
        """A job that states no memory, as with `--mem=0`, gets all of it."""
        partition = self._snapshot.partitions.get(job.partition)
        all_memory = self._snapshot.counts_memory and not (
            job.memory_per_node or job.memory_per_cpu or job.memory_per_gpu
        )
        return job.exclusive or all_memory or self._snapshot.whole_nodes or bool(partition and partition.exclusive)

    def _resources(self, share: Share) -> dict[str, Quantity]:
        amounts: dict[str, Quantity] = {"gpu": share.gpus, "cpu": share.cpus}
        resources = {name: amount for name, amount in amounts.items() if amount}
        if share.memory > 0 and self._snapshot.counts_memory:
            resources["memory"] = f"{share.memory}Mi"
        return resources

    def _unexplained(self, node: SlurmNode) -> Share:
        shares, reported = self._explained[node.name], node.allocated
        return Share(
            max(0, reported.cpus - sum(share.cpus for share in shares)),
            max(0, reported.memory - sum(share.memory for share in shares)),
            max(0, reported.gpus - sum(share.gpus for share in shares)),
        )

    def _gpu_model(self, node: SlurmNode) -> str | None:
        if others := {entry.name for entry in node.gres} - {"gpu"}:
            self._snapshot.notes.add("GRES other than GPUs are left out", *sorted(others))
        models = values.gpu_models(node.gres)
        if len(models) > 1:
            self._snapshot.notes.add("Nodes with several GPU models take only jobs that name none", node.name)
        return models[0] if len(models) == 1 else None
