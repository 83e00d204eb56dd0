"""The nodes of a request, and the labels, levels and taints by which jobs refer to them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

import msgspec

from placement.formats.kubernetes import objects
from placement.formats.kubernetes.matching import NAME_FIELD, NodeIndex, tolerates
from placement.formats.kubernetes.needs import POD_SLOTS, Needs
from placement.formats.kubernetes.rules import Rule, one_rule
from placement.formats.topology_labels import levels_of
from placement.models.errors import InputError
from placement.models.limits import MAX_LEVELS
from placement.models.quantities import resource_name, show_amount, thousandths
from placement.models.request import Cluster, Node, Quantity, Selector
from placement.models.resolved import GPU, NODE
from placement.models.wording import show, suggest

HOSTNAME = "kubernetes.io/hostname"
# Kubernetes allows no space in a label's key, so ours cannot clash with a node's own.
_VENDOR = "GPU resource"
_MET, _UNMET = "met", "unmet"
_MODEL_LABELS = "nvidia.com/gpu.product", "cloud.google.com/gke-accelerator", "amd.com/gpu.product-name"


class Machines:
    """Collects what the jobs ask of the nodes. The cluster then carries only the labels that something reads."""

    def __init__(self, nodes: Iterable[objects.Node], levels: list[str]) -> None:
        self._nodes = {node.metadata.name: node for node in sorted(nodes, key=lambda node: node.metadata.name)}
        self._labels = [node.metadata.labels for node in self._nodes.values()]
        self._index = NodeIndex([node.metadata for node in self._nodes.values()])
        self._keys: set[str] = set().union(*self._labels)
        self.levels = [self._known(key) for key in levels if key != HOSTNAME] or levels_of(self._labels)
        self.notes: list[str] = []
        self._offers = {name: self._offer(node) for name, node in self._nodes.items()}
        self._resources = {name for offer in set(self._offers.values()) for name, _ in offer}
        self._vendors = {name for name in self._resources if resource_name(name) == GPU}
        self._taints = {taint for node in self._nodes.values() for taint in node.spec.taints if _repels(taint)}
        self._read_keys: set[str] = set()
        self._marks: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._rule_labels: dict[bytes, tuple[str, str]] = {}
        self._used: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._closed: set[str] = set()

    def __contains__(self, node: str) -> bool:
        return node in self._nodes

    def labels(self, node: str) -> dict[str, str]:
        return self._nodes[node].metadata.labels

    def occupy(self, node: str, needs: Needs) -> None:
        self._used[node].update(dict(needs))

    def close(self, node: str) -> None:
        self._closed.add(node)

    def resources(self, needs: Needs, *, waiting: bool) -> dict[str, Quantity]:
        """What no node offers is left out, since a request may name only so many resources."""
        if waiting and (lacking := [name for name, _ in needs if name not in self._resources and name != POD_SLOTS]):
            raise InputError("", f"no node offers {lacking[0]}", "Add such a node, or correct the pod's requests")
        return _written(tuple(need for need in needs if need[0] in self._resources))

    def tolerated(self, tolerations: list[objects.Taint]) -> list[str]:
        return sorted(_text(taint) for taint in self._taints if any(tolerates(each, taint) for each in tolerations))

    def selectors(self, rules: list[Rule], needs: Needs) -> tuple[Selector, Selector]:
        """A role's `selector` and `avoid`. Lists of allowed values stay as they are. Any other rule becomes a label."""
        # To the solver, every vendor's GPUs are one resource.
        vendors = [name for name, _ in needs if name in self._vendors and len(self._vendors) > 1]
        allowed: dict[str, list[str]] = {}
        avoided: Selector = {}
        for rule in [*rules, *(one_rule(_VENDOR, "In", [vendor]) for vendor in vendors)]:
            if not (listed := self._listed_values(rule)):
                key, mark = self._label_for(rule)
                if mark == _UNMET:
                    avoided[key] = mark
                else:
                    allowed[key] = [mark]
            for key, values in listed:
                allowed[key] = [value for value in allowed.get(key, values) if value in values]
        if not all(allowed.values()):
            raise InputError("", "its rules about nodes contradict each other", "Correct its selector or affinity")
        self._read_keys.update(allowed)
        return {key: values[0] if len(values) == 1 else values for key, values in allowed.items()}, avoided

    def level(self, key: str) -> str:
        """The level for a label's key. A new one goes above the first level whose domains it joins whole."""
        if key == HOSTNAME:
            return NODE
        if key not in self.levels:
            if len(self.levels) >= MAX_LEVELS:
                raise InputError("", f"{show(key)} is one level too many", suggest(key, self.levels))
            self._known(key)
            depths = range(len(self.levels))
            self.levels.insert(next((depth for depth in depths if self._joins(key, depth)), len(depths)), key)
        return key

    def cluster(self) -> Cluster:
        keys = [*self.levels, *sorted(self._read_keys & self._keys)]
        return Cluster(nodes=[self._node(node, keys) for node in self._nodes.values()], levels=self.levels)

    def _known(self, key: str) -> str:
        if key not in self._keys:
            remedy = suggest(key, sorted(self._keys), "Label the nodes, or name another key")
            raise InputError("", f"no node has the topology label {show(key)}", remedy)
        return key

    def _joins(self, key: str, depth: int) -> bool:
        above = self.levels[: depth + 1]
        pairs = {(tuple(map(labels.get, above)), labels.get(key)) for labels in self._labels if above[-1] in labels}
        return len(dict(pairs)) == len(pairs) and all(value is not None for _, value in pairs)

    def _listed_values(self, rule: Rule) -> list[tuple[str, list[str]]]:
        """Nothing unless the rule only lists the values that it allows."""
        requirements = rule[0].match_expressions + rule[0].match_fields if len(rule) == 1 else []
        if not requirements or any(requirement.operator != "In" for requirement in requirements):
            return []
        for name in (name for requirement in rule[0].match_fields for name in requirement.values):
            self._marks[name][NAME_FIELD] = name
        return [(requirement.key, requirement.values) for requirement in requirements]

    def _label_for(self, rule: Rule) -> tuple[str, str]:
        """Marks the nodes that it admits or, if there are some and they are fewer, those that it does not."""
        text = msgspec.json.encode(rule)
        if text not in self._rule_labels:
            admitted = set().union(*map(self._index.admitted, rule))
            refused = self._nodes.keys() - admitted
            marked, value = (refused, _UNMET) if 0 < len(refused) < len(admitted) else (admitted, _MET)
            key = f"node affinity {len(self._rule_labels) + 1}"
            self._rule_labels[text] = key, value
            for name in marked:
                self._marks[name][key] = value
        return self._rule_labels[text]

    def _offer(self, node: objects.Node) -> Needs:
        try:
            return _amounts(tuple((node.status.allocatable or node.status.capacity).items()))
        except InputError as error:
            self.notes.append(f"Node {node.metadata.name} offers nothing: {error}")
            return ()

    def _node(self, node: objects.Node, keys: list[str]) -> Node:
        name, own = node.metadata.name, node.metadata.labels
        labels = {key: own[key] for key in keys if key in own} | self._marks.get(name, {})
        if _VENDOR in self._read_keys:
            labels[_VENDOR] = next((each for each, _ in self._offers[name] if each in self._vendors), "none")
        down = any(each.type == "Ready" and each.status != "True" for each in node.status.conditions)
        return Node(
            name=name,
            resources=_written(self._offers[name]),
            labels=labels,
            gpu_model=next((own[key] for key in _MODEL_LABELS if key in own), None),
            used=self.resources(tuple(self._used[name].items()), waiting=False) if name in self._used else {},
            taints=[_text(taint) for taint in node.spec.taints if _repels(taint)],
            schedulable=not (node.spec.unschedulable or down or name in self._closed),
        )


@lru_cache(maxsize=8192)
def _amounts(offer: tuple[tuple[str, Quantity], ...]) -> Needs:
    amounts = tuple(sorted((name, amount) for name, quantity in offer if (amount := thousandths(quantity))))
    if sum(resource_name(name) == GPU for name, _ in amounts) > 1:
        raise InputError("", "it has GPUs of two vendors", "Leave it to the native scheduler")
    return amounts


@lru_cache(maxsize=8192)
def _written(needs: Needs) -> dict[str, Quantity]:
    amounts: Counter[str] = Counter()
    for name, amount in needs:
        amounts[resource_name(name)] += amount
    texts = {name: show_amount(amount) for name, amount in amounts.items()}
    return {name: int(text) if text.isdecimal() else text for name, text in texts.items()}


def _repels(taint: objects.Taint) -> bool:
    return taint.effect != "PreferNoSchedule"


def _text(taint: objects.Taint) -> str:
    return f"{taint.key}={taint.value}:{taint.effect}" if taint.value else f"{taint.key}:{taint.effect}"
