"""Resolves what jobs ask for, once for each distinct gang."""

import math
from bisect import bisect_left
from functools import partial

from msgspec.structs import replace

from placement.models.axes import require_one_size, with_axes
from placement.models.cliques import nvlink_unit
from placement.models.errors import InputError
from placement.models.fleet import level_index
from placement.models.grouping import build_distinct, fingerprint, require_unique
from placement.models.limits import MAX_GPUS, MAX_SIZES_IN_ALL, MAX_TASKS, require_at_most
from placement.models.neighbours import resolve_neighbours, resolve_selector
from placement.models.quantities import amounts_of, gpu_key
from placement.models.request import Job, Role
from placement.models.resolved import GPU, WHOLE, Amounts, Fleet, Gang, RoleNeeds, gpus_of
from placement.models.sharing import resolve_sharing
from placement.models.sizes import allowed_counts, size_running_jobs
from placement.models.turns import time_left_s
from placement.models.wording import placed_under, show

_ANY: frozenset[str] = frozenset()
_SHARE_ROUNDING = 1e-6
"""0.29 × 100 is just below 29 in floating point."""


def resolve_gangs(jobs: list[Job], fleet: Fleet, windows_s: list[float]) -> tuple[list[Gang], list[int]]:
    """The distinct gangs, and each job's. `windows_s` has the nodes' distinct `available_s`, in rising order."""
    keys = [
        fingerprint(
            (
                job.roles,
                job.within,
                job.mix_gpu_models,
                job.prefer and (job.prefer.within, _prefer_binds(job)),
                job.exclusive,
                job.together,
                job.apart,
                job.even_split,
                job.max_on,
                job.training.axes if job.training and (job.training.axes or job.training.model) else None,
            )
        )
        for job in jobs
    ]
    gangs, gang_of = build_distinct(jobs, keys, partial(_gang, fleet), "jobs[{}]")
    if windows_s:
        gangs, gang_of = _by_window(jobs, gangs, gang_of, [*windows_s, math.inf])
    largest = [gang.resized(gang.counts[-1]) if gang.counts else gang for gang in gangs]
    tasks = [sum([role.count for role in gang.roles]) for gang in largest]
    require_at_most(MAX_TASKS, sum(map(tasks.__getitem__, gang_of)), "tasks", "jobs")
    if any(gang.counts for gang in gangs):
        require_at_most(MAX_SIZES_IN_ALL, sum(len(gangs[gang].counts) for gang in gang_of), "sizes", "jobs")
        size_running_jobs(jobs, gangs, gang_of)
    return gangs, gang_of


def _by_window(
    jobs: list[Job], gangs: list[Gang], gang_of: list[int], windows_s: list[float]
) -> tuple[list[Gang], list[int]]:
    """Splits each gang by the shortest window that its jobs end in, so that run times alone make few new gangs."""
    numbers: dict[tuple[int, float], int] = {}
    needed_s = [windows_s[bisect_left(windows_s, time_left_s(job))] for job in jobs]
    split_of = [numbers.setdefault(key, len(numbers)) for key in zip(gang_of, needed_s, strict=True)]
    return [
        replace(gangs[gang], roles=[replace(role, window_s=window_s) for role in gangs[gang].roles])
        for gang, window_s in numbers
    ], split_of


def _prefer_binds(job: Job) -> bool:
    return job.prefer is not None and job.waited_s < job.prefer.wait_s


def _gang(fleet: Fleet, job: Job) -> Gang:
    levels, clique, roles = fleet.levels, fleet.clique_label, []
    for position, role in enumerate(job.roles):
        try:
            unit = nvlink_unit(job, role, clique) if clique else 0
            roles.append(
                replace(_role(fleet, replace(role, segments=[])), nvlink_unit=unit) if unit else _role(fleet, role)
            )
        except InputError as error:
            raise placed_under(f"roles[{position}]", error) from None
    if len(roles) > 1:
        require_unique([role.name for role in roles], "role", "roles[{}].name".format)
    within = None if job.within is None or job.within == clique else level_index(levels, job.within, "within")
    prefer = None if job.prefer is None else level_index(levels, job.prefer.within, "prefer.within")
    if prefer is not None and _prefer_binds(job):
        within, prefer = max(prefer, within or 0), None
    neighbours = resolve_neighbours(levels, job)
    if neighbours.together:
        within = max(neighbours.together[1], within or 0)
    elastic, counts = allowed_counts(job.roles)
    roles.append(roles.pop(elastic))
    gang = Gang(roles, within, prefer, job.mix_gpu_models, gpus_of(roles), neighbours)
    if counts:
        require_one_size(job)
        gang = replace(gang, counts=counts, extra_priority=job.roles[elastic].extra_priority)
    try:
        return with_axes(gang, job.training.axes, levels) if job.training and job.training.axes else gang
    except InputError as error:
        raise placed_under("training", error) from None


def _role(fleet: Fleet, role: Role) -> RoleNeeds:
    try:
        amounts = _task_amounts(role)
    except InputError as error:
        raise placed_under("resources", error) from None
    shares = role.gpu_memory is not None or role.mig or role.guaranteed or role.workload
    levels, sharing = fleet.levels, resolve_sharing(fleet, role, amounts) if shares else None
    # Most roles use few of these fields, and thousands of roles may be distinct.
    return RoleNeeds(
        role.name,
        role.count,
        amounts,
        _segments(levels, role) if role.segments else [],
        _max_per(levels, role) if role.max_per or role.max_share else {},
        frozenset(map(str.casefold, role.gpu_models)) if role.gpu_models and GPU in amounts else _ANY,
        resolve_selector(role.selector) if role.selector else (),
        frozenset(role.tolerations),
        sharing=sharing,
        avoid=resolve_selector(role.avoid) if role.avoid else (),
    )


def _task_amounts(role: Role) -> Amounts:
    amounts = amounts_of(role.resources)
    gpus, fraction = divmod(amounts.get(GPU, 0), WHOLE)
    if (gpus and fraction) or gpus > MAX_GPUS:
        key = gpu_key(role.resources)
        require_at_most(MAX_GPUS, gpus, "GPUs", key)
        problem = f"{show(role.resources[key])} GPUs are neither whole devices nor a share of one"
        raise InputError(key, problem, "Ask for a whole number, or a fraction below 1", role.resources[key])
    return amounts


def _segments(levels: list[str], role: Role) -> list[tuple[int, int]]:
    segments = []
    outer, outer_name = role.count, "the role's count"
    for position, segment in enumerate(role.segments):
        if outer % segment.size:
            problem = f"{segment.size} does not divide {outer_name} of {outer}"
            remedy = f"Use a divisor of {outer}, and list segments largest first"
            raise InputError(f"segments[{position}].size", problem, remedy, segment.size)
        segments.append((segment.size, level_index(levels, segment.within, f"segments[{position}].within")))
        outer, outer_name = segment.size, "the earlier segment's size"
    return segments


def _max_per(levels: list[str], role: Role) -> dict[int, int]:
    limits = {level_index(levels, name, f"max_per.{name}"): most for name, most in role.max_per.items()}
    for name, share in role.max_share.items():
        path = f"max_share.{name}"
        level, most = level_index(levels, name, path), int(share * role.count + _SHARE_ROUNDING)
        if not most:
            problem = f"a share of {share:g} of {role.count} is less than one task"
            raise InputError(path, problem, "Raise the share, or use max_per", share)
        limits[level] = min(most, limits.get(level, most))
    return limits
