"""The changes worth trying. Each is a *ladder* of steps, from the mildest to the one most likely to work."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from placement.engine.explaining.editing import Edits
from placement.engine.wording import amount
from placement.models.explanation import ChangeKind
from placement.models.limits import MAX_INTEGER
from placement.models.quantities import amounts_of, gpu_key, in_bytes
from placement.models.request import Axis, Role
from placement.models.resolved import GPU, WHOLE, Resolved
from placement.models.wording import counted

_MOST_TAINTS = 8
_CUTS = 8
"""A resource other than whole GPUs is cut in this many parts."""

Step = tuple[str, Edits]
"""What to do, in words and as edits."""


@dataclass(frozen=True)
class Ladder:
    kind: ChangeKind
    rule: str | None
    """The field that blocks the job, if this ladder starts it."""
    values: Sequence[Any]
    step: Callable[[Any], Step]


def one_step(kind: ChangeKind, rule: str | None, words: str, edits: Edits) -> Ladder:
    return Ladder(kind, rule, [None], lambda _: (words, edits))


def _in_cuts(was: int, cut: int) -> range:
    return range(was - cut, cut - 1, -cut)


class Ladders:
    """For one job. No two ladders edit the same field, so any of them can be climbed together."""

    def __init__(self, resolved: Resolved, index: int) -> None:
        self._resolved, self._request = resolved, resolved.request
        self._job, self._path = resolved.request.jobs[index], ("jobs", index)
        self._gang, self._levels = resolved.gangs[resolved.gang_of[index]], resolved.fleet.levels

    def __iter__(self) -> Iterator[Ladder]:
        """The least drastic first."""
        yield from self._topology()
        for position, role in enumerate(self._job.roles):
            yield from self._role_topology(position, role)
        yield from self._eligibility()
        yield from self._neighbours()
        if (power := self._request.cluster.power) and (power.budget_w or power.domains or power.total_w is not None):
            lifted: Edits = {("cluster", "power", name): None for name in ("budget_w", "domains", "total_w")}
            yield one_step("quota", "cluster.power", "lift the power budgets", lifted)
        yield from self.precedence()
        for position, role in enumerate(self._job.roles):
            yield from self._sizes(position, role)

    def precedence(self) -> Iterator[Ladder]:
        job, jobs = self._job, self._request.jobs
        rivals = {other.priority for other in jobs if other is not job and (other.preemptible or not other.running)}
        if above := sorted(priority + 1 for priority in rivals if job.priority <= priority < MAX_INTEGER):
            path = (*self._path, "priority")
            yield Ladder("priority", "priority", above, lambda to: (f"raise its priority to {to}", {path: to}))
        if not job.may_preempt:
            yield one_step("priority", "may_preempt", "let it preempt", {(*self._path, "may_preempt"): True})

    def _widening(self, rule: str, words: str, level: str, path: tuple[str | int, ...], whole: int = 0) -> Ladder:
        """Each wider level at `path`, then no rule. `whole` says how many steps up the path the rule begins."""

        def step(wider: str | None) -> Step:
            if wider is None:
                return f"drop {words}", {path[: len(path) - whole]: None}
            return f"widen {words} from {level} to {wider}", {path: wider}

        wider = self._levels[: self._levels.index(level)] if level in self._levels else []  # else an NVLink domain
        return Ladder("relax", rule, [*reversed(wider), None], step)

    def _topology(self) -> Iterator[Ladder]:
        job = self._job
        if job.within is not None:
            yield self._widening("within", "`within`", job.within, (*self._path, "within"))
        for position, axis in enumerate(job.training.axes if job.training else ()):
            if axis.apart is not None:
                path = (*self._path, "training", "axes", position, "apart")
                yield one_step("relax", "axes.apart", f"let neighbouring stages share a {axis.apart}", {path: None})
        if job.prefer is not None and job.waited_s < job.prefer.wait_s:
            words = f"stop waiting for one {job.prefer.within}, as it will in {job.prefer.wait_s - job.waited_s:g} s"
            yield one_step("relax", "prefer", words, {(*self._path, "prefer", "wait_s"): 0})

    def _role_topology(self, position: int, role: Role) -> Iterator[Ladder]:
        path, whose = (*self._path, "roles", position), self._whose(role)
        for depth, segment in enumerate(role.segments):
            words = f"the segments of {segment.size}{whose}"
            yield self._widening("segments", words, segment.within, (*path, "segments", depth, "within"), 1)

        def allow(level: str, most: int) -> Step:
            return f"allow {most} tasks{whose} per {level}", {(*path, "max_per", level): most}

        for level, most in role.max_per.items():
            if most < role.count:
                yield Ladder("relax", f"max_per.{level}", range(most + 1, role.count + 1), partial(allow, level))
        for level in role.max_share:
            words = f"drop `max_share` per {level}{whose}"
            yield one_step("relax", f"max_share.{level}", words, {(*path, "max_share", level): None})

    def _eligibility(self) -> Iterator[Ladder]:
        job, nodes = self._job, self._request.cluster.nodes
        roles = [((*self._path, "roles", position), role) for position, role in enumerate(job.roles)]
        edits: Edits = {(*path, "gpu_models"): None for path, role in roles if role.gpu_models}
        if edits:
            yield one_step("relax", "gpu_models", "allow any GPU model", edits)
        if not job.mix_gpu_models and len(set(self._resolved.fleet.models)) > 1:
            yield one_step("relax", "mix_gpu_models", "let it mix GPU models", {(*self._path, "mix_gpu_models"): True})
        for field, words in ("selector", "the selector"), ("avoid", "`avoid`"):
            for key in dict.fromkeys(key for role in job.roles for key in getattr(role, field)):
                edits = {(*path, field, key): None for path, role in roles if key in getattr(role, field)}
                yield one_step("relax", f"{field}.{key}", f"drop {words} on {key}", edits)
        taints = dict.fromkeys(taint for node in nodes for taint in node.taints)
        refused = [taint for taint in taints if any(taint not in role.tolerations for role in job.roles)]
        for number, taint in enumerate(refused[:_MOST_TAINTS]):
            edits = {(*path, "tolerations", len(role.tolerations) + number): taint for path, role in roles}
            yield one_step("relax", f"taints.{taint}", f"tolerate the taint {taint}", edits)
        edits = {("cluster", "nodes", at, "schedulable"): True for at, node in enumerate(nodes) if not node.schedulable}
        if edits:
            yield one_step("relax", "schedulable", "make the cordoned nodes schedulable", edits)

    def _neighbours(self) -> Iterator[Ladder]:
        job = self._job

        def narrow(level: str | None) -> Step:
            words = "drop `exclusive`" if level is None else f"narrow `exclusive` from {job.exclusive} to {level}"
            return words, {(*self._path, "exclusive"): level}

        def allow(tasks: int) -> Step:
            return f"raise `max_on` to {counted(tasks, 'task')}", {(*self._path, "max_on", "tasks"): tasks}

        if job.max_on and (caps := range(job.max_on.tasks + 1, sum(role.count for role in job.roles) + 1)):
            yield Ladder("relax", "max_on", caps, allow)
        if guaranteed := [position for position, role in enumerate(job.roles) if role.guaranteed]:
            edits: Edits = {(*self._path, "roles", position, "guaranteed"): None for position in guaranteed}
            yield one_step("relax", "guaranteed", "drop `guaranteed`", edits)
        if job.exclusive is not None:
            yield Ladder("relax", "exclusive", [*self._levels[self._levels.index(job.exclusive) + 1 :], None], narrow)
        for rule, group in (("together", job.together), ("apart", job.apart)):
            if group is not None:
                words = f"leave the `{rule}` group {group.group}"
                yield one_step("relax", rule, words, {(*self._path, rule): None})

    def _sizes(self, position: int, role: Role) -> Iterator[Ladder]:
        path, whose = (*self._path, "roles", position), self._whose(role)

        def fewer(count: int) -> Step:
            return f"ask for {counted(count, 'task')}{whose}, not {role.count}", {(*path, "count"): count}

        def smaller(name: str, was: int, thousandths: int) -> Step:
            words = f"ask for {amount(name, thousandths)} in each task{whose}, not {amount(name, was)}"
            key = gpu_key(role.resources) if name == GPU else name
            return words, {(*path, "resources", key): thousandths / WHOLE}

        def less_memory(was: int, size: int) -> Step:
            less, more = (amount("of GPU memory", WHOLE * each) for each in (size, was))
            return f"ask for {less} in each task{whose}, not {more}", {(*path, "gpu_memory"): size}

        unit = role.segments[0].size if role.segments else 1
        least = math.ceil(1 / min(role.max_share.values(), default=1))
        has_gpus = any(each.name == role.name and GPU in each.amounts for each in self._gang.roles)
        counts = range(role.count - unit, least - 1, -unit)
        if self._job.training and self._job.training.axes and has_gpus:
            yield from self._replicas(self._job.training.axes, role, counts, fewer)
        elif counts:
            yield Ladder("shrink", None, counts, fewer)
        if role.gpu_memory is not None:
            was = int(in_bytes(role.gpu_memory))
            yield Ladder("shrink", None, _in_cuts(was, was // _CUTS), partial(less_memory, was))
        for name, was in amounts_of(role.resources).items():
            if amounts := _in_cuts(was, WHOLE if name == GPU and was >= WHOLE else max(was // _CUTS, 1)):
                yield Ladder("shrink", None, amounts, partial(smaller, name, was))

    def _replicas(self, axes: list[Axis], role: Role, counts: range, fewer: Callable[[int], Step]) -> Iterator[Ladder]:
        """The axes must still multiply to the job's GPUs, so the data axis shrinks with the tasks."""

        def step(position: int, count: int) -> Step:
            (words, edits), size = fewer(count), axes[position].size * count // role.count
            path = (*self._path, "training", "axes", position, "size")
            return f"{words}, with a data axis of {size}", edits | {path: size}

        for position, axis in enumerate(axes):
            if axis.name == "data" and (whole := [count for count in counts if not axis.size * count % role.count]):
                yield Ladder("shrink", None, whole, partial(step, position))

    def _whose(self, role: Role) -> str:
        return f" of role {role.name}" if len(self._job.roles) > 1 else ""
