"""Which nodes a role may use, and which rule excludes the others."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from placement.models.resolved import Fleet, RoleNeeds, Selection
from placement.models.sharing import gpu_kinds
from placement.problem.arrays import Bits, Bools, Floats, Ints, floats, numbered
from placement.problem.nodes import Nodes

ANY_MODEL = -1


class Eligibility:
    """Numbers the distinct sets of eligible nodes. Thousands of roles usually share a handful."""

    def __init__(self, fleet: Fleet, nodes: Nodes, order: Ints) -> None:
        self._fleet = fleet
        self._nodes = nodes
        self._order = order
        self._labels: dict[str, tuple[dict[str | None, int], Ints]] = {}
        self._numbers: dict[tuple[object, ...], int] = {}
        self._sets: dict[bytes, int] = {}

    def number(self, role: RoleNeeds, model: int, nodes: range, only: bytes = b"") -> int:
        """The number of the set that `role` may use among `nodes`, when its job is held to `model`.

        `only` may narrow those further, with a byte for each node.
        """
        key = (role.node_rules, model, nodes, only)
        if key not in self._numbers:
            allowed = self.allowed(role)
            allowed[: nodes.start] = allowed[nodes.stop :] = False
            if only:
                allowed &= np.frombuffer(only, np.bool_)
            if model != ANY_MODEL:
                allowed &= self._nodes.node_model == model
            packed = np.packbits(allowed, bitorder="little").tobytes()
            self._numbers[key] = self._sets.setdefault(packed, len(self._sets))
        return self._numbers[key]

    def packed(self) -> Bits:
        """By set and node, eight nodes to a byte: pods pinned to one node each make as many sets as jobs."""
        table = np.frombuffer(bytearray().join(self._sets), np.uint8)
        return table.reshape(len(self._sets), (len(self._order) + 7) // 8)

    def allowed(self, role: RoleNeeds) -> Bools:
        allowed = np.ones(len(self._order), np.bool_)
        for _, passes in self._rules(role):
            allowed &= passes
        return allowed

    def selected(self, selector: Selection) -> Bools:
        selected = np.ones(len(self._order), np.bool_)
        for key, values in selector:
            numbers, value_of = self._label(key)
            wanted = np.zeros(len(numbers), np.bool_)
            wanted[[numbers[value] for value in values if value in numbers]] = True
            selected &= wanted[value_of]
        return selected

    def exclusions(self, role: RoleNeeds) -> list[tuple[str, int]]:
        """How many nodes each rule excludes, of those that the rules before it left."""
        left = np.ones(len(self._order), np.bool_)
        counts = []
        for rule, passes in self._rules(role):
            if excluded := int(np.count_nonzero(left & ~passes)):
                counts.append((rule, excluded))
            left &= passes
        return counts

    def _rules(self, role: RoleNeeds) -> Iterator[tuple[str, Bools]]:
        yield "a cordon", self._schedulable
        if role.window_s:
            yield "a maintenance window", self._available_s >= role.window_s
        if role.gpu_models:
            wanted = np.array([model in role.gpu_models for model in self._nodes.models])
            yield "gpu_models", wanted[self._nodes.node_model]
        if (sharing := role.sharing) and (sharing.memory or sharing.mig):
            suited = np.array([gpu.suits(sharing) for gpu in gpu_kinds(self._fleet)[0]], np.bool_)
            rule = f"lacking the MIG profile {sharing.mig}" if sharing.mig else "too little or unknown GPU memory"
            yield rule, suited[self._nodes.node_kind]
        for key, values in role.selector:
            yield f"the selector on {key}", self.selected(((key, values),))
        for key, values in role.avoid:
            yield f"avoid on {key}", ~self.selected(((key, values),))
        for taint, carriers in self._tainted.items():
            if taint not in role.tolerations:
                passes = np.ones(len(self._order), np.bool_)
                passes[carriers] = False
                yield f"the taint {taint}", passes

    def _label(self, key: str) -> tuple[dict[str | None, int], Ints]:
        if key not in self._labels:
            values, value_of = numbered([entry.labels.get(key) for entry in self._fleet.entries])
            self._labels[key] = {value: number for number, value in enumerate(values)}, value_of[self._order]
        return self._labels[key]

    @cached_property
    def _schedulable(self) -> Bools:
        return np.array([entry.schedulable for entry in self._fleet.entries], np.bool_)[self._order]

    @cached_property
    def _available_s(self) -> Floats:
        stated = [entry.available_s for entry in self._fleet.entries]
        return floats([math.inf if seconds is None else seconds for seconds in stated])[self._order]

    @cached_property
    def _tainted(self) -> dict[str, Ints]:
        carriers: dict[str, list[int]] = {}
        for index, entry in enumerate(self._fleet.entries):
            for taint in entry.taints:
                carriers.setdefault(taint, []).append(index)
        position = np.argsort(self._order) if carriers else self._order
        return {taint: position[indexes] for taint, indexes in carriers.items()}
