"""A job in a schedule may run in several ways. Each is made a rigid job of its own, to which every rule applies."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from placement.models.profiles import at_size
from placement.models.resolved import Gang, Queues, Resolved
from placement.models.timed import Size, Timed


class Variant(NamedTuple):
    job: int
    size: Size
    window_s: float = math.inf
    """It may use the nodes whose `available_s` is at least this."""
    relaxed: bool = False
    """Whether a `prefer` that binds at time 0 has stopped binding."""


def prefer_binds_until_s(timed: Timed, job: int) -> float:
    """0 where no `prefer` binds at first."""
    written = timed.request.jobs[job]
    if written.prefer is None or written.waited_s >= written.prefer.wait_s:
        return 0.0
    return written.arrival_s + written.prefer.wait_s - written.waited_s


def as_jobs(timed: Timed, variants: Sequence[Variant]) -> Resolved:
    """The cleared cluster, on which the variants wait in this order. The permanent jobs follow them, and run."""
    cleared, permanent = timed.cleared, list(timed.cleared.load.nodes)
    owners = [variant.job for variant in variants] + permanent
    gangs, profiles = cleared.gangs.copy(), cleared.profiles.copy()
    gang_numbers: dict[Hashable, int] = {}
    profile_numbers: dict[Hashable, int] = {}
    gang_of, profile_of = [], []
    for variant in variants:
        job = variant.job
        relaxed = variant.relaxed and (timed.request.jobs[job].within,)
        key = cleared.gang_of[job], variant.size, variant.window_s, relaxed
        if key not in gang_numbers:
            gang_numbers[key] = len(gangs)
            gangs.append(_gang(timed, variant))
        gang_of.append(gang_numbers[key])
        profile = cleared.profile_of[job]
        if profile >= 0 and timed.courses[job].elastic:
            sized = profile, gang_of[-1], timed.courses[job].least
            if sized not in profile_numbers:
                profile_numbers[sized] = len(profiles)
                profiles.append(at_size(profiles[profile], gangs[gang_of[-1]]))
            profile = profile_numbers[sized]
        profile_of.append(profile)

    number = {job: len(variants) + place for place, job in enumerate(permanent)}
    load = replace(
        cleared.load,
        nodes={number[job]: nodes for job, nodes in cleared.load.nodes.items()},
        assumed={(number[job], task): gpus for (job, task), gpus in cleared.load.assumed.items() if job in number},
    )
    waiting = [
        replace(job, running=[], waited_s=0.0) if job.running or job.waited_s else job for job in cleared.request.jobs
    ]
    jobs = [waiting[variant.job] for variant in variants] + [cleared.request.jobs[job] for job in permanent]
    queue_of = cleared.queues.queue_of
    options = replace(cleared.request.options, objective=None, strict_order=False)
    return replace(
        cleared,
        request=replace(cleared.request, jobs=jobs, options=options),
        load=load,
        gangs=gangs,
        gang_of=gang_of + [cleared.gang_of[job] for job in permanent],
        profiles=profiles,
        profile_of=profile_of + [cleared.profile_of[job] for job in permanent],
        queues=Queues(cleared.queues.shares, {new: queue_of[job] for new, job in enumerate(owners) if job in queue_of}),
        rank_of=[0] * len(owners),
    )


def _gang(timed: Timed, variant: Variant) -> Gang:
    gang, job, levels = (
        timed.gang_at(variant.job, variant.size),
        timed.request.jobs[variant.job],
        timed.cleared.fleet.levels,
    )
    gang = replace(
        gang, roles=[replace(role, window_s=variant.window_s if role.window_s else 0.0) for role in gang.roles]
    )
    if not variant.relaxed:
        return gang
    binding = [levels.index(job.within)] if job.within in levels else []
    binding += [gang.neighbours.together[1]] if gang.neighbours.together else []
    return replace(gang, within=max(binding, default=None))
