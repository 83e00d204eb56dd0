"""The online protocol of FGD (Weng et al., ATC 2023): pods arrive one at a time in random order, and none leaves."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, count
from typing import Protocol

from msgspec.structs import replace

from placement.bench.families.dice import Dice
from placement.bench.online_solver import SolverPolicy
from placement.bench.pods import Pod
from placement.models.answer import Proposal, ProposedAllocation, ProposedTask
from placement.models.checker import check
from placement.models.errors import InputError, InternalError
from placement.models.request import Request
from placement.models.resolved import GPU, Resolved
from placement.models.resolving import resolve
from placement.models.sharing import refuse_sharing
from placement.peers.best_fit import BestFit
from placement.peers.fgd import Fgd
from placement.peers.room import Room
from placement.peers.scored import ScoredRule


class Policy(Protocol):
    """Keeps its own account of what it has placed."""

    def place(self, pod: Pod) -> tuple[int, list[int]] | None:
        """The node's index in the fleet and the devices there, or None to drop the pod."""


class _RulePolicy:
    def __init__(self, rule: Callable[[Room], ScoredRule], trace: Resolved) -> None:
        self._room = Room(trace)
        self._rule = rule(self._room)

    def place(self, pod: Pod) -> tuple[int, list[int]] | None:
        if choice := self._rule.choose(pod.needs, self._room.eligible(pod.needs)):
            self._room.take(choice[0], pod.needs, choice[1])
        return choice


POLICIES: dict[str, Callable[[Resolved], Policy]] = {
    "auto": SolverPolicy,
    "fgd": partial(_RulePolicy, Fgd),
    "best_fit_rule": partial(_RulePolicy, BestFit),
}
"""Each is made from the empty cluster and the whole pod list, from which FGD takes its typical pods."""

PUBLISHED_AS = {"fgd": "06-fgd", "best_fit_rule": "05-bestfit"}


def allocated_percent(request: Request, new_policy: Callable[[Resolved], Policy], seed: int) -> float:
    """The % of GPUs allocated once the pods that have arrived ask for them all.

    Raises `InternalError` if the policy drops a pod that fits, or if its final state fails the checker.
    """
    dice = Dice(f"online/{seed}")
    # The simulator also shuffles the nodes, whose order breaks ties.
    request = replace(request, cluster=replace(request.cluster, nodes=dice.shuffled(request.cluster.nodes)))
    refuse_sharing(request)
    trace = resolve(request)
    policy, room = new_policy(trace), Room(trace)
    capacity = int(room.capacity[GPU].sum())
    jobs, allocations, allocated = [], [], 0
    for pod in _arrivals(trace, dice, capacity):
        if choice := policy.place(pod):
            node, devices = choice
            room.take(node, pod.needs, devices)
            allocated += pod.needs.amounts.get(GPU, 0)
            task = ProposedTask(role=pod.needs.name, rank=0, node=trace.fleet.names[node], gpus=devices)
            jobs.append(pod.job)
            allocations.append(ProposedAllocation(job=pod.job.name, tasks=[task]))
        elif room.slots(pod.needs)[room.eligible(pod.needs)].any():
            raise InternalError(f"The policy dropped {pod.job.name}, which fits")
    verdict = check(resolve(replace(request, jobs=jobs)), Proposal(allocations=allocations))
    if not verdict.valid:
        raise InternalError(f"The policy's placement fails the checker: {verdict.violations[0].message}")
    return 100 * allocated / capacity


def _arrivals(trace: Resolved, dice: Dice, capacity: int) -> Iterator[Pod]:
    """The shuffled list, then draws from it. The protocol goes on to 130%, which cannot change the figure at 100%."""
    pods = [
        Pod(job, trace.gangs[gang].roles[0], gang) for job, gang in zip(trace.request.jobs, trace.gang_of, strict=True)
    ]
    if not capacity or not any(GPU in pod.needs.amounts for pod in pods):
        raise InputError("", "the nodes or the pods have no GPUs", "Name lists in which some have")
    for number, pod in enumerate(chain(dice.shuffled(pods), (dice.pick(pods) for _ in count()))):
        yield pod._replace(job=replace(pod.job, name=f"{pod.job.name}.{number}"))
        capacity -= pod.needs.amounts.get(GPU, 0)
        if capacity <= 0:
            return
