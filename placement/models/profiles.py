"""Resolves `training` blocks, and works into each whatever follows from its job's size."""

import math
from bisect import bisect_left

from msgspec.structs import replace

from placement.models import speed
from placement.models.axes import exchanges_of, require_few_hops
from placement.models.errors import InputError, UnsupportedError
from placement.models.grouping import fingerprint, require_unique
from placement.models.quantities import in_bytes
from placement.models.request import Job, Training
from placement.models.resolved import GPU, SERVER_ROLE, Fleet, Gang, Profile
from placement.models.sizes import measurements
from placement.models.transformers import with_model
from placement.models.wording import placed_under

WITHOUT_TRAINING = Profile(Training(compute_s=1, bytes_per_step=0), "ring", compute_s=1, bytes_per_step=0, speed={})
"""Stands in for a job that has no `training` block: it sends nothing, and runs at speed 1."""


def resolve_profiles(
    jobs: list[Job], gangs: list[Gang], gang_of: list[int], fleet: Fleet
) -> tuple[list[Profile], list[int]]:
    """The distinct `training` blocks, and each job's or -1."""
    profiles: list[Profile] = []
    profile_of = [-1] * len(jobs)
    numbers: dict[tuple[bytes, int], int] = {}
    for index, job in enumerate(jobs):
        training = job.training
        if training is None:
            continue
        gang = gangs[gang_of[index]]
        key = fingerprint(training), gang_of[index] if _is_sized(training, fleet) else -1
        number = profile_of[index] = numbers.setdefault(key, len(numbers))
        try:
            if not gang.gpus:
                raise InputError("", "a job with `training` has no task with a GPU", "Ask for one, or leave it out")
            if training.pattern == "parameter_server":
                _require_servers(gang)
            if number == len(profiles):
                profiles.append(at_size(_profile(training, gang, fleet), gang))
        except InputError as error:
            raise placed_under(f"jobs[{index}].training", error) from None
    if any(profile.routed for profile in profiles):
        require_few_hops(gangs, gang_of, profiles, profile_of)
    return profiles, profile_of


def _is_routed(training: Training, fleet: Fleet) -> bool:
    return bool(training.axes or (fleet.cliques and training.pattern != "parameter_server"))


def _is_sized(training: Training, fleet: Fleet) -> bool:
    return _is_routed(training, fleet) or bool(
        training.throughput
        or training.fixed_batch
        or training.reduce_s
        or training.worker_overhead_s
        or training.server_overhead_s
        or training.reserved_gbps
        or training.model
        or training.measured
    )


def at_size(profile: Profile, gang: Gang) -> Profile:
    """The same `training` block, for its job at this size."""
    training = profile.written
    if not profile.sized:
        return profile
    whole = speed.members_in([(role, role.count) for role in gang.roles])
    reserved_s = None
    if training.reserved_gbps:
        tasks = [speed.members_of(role) for role in gang.roles]
        reserved_s = max(speed.reserved_s(profile, task, whole) for task in tasks)
    return replace(
        profile,
        compute_s=speed.compute_s(profile, gang.gpus),
        speed=profile.speed | {model: _speedup(at, gang.gpus) / gang.gpus for model, at in profile.measured.items()},
        overhead_s=speed.overhead_s(training, whole) + profile.tensor_s,
        reserved_s=reserved_s,
    )


def _speedup(points: list[tuple[float, float]], gpus: float) -> float:
    """On straight lines from 0 through the points, and level after the last."""
    after = bisect_left(points, (gpus, 0))
    if after == len(points):
        return points[-1][1]
    (fewer, less), (more, greater) = points[after - 1] if after else (0, 0), points[after]
    return less + (greater - less) * (gpus - fewer) / (more - fewer)


def _profile(training: Training, gang: Gang, fleet: Fleet) -> Profile:
    if training.model is not None:
        training = with_model(training, gang.least.gpus, fleet.compiled("models", lambda: sorted(set(fleet.models))))
    elif training.batch_tokens:
        raise InputError("batch_tokens", "there is no `model` to apply it to", "Add one", training.batch_tokens)
    if not training.compute_s:
        raise InputError("compute_s", "is missing", "State it, or give the job's `model` to derive it from")
    axes = exchanges_of(training) if training.axes else ()
    tensor = sum(speed.gpu_bytes(axis) for axis in axes if axis.name == "tensor")
    if training.sending_share < 1 and training.pattern != "parameter_server":
        problem = f"the workers of the pattern {training.pattern} all send at once"
        raise InputError("sending_share", problem, "Leave it out, or use parameter_server", training.sending_share)
    speeds = {model.casefold(): value for model, value in training.speed.items()}
    if len(speeds) < len(training.speed):
        models = list(training.speed)
        require_unique([model.casefold() for model in models], "GPU model", lambda at: f"speed.{models[at]}")
    return Profile(
        written=training,
        pattern=training.pattern,
        compute_s=training.compute_s,
        bytes_per_step=1.0 if axes else _bytes_per_step(training) * training.sending_share,
        speed=speeds,
        measured=measurements(training),
        batch_gpus=gang.least.gpus if training.fixed_batch else 0.0,
        overhead_s=training.overhead_s,
        sized=_is_sized(training, fleet),
        routed=_is_routed(training, fleet),
        axes=axes,
        tensor_s=tensor / speed.BYTES_PER_GIGABIT / (fleet.network.gpu_gbps or math.inf),
        steps=_measured_steps(training) if training.measured else {},
    )


def _bytes_per_step(training: Training) -> float:
    if training.bytes_per_step is None:
        raise InputError("bytes_per_step", "is missing", "State it, or give the job's `axes` or `model`")
    return in_bytes(training.bytes_per_step, "bytes_per_step")


def _measured_steps(training: Training) -> dict[tuple[tuple[int, ...], str | None], float]:
    if training.reserved_gbps:
        raise UnsupportedError("measured", "a job cannot have both `measured` and `reserved_gbps`", "Leave one out")
    keys = [
        (tuple(sorted(each.gpus_per_node)), each.gpu_model and each.gpu_model.casefold()) for each in training.measured
    ]
    names = [f"{'+'.join(map(str, gpus))} {model or ''}".strip() for gpus, model in keys]
    require_unique(names, "placement", "measured[{}]".format)
    return dict(zip(keys, [each.step_s for each in training.measured], strict=True))


def _require_servers(gang: Gang) -> None:
    if not any(role.name == SERVER_ROLE and GPU not in role.amounts for role in gang.roles):
        problem = f"parameter_server needs a role named {SERVER_ROLE!r} that has no GPUs"
        raise InputError("pattern", problem, "Add that role, or use another pattern", "parameter_server")
