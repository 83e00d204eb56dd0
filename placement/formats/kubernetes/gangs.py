"""Which pods start together, how many of them there must be, and their order."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from placement.formats.kubernetes import objects
from placement.formats.kubernetes.objects import Kind, Lookup, Other, Pod

KUEUE = "kueue.x-k8s.io/"
JOB_NAME = "batch.kubernetes.io/job-name"
JOB_INDEX = "batch.kubernetes.io/job-completion-index"
JOB_SET = "jobset.sigs.k8s.io/"
KUBEFLOW = "training.kubeflow.org/"
LEADER_WORKER = "leaderworkerset.sigs.k8s.io/"

_POD = Kind("v1", "Pod")
_KUEUE_GROUP = Kind("", "PodGroup")
_INDEX_KEYS = (
    LEADER_WORKER + "worker-index",
    KUBEFLOW + "replica-index",
    JOB_INDEX,
    "volcano.sh/task-index",
    KUEUE + "pod-group-pod-index",
    "apps.kubernetes.io/pod-index",
)
_ROLE_KEYS = JOB_SET + "replicatedjob-name", KUBEFLOW + "replica-type", "volcano.sh/task-spec", KUEUE + "role-hash"
_FIRST_ROLES = "master", "chief", "leader", "launcher"
_DIGITS = re.compile(r"[0-9]{1,18}")


class Source(NamedTuple):
    """The object that makes pods a gang, and the part of it if it makes several."""

    kind: Kind
    namespace: str
    name: str
    part: str = ""

    def __str__(self) -> str:
        return "/".join(filter(None, (self.namespace, self.kind.name.lower(), self.name, self.part)))


class Gang(NamedTuple):
    source: Source
    pods: list[Pod]
    """Those that have not finished, in rank order."""
    missing: int | None = 0
    """How many pods are still to be made; None if the object that says so is not known."""
    owner: Other | None = None


def stated(pod: Pod, *keys: str) -> str:
    """The first of these labels or annotations that it has."""
    labels, annotations = pod.metadata.labels, pod.metadata.annotations
    for key in keys:
        if value := labels.get(key) or annotations.get(key):
            return value
    return ""


def number(text: str) -> int | None:
    return int(text) if _DIGITS.fullmatch(text) else None


def role_of(pod: Pod) -> str:
    if index := stated(pod, LEADER_WORKER + "worker-index"):
        return "leader" if index == "0" else "worker"
    return stated(pod, *_ROLE_KEYS).lower() or "worker"


def workload_of(pod: Pod) -> Source | None:
    namespace, labels = pod.metadata.namespace, pod.metadata.labels
    if name := labels.get(LEADER_WORKER + "name"):
        return Source(objects.LEADER_WORKER_SET, namespace, name, labels.get(LEADER_WORKER + "group-index", ""))
    if name := labels.get(JOB_SET + "jobset-name"):
        return Source(objects.JOB_SET, namespace, name)
    # An MPI launcher may be made only once its workers run.
    launches = "launcher" in (labels.get(KUBEFLOW + "job-role"), labels.get(KUBEFLOW + "replica-type"))
    if (name := labels.get(KUBEFLOW + "job-name")) and not launches:
        owners = [Kind(owner.api_version, owner.kind) for owner in pod.metadata.owner_references]
        kinds = [kind for kind in owners if kind.api_version.startswith("kubeflow.org/")]
        return Source((kinds or objects.KUBEFLOW)[0], namespace, name)
    if name := labels.get(JOB_NAME):
        return Source(objects.JOB, namespace, name)
    return None


def _source_of(pod: Pod) -> Source:
    namespace = pod.metadata.namespace
    if pod.metadata.labels or pod.metadata.annotations:
        if name := stated(pod, KUEUE + "pod-group-name"):
            return Source(_KUEUE_GROUP, namespace, name)
        if name := stated(pod, "scheduling.x-k8s.io/pod-group"):
            return Source(objects.COSCHEDULING_GROUP, namespace, name)
        if name := stated(pod, "scheduling.k8s.io/group-name"):
            return Source(objects.VOLCANO_GROUP, namespace, name)
        if workload := workload_of(pod):
            return workload
    return _alone(pod).source


def gangs_of(pods: Iterable[Pod], lookup: Lookup, waiting: set[str]) -> Iterator[Gang]:
    """Objects are looked up only for gangs that have a pod whose uid is in `waiting`."""
    members: defaultdict[Source, list[Pod]] = defaultdict(list)
    for pod in pods:
        members[_source_of(pod)].append(pod)
    for source, everyone in members.items():
        if not (live := [pod for pod in everyone if not pod.finished]):
            continue
        gang = Gang(source, sorted(live, key=_rank) if len(live) > 1 else live)
        if source.kind is _POD or not any(pod.metadata.uid in waiting for pod in live):
            yield gang
        else:
            yield from _sized(gang, [pod for pod in everyone if pod.status.phase == "Succeeded"], lookup)


def _sized(gang: Gang, succeeded: list[Pod], lookup: Lookup) -> list[Gang]:
    source, pods = gang.source, gang.pods
    owner = None if source.kind is _KUEUE_GROUP else lookup(source.kind, source.namespace, source.name)
    done = len(succeeded)
    if owner is None:
        size = number(stated(pods[0], KUEUE + "pod-group-total-count", LEADER_WORKER + "size"))
    elif owner.spec.starts_in_stages:
        return _stages(gang, owner, succeeded)
    elif _is_work_queue(owner):
        return list(map(_alone, pods))
    elif source.kind.name == "PodGroup":
        # A group outlives its pods, so those that succeeded may be an earlier run's.
        size, done = owner.spec.min_member, 0
    else:
        size, done = sum(_role_sizes(source.kind, owner).values()), max(done, owner.status.succeeded)
    return [Gang(source, pods, None if size is None else max(0, size - done - len(pods)), owner)]


def _is_work_queue(job: Other) -> bool:
    """With more completions than run at once, its pods cannot depend on each other."""
    return (job.spec.completions or 0) > job.spec.parallelism


def _stages(gang: Gang, owner: Other, succeeded: list[Pod]) -> list[Gang]:
    sizes, stages = _role_sizes(gang.source.kind, owner), []
    for role in dict.fromkeys(map(role_of, gang.pods)):
        pods = [pod for pod in gang.pods if role_of(pod) == role]
        missing = sizes.get(role, 0) - len(pods) - sum(role_of(pod) == role for pod in succeeded)
        part = f"{gang.source.part}/{role}".lstrip("/")
        stages.append(Gang(gang.source._replace(part=part), pods, max(0, missing), owner))
    return stages


def _role_sizes(kind: Kind, owner: Other) -> dict[str, int]:
    spec = owner.spec
    if kind == objects.JOB:
        return {"worker": spec.at_once}
    if kind == objects.JOB_SET:
        return {job.name: job.replicas * job.template.spec.at_once for job in spec.replicated_jobs}
    if kind == objects.LEADER_WORKER_SET:
        return {"leader": 1, "worker": spec.leader_worker_template.size - 1}
    return {role: each.replicas for role, each in spec.replica_specs.items() if role != "Launcher"}


def _alone(pod: Pod) -> Gang:
    return Gang(Source(_POD, pod.metadata.namespace, pod.metadata.name), [pod])


def _rank(pod: Pod) -> tuple[object, ...]:
    """Without an index, names decide, with `w-2` before `w-10`."""
    role, name = role_of(pod), pod.metadata.name
    index = stated(pod, stated(pod, KUEUE + "pod-group-pod-index-label"), *_INDEX_KEYS)
    numbers = [number(text) or 0 for text in (stated(pod, JOB_SET + "job-index"), index)]
    return role not in _FIRST_ROLES, role, numbers, _DIGITS.sub(lambda digits: digits[0].zfill(18), name)
