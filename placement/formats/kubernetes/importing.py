"""`placement import kubernetes`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TypeVar
from zlib import crc32

from msgspec.structs import replace

from placement.formats.files import File
from placement.formats.imported import Imported
from placement.formats.kubernetes import objects
from placement.formats.kubernetes.gangs import workload_of
from placement.formats.kubernetes.manifests import WORKLOADS, pods_of
from placement.formats.kubernetes.objects import Kind, Node, Other, Pod
from placement.formats.kubernetes.reading import objects_in, typed
from placement.formats.kubernetes.rules import has_preferences
from placement.formats.kubernetes.translating import Snapshot, translate
from placement.models.errors import InputError, TooLargeError

MAX_MADE_PODS = 150_000
"""Kubernetes' own limit for a cluster."""

_Object = TypeVar("_Object", Node, Pod, Other)
_WITHOUT_NAMESPACE = [objects.VOLUME, objects.PRIORITY_CLASS]
_OTHER_KINDS = [*WORKLOADS, *_WITHOUT_NAMESPACE, objects.CLAIM, objects.COSCHEDULING_GROUP, objects.VOLCANO_GROUP]
_KNOWN = {kind.unversioned: kind for kind in _OTHER_KINDS}


def read_kubernetes(files: Sequence[File], levels: Sequence[str] = ()) -> Imported:
    """Of objects with the same kind and name, the last counts."""
    listing = _Listing()
    for file in files:
        listing.read(file)
    if not listing.nodes:
        raise InputError(files[0].name, "no Node is listed", "Add a file with the output of kubectl get nodes -o json")
    made = list(islice(listing.pods_to_be(), MAX_MADE_PODS + 1))
    if len(made) > MAX_MADE_PODS:
        raise TooLargeError(made[-1].metadata.name, f"the workloads make over {MAX_MADE_PODS:,} pods", "List fewer")
    pods = [*listing.pods.values(), *made]
    # The files do not say when they were written. The newest pod gives the same waits on every run.
    times = [time for pod in pods if (time := pod.metadata.creation_timestamp)]
    now = max(times, key=lambda time: time.timestamp(), default=None)
    found = translate(Snapshot(listing.nodes.values(), pods, listing.lookup, now, list(levels)))

    waiting = [pod for pod in pods if not pod.spec.node_name and not pod.finished]
    counts = {
        "Waiting pods that are imported in spite of a scheduling gate": sum(
            bool(pod.spec.scheduling_gates) for pod in waiting
        ),
        "Waiting pods whose preferred affinity or spreading is ignored": sum(map(has_preferences, waiting)),
        "Pods of manifests that lack their RuntimeClass's overhead": sum(
            bool(pod.spec.runtime_class_name) for pod in made
        ),
        "Workloads whose exclusive-topology annotation is ignored": sum(
            any(key.endswith("exclusive-topology") for key in other.metadata.annotations)
            for other in listing.others.values()
        ),
        "PreferNoSchedule taints that are ignored": sum(
            taint.effect == "PreferNoSchedule" for node in listing.nodes.values() for taint in node.spec.taints
        ),
        **{f"Objects of kind {kind} that are not read": count for kind, count in listing.unread.items()},
    }
    notes = [
        *(f"{job} is left out: {omission.reason}" for job, omission in found.omitted.items()),
        *found.notes,
        *(f"{what}: {count}." for what, count in counts.items() if count),
    ]
    if not found.request.cluster.levels:
        notes.append("No topology label was recognised. Name yours with --level, widest first.")
    return Imported(found.request, notes)


class _Listing:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.pods: dict[str, Pod] = {}
        self.others: dict[tuple[Kind, str, str], Other] = {}
        self.unread: Counter[str] = Counter()

    def read(self, file: File) -> None:
        for position, (kind, item) in enumerate(objects_in(file), start=1):
            place = f"{file.name}: object {position} ({kind.name})"
            if kind.unversioned == ("", "Node"):
                node = _identified(typed(item, Node, place), place)
                self.nodes[node.metadata.name] = node
            elif kind.unversioned == ("", "Pod"):
                pod = _identified(typed(item, Pod, place), place)
                self.pods[pod.metadata.uid] = pod
            elif known := _KNOWN.get(kind.unversioned):
                other = _identified(typed(item, Other, place), place)
                namespace = "" if known in _WITHOUT_NAMESPACE else other.metadata.namespace
                self.others[known, namespace, other.metadata.name] = other
            else:
                self.unread[f"{kind.name} ({kind.api_version})"] += 1

    def lookup(self, kind: Kind, namespace: str, name: str) -> Other | None:
        return self.others.get((_KNOWN.get(kind.unversioned, kind), namespace, name))

    def pods_to_be(self) -> Iterator[Pod]:
        """Those of the workloads that have no pods yet, have not ended, and are not part of another."""
        sources = filter(None, map(workload_of, self.pods.values()))
        begun = {(source.kind.name, source.namespace, source.name) for source in sources}
        for (kind, namespace, name), other in self.others.items():
            true = {condition.type for condition in other.status.conditions if condition.status == "True"}
            ended = true & {"Complete", "Completed", "Succeeded", "Failed"}
            part = any(owner.kind in ("JobSet", "MPIJob") for owner in other.metadata.owner_references)
            if kind in WORKLOADS and (kind.name, namespace, name) not in begun and not ended and not part:
                yield from pods_of(kind, other)


def _identified(item: _Object, place: str) -> _Object:
    """With the name, namespace and uid that the API server would fill in."""
    stated = item.metadata
    if not (stated.name or stated.generate_name):
        raise InputError(place, "it has no name", "Add metadata.name")
    name = stated.name or f"{stated.generate_name}{crc32(place.encode(errors='replace')):08x}"
    namespace = stated.namespace or "default"
    return replace(item, metadata=replace(stated, name=name, namespace=namespace, uid=f"{namespace}/{name}"))
