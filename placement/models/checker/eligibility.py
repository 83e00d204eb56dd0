"""Which nodes a role may use: cordons, maintenance windows, taints, selectors and GPU models."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import cached_property
from itertools import count

import numpy as np

from placement.models.answer import Violation
from placement.models.checker.arrays import Array, floats, integers, pairs, where
from placement.models.checker.layout import Layout
from placement.models.grouping import first_positions, number_equals
from placement.models.resolved import RoleNeeds, Selection
from placement.models.sharing import gpu_kinds
from placement.models.wording import show


class _Column:
    """One attribute of every host, with equal values numbered alike."""

    def __init__(self, values: Iterable[Hashable]) -> None:
        self._numbers: defaultdict[Hashable, int] = defaultdict(count().__next__)
        self._of_host = integers(map(self._numbers.__getitem__, values))

    def outside(self, allowed: Collection[Hashable], hosts: Array) -> Array:
        refused = np.ones(len(self._numbers), bool)
        refused[[self._numbers[value] for value in allowed if value in self._numbers]] = False
        mask: Array = refused[self._of_host[hosts]]
        return mask


class Eligibility:
    """Each attribute of the hosts is read when a role first asks about it."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._entries = [layout.resolved.fleet.entries[node] for node in layout.hosts]
        self._cordoned = np.array([not entry.schedulable for entry in self._entries], bool)
        self._taint_sets: dict[str, set[tuple[str, ...]]] = {}
        """By their first taint."""
        for taints in {tuple(entry.taints) for entry in self._entries if entry.taints}:
            self._taint_sets.setdefault(taints[0], set()).add(taints)
        self._labels: dict[str, _Column] = {}

    @cached_property
    def _available_s(self) -> Array:
        return floats(math.inf if entry.available_s is None else entry.available_s for entry in self._entries)

    @cached_property
    def _taints(self) -> _Column:
        return _Column(tuple(entry.taints) for entry in self._entries)

    @cached_property
    def _models(self) -> _Column:
        return _Column(map(self._layout.resolved.fleet.models.__getitem__, self._layout.hosts))

    @cached_property
    def _kinds(self) -> Array:
        return integers(map(gpu_kinds(self._layout.resolved.fleet)[1].__getitem__, self._layout.hosts))

    def refusals(self, role: RoleNeeds, hosts: Array) -> Iterator[tuple[str, str, Array]]:
        """For each rule: its name, what breaking it means, and which of `hosts` it keeps the role off."""
        yield "schedulable", "is on a node that is not schedulable", self._cordoned[hosts]
        if role.window_s:
            yield "available_s", "is not known to end while the node is there", self._available_s[hosts] < role.window_s
        if self._taint_sets:
            begun = (taints for first in role.tolerations for taints in self._taint_sets.get(first, ()))
            tolerated = [(), *filter(role.tolerations.issuperset, begun)]
            yield "taints", "does not tolerate the node's taints", self._taints.outside(tolerated, hosts)
        if role.gpu_models:
            yield "gpu_models", "does not allow the node's GPU model", self._models.outside(role.gpu_models, hosts)
        if (sharing := role.sharing) and (sharing.memory or sharing.mig):
            lacking = np.array([not gpu.suits(sharing) for gpu in gpu_kinds(self._layout.resolved.fleet)[0]], bool)
            rule, lack = ("mig", f"the MIG profile {sharing.mig}") if sharing.mig else ("gpu_memory", "the memory")
            yield rule, f"is on GPUs that are not known to have {lack}", lacking[self._kinds[hosts]]
        for key, values in role.selector:
            yield "selector", f"selects another {show(key)}", self._label(key).outside(values, hosts)
        for key, values in role.avoid:
            yield "avoid", f"avoids this {show(key)}", ~self._label(key).outside(values, hosts)

    def unselected(self, selector: Selection, hosts: Array) -> Array:
        """Which of `hosts` a selector does not match."""
        mask: Array = np.logical_or.reduce([self._label(key).outside(values, hosts) for key, values in selector])
        return mask

    def _label(self, key: str) -> _Column:
        if key not in self._labels:
            self._labels[key] = _Column([entry.labels.get(key) for entry in self._entries])
        return self._labels[key]


def demands(role: RoleNeeds) -> Hashable:
    """Equal for roles that may use the same nodes."""
    return role.gpu_models, role.selector, role.avoid, role.tolerations, role.window_s, role.sharing


def ineligible_tasks(layout: Layout, eligibility: Eligibility) -> Iterator[Violation]:
    """New tasks on nodes that their role may not use, and jobs that mix GPU models unasked."""
    class_of_role = number_equals(map(demands, layout.roles))
    class_of_task = integers(class_of_role)[layout.role_of_task[: layout.new_tasks]]
    order = class_of_task.argsort(kind="stable")
    ends = np.bincount(class_of_task).cumsum().tolist()
    for role, start, end in zip(first_positions(class_of_role), [0, *ends], ends, strict=False):
        tasks = order[start:end]
        for rule, problem, refused in eligibility.refusals(layout.roles[role], layout.host_of_task[tasks]):
            for task in tasks[refused & ~layout.is_held[tasks]].tolist():
                yield layout.task_violation(rule, task, problem)
    yield from _mixed_models(layout)
    yield from _past_caps(layout, eligibility)


def _past_caps(layout: Layout, eligibility: Eligibility) -> Iterator[Violation]:
    """A job whose held tasks are too many already may only add none."""
    if not any(gang.neighbours.max_on for gang in layout.gangs):
        return
    ends = np.bincount(layout.job_of_task).cumsum().tolist()
    for job, first, end in zip(range(layout.new_jobs), [0, *ends], ends, strict=False):
        if cap := layout.gangs[layout.gang_of_job[job]].neighbours.max_on:
            inside = ~eligibility.unselected(cap[0], layout.host_of_task[first:end])
            if inside.sum() > cap[1] and (inside & ~layout.is_held[first:end]).any():
                yield layout.violation("max_on", job, f"{inside.sum()} tasks are on nodes that may hold {cap[1]}")


def _mixed_models(layout: Layout) -> Iterator[Violation]:
    if not layout.model_of_host.any():
        return
    on_gpus = layout.gpu_of_task[: layout.new_tasks].nonzero()[0]
    jobs, _, pair = pairs(layout.job_of_task[on_gpus], layout.model_of_host[layout.host_of_task[on_gpus]])
    models, held = np.bincount(jobs), layout.is_held[on_gpus]
    # Held tasks may mix models already. The others then take one of those: one for a repair, and one to grow.
    kept, taken = (np.bincount(jobs, np.bincount(pair, tasks) > 0) for tasks in (held, ~held))
    elastic = np.array([bool(gang.counts) for gang in layout.gangs])[layout.gang_of_job[: len(taken)]]
    for job in where((taken > 1 + elastic) | (models > np.maximum(kept, 1))):
        if not layout.gangs[layout.gang_of_job[job]].mix_gpu_models:
            yield layout.violation("mix_gpu_models", job, f"its tasks use {models[job]} GPU models")
