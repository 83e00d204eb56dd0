"""No starvation: the reservation must be owed, sufficient and respected. Fit is decided exactly for one role."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np
from msgspec.structs import replace

from placement.models.answer import Answer, Proposal, Reservation, Violation
from placement.models.checker.eligibility import Eligibility
from placement.models.checker.layout import Layout
from placement.models.checker.left_waiting import Remainder
from placement.models.checker.neighbours import Neighbourhood
from placement.models.checker.room import Room
from placement.models.checker.roster import Roster
from placement.models.releasing import held_by
from placement.models.resolved import GPU, LOST, WHOLE, Gang, Load, Resolved, RoleNeeds
from placement.models.turns import gives_way, starving_in_turn, time_left_s
from placement.models.usage import limited_usage, usage_on_models
from placement.models.wording import show

_Fits = Callable[[int], bool]


def closed_nodes(resolved: Resolved, answer: Answer | Proposal) -> list[int]:
    """Those that the answer's reservation holds."""
    index = resolved.fleet.index
    return [index[name] for each in answer.reserved for name in {*each.nodes} - {*each.released} if name in index]


def broken_reservation(
    resolved: Resolved, left: Load, roster: Roster, answer: Answer | Proposal
) -> Iterator[Violation]:
    """For an answer whose placement is valid. `left` is the load without the jobs that it evicts or moves."""
    starving = starving_in_turn(resolved)
    if starving or answer.reserved:
        yield from _Audit(resolved, left, roster, starving).violations(answer.reserved)
    if not answer.reserved:
        for index in (index for index, reason in roster.reasons.items() if reason == "reserved"):
            yield Violation("reserved", resolved.request.jobs[index].name, "nothing is reserved to keep it out")


class _Audit:
    def __init__(self, resolved: Resolved, left: Load, roster: Roster, starving: list[int]) -> None:
        self._left = left
        self._resolved, self._roster, self._jobs = resolved, roster, resolved.request.jobs
        self._turn = {index: turn for turn, index in enumerate(starving)} | dict.fromkeys(resolved.load.damaged, -1)
        self._waiting = [index for index in starving if index in roster.reasons]
        ends = accumulate((sum(role.count for role in self._gang(index).roles) for index in roster.started), initial=0)
        self._tasks = {index: slice(*pair) for index, pair in zip(roster.started, pairwise(ends), strict=True)}

    def violations(self, reserved: list[Reservation]) -> Iterator[Violation]:
        if not reserved:
            yield from self._passed_over(self._waiting)
            return
        reservation, known = reserved[0], self._resolved.fleet.index
        holder = next((index for index in self._waiting if self._jobs[index].name == reservation.job), None)
        for extra in reserved[1:]:
            yield Violation("reserved", extra.job, "only one job has room reserved at a time")
        if holder is None:
            yield Violation("reserved", reservation.job, "it is not a starving job that is left waiting")
        elif unknown := [name for name in reservation.nodes if name not in known]:
            yield self._violation(holder, f"its reserved node {show(unknown[0])} is not in the cluster")
        else:
            nodes = {known[name] for name in reservation.nodes}
            held = {known[name] for name in set(reservation.nodes).difference(reservation.released)}
            yield from self._passed_over(self._waiting[: self._waiting.index(holder)])
            yield from self._miscapped(holder, nodes, held)
            yield from self._overspent(holder)
            trespassers = list(self._trespassers(holder, nodes, held))
            yield from trespassers
            # Jobs elsewhere can stand in its way too, by a rule about neighbours.
            lasting = [
                index
                for index in self._tasks
                if not self._is_above(index, holder)
                and nodes.isdisjoint(self._new_nodes(index))
                and self._may_never_leave(index, holder)
            ]
            if not trespassers and not self._future(holder, self._is_permanent, nodes, lasting, at_best=True)(holder):
                yield self._violation(holder, "its reserved nodes would not hold it once their jobs have ended")

    def _gang(self, index: int) -> Gang:
        return self._resolved.gangs[self._resolved.gang_of[index]]

    def _is_plain(self, index: int) -> bool:
        """Whether its fit can be decided."""
        return len(self._gang(index).roles) == 1 and not self._gang(index).holds

    def _new_nodes(self, index: int) -> list[int]:
        nodes, before = self._roster.nodes[self._tasks[index]], self._resolved.load.damaged.get(index)
        return nodes if before is None else [node for node, held in zip(nodes, before, strict=True) if held == LOST]

    def _is_permanent(self, index: int) -> bool:
        return self._jobs[index].permanent

    def _is_above(self, index: int, other: int) -> bool:
        rank = self._resolved.rank_of
        if index in self._resolved.load.nodes:  # a job that moves may do so for one of any rank
            return True
        return (-rank[index], self._turn.get(index, math.inf)) <= (-rank[other], self._turn[other])

    def _violation(self, index: int, message: str) -> Violation:
        return Violation("reserved", self._jobs[index].name, message)

    def _passed_over(self, earlier: list[int]) -> Iterator[Violation]:
        """The first of these that is owed room. Each later one faces more permanent jobs, so a gang is tried once."""
        resolved, fits = self._resolved, None
        tried: set[tuple[int, int | None]] = set()
        for index in earlier:
            key = resolved.gang_of[index], resolved.queues.queue_of.get(index)
            if self._is_plain(index) and key not in tried:
                tried.add(key)
                if fits is None or fits(index):
                    fits = self._future(index, self._is_permanent)
                    if fits(index):
                        yield self._violation(index, "it is the first starving job that waits, and is owed room")
                        return

    def _miscapped(self, holder: int, nodes: set[int], held: set[int]) -> Iterator[Violation]:
        resolved, cap = self._resolved, self._resolved.request.options.max_idle_gpus

        def idle(among: set[int]) -> float:
            taken = sum(sum(resolved.load.devices.get(node, ())) for node in among)
            return (sum(resolved.fleet.capacity[node].get(GPU, 0) for node in among) - taken) / WHOLE

        if cap is not None and idle(held) > cap:
            yield self._violation(holder, f"it holds {idle(held):g} GPUs idle, and max_idle_gpus is {cap:g}")
        if held != nodes and (cap is None or idle(nodes) <= cap):
            yield self._violation(holder, "some of its nodes are released, though max_idle_gpus does not require it")

    def _placed(self, jobs: Iterable[int]) -> dict[int, list[int]]:
        return {index: self._roster.nodes[self._tasks[index]] for index in jobs}

    def _overspent(self, holder: int) -> Iterator[Violation]:
        """Jobs below the holder may take of a limit only what it does not need, on some model."""
        resolved, queues = self._resolved, self._resolved.queues
        if not queues.limiting(holder):
            return
        above = self._placed(index for index in self._tasks if self._is_above(index, holder))
        before = limited_usage(resolved, (resolved.load.hosts | above).items())
        after = limited_usage(resolved, (self._left.hosts | self._placed(self._tasks)).items())

        def is_spared(model: str) -> bool:
            usage = usage_on_models(self._gang(holder).least, [model])
            return all(
                after[queue, key] <= max(before[queue, key], limit - usage.get(key, 0))
                for queue in queues.limiting(holder)
                for key, limit in queues.shares[queue].limit.items()
            )

        if not any(map(is_spared, set(resolved.fleet.models))):
            yield self._violation(holder, "jobs ranked below it take what it needs of its queue's limit")

    def _trespassers(self, holder: int, nodes: set[int], held: set[int]) -> Iterator[Violation]:
        name, backfilled = show(self._jobs[holder].name), []
        for index in self._tasks:
            if self._is_above(index, holder):
                continue
            if self._resolved.request.options.strict_order:
                yield Violation("strict_order", self._jobs[index].name, f"it starts while {name} waits before it")
            elif not held.isdisjoint(self._new_nodes(index)) and not gives_way(self._resolved, index, holder):
                backfilled.append(index)
        # If the longest ends in time, they all do.
        last = max(backfilled, key=lambda index: time_left_s(self._jobs[index]), default=None)
        if last is not None and not self._ends_in_time(time_left_s(self._jobs[last]), holder, nodes):
            problem = "and can neither be preempted for it nor is known to end in time"
            yield self._violation(last, f"it takes room reserved for {name}, {problem}")

    def _ends_in_time(self, left_s: float, holder: int, nodes: set[int]) -> bool:
        """Whether the holder is sure to find its room at some known time, and cannot count on it any earlier."""
        if left_s == math.inf or not self._future(
            holder, lambda job: self._may_never_leave(job, holder), nodes, at_best=True
        )(holder):
            return False
        if not self._is_plain(holder):
            return True
        return not self._future(holder, lambda job: time_left_s(self._jobs[job]) >= left_s, nodes)(holder)

    def _may_never_leave(self, index: int, holder: int) -> bool:
        return time_left_s(self._jobs[index]) == math.inf and not gives_way(self._resolved, index, holder)

    def _future(
        self,
        waiting: int,
        stays: Callable[[int], bool],
        nodes: set[int] | None = None,
        below: Sequence[int] = (),
        *,
        at_best: bool = False,
    ) -> _Fits:
        """Tells whether each role of a job fits on `nodes`. Of the jobs that run or start above `waiting`, those that
        stay are in its way and count against limits. Jobs `below` are in its way too; `_overspent` has their limits.

        Only `at_best` is the room of evicted and moved jobs free, since they may have left for a job below."""
        resolved, roster = self._resolved, self._roster
        above = [index for index in roster.started if self._is_above(index, waiting)]
        started = [*filter(stays, above), *below]
        future = replace(resolved, load=self._left) if at_best else resolved
        future = replace(future, load=_without(future, lambda index: index == waiting or stays(index), nodes))
        hosts = [node for index in started for node in roster.nodes[self._tasks[index]]]
        layout = Layout(future, started, hosts, whole_cluster=True)
        room = Room(layout, [task for index in started for task in roster.tasks[self._tasks[index]]], False)
        remainder = Remainder(layout, room, Eligibility(layout), Neighbourhood(layout))
        charged = future.load.nodes | future.load.damaged | self._placed(filter(stays, above))
        taken = limited_usage(resolved, charged.items() if resolved.queues.shares else ())
        models = np.array(resolved.fleet.models)

        def within_limits(index: int, model: str) -> bool:
            usage = usage_on_models(self._gang(index), [model])
            return all(
                taken[queue, key] + usage[key] <= limit
                for queue in resolved.queues.limiting(index)
                for key, limit in resolved.queues.shares[queue].limit.items()
                if key in usage
            )

        def holds(index: int, role: RoleNeeds) -> bool:
            gang = replace(self._gang(index), roles=[role], gpus=role.count * role.amounts.get(GPU, 0) / WHOLE)
            usable, slots = remainder.slots(role)
            slots = slots * (nodes is None or np.isin(usable, list(nodes)))
            if gang.holds:
                return int(slots.sum()) >= role.open_count
            if resolved.queues.limiting(index) and (gang.gpus or not self._gang(index).gpus):
                slots *= np.isin(models[usable], [m for m in set(resolved.fleet.models) if within_limits(index, m)])
            return len(usable) > 0 and remainder.holds(gang, usable, slots)

        return lambda index: all(holds(index, role) for role in self._gang(index).roles)


def _without(resolved: Resolved, stays: Callable[[int], bool], nodes: set[int] | None) -> Load:
    """The load of the jobs that stay. Its amounts are right only on `nodes`."""
    load = resolved.load
    whole, damaged = ({job: on for job, on in each.items() if stays(job)} for each in (load.nodes, load.damaged))
    gone = [
        job for job, on in (load.nodes | load.damaged).items() if not (stays(job) or (nodes and nodes.isdisjoint(on)))
    ]
    taken = {node: amounts.copy() for node, amounts in load.taken.items()}
    devices = {node: shares.copy() for node, shares in load.devices.items()}
    for _, node, amounts, numbers in held_by(resolved, gone):
        for name, amount in amounts.items():
            taken[node][name] -= amount
        for number in numbers:
            devices[node][number] -= min(amounts[GPU], WHOLE)
    return replace(load, taken=taken, devices=devices, nodes=whole, damaged=damaged)
