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


def admits(term: NodeTerm, node: Metadata) -> bool:
    """An empty term matches no node."""
    return (
        bool(term.match_expressions or term.match_fields)
        and all(meets(node.labels, requirement) for requirement in term.match_expressions)
        and all(meets({NAME_FIELD: node.name}, requirement) for requirement in term.match_fields)
    )


def tolerates(toleration: Taint, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    return toleration.operator == "Exists" or (toleration.operator in ("", "Equal") and toleration.value == taint.value)
