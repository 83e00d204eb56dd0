"""Exclusive use, and groups of jobs kept together or apart."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from placement.models.answer import Violation
from placement.models.checker.arrays import Array, where
from placement.models.checker.layout import Layout
from placement.models.neighbours import has_neighbour_rules, nodes_with_strangers, shared_groups
from placement.models.resolved import LOST, Gang, Resolved
from placement.models.wording import show

_STRANGER = -1

_Holders = dict[int, list[int]]
"""By domain: the jobs with a task in it."""


class Neighbourhood:
    """Who is in which domain once the answer is applied."""

    def __init__(self, layout: Layout, running: Mapping[int, Sequence[int]] | None = None) -> None:
        """`running` takes the place of the jobs that stay."""
        self._layout, resolved = layout, layout.resolved
        self._started: dict[int, list[int]] = {}
        self._everyone: dict[int, _Holders] = {}
        self._exclusive: dict[int, _Holders] = {}
        self._groups: dict[tuple[str, str], _Holders] = defaultdict(dict)
        self._shared: set[tuple[str, str, int]] = set()
        if not has_neighbour_rules(resolved.gangs):
            return
        for level in {gang.neighbours.exclusive for gang in resolved.gangs}:
            if level is not None:
                self._everyone[level], self._exclusive[level] = {}, {}
                self._enter(self._everyone[level], level, _STRANGER, nodes_with_strangers(resolved.fleet))
        for task in where(~layout.is_held):
            self._started.setdefault(layout.jobs[layout.job_of_task[task]], []).append(layout.node_of_task.item(task))
        for nodes_of in (resolved.load.hosts if running is None else running, self._started):
            self._enter_jobs(resolved, nodes_of)
        self._shared = set(shared_groups(resolved.gangs, resolved.gang_of))

    def violations(self) -> Iterator[Violation]:
        """By the jobs that start. Two running jobs are never judged against each other."""
        resolved = self._layout.resolved
        jobs, fleet = resolved.request.jobs, resolved.fleet
        for index, nodes in self._started.items():
            for rule, level, holders in self._rules(resolved.gangs[resolved.gang_of[index]]):
                own = {fleet.domains[level][node] for node in nodes}
                domains = (d for d in holders if d not in own) if rule == "together" else own
                other = next((job for domain in domains for job in holders.get(domain, ()) if job != index), None)
                if other is not None:
                    who = "load that is `used`" if other == _STRANGER else f"job {show(jobs[other].name)}"
                    how = "is not in one {} with" if rule == "together" else "shares a {} with"
                    yield Violation(rule, jobs[index].name, f"it {how.format(fleet.levels[level])} {who}")
            gang = resolved.gangs[resolved.gang_of[index]]
            group = gang.neighbours.together
            if (
                gang.holds
                and group
                and ("together", *group) in self._shared
                and (gang.within is None or gang.within < group[1])
            ):
                yield Violation("together", jobs[index].name, f"its held tasks are not in one {fleet.levels[group[1]]}")

    def against(self, index: int, nodes: Iterable[int]) -> set[int]:
        """The other jobs with which a job on these nodes would break a rule."""
        resolved, found = self._layout.resolved, set[int]()
        for rule, level, holders in self._rules(resolved.gangs[resolved.gang_of[index]]):
            own = {resolved.fleet.domains[level][node] for node in nodes}
            for domain in (each for each in holders if own != {each}) if rule == "together" else own:
                found.update(holders.get(domain, ()))
        return found - {index, _STRANGER}

    def open_to(self, gang: Gang, hosts: Array, besides: int | None = None) -> Array:
        """Which of these hosts one more job of the gang could use, were the job `besides` not there."""
        allowed = np.ones(len(hosts), bool)
        for rule, level, holders in self._rules(gang):
            domains = [domain for domain, jobs in holders.items() if jobs != [besides]]
            held = np.isin(self._layout.domain_of_host[level][hosts], domains)
            if rule != "together":
                allowed &= ~held
            elif domains:
                allowed &= held & (len(domains) == 1)
        return allowed

    def _rules(self, gang: Gang) -> Iterator[tuple[str, int, _Holders]]:
        """Each rule that bears on the gang, with its level and the jobs that it is about."""
        for level, holders in self._exclusive.items():
            yield "exclusive", level, self._everyone[level] if level == gang.neighbours.exclusive else holders
        for rule, (name, level) in gang.neighbours.groups:
            yield rule, level, self._groups[rule, name]

    def _enter_jobs(self, resolved: Resolved, nodes_of: Mapping[int, Sequence[int]]) -> None:
        for index, nodes in nodes_of.items():
            rules = resolved.gangs[resolved.gang_of[index]].neighbours
            for level, holders in self._everyone.items():
                self._enter(holders, level, index, nodes)
            if rules.exclusive is not None:
                self._enter(self._exclusive[rules.exclusive], rules.exclusive, index, nodes)
            for rule, (name, level) in rules.groups:
                self._enter(self._groups[rule, name], level, index, nodes)

    def _enter(self, holders: _Holders, level: int, job: int, nodes: Sequence[int]) -> None:
        domain_of = self._layout.resolved.fleet.domains[level]
        for domain in {domain_of[node] for node in nodes if node != LOST}:
            holders.setdefault(domain, []).append(job)
