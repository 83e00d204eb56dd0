"""What all the rules have in common: one job at a time, with no second look at an earlier one."""

from collections.abc import Callable
from typing import Protocol

from placement.models.answer import Proposal, ProposedAllocation
from placement.models.resolved import GPU, Resolved
from placement.peers.claim import Claim
from placement.peers.errors import CannotExpressError
from placement.peers.room import Room
from placement.peers.tree import Tree


class Rule(Protocol):
    def fill(self, claim: Claim) -> None:
        """Take room for the claim's tasks, or stop short."""


NewRule = Callable[[Room], Rule]


def place_queue(resolved: Resolved, new_rule: NewRule, largest_first: bool) -> Proposal:
    """Offer the waiting jobs to a rule, highest priority first. A job that it fails on does not block the rest."""
    if not resolved.fleet.names:
        return Proposal(allocations=[])
    if any(role.nvlink_unit or role.stages for gang in resolved.gangs for role in gang.roles):
        raise CannotExpressError("the rule knows no NVLink domain outside the tree, and keeps no stages apart")
    room, tree = Room(resolved), Tree(resolved.fleet)
    rule = new_rule(room)
    jobs = resolved.request.jobs
    models = fastest_first(resolved)
    allocations = []
    refused = set[tuple[int, str | None]]()  # since the last start, so the rule would only refuse them again
    for index in waiting_order(resolved, largest_first):
        for model in models if model_matters(resolved, index) else [None]:
            if (gang := resolved.gang_of[index], model) in refused:
                continue
            claim = Claim(room, tree, resolved.gangs[gang], model)
            rule.fill(claim)
            if tasks := claim.settle():
                allocations.append(ProposedAllocation(job=jobs[index].name, tasks=tasks))
                refused.clear()
                break
            refused.add((gang, model))
    return Proposal(allocations=allocations)


def waiting_order(resolved: Resolved, largest_first: bool) -> list[int]:
    jobs = resolved.request.jobs

    def rank(index: int) -> tuple[int, float, float]:
        gang = resolved.gangs[resolved.gang_of[index]]
        if not largest_first:
            return -jobs[index].priority, 0, -jobs[index].waited_s
        # Jobs without GPUs, as in vector packing, are sized by their shares of the largest node.
        bulk = sum(role.count * amount / most[name] for role in gang.roles for name, amount in role.amounts.items())
        return -jobs[index].priority, -gang.gpus, 0 if gang.gpus else -bulk

    asked = {name for gang in resolved.gangs for role in gang.roles for name in role.amounts}
    most = {name: max(amounts.get(name, 1) for amounts in resolved.fleet.capacity) for name in asked}
    return sorted((index for index, job in enumerate(resolved.written.jobs) if not job.running), key=rank)


def fastest_first(resolved: Resolved) -> list[str | None]:
    """The one order of GPU models that an administrator would set for all jobs, as flavours or as partitions."""
    profiles = [resolved.profiles[profile] for profile in resolved.profile_of if profile >= 0]
    models = dict.fromkeys(resolved.fleet.models)
    if len(models) == 1:
        return [None]
    return [*sorted(models, key=lambda model: -sum(profile.speed.get(model, 1) for profile in profiles))]


def model_matters(resolved: Resolved, index: int) -> bool:
    gang, profile = resolved.gangs[resolved.gang_of[index]], resolved.profile_of[index]
    if gang.mix_gpu_models:
        return False
    gpu_tasks = sum(role.count for role in gang.roles if GPU in role.amounts)
    return gpu_tasks > 1 or (profile >= 0 and bool(resolved.profiles[profile].speed))
