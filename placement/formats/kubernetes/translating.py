"""Nodes and pods as a request. The importer and the loop both come through here."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import msgspec

from placement.formats.kubernetes import objects
from placement.formats.kubernetes.gangs import Gang, gangs_of, role_of
from placement.formats.kubernetes.machines import Machines
from placement.formats.kubernetes.needs import needs_of
from placement.formats.kubernetes.objects import Lookup, Pod
from placement.formats.kubernetes.rules import (
    GATE,
    Repellents,
    cannot_honour,
    own_rules,
    require_honourable,
    volume_rules,
)
from placement.formats.kubernetes.topology import NO_TOPOLOGY, Topology, topology_of
from placement.models.answer import ProposedTask, Task
from placement.models.errors import InputError
from placement.models.request import Job, Prefer, Request, Role, RunningTask, Segment


@dataclass(frozen=True)
class Snapshot:
    nodes: Iterable[objects.Node]
    pods: Iterable[Pod]
    lookup: Lookup
    now: datetime | None
    levels: list[str]
    """Label keys; recognised from the nodes if empty."""
    promised: Mapping[str, str] = field(default_factory=dict)
    """By uid: the node that an unbound pod is on its way to."""
    wanted: Callable[[Pod], bool] | None = None
    """Which waiting pods a loop is to place. Without it all are, gated or not, and gangs are as large as they look."""


class Omission(NamedTuple):
    """Waiting pods that are not in the request."""

    pods: list[Pod]
    reason: str
    passing: bool
    """Whether it is only too early for them."""


@dataclass
class Translation:
    request: Request
    pods: dict[str, dict[str, list[Pod]]]
    """By job, role and rank."""
    omitted: dict[str, Omission]
    notes: list[str]

    def pods_of(self, job: str) -> list[Pod]:
        return [pod for ranks in self.pods[job].values() for pod in ranks]

    def seats(self, job: str, tasks: Iterable[Task | ProposedTask]) -> list[tuple[Pod, str]]:
        """Each pod of the job with its node, in the order of `pods_of`."""
        node_of = {(task.role, task.rank): task.node for task in tasks}
        return [(pod, node_of[role, rank]) for role, pods in self.pods[job].items() for rank, pod in enumerate(pods)]


def translate(snapshot: Snapshot) -> Translation:
    return _Translator(snapshot).translation()


class _Translator:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._machines = Machines(snapshot.nodes, snapshot.levels)
        self._repellents = Repellents()
        self._notes: dict[str, None] = {}
        self._node_of: dict[str, str] = {}
        self._waiting: set[str] = set()
        self._roles: dict[bytes, Role] = {}
        self._pods: dict[str, dict[str, list[Pod]]] = {}
        self._omitted: dict[str, Omission] = {}

    def translation(self) -> Translation:
        members = [pod for pod in self._snapshot.pods if self._admit(pod)]
        gangs = gangs_of(members, self._snapshot.lookup, self._waiting)
        jobs = [job for gang in gangs if (job := self._job_or_load(gang))]
        jobs.sort(key=lambda job: -job.waited_s)
        request = Request(cluster=self._machines.cluster(), jobs=jobs)
        return Translation(request, self._pods, self._omitted, [*self._machines.notes, *self._notes])

    def _admit(self, pod: Pod) -> bool:
        """Notes where the pod is, and says whether it belongs to a job."""
        if pod.finished:
            return True
        uid, wanted = pod.metadata.uid, self._snapshot.wanted
        node = pod.spec.node_name or self._snapshot.promised.get(uid)
        ours = wanted is None or wanted(pod)
        if node := node or ("" if ours else pod.status.nominated_node_name):
            if node not in self._machines:
                self._notes["Pods on nodes that are not listed are left out."] = None
                return False
            self._node_of[uid] = node
            self._repellents.add(pod, self._machines.labels(node))
        elif ours:
            self._waiting.add(uid)
        of_node = node and any(owner.kind in ("DaemonSet", "Node") for owner in pod.metadata.owner_references)
        if pod.metadata.deletion_timestamp or of_node:
            self._count_as_used([pod])
            return False
        return True

    def _count_as_used(self, pods: list[Pod]) -> None:
        for pod in pods:
            if node := self._node_of.get(pod.metadata.uid):
                try:
                    self._machines.occupy(node, needs_of(pod))
                except InputError as error:
                    self._machines.close(node)
                    self._notes[f"Node {node} takes nothing more, because of pod {pod.metadata.name}: {error}"] = None

    def _job_or_load(self, gang: Gang) -> Job | None:
        unplaced = [pod for pod in gang.pods if pod.metadata.uid not in self._node_of]
        waiting = [pod for pod in unplaced if pod.metadata.uid in self._waiting]
        try:
            if waiting and (reason := self._too_early(gang, unplaced)):
                self._omitted[str(gang.source)] = Omission(waiting, reason, passing=True)
            elif len(waiting) == len(unplaced):
                return self._job(gang, waits=bool(waiting))
            elif waiting:
                raise InputError("", "only some of its pods opted in", "Opt in from every pod template")
        except InputError as error:
            if waiting:
                self._omitted[str(gang.source)] = Omission(waiting, str(error), passing=False)
        self._count_as_used(gang.pods)
        return None

    def _too_early(self, gang: Gang, unplaced: list[Pod]) -> str:
        gates = {gate.name for pod in unplaced for gate in pod.spec.scheduling_gates} - {GATE}
        if gates and self._snapshot.wanted:
            return f"it waits behind the scheduling gate {min(gates)}."
        if len(unplaced) < len(gang.pods):
            return ""
        if gang.missing:
            return f"only {len(gang.pods)} of its {len(gang.pods) + gang.missing} pods exist."
        if gang.missing is None:
            if self._snapshot.wanted:
                return f"its size is unknown: found no {gang.source.kind.name} {gang.source.name} that states it."
            self._notes[f"Where no {gang.source.kind.name} states a gang's size, the pods listed are taken as all."] = (
                None
            )
        return ""

    def _job(self, gang: Gang, *, waits: bool) -> Job:
        tiers = gang.owner.spec.network_topology if gang.owner else {}
        if tiers and tiers.get("mode") != "soft":
            raise cannot_honour("a hard limit on Volcano's network tiers")
        role_sizes = Counter(map(role_of, gang.pods))
        alike: dict[tuple[bytes, Topology], list[Pod]] = {}
        for pod in gang.pods:
            alike.setdefault((self._shape(pod, waits), topology_of(pod, role_sizes)), []).append(pod)
        topologies = [topology for _, topology in alike]
        within = self._within(topologies)
        roles: list[Role] = []
        pods: dict[str, list[Pod]] = {}
        for (shape, topology), ranks in alike.items():
            name = role_of(ranks[-1])
            name = f"{name}-{len(roles)}" if name in pods else name
            segments = self._segments(topology, len(ranks), within)
            roles.append(msgspec.structs.replace(self._roles[shape], name=name, count=len(ranks), segments=segments))
            pods[name] = ranks
        preferred = next((self._machines.level(each.preferred) for each in topologies if each.preferred), None)
        self._pods[str(gang.source)] = pods
        return Job(
            name=str(gang.source),
            roles=roles,
            priority=max(map(self._priority, gang.pods)),
            within=within,
            prefer=Prefer(within=preferred) if preferred else None,
            running=[
                RunningTask(role=role, rank=rank, node=node)
                for role, ranks in pods.items()
                for rank, pod in enumerate(ranks)
                if (node := self._node_of.get(pod.metadata.uid))
            ],
            waited_s=self._waited_s(gang.pods) if waits else 0.0,
            permanent=all(pod.spec.restart_policy == "Always" for pod in gang.pods),
            may_preempt=all(pod.spec.preemption_policy != "Never" for pod in gang.pods),
        )

    def _shape(self, pod: Pod, waits: bool) -> bytes:
        """A key into `_roles`. In a gang that waits, placed pods are read like the rest, to share their role."""
        needs, rules = needs_of(pod), own_rules(pod, placed=pod.metadata.uid in self._node_of)
        if waits:
            require_honourable(pod)
            rules += [*volume_rules(pod, self._snapshot.lookup), *self._repellents.rules(pod)]
        shape = msgspec.json.encode((needs, rules, pod.spec.tolerations, waits))
        if shape not in self._roles:
            resources = self._machines.resources(needs, waiting=waits)
            selector, avoid = self._machines.selectors(rules, needs)
            tolerations = self._machines.tolerated(pod.spec.tolerations)
            self._roles[shape] = Role(resources=resources, selector=selector, avoid=avoid, tolerations=tolerations)
        return shape

    def _within(self, topologies: list[Topology]) -> str | None:
        """A rule over several roles can be stated only for the whole job, which is stricter if there are others."""
        roles_in = Counter((each.pod_set, each.required) for each in topologies)
        keys = [key for (_, key), roles in roles_in.items() if key and (roles > 1 or len(topologies) == 1)]
        if keys and len(roles_in) > 1:
            self._notes["A required topology that spans several roles is applied to the whole job."] = None
        levels = [self._machines.level(key) for key in keys]
        return max(levels, key=[*self._machines.levels, *levels].index, default=None)

    def _segments(self, topology: Topology, count: int, within: str | None) -> list[Segment]:
        if topology == NO_TOPOLOGY:
            return []
        runs = [(count, topology.required)] if topology.required else []
        for size, key in topology.slices:
            if size < 1 or (runs[-1][0] if runs else count) % size:
                raise InputError("", f"slices of {size} do not divide its {count} pods", "Choose a divisor")
            runs.append((size, key))
        segments = [Segment(size=size, within=self._machines.level(key)) for size, key in runs]
        return [segment for segment in segments if segment.within != within]

    def _priority(self, pod: Pod) -> int:
        if pod.spec.priority is not None or not (name := pod.spec.priority_class_name):
            return pod.spec.priority or 0
        if found := self._snapshot.lookup(objects.PRIORITY_CLASS, "", name):
            return found.value
        self._notes[f"The PriorityClass {name} is not listed, and counts as 0."] = None
        return 0

    def _waited_s(self, pods: list[Pod]) -> float:
        now = self._snapshot.now
        made = [pod.metadata.creation_timestamp for pod in pods if pod.metadata.uid in self._waiting]
        return max([0.0, *(now.timestamp() - time.timestamp() for time in made if now and time)])
