"""How a pod opts in, and what we write on it."""

from placement.formats.kubernetes.objects import Pod
from placement.formats.kubernetes.rules import GATE, PINNED_NODE

SCHEDULER = "placement"
PINNED_AT = "placement/pinned-at"
PLAN = "placement/plan"
"""On the first pod of a gang: the node of every rank."""


def is_gated(pod: Pod) -> bool:
    return any(gate.name == GATE for gate in pod.spec.scheduling_gates)


def other_gates(pod: Pod) -> list[str]:
    return [gate.name for gate in pod.spec.scheduling_gates if gate.name != GATE]


def needs_binding(pod: Pod) -> bool:
    """No other scheduler will ever take such a pod, and its `schedulerName` cannot be changed."""
    return pod.spec.scheduler_name == SCHEDULER


def is_unbound(pod: Pod) -> bool:
    return not (pod.spec.node_name or pod.metadata.deletion_timestamp or pod.finished)


def awaits_us(pod: Pod) -> bool:
    return is_unbound(pod) and (needs_binding(pod) or is_gated(pod))


def pinned_node(pod: Pod) -> str:
    """Where we sent a pod that the native scheduler has not bound yet."""
    return pod.metadata.annotations.get(PINNED_NODE, "") if is_unbound(pod) and not awaits_us(pod) else ""


def placed_by_us(pod: Pod) -> bool:
    return needs_binding(pod) or PINNED_NODE in pod.metadata.annotations
