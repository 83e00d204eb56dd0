"""Resolves a job's parallel axes. GPU rank r has the coordinate r // stride % size on each."""

import math

from msgspec.structs import replace

from placement.models.devices import device_count
from placement.models.errors import InputError, UnsupportedError
from placement.models.fleet import level_index
from placement.models.grouping import require_unique
from placement.models.limits import MAX_HOPS, require_at_most
from placement.models.quantities import in_bytes
from placement.models.request import Axis, Job, Training
from placement.models.resolved import GPU, Exchange, Gang, Profile, Stages
from placement.models.wording import show


def require_one_size(job: Job) -> None:
    """For an elastic job. Raises `UnsupportedError` if its speed is derived for one size."""
    for name in "axes", "model":
        if getattr(job.training, name, None):
            problem, remedy = f"a job with `{name}` has one size", "Leave out `max_count` and `sizes`"
            raise UnsupportedError(f"training.{name}", problem, remedy)


def with_axes(gang: Gang, axes: list[Axis], levels: list[str]) -> Gang:
    """With the rule that keeps pipeline stages apart, if there is one. Raises `InputError`."""
    require_unique([axis.name for axis in axes], "axis", "axes[{}].name".format)
    workers = [role for role in gang.roles if GPU in role.amounts]
    if len(workers) != 1:
        problem = f"axes need one role with GPUs, and the job has {len(workers)}"
        raise InputError("axes", problem, "Put all its GPU tasks in one role")
    (role,) = workers
    devices, product = device_count(role.amounts[GPU]), math.prod(axis.size for axis in axes)
    if product != role.count * devices:
        factors = " × ".join(f"{axis.name} {axis.size}" for axis in axes)
        problem = f"{factors} makes {product:,} GPUs, but the job has {role.count * devices:,}"
        raise InputError("axes", problem, f"Change a size, or the count of role {show(role.name)}", product)

    for position, axis in enumerate(axes):
        if axis.apart is None:
            continue
        path, stride = f"axes[{position}].apart", math.prod(inner.size for inner in axes[:position])
        level = level_index(levels, axis.apart, path)
        if axis.name != "pipeline" or axis.size < 2:
            raise InputError(path, "only a pipeline of two stages or more has neighbours", "Leave it out", axis.apart)
        if stride % devices:
            problem = f"a task of {devices} GPUs would hold two stages, which change every {stride}"
            raise InputError(path, problem, "List the pipeline axis later, or use smaller tasks", axis.apart)
        if role.segments or role.nvlink_unit:
            problem = "stages cannot be kept apart in a role that has segments or lies in one NVLink domain"
            raise UnsupportedError(path, problem, "Leave out one or the other", axis.apart)
        # Neighbours can be kept apart exactly when no domain has more than every other stage.
        most = min(role.count // axis.size * (axis.size // 2), role.max_per.get(level, role.count))
        kept = replace(role, max_per=role.max_per | {level: most}, stages=Stages(level, stride // devices, axis.size))
        gang = replace(gang, roles=[kept if each is role else each for each in gang.roles])
    return gang


def exchanges_of(training: Training) -> tuple[Exchange, ...]:
    """Raises `InputError`."""
    for name, default in ("bytes_per_step", None), ("pattern", "ring"), ("reserved_gbps", None):
        if (value := getattr(training, name)) != default:
            raise InputError(name, "each of the job's axes has its own traffic", "Leave it out", value)
    exchanges = []
    for position, axis in enumerate(training.axes):
        path = f"axes[{position}].bytes_per_step"
        if axis.bytes_per_step is None and axis.size > 1:
            raise InputError(path, "is missing", "State it, or give the job's `model` to derive it from")
        exchanges.append(Exchange(axis.name, axis.size, in_bytes(axis.bytes_per_step or 0, path)))
    return tuple(exchanges)


def require_few_hops(gangs: list[Gang], gang_of: list[int], profiles: list[Profile], profile_of: list[int]) -> None:
    """Only exchanges of all with all have more hops than a few for each task. Raises `TooLargeError`."""
    hops = 0
    for gang, number in zip(map(gangs.__getitem__, gang_of), profile_of, strict=True):
        if number >= 0 and (profile := profiles[number]).routed and (profile.axes or profile.pattern != "ring"):
            sizes = map(gang.resized, gang.counts) if gang.counts else [gang]
            group = next((axis.size for axis in profile.axes if axis.name == "expert"), 1 if profile.axes else math.inf)
            hops += sum(int((tasks := sum(role.count for role in size.roles)) * min(group, tasks)) for size in sizes)
    require_at_most(MAX_HOPS, hops, "pairs of tasks that exchange all with all", "jobs")
