"""What jobs hold at the same time: resources, devices, queues' limits, reserved bandwidth and domains."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import chain

import numpy as np

from placement.models.answer import Violation
from placement.models.checker.arrays import Array, blocks, floats, integers, where
from placement.models.checker.layout import Layout
from placement.models.checker.schedules.itinerary import SLACK, Spell
from placement.models.checker.traffic import Flows
from placement.models.devices import device_count
from placement.models.grouping import number_equals
from placement.models.neighbours import has_neighbour_rules, nodes_with_strangers
from placement.models.resolved import GPU, WHOLE
from placement.models.usage import limited_usage
from placement.models.wording import show

_ALWAYS = -1
"""In place of a spell, for permanent load."""

_Claim = tuple[Hashable, int, float, float]
"""What is claimed, by which spell, how much of it, and how much there is."""


class Occupancy:
    """The layout's new jobs are the spells."""

    def __init__(self, layout: Layout, spells: list[Spell], devices_required: bool) -> None:
        self._layout, self._spells, self._devices_required = layout, spells, devices_required
        self._resolved, self._fleet = layout.resolved, layout.resolved.fleet
        # The entry added at the end serves `_ALWAYS`.
        self._start_s = floats([*(spell.start_s for spell in spells), 0])
        self._finish_s = floats([*(spell.finish_s for spell in spells), math.inf])
        self._judged = np.array([*(not spell.goes_on for spell in spells), False])
        new = slice(layout.new_tasks)
        self._spell, self._host, self._role = (
            layout.job_of_task[new],
            layout.host_of_task[new],
            layout.role_of_task[new],
        )

    def violations(self, flows: Flows) -> Iterator[Violation]:
        return chain(
            self._resources(), self._devices(), self._windows(), self._limits(), self._bandwidth(flows), self._domains()
        )

    def _overdrawn(self, key: Array, spell: Array, amount: Array, capacity: Array) -> list[int]:
        """The claims, by spells that are judged, with whose start more of some key is held than its capacity."""
        claim = np.tile(np.arange(len(key)), 2)
        turn = np.append(1 + self._judged[spell], np.zeros(len(key), np.int64))
        order = np.lexsort((turn, np.append(self._start_s[spell], self._finish_s[spell]), key[claim]))
        # Each key's claims all end, so the sum is back at 0 for the next.
        held, claim = np.append(amount, -amount)[order].cumsum(), claim[order]
        over: list[int] = claim[(turn[order] == 2) & (held > capacity[claim]) & (amount[claim] > 0)].tolist()
        return over

    def _overdrawn_claims(self, claims: list[_Claim]) -> Iterator[_Claim]:
        if claims:
            keys, spells, amounts, capacities = zip(*claims, strict=True)
            columns = integers(number_equals(keys)), integers(spells), np.array(amounts), np.array(capacities)
            yield from map(claims.__getitem__, self._overdrawn(*columns))

    def _violation(self, rule: str, spell: int, problem: str) -> Violation:
        return self._layout.violation(rule, spell, f"at {self._start_s[spell]:g} s {problem}")

    def _resources(self) -> Iterator[Violation]:
        layout, taken = self._layout, self._resolved.load.taken
        for name in dict.fromkeys([name for role in layout.roles for name in role.amounts]):
            asked = integers([role.amounts.get(name, 0) for role in layout.roles])[self._role]
            free = integers(
                max(self._fleet.capacity[node].get(name, 0) - taken.get(node, {}).get(name, 0), 0)
                for node in layout.hosts
            )
            for task in self._overdrawn(self._host, self._spell, asked, free[self._host]):
                node = show(self._fleet.names[layout.node_of_task[task]])
                yield self._violation("capacity", self._spell[task], f"node {node} has too little {name} for it")

    def _devices(self) -> Iterator[Violation]:
        """Where no device is shared, a node's capacity says all, and tasks need not name theirs."""
        layout, in_use = self._layout, self._resolved.load.devices
        counts = integers(self._fleet.capacity[node].get(GPU, 0) // WHOLE for node in layout.hosts)
        first_device, host_of_device = blocks(counts)
        taken = integers(
            chain.from_iterable(in_use.get(node, [0] * n) for node, n in zip(layout.hosts, counts, strict=True))
        )
        named = [task.gpus for spell in self._spells for task in spell.tasks]
        listed, amount = integers(map(len, named)), layout.gpu_of_task[: layout.new_tasks]
        shared = np.zeros(len(counts), bool)
        shared[self._host[amount % WHOLE > 0]] = shared[host_of_device[taken % WHOLE > 0]] = True
        excused = (listed == 0) & ~shared[self._host] & (not self._devices_required)
        for task in where((listed != device_count(amount)) & ~excused):
            yield layout.task_violation(
                "devices", task, f"needs {device_count(amount[task])} devices and lists {listed[task]}"
            )

        task_of, numbers = blocks(listed)[1], integers(chain.from_iterable(named))
        missing = (numbers < 0) | (numbers >= counts[self._host[task_of]])
        for entry in where(missing):
            yield layout.task_violation(
                "devices", task_of[entry], f"lists device {numbers[entry]}, which the node does not have"
            )
        task_of, numbers = task_of[~missing], numbers[~missing]
        device = first_device[self._host[task_of]] + numbers
        for entry in self._overdrawn(
            device, self._spell[task_of], np.minimum(amount, WHOLE)[task_of], WHOLE - taken[device]
        ):
            problem = f"overfills device {numbers[entry]} at {self._start_s[self._spell[task_of[entry]]]:g} s"
            yield layout.task_violation("devices", task_of[entry], problem)

    def _windows(self) -> Iterator[Violation]:
        stated = [self._fleet.entries[node].available_s for node in self._layout.hosts]
        until_s = floats(math.inf if seconds is None else seconds for seconds in stated)[self._host]
        for task in where(self._judged[self._spell] & (self._finish_s[self._spell] > until_s * (1 + SLACK))):
            yield self._layout.task_violation("available_s", task, f"runs past the node's {until_s[task]:g} s")

    def _limits(self) -> Iterator[Violation]:
        resolved, shares = self._resolved, self._resolved.queues.shares
        if not any(share.limit for share in shares):
            return
        permanent = limited_usage(resolved, resolved.load.nodes.items())
        claims: list[_Claim] = [
            ((shares[queue].name, key), number, taken, max(shares[queue].limit[key] - permanent[queue, key], 0))
            for number, spell in enumerate(self._spells)
            for (queue, key), taken in limited_usage(resolved, [(number, spell.nodes)]).items()
        ]
        for limit, spell, *_ in self._overdrawn_claims(claims):
            yield self._violation("quota", spell, f"it takes a queue past its limit: {show(limit)}")

    def _bandwidth(self, flows: Flows) -> Iterator[Violation]:
        jobs = self._resolved.request.jobs
        trainings = (jobs[job].training for job in self._layout.jobs)
        reserved = floats((training and training.reserved_gbps) or 0 for training in trainings)
        spell = np.where(flows.job < len(self._spells), flows.job, _ALWAYS)
        for flow in self._overdrawn(flows.link, spell, reserved[flows.job], flows.gbps * (1 + 1e-6)):
            yield self._violation("reserved_gbps", spell[flow], f"it overbooks an uplink of {flows.gbps[flow]:g} Gb/s")

    def _domains(self) -> Iterator[Violation]:
        resolved, domains = self._resolved, self._fleet.domains
        if not has_neighbour_rules(resolved.gangs):
            return
        holders = [(number, number, spell.nodes) for number, spell in enumerate(self._spells)]
        holders += [(_ALWAYS, job, nodes) for job, nodes in resolved.load.nodes.items()]
        levels = {level for gang in resolved.gangs if (level := gang.neighbours.exclusive) is not None}
        # An exclusive job claims all of a domain, which has room for every other job at once.
        whole = len(holders) + 1
        claims: list[_Claim] = [
            (("exclusive", level, domain), _ALWAYS, 1, whole)
            for level in levels
            for domain in {domains[level][node] for node in nodes_with_strangers(self._fleet)}
        ]
        together = defaultdict(list)
        for spell, job, nodes in holders:
            rules = resolved.gangs[resolved.gang_of[job]].neighbours
            for level in levels:
                share = whole if rules.exclusive == level else 1
                claims += [(("exclusive", level, d), spell, share, whole) for d in {domains[level][n] for n in nodes}]
            if rules.apart:
                claims += [
                    (("apart", rules.apart, d), spell, 1, 1) for d in {domains[rules.apart[1]][n] for n in nodes}
                ]
            if rules.together:
                own = {domains[rules.together[1]][node] for node in nodes}
                together[rules.together].append((self._start_s[spell], self._judged[spell], spell, own))
        for key, spell, *_ in self._overdrawn_claims(claims):
            assert isinstance(key, tuple)
            yield self._violation(key[0], spell, "it shares a domain with a job that it must not")
        for members in together.values():
            yield from self._scattered(sorted(members, key=lambda member: member[:2]))

    def _scattered(self, members: list[tuple[float, bool, int, set[int]]]) -> Iterator[Violation]:
        held_until_s: dict[int, float] = {}
        for start_s, judged, spell, own in members:
            held_until_s = {domain: until_s for domain, until_s in held_until_s.items() if until_s > start_s}
            if judged and held_until_s.keys() - own:
                yield self._violation("together", spell, "it is not in one domain with the rest of its group")
            held_until_s |= {domain: max(held_until_s.get(domain, 0), self._finish_s[spell]) for domain in own}
