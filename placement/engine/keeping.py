"""Which extra workers can stay, once it is settled where the other tasks run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from placement.models.answer import Task
from placement.models.applying import applied, lean, not_among, running_tasks
from placement.models.lending import lenders
from placement.models.resolved import GPU, MODEL_PREFIX, WHOLE, Amounts, Resolved
from placement.models.usage import limited_usage

TasksOf = dict[int, list[Task]]
"""By job that changes: all that it has afterwards, which for one that is evicted is nothing."""


def with_extras_kept(resolved: Resolved, changes: TasksOf, preferred: Mapping[int, int]) -> TasksOf:
    """`changes`, which take no account of extra workers, and the jobs that must shrink for them.

    Where not all fit, jobs first get back the `preferred` counts of tasks, and then the heavier go first.
    """
    lending = lenders(resolved)
    present = {index: running_tasks(resolved, index) for index in lending - changes.keys()}
    arrivals = {index: not_among(tasks, running_tasks(resolved, index)) for index, tasks in changes.items()}
    after = applied(lean(resolved, lending), changes)
    room, kept = _Room(after, arrivals), {index: len(after.load.nodes[index]) for index in present}
    order = sorted(present, key=lambda index: (-resolved.request.jobs[index].weight, index))
    for wanted in (preferred, {}):
        for index in order:
            tasks, gang = present[index], resolved.gangs[resolved.gang_of[index]]
            others = len(tasks) - gang.roles[-1].count
            for end in (others + count for count in gang.counts if others + count > kept[index]):
                if end > wanted.get(index, len(tasks)) or not room.take(index, tasks[kept[index] : end]):
                    break
                kept[index] = end
    shrunk = {index: tasks[: kept[index]] for index, tasks in present.items() if kept[index] < len(tasks)}
    renamed = room.renumbering()
    return shrunk | {
        index: [replace(task, gpus=[renamed.get((task.node, each), each) for each in task.gpus]) for task in tasks]
        if renamed
        else tasks
        for index, tasks in changes.items()
    }


class _Room:
    """What the changes leave. A new task gives way to another device, so free ones are only counted."""

    def __init__(self, after: Resolved, arrivals: TasksOf) -> None:
        self._after, self._fleet = after, after.fleet
        self._taken = dict(after.load.taken)
        self._kept: dict[int, set[int]] = defaultdict(set)
        """By node: the devices of the extra workers that stay."""
        self._charged = limited_usage(after, after.load.hosts.items() if after.queues.shares else ())
        self._entered: set[tuple[object, int, int]] = set()
        """The domains with a new task: None or the rule of its job, the level and the domain."""
        for index, tasks in arrivals.items():
            rules = after.gangs[after.gang_of[index]].neighbours
            for node in {self._fleet.index[task.node] for task in tasks}:
                for level, domains in enumerate(self._fleet.domains):
                    self._entered.add((None, level, domains[node]))
                    if rules.exclusive == level:
                        self._entered.add(("exclusive", level, domains[node]))
                    if rules.apart and rules.apart[1] == level:
                        self._entered.add((rules.apart, level, domains[node]))

    def take(self, index: int, tasks: list[Task]) -> bool:
        """All of these extra workers, or none."""
        after, fleet = self._after, self._fleet
        amounts = after.gangs[after.gang_of[index]].roles[-1].amounts
        taken: dict[int, Amounts] = {}
        kept: dict[int, set[int]] = {}
        for task in tasks:
            node = fleet.index[task.node]
            held = taken.setdefault(node, dict(self._taken.get(node, ())))
            held.update({name: held.get(name, 0) + amount for name, amount in amounts.items()})
            kept[node] = kept.get(node, self._kept[node]).union(task.gpus)
            if (
                any(held[name] > fleet.capacity[node].get(name, 0) for name in amounts)
                or len(kept[node]) > self._shares(node).count(0)
                or self._is_barred(index, node)
            ):
                return False
        if not self._charge(index, amounts, [fleet.models[fleet.index[task.node]] for task in tasks]):
            return False
        self._taken |= taken
        self._kept |= kept
        return True

    def renumbering(self) -> dict[tuple[str, int], int]:
        """By node and device that both a new task and an extra worker have: where the new task goes."""
        renamed: dict[tuple[str, int], int] = {}
        for node, kept in self._kept.items():
            shares = self._shares(node)
            free = (device for device, share in enumerate(shares) if not share and device not in kept)
            renamed |= {(self._fleet.names[node], device): next(free) for device in sorted(kept) if shares[device]}
        return renamed

    def _shares(self, node: int) -> list[int]:
        return self._after.load.devices.get(node) or [0] * (self._fleet.capacity[node].get(GPU, 0) // WHOLE)

    def _is_barred(self, index: int, node: int) -> bool:
        rules = self._after.gangs[self._after.gang_of[index]].neighbours
        foes: Iterable[tuple[object, int | None]] = [
            (None, rules.exclusive),
            (rules.apart, rules.apart[1] if rules.apart else None),
            *(("exclusive", level) for level in range(len(self._fleet.levels))),
        ]
        domains = self._fleet.domains
        return any((foe, level, domains[level][node]) in self._entered for foe, level in foes if level is not None)

    def _charge(self, index: int, amounts: Amounts, models: list[str]) -> bool:
        """Counts one task on each of `models` against the job's limits, unless that would break one."""
        queues, charged = self._after.queues, {}
        for queue in queues.limiting(index):
            for key, limit in queues.shares[queue].limit.items():
                added = amounts.get(key, 0) * len(models)
                if key.startswith(MODEL_PREFIX):
                    added = amounts.get(GPU, 0) * models.count(key.removeprefix(MODEL_PREFIX))
                charged[queue, key] = added
                if added and self._charged[queue, key] + added > limit:
                    return False
        self._charged.update(charged)
        return True
