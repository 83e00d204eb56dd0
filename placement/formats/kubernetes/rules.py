"""A pod's hard rules about nodes: those that can be honoured, and a refusal for the rest."""

from collections.abc import Iterator

from placement.formats.kubernetes.matching import selects
from placement.formats.kubernetes.objects import CLAIM, VOLUME, Lookup, NodeTerm, Pod, PodTerm, Requirement
from placement.models.errors import UnsupportedError
from placement.models.wording import show

Rule = list[NodeTerm]
"""A node must match one of the terms."""

GATE = "placement/gate"
PINNED_NODE = "placement/node"
"""Annotates a pod whose node affinity ends in our pin."""

_ANYWHERE = {"name", "configMap", "secret", "emptyDir", "downwardAPI", "projected", "hostPath", "nfs", "image", "csi"}
_ZONE_LABELS = [
    f"{prefix}.kubernetes.io/{name}" for prefix in ("topology", "failure-domain.beta") for name in ("zone", "region")
]


def cannot_honour(rule: str) -> UnsupportedError:
    return UnsupportedError("", f"it has {rule}, which placement cannot honour", "Leave it to the native scheduler")


def require_honourable(pod: Pod) -> None:
    spec = pod.spec
    ports = [port for container in spec.containers + spec.init_containers for port in container.ports]
    if any(port.host_port or spec.host_network for port in ports):
        raise cannot_honour("a host port")
    if spec.affinity.pod_affinity.required or spec.affinity.pod_anti_affinity.required:
        raise cannot_honour("required pod affinity or anti-affinity")
    if any(spread.when_unsatisfiable == "DoNotSchedule" for spread in spec.topology_spread_constraints):
        raise cannot_honour("a hard topology spread constraint")
    if spec.resource_claims:
        raise cannot_honour("a device claim")


def has_preferences(pod: Pod) -> bool:
    affinity = pod.spec.affinity
    wishes = affinity.node_affinity.preferred or affinity.pod_affinity.preferred or affinity.pod_anti_affinity.preferred
    return bool(wishes or pod.spec.topology_spread_constraints)


def own_rules(pod: Pod, *, placed: bool) -> list[Rule]:
    """A placed pod's pin to its node is left out, or it would differ from its peers."""
    rules = [one_rule(key, "In", [value]) for key, value in pod.spec.node_selector.items()]
    required = pod.spec.affinity.node_affinity.required
    if required is None:
        return rules
    terms = required.node_selector_terms
    if placed and PINNED_NODE in pod.metadata.annotations:
        terms = [NodeTerm(term.match_expressions, term.match_fields[:-1]) for term in terms]
        if terms == [NodeTerm()]:
            return rules
    return [*rules, terms]


def one_rule(key: str, operator: str, values: list[str]) -> Rule:
    return [NodeTerm([Requirement(key, operator, values)])]


def volume_rules(pod: Pod, lookup: Lookup) -> Iterator[Rule]:
    """Where its bound volumes can be reached. Only the native scheduler can have a volume made or bound."""
    for volume in pod.spec.volumes:
        if not (kinds := volume.keys() - _ANYWHERE):
            continue
        source = volume.get("persistentVolumeClaim")
        if not isinstance(source, dict):
            raise cannot_honour(f"a volume of type {min(kinds)}")
        name = str(source.get("claimName"))
        claim = lookup(CLAIM, pod.metadata.namespace, name)
        bound = lookup(VOLUME, "", claim.spec.volume_name) if claim and claim.status.phase == "Bound" else None
        if not claim or not bound:
            raise cannot_honour(f"the claim {show(name)} without a known volume")
        if "ReadWriteOncePod" in claim.spec.access_modes or claim.metadata.deletion_timestamp:
            raise cannot_honour(f"the claim {show(name)} that is for one pod only or being deleted")
        if bound.spec.node_affinity.required:
            yield bound.spec.node_affinity.required.node_selector_terms
        for key in _ZONE_LABELS:
            if zones := bound.metadata.labels.get(key):
                yield one_rule(key.replace("failure-domain.beta", "topology"), "In", zones.split("__"))


class Repellents:
    """The anti-affinity of pods that have a node, which binds newcomers too."""

    def __init__(self) -> None:
        self._terms: dict[tuple[str, str], tuple[PodTerm, set[str]]] = {}

    def add(self, pod: Pod, node_labels: dict[str, str]) -> None:
        for term in pod.spec.affinity.pod_anti_affinity.required:
            if term.topology_key in node_labels:
                _, domains = self._terms.setdefault((pod.metadata.namespace, repr(term)), (term, set()))
                domains.add(node_labels[term.topology_key])

    def rules(self, pod: Pod) -> Iterator[Rule]:
        for (namespace, _), (term, domains) in self._terms.items():
            # Namespaces' labels are not read, so a selector for them is taken to match.
            reaches = term.namespace_selector is not None or pod.metadata.namespace in (term.namespaces or [namespace])
            if reaches and selects(term.label_selector, pod.metadata.labels):
                yield one_rule(term.topology_key, "NotIn", sorted(domains))
