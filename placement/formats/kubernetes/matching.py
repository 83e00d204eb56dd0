"""Kubernetes' selectors and tolerations."""

import re
from collections.abc import Mapping

from placement.formats.kubernetes.objects import LabelSelector, Metadata, NodeTerm, Requirement, Taint
from placement.models.errors import InputError
from placement.models.wording import show, suggest

NAME_FIELD = "metadata.name"
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


def meets(labels: Mapping[str, str], requirement: Requirement) -> bool:
    value, operator, values = labels.get(requirement.key), requirement.operator, requirement.values
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    if operator not in _OPERATORS:
        raise InputError("", f"unknown operator {show(operator)}", suggest(operator, _OPERATORS))
    if value is None or len(values) != 1 or not (_INTEGER.fullmatch(value) and _INTEGER.fullmatch(values[0])):
        return False
    return int(value) > int(values[0]) if operator == "Gt" else int(value) < int(values[0])


def selects(selector: LabelSelector | None, labels: Mapping[str, str]) -> bool:
    """An empty selector matches everything, and a missing one nothing."""
    if selector is None or not selector.match_labels.items() <= labels.items():
        return False
    return all(meets(labels, requirement) for requirement in selector.match_expressions)


class NodeIndex:
    """Judges each value of a label once, however many nodes have it."""

    def __init__(self, nodes: list[Metadata]) -> None:
        self._nodes, self._names = nodes, {node.name for node in nodes}
        self._carriers: dict[tuple[str, bool], dict[str | None, list[str]]] = {}

    def admitted(self, term: NodeTerm) -> set[str]:
        """An empty term matches no node."""
        met = [self._meeting(each, of_field=False) for each in term.match_expressions]
        met += [self._meeting(each, of_field=True) for each in term.match_fields]
        return set.intersection(*met) if met else set()

    def _meeting(self, requirement: Requirement, *, of_field: bool) -> set[str]:
        key = requirement.key
        if (key, of_field) not in self._carriers:
            carriers = self._carriers[key, of_field] = dict[str | None, list[str]]()
            for node in self._nodes:
                labels = {NAME_FIELD: node.name} if of_field else node.labels
                carriers.setdefault(labels.get(key), []).append(node.name)
        carriers = self._carriers[key, of_field]
        if requirement.operator in ("In", "NotIn"):
            named = {name for value in requirement.values for name in carriers.get(value, ())}
            return named if requirement.operator == "In" else self._names - named
        met = (names for value, names in carriers.items() if meets({} if value is None else {key: value}, requirement))
        return set().union(*met)


def tolerates(toleration: Taint, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    return toleration.operator == "Exists" or (toleration.operator in ("", "Equal") and toleration.value == taint.value)
