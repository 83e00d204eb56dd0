"""The right answers to tiny requests, by trying everything. It restates the rules and uses no checker or solver."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import combinations, combinations_with_replacement, groupby, product
from typing import Any

from placement.models import Job, Request, Score
from placement.models.decoding import Source, read
from placement.models.leaving import footprint, without
from placement.models.reference import step_times
from placement.models.resolved import GPU, LOST, WHOLE, Gang, Load, Resolved, RoleNeeds
from placement.models.resolving import resolve
from tests.support.brute_changes import NO_CHANGES, Changes, Rules, every_change

Nodes = tuple[int, ...]
"""The node of each task of a job, role by role in rank order."""
Placement = dict[int, Nodes]
"""By the index of each job that starts."""


def best_score(request: Source) -> Score:
    """The score of the best answer: by loss and admission, priority by priority, then moves, waiting and objective."""
    choices = [(world.admission(jobs), world, jobs) for world in _worlds(request) for jobs in world.job_sets()]
    choices.sort(key=lambda choice: choice[0], reverse=True)
    by_admission = (
        [world.score(placement) for _, world, jobs in equals for placement in world.placements(jobs)]
        for _, equals in groupby(choices, key=lambda choice: choice[0])
    )
    scores = next(filter(None, by_admission))
    return max(scores, key=lambda score: (score.fairness or score.goodput or 0) if score.cost is None else -score.cost)


def all_scores(request: Source) -> Iterator[Score]:
    """The score of every answer that obeys the hard rules, including those that leave out a job that would fit."""
    return (world.score(placement) for world, placement in _placements(request))


def all_answers(request: Source) -> Iterator[tuple[dict[str, Any], Score]]:
    """As `all_scores`, each with an answer as plain data."""
    return ((world.answer(placement), world.score(placement)) for world, placement in _placements(request))


def fits(request: Source, job_name: str, *, empty: bool) -> bool:
    """Whether a waiting job fits by itself: beside the present load, or on the empty cluster."""
    world = _World(resolve(read(request, Request)), empty)
    index = next(index for index in world.waiting if world.resolved.request.jobs[index].name == job_name)
    return bool(world.options[index])


def seconds_left(job: Job) -> float:
    ran_s = (job.running_s or 0) if job.running else 0
    return job.duration_s - ran_s if job.duration_s and job.duration_s > ran_s else math.inf


def _worlds(request: Source) -> Iterator["_World"]:
    resolved = resolve(read(request, Request))
    return (_World(resolved, changes=changes) for changes in every_change(resolved))


def _placements(request: Source) -> Iterator[tuple["_World", Placement]]:
    for world in _worlds(request):
        for jobs in world.job_sets():
            for placement in world.placements(jobs):
                yield world, placement


@cache
def _pack(shares: tuple[int, ...], amounts: tuple[int, ...]) -> tuple[tuple[int, ...], ...] | None:
    """Devices for each of these GPU amounts on a node whose devices hold `shares`, if there is any way."""
    if not amounts:
        return ()
    share, needed = min(amounts[0], WHOLE), max(1, amounts[0] // WHOLE)
    roomy = [device for device, taken in enumerate(shares) if taken + share <= WHOLE]
    unlike = {tuple(shares[device] for device in devices): devices for devices in combinations(roomy, needed)}
    for devices in unlike.values():
        after = tuple(taken + share * (device in devices) for device, taken in enumerate(shares))
        if (rest := _pack(after, amounts[1:])) is not None:
            return devices, *rest
    return None


class _World:
    """The cluster once the jobs of `changes` have left. Those that move are in every placement."""

    def __init__(self, resolved: Resolved, empty: bool = False, changes: Changes = NO_CHANGES) -> None:
        self.resolved, self.changes = resolved, changes
        self._rules = Rules(self)
        self._fleet = self.resolved.fleet
        self._jobs = self.resolved.request.jobs
        leaving = {index: footprint(resolved, index) for index in changes.leavers}
        self._load = Load({}, {}, {}) if empty else without(resolved, leaving).load
        self._gangs = [self.resolved.gangs[gang] for gang in self.resolved.gang_of]
        self._tasks = [[role for role in gang.roles for _ in range(role.count)] for gang in self._gangs]
        self._strangers = [n for n, entry in enumerate(self._fleet.entries) if "gpu" in entry.used and not empty]
        self.waiting = [index for index in range(len(self._jobs)) if index not in self.resolved.load.nodes]
        self._stays = [[node for role in gang.roles for node in role.held_nodes()] for gang in self._gangs]

    @cached_property
    def options(self) -> dict[int, list[Nodes]]:
        return {index: list(self._options(index)) for index in (*self.changes.moved, *self.waiting)}

    def with_changes(self, changes: Changes) -> "_World":
        return _World(self.resolved, changes=changes)

    def job_sets(self) -> Iterator[tuple[int, ...]]:
        return (jobs for size in range(len(self.waiting) + 1) for jobs in combinations(self.waiting, size))

    def placements(self, jobs: tuple[int, ...]) -> Iterator[Placement]:
        """Every way to start exactly these jobs."""
        return filter(self._rules.allow, self._packings((*self.changes.moved, *jobs)))

    def _packings(self, jobs: tuple[int, ...]) -> Iterator[Placement]:
        if not jobs:
            yield {}
            return
        for others in self._packings(jobs[:-1]):
            for nodes in self.options[jobs[-1]]:
                if self.can_join(jobs[-1], nodes, others):
                    yield others | {jobs[-1]: nodes}

    def can_join(self, index: int, nodes: Nodes, others: Placement) -> bool:
        """Whether a job can be on these nodes beside the others. One that has not left is in the load already."""
        stays = index in self._load.nodes
        placement = others if stays else others | {index: nodes}
        return (
            all(self._holds(node, placement) for node in set(nodes))
            and self._within_limits(placement)
            and (
                not any(self.bars(index, other, theirs) for other, theirs in others.items())
                if stays
                else self._gets_on(index, nodes, others)
            )
        )

    def bars(self, running: int, index: int, nodes: Nodes) -> bool:
        """Whether a rule about neighbours forbids a job on these nodes beside one that runs where it does now."""
        return not self._gets_on(index, nodes, {running: self.resolved.load.nodes[running]})

    def lacks_limit(self, evicted: Sequence[int], index: int, placement: Placement) -> bool:
        """Whether a placed job takes of a limit that these jobs had too, and that their staying would pass."""
        running, gone = self._load.hosts, {each: self.resolved.load.nodes[each] for each in evicted}
        return any(
            self._held(queue, key, running | gone | placement) > most
            and self._held(queue, key, gone) > 0
            and self._held(queue, key, running | {index: placement[index]}) > self._held(queue, key, running)
            for queue, share in enumerate(self.resolved.queues.shares)
            for key, most in share.limit.items()
        )

    def admission(self, started: tuple[int, ...]) -> list[float]:
        """What is compared before the objective. Rounded, so that the order of a sum cannot break a tie."""
        admitted, lost = self._admitted((*self.changes.moved, *started)), self._rules.evicted()
        repairs = tuple(index for index in started if self._jobs[index].running)
        with_repairs, without_any = self._admitted(repairs), self._admitted(())
        repaired = {key: with_repairs[key] - without_any[key] for key in admitted}
        steps = [value for key, total in admitted.items() for value in (-lost.get(key, 0), repaired[key], total)]
        moved = 0 if self.resolved.request.options.move_price else self._rules.moved()
        return [round(value, 9) for value in (*steps, -moved, self._waited(started) or 0)]

    def score(self, placement: Placement) -> Score:
        nodes_of = {**self._load.nodes, **placement}
        steps = step_times(self.resolved, nodes_of)
        goodput = 0.0
        for index in nodes_of:
            job = self._jobs[index]
            goodput += (
                job.weight * self._gangs[index].gpus * (job.training.compute_s / steps[index] if job.training else 1)
            )
        cost = fairness = None
        if self.resolved.request.options.objective == "fairness":
            fairness = sum(self._fairness(index, steps) for index in nodes_of)
        if self.resolved.request.options.objective == "cost":
            hosting = {node for nodes in (*nodes_of.values(), *self._stays) for node in nodes} - {LOST}
            cost = sum(self._fleet.entries[node].cost_per_hour for node in hosting)
        started = tuple(placement)
        return self._rules.charged(Score(self._admitted(started), self._waited(started), goodput, cost, fairness))

    def _fairness(self, index: int, steps: dict[int, float]) -> float:
        job, pace = self._jobs[index], float(self._gangs[index].gpus > 0)
        if job.training:
            speed = self.resolved.profiles[self.resolved.profile_of[index]].speed
            models = [model for model, has in zip(self._fleet.models, self._fleet.capacity, strict=True) if GPU in has]
            pace = job.training.compute_s / max((speed.get(model, 1) for model in models), default=1) / steps[index]
        return job.weight * math.log(1 + 99 * pace, 100)

    def answer(self, placement: Placement) -> dict[str, Any]:
        devices = {
            node: iter(self._devices(node, self._guests(node, placement)) or ()) for node in self._fleet.index.values()
        }
        allocations = []
        for index, nodes in placement.items():
            ranks = [rank for role in self._gangs[index].roles for rank in range(role.count)]
            tasks = [
                {
                    "role": role.name,
                    "rank": rank,
                    "node": self._fleet.names[node],
                    "gpus": list(next(devices[node])) if GPU in role.amounts and held == LOST else [],
                }
                for role, rank, node, held in zip(self._tasks[index], ranks, nodes, self._stays[index], strict=True)
            ]
            allocations.append(
                {"job": self._jobs[index].name, "tasks": tasks, "after": self._rules.after(index, nodes)}
            )
        return {"allocations": allocations, "preempted": self._rules.preempted(placement)}

    def _admitted(self, started: tuple[int, ...]) -> dict[str, float]:
        admitted = {str(priority): 0.0 for priority in sorted(set(self.resolved.rank_of), reverse=True)}
        for index in (*self._load.nodes, *started):
            admitted[str(self.resolved.rank_of[index])] += self._jobs[index].weight * self._gangs[index].size
        return admitted

    def _waited(self, started: tuple[int, ...]) -> float | None:
        if not any(self._jobs[index].waited_s for index in self.waiting):
            return None
        return sum(self._gangs[index].size * self._jobs[index].waited_s for index in started if index in self.waiting)

    def _options(self, index: int) -> Iterator[Nodes]:
        """Where the job could run if no other started. Ranks go in tree order: any contiguous order scores the same."""
        gang = self._gangs[index]
        lasts_s = seconds_left(self._jobs[index])
        routed = (profile := self.resolved.profile_of[index]) >= 0 and self.resolved.profiles[profile].routed
        for by_role in product(*(list(self._role_options(role, lasts_s, routed)) for role in gang.roles)):
            nodes = tuple(node for hosts in by_role for node in hosts)
            if (
                self._obeys_job_rules(gang, by_role)
                and all(self._holds(node, {index: nodes}) for node in set(nodes))
                and self._keeps_cap(index, nodes)
                and self._gets_on(index, nodes, self._load.hosts)
                and not self._share(self._jobs[index].exclusive, self._new(index, nodes), self._strangers)
            ):
                yield nodes

    def _keeps_cap(self, index: int, nodes: Nodes) -> bool:
        if (cap := self._jobs[index].max_on) is None:
            return True
        wanted = {key: [values] if isinstance(values, str) else values for key, values in cap.selector.items()}
        inside = [n for n in nodes if all(self._fleet.entries[n].labels.get(key) in wanted[key] for key in wanted)]
        return len(inside) <= cap.tasks or set(inside).isdisjoint(self._new(index, nodes))

    def _gets_on(self, index: int, nodes: Sequence[int], others: Mapping[int, Sequence[int]]) -> bool:
        """Whether `exclusive`, `apart` and `together` let a job start beside the others."""
        job = self._jobs[index]
        members = sum(other.together == job.together for other in self._jobs)
        if job.together and members > 1 and len(self._domains(job.together.level, nodes)) > 1:
            return False
        nodes = self._new(index, nodes)
        for number, hosts in others.items():
            if number == index:
                continue
            other = self._jobs[number]
            theirs = [node for node in hosts if node != LOST]
            apart = job.apart.level if job.apart and job.apart == other.apart else None
            if any(self._share(level, nodes, theirs) for level in (job.exclusive, other.exclusive, apart)):
                return False
            together = job.together.level if job.together and job.together == other.together else None
            if together and len(self._domains(together, [*nodes, *theirs])) > 1:
                return False
        return True

    def _new(self, index: int, nodes: Sequence[int]) -> list[int]:
        return [node for node, held in zip(nodes, self._stays[index], strict=True) if held == LOST]

    def _share(self, level: str | None, ours: Sequence[int], theirs: Sequence[int]) -> bool:
        return level is not None and bool(self._domains(level, ours) & self._domains(level, theirs))

    def _domains(self, level: str, nodes: Sequence[int]) -> set[int]:
        return {self._fleet.domains[self._fleet.levels.index(level)][node] for node in nodes}

    def _role_options(self, role: RoleNeeds, lasts_s: float, routed: bool) -> Iterator[Nodes]:
        domains = self._fleet.domains
        eligible = [node for node in self._fleet.index.values() if self._is_eligible(role, node, lasts_s)]
        eligible.sort(key=lambda node: [level[node] for level in domains])
        held = role.held_nodes()
        every_order = product(*(eligible if node == LOST else [node] for node in held))
        in_any_order = max(held) != LOST or role.nvlink_unit or (routed and GPU in role.amounts)
        for nodes in every_order if in_any_order else combinations_with_replacement(eligible, role.count):
            together = all(
                len({domains[level][node] for node in nodes[start : start + size]}) == 1
                or len({domains[level][node] for node in held[start : start + size] if node != LOST}) > 1
                for size, level in role.segments
                for start in range(0, role.count, size)
            )
            apart = all(
                sum(domains[level][other] == domains[level][node] for other in nodes) <= most
                for level, most in role.max_per.items()
                for node, was in zip(nodes, held, strict=True)
                if was == LOST
            )
            if together and apart and self._keeps_cliques(role, nodes) and self._keeps_stages_apart(role, nodes):
                yield nodes

    def _keeps_cliques(self, role: RoleNeeds, nodes: Nodes) -> bool:
        size, cliques = role.nvlink_unit, self._fleet.cliques
        return not size or all(
            len({cliques[node] for node in nodes[start : start + size]}) == 1
            or len({cliques[node] for node in role.held_nodes()[start : start + size] if node != LOST}) > 1
            for start in range(0, role.count, size)
        )

    def _keeps_stages_apart(self, role: RoleNeeds, nodes: Nodes) -> bool:
        if role.stages is None:
            return True
        (level, stride, stages), held = role.stages, [node != LOST for node in role.held_nodes()]
        firsts = [rank for rank in range(role.count) if rank // stride % stages == 0]
        pipelines = [range(first, first + stages * stride, stride) for first in firsts]
        return all(
            self._fleet.domains[level][nodes[one]] != self._fleet.domains[level][nodes[other]]
            for ranks in pipelines
            for one, other in zip(ranks, [*ranks[1:], ranks[0]], strict=True)
            if not any(held) or held[one] != held[other]
        )

    def _is_eligible(self, role: RoleNeeds, node: int, lasts_s: float) -> bool:
        entry = self._fleet.entries[node]
        return (
            entry.schedulable
            and (entry.available_s is None or entry.available_s >= lasts_s)
            and role.tolerations >= set(entry.taints)
            and (not role.gpu_models or self._fleet.models[node] in role.gpu_models)
            and all(entry.labels.get(key) in values for key, values in role.selector)
            and all(entry.labels.get(key) not in values for key, values in role.avoid)
        )

    def _obeys_job_rules(self, gang: Gang, by_role: tuple[Nodes, ...]) -> bool:
        tasks = [(role, node) for role, nodes in zip(gang.roles, by_role, strict=True) for node in nodes]
        if gang.within is not None and len({self._fleet.domains[gang.within][node] for _, node in tasks}) > 1:
            return False
        was = [node for role in gang.roles for node in role.held_nodes()]
        workers = [(node, at) for (role, node), at in zip(tasks, was, strict=True) if GPU in role.amounts]
        new, kept = ({self._fleet.models[n] for n, at in workers if (at == LOST) == is_new} for is_new in (True, False))
        return gang.mix_gpu_models or (len(new) <= 1 and new <= (kept or new))

    def _within_limits(self, placement: Placement) -> bool:
        running = self._load.hosts
        return all(
            self._held(queue, key, running | placement) <= max(most, self._held(queue, key, running))
            for queue, share in enumerate(self.resolved.queues.shares)
            for key, most in share.limit.items()
        )

    def _held(self, queue: int, key: str, nodes_of: dict[int, Any]) -> int:
        queues, (name, _, model) = self.resolved.queues, key.partition(":")
        return sum(
            role.amounts.get(name, 0)
            for index, nodes in nodes_of.items()
            if index in queues.queue_of and queue in queues.shares[queues.queue_of[index]].lineage
            for role, node in zip(self._tasks[index], nodes, strict=False)
            if node != LOST and model in ("", self._fleet.models[node])
        )

    def _guests(self, node: int, placement: Placement) -> list[RoleNeeds]:
        return [
            role
            for index, nodes in placement.items()
            for role, host, held in zip(self._tasks[index], nodes, self._stays[index], strict=True)
            if host == node and held == LOST
        ]

    def _holds(self, node: int, placement: Placement) -> bool:
        guests = self._guests(node, placement)
        capacity, taken = self._fleet.capacity[node], self._load.taken.get(node, {})
        for name in {name for role in guests for name in role.amounts}:
            if taken.get(name, 0) + sum(role.amounts.get(name, 0) for role in guests) > capacity.get(name, 0):
                return False
        return self._devices(node, guests) is not None

    def _devices(self, node: int, guests: list[RoleNeeds]) -> tuple[tuple[int, ...], ...] | None:
        shares = self._load.devices.get(node) or [0] * (self._fleet.capacity[node].get(GPU, 0) // WHOLE)
        return _pack(tuple(shares), tuple(role.amounts[GPU] for role in guests if GPU in role.amounts))
