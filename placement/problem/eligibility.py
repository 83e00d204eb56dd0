"""Which nodes a role may use, and which rule excludes the others."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, pairwise

import numpy as np

from placement.models.resolved import Fleet, RoleNeeds, Selection
from placement.models.sharing import gpu_kinds
from placement.problem.arrays import Bits, Bools, Floats, Ints, floats, ints, numbered, starts
from placement.problem.nodes import Nodes

ANY_MODEL = -1
_MOST_TAINTS_NAMED = 8


def _all_of(masks: list[Bools]) -> Bools:
    """A new array."""
    passes = masks[0].copy()
    for mask in masks[1:]:
        passes &= mask
    return passes


class Eligibility:
    """Numbers the distinct sets of eligible nodes. Thousands of roles usually share a handful."""

    def __init__(self, fleet: Fleet, nodes: Nodes, order: Ints) -> None:
        self._fleet = fleet
        self._nodes = nodes
        self._order = order
        self._labels: dict[str, dict[str | None, Ints]] = {}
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
        return _all_of([passes for _, passes in self._rules(role)])

    def selected(self, selector: Selection) -> Bools:
        return _all_of([np.ones(len(self._order), np.bool_), *(self._labelled(*each) for each in selector)])

    def exclusions(self, role: RoleNeeds) -> list[tuple[str, int]]:
        """How many nodes each rule excludes, of those that the rules before it left."""
        left = np.ones(len(self._order), np.bool_)
        counts = []
        for rule, passes in self._rules(role, _MOST_TAINTS_NAMED):
            if excluded := int(np.count_nonzero(left & ~passes)):
                counts.append((rule, excluded))
            left &= passes
        return counts

    def _rules(self, role: RoleNeeds, named_taints: int = 0) -> Iterator[tuple[str, Bools]]:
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
            yield f"the selector on {key}", self._labelled(key, values)
        for key, values in role.avoid:
            yield f"avoid on {key}", ~self._labelled(key, values)
        untolerated = (taint for taint in self._tainted if taint not in role.tolerations)
        for taint in islice(untolerated, named_taints):
            passes = np.ones(len(self._order), np.bool_)
            passes[self._tainted[taint]] = False
            yield f"the taint {taint}", passes
        if next(untolerated, None) is not None:
            left = self._taint_counts.copy()
            for taint in filter(self._tainted.__contains__, role.tolerations):
                left[self._tainted[taint]] -= 1
            yield "other taints", left == 0

    def _labelled(self, key: str, values: frozenset[str]) -> Bools:
        if key not in self._labels:
            distinct, value_of = numbered([entry.labels.get(key) for entry in self._fleet.entries])
            nodes, ends = np.argsort(value_of[self._order], kind="stable"), starts(np.bincount(value_of)).tolist()
            self._labels[key] = dict(zip(distinct, (nodes[first:end] for first, end in pairwise(ends)), strict=True))
        labelled, carriers = np.zeros(len(self._order), np.bool_), self._labels[key]
        for value in filter(carriers.__contains__, values):
            labelled[carriers[value]] = True
        return labelled

    @cached_property
    def _schedulable(self) -> Bools:
        return np.array([entry.schedulable for entry in self._fleet.entries], np.bool_)[self._order]

    @cached_property
    def _available_s(self) -> Floats:
        stated = [entry.available_s for entry in self._fleet.entries]
        return floats([math.inf if seconds is None else seconds for seconds in stated])[self._order]

    @cached_property
    def _taint_counts(self) -> Ints:
        return ints([len(set(entry.taints)) for entry in self._fleet.entries])[self._order]

    @cached_property
    def _tainted(self) -> dict[str, Ints]:
        carriers: dict[str, list[int]] = {}
        for index, entry in enumerate(self._fleet.entries):
            for taint in entry.taints:
                carriers.setdefault(taint, []).append(index)
        position = np.argsort(self._order) if carriers else self._order
        return {taint: position[indexes] for taint, indexes in carriers.items()}
