"""Power: the setting that each job runs in afterwards, and the budgets."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from placement.models.answer import Allocation, Answer, Proposal, ProposedAllocation, Retuning, Violation
from placement.models.checker.arrays import Array, integers
from placement.models.checker.layout import Layout
from placement.models.drawing import drawn_in_domains, drawn_on_nodes, model_at, show_domain
from placement.models.draws import MICROWATTS, Mode, matching, on_model, show_watts
from placement.models.resolved import GPU, Gang
from placement.models.wording import show


def _hosts_after(layout: Layout) -> dict[int, list[int]]:
    ends = np.bincount(layout.job_of_task, minlength=len(layout.jobs)).cumsum()[: layout.new_jobs].tolist()
    nodes = layout.node_of_task.tolist()
    return layout.resolved.load.hosts | {
        job: nodes[begin:end] for job, begin, end in zip(layout.jobs, [0, *ends], ends, strict=False)
    }


class Settings:
    """What an answer states. A job whose setting is missing or wrong is reported, and taken to draw its least."""

    def __init__(self, layout: Layout, answer: Answer | Proposal) -> None:
        self._resolved, self._power = layout.resolved, layout.resolved.power
        self.modes: dict[int, Mode] = {}
        """By the index of each job with a task afterwards. Empty without `cluster.power`."""
        self._faults: list[Violation] = []
        allocations: Sequence[Allocation | ProposedAllocation] = answer.allocations
        retuned = answer.retuned or []
        if self._power is None:
            for each in (*[one for one in allocations if one.setting or one.power_limit_w], *retuned):
                self._report(each.job, "the request has no power settings")
            return
        self._hosts = _hosts_after(layout)
        self.modes = {index: self._power.present.get(index) or self._offered(index)[0] for index in self._hosts}
        jobs, load = self._resolved.request.jobs, self._resolved.load
        started = {jobs[index].name: index for index in layout.jobs[: layout.new_jobs]}
        for allocation in allocations:
            if allocation.job in started:
                self._take(started[allocation.job], allocation)
        running = {jobs[index].name: index for index in load.hosts if jobs[index].name not in started}
        for retuning in retuned:
            if retuning.job in running:
                self._take(running.pop(retuning.job), retuning)
            else:
                self._report(retuning.job, "it is retuned, but does not run or is listed twice")

    def _offered(self, index: int) -> tuple[Mode, ...]:
        assert self._power
        return on_model(self._power.menus[index], model_at(self._resolved, index, self._hosts[index]))

    def _take(self, index: int, stated: Allocation | ProposedAllocation | Retuning) -> None:
        offered = self._offered(index)
        if len(found := matching(offered, stated.setting, stated.power_limit_w)) == 1:
            self.modes[index] = found[0]
        else:
            names = [mode.name for mode in offered if mode.name]
            self._report(stated.job, f"`setting` and `power_limit_w` must name one of those open to it: {show(names)}")

    def _report(self, job: str, message: str) -> None:
        self._faults.append(Violation("setting", job, message))

    @cached_property
    def _drawn(self) -> dict[int, int]:
        return drawn_on_nodes(self._resolved, self._hosts, self.modes)

    @property
    def power_w(self) -> float | None:
        return sum(self._drawn.values()) / MICROWATTS if self._power else None

    def paced(self, step_s: dict[int, float]) -> dict[int, float]:
        """Step times at speed 1, as they are in the jobs' settings."""
        return {index: step / self.modes[index].speed for index, step in step_s.items()} if self.modes else step_s

    def violations(self) -> Iterator[Violation]:
        """Running jobs may overdraw a budget, but only by what they cannot help."""
        yield from self._faults
        if self._power is None:
            return
        fleet, least = self._resolved.fleet, drawn_on_nodes(self._resolved, self._resolved.load.hosts)
        for level, budgets in self._power.budgets.items():
            unavoidable = drawn_in_domains(fleet, level, least)
            for domain, drawn in drawn_in_domains(fleet, level, self._drawn).items():
                if drawn > max(budgets[domain], unavoidable[domain]):
                    where, budget = show_domain(fleet, level, domain), show_watts(budgets[domain])
                    yield Violation(
                        "power", None, f"{where} would draw {show_watts(drawn)}, over its budget of {budget}"
                    )


class Headroom:
    """What the budgets keep with every job at its least draw, since a faster setting must keep nobody waiting."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    @cached_property
    def _left(self) -> dict[int, Array]:
        resolved = self._layout.resolved
        assert resolved.power
        drawn = drawn_on_nodes(resolved, _hosts_after(self._layout))
        left = {level: integers(budgets) for level, budgets in resolved.power.budgets.items()}
        for level, budgets in left.items():
            totals = drawn_in_domains(resolved.fleet, level, drawn)
            budgets[list(totals)] -= integers(totals.values())
        return left

    def most_tasks(self, gang: Gang, nodes: Array, slots: Array) -> dict[int, Array]:
        """By level that limits a gang of one role, then domain. Its slots are on models on which it draws alike."""
        if not (gang.draws and gang.gpus and len(nodes)):
            return {}
        model = self._layout.resolved.fleet.models[nodes[slots.argmax()]]
        draw = on_model(gang.draws, model) * gang.roles[0].amounts[GPU]
        return {level: left.clip(0) // draw for level, left in self._left.items()}
