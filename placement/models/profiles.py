"""Resolves `training` blocks, and works into each whatever follows from its job's size."""

from bisect import bisect_left

from msgspec.structs import replace

from placement.models import speed
from placement.models.errors import InputError
from placement.models.grouping import fingerprint, require_unique
from placement.models.quantities import thousandths
from placement.models.request import Job, Training
from placement.models.resolved import GPU, SERVER_ROLE, WHOLE, Gang, Profile
from placement.models.sizes import measurements
from placement.models.wording import placed_under


def resolve_profiles(jobs: list[Job], gangs: list[Gang], gang_of: list[int]) -> tuple[list[Profile], list[int]]:
    """The distinct `training` blocks, and each job's or -1."""
    profiles: list[Profile] = []
    profile_of = [-1] * len(jobs)
    numbers: dict[tuple[bytes, int], int] = {}
    for index, job in enumerate(jobs):
        training = job.training
        if training is None:
            continue
        gang = gangs[gang_of[index]]
        key = fingerprint(training), gang_of[index] if depends_on_size(training) else -1
        number = profile_of[index] = numbers.setdefault(key, len(numbers))
        try:
            if not gang.gpus:
                raise InputError("", "a job with `training` has no task with a GPU", "Ask for one, or leave it out")
            if training.pattern == "parameter_server":
                _require_servers(gang)
            if number == len(profiles):
                profiles.append(at_size(_profile(training, gang), gang))
        except InputError as error:
            raise placed_under(f"jobs[{index}].training", error) from None
    return profiles, profile_of


def depends_on_size(training: Training) -> bool:
    return bool(
        training.throughput
        or training.fixed_batch
        or training.reduce_s
        or training.worker_overhead_s
        or training.server_overhead_s
        or training.reserved_gbps
    )


def at_size(profile: Profile, gang: Gang) -> Profile:
    """The same `training` block, for its job at this size."""
    training = profile.written
    if not depends_on_size(training):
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
        overhead_s=speed.overhead_s(training, whole),
        reserved_s=reserved_s,
    )


def _speedup(points: list[tuple[float, float]], gpus: float) -> float:
    """On straight lines from 0 through the points, and level after the last."""
    after = bisect_left(points, (gpus, 0))
    if after == len(points):
        return points[-1][1]
    (fewer, less), (more, greater) = points[after - 1] if after else (0, 0), points[after]
    return less + (greater - less) * (gpus - fewer) / (more - fewer)


def _profile(training: Training, gang: Gang) -> Profile:
    try:
        bytes_per_step = thousandths(training.bytes_per_step) / WHOLE
    except InputError as error:
        raise placed_under("bytes_per_step", error) from None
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
        bytes_per_step=bytes_per_step * training.sending_share,
        speed=speeds,
        measured=measurements(training),
        batch_gpus=gang.least.gpus if training.fixed_batch else 0.0,
        overhead_s=training.overhead_s,
    )


def _require_servers(gang: Gang) -> None:
    if not any(role.name == SERVER_ROLE and GPU not in role.amounts for role in gang.roles):
        problem = f"parameter_server needs a role named {SERVER_ROLE!r} that has no GPUs"
        raise InputError("pattern", problem, "Add that role, or use another pattern", "parameter_server")
