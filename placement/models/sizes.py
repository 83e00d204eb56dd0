"""Resolves the sizes at which elastic jobs may run, and their measured speeds."""

from collections.abc import Sequence

from msgspec.structs import replace

from placement.models.errors import InputError, UnsupportedError
from placement.models.limits import MAX_SIZES, require_at_most
from placement.models.quantities import amounts_of
from placement.models.request import Job, Request, Role, Training
from placement.models.resolved import GPU, LOST, WHOLE, Gang, Resolved
from placement.models.wording import placed_under, show


def allowed_counts(roles: list[Role]) -> tuple[int, Sequence[int]]:
    """The position of a job's elastic role and its counts, or -1 and none. Raises `InputError`."""
    found: tuple[int, Sequence[int]] = -1, ()
    for position, role in enumerate(roles):
        if role.max_count is None and not role.sizes:
            if role.extra_priority is not None:
                path, remedy = f"roles[{position}].extra_priority", "Give it `max_count` or `sizes`, or leave this out"
                raise InputError(path, f"role {show(role.name)} has no extra workers", remedy, role.extra_priority)
            continue
        try:
            counts = counts_of(role)
            field, value = ("sizes", role.sizes) if role.sizes else ("max_count", role.max_count)
            if len(counts) > 1 and amounts_of(role.resources).get(GPU, 0) % WHOLE:
                problem = "resizing a role whose tasks take a fraction of a GPU is not supported"
                raise UnsupportedError(field, problem, "Ask for whole GPUs, or make each replica a job", value)
            if len(counts) > 1 and found[1]:
                problem = f"role {show(roles[found[0]].name)} is elastic already, and a job may have only one that is"
                raise InputError(field, problem, "Leave it out, or make the roles separate jobs", value)
        except InputError as error:
            raise placed_under(f"roles[{position}]", error) from None
        if len(counts) > 1:
            found = position, counts
    return found


def counts_of(role: Role) -> Sequence[int]:
    """Ascending. Raises `InputError`."""
    step, most = role.segments[0].size if role.segments else 1, role.max_count or max([role.count, *role.sizes])
    if most < role.count:
        raise InputError("max_count", f"{most} is below the count of {role.count}", "Raise it, or leave it out", most)
    counts = range(role.count, most + 1, step)
    if not role.sizes:
        require_at_most(MAX_SIZES, len(counts), "sizes", "max_count")
        return counts
    for position, size in enumerate(role.sizes):
        if size not in counts:
            remedy = f"Use a multiple of {step}" if size % step else "Keep sizes between `count` and `max_count`"
            problem = f"{size} is not a count from {role.count} to {most} in whole segments"
            raise InputError(f"sizes[{position}]", problem, remedy, size)
    return sorted({role.count, *role.sizes})


def size_running_jobs(jobs: list[Job], gangs: list[Gang], gang_of: list[int]) -> None:
    """Gives each running elastic job the gang of the least size that has all its ranks."""
    numbers: dict[tuple[int, int], int] = {}
    for index, job in enumerate(jobs):
        gang = gangs[gang_of[index]]
        if job.running and gang.counts:
            ranks = [task.rank for task in job.running if task.role == gang.roles[-1].name]
            key = gang_of[index], gang.covering(max(ranks, default=0) + 1)
            if key not in numbers:
                numbers[key] = len(gangs)
                gangs.append(gang.resized(key[1]))
            gang_of[index] = numbers[key]


def without_lost_extras(resolved: Resolved) -> Request | None:
    """The request less the lost extra workers that no surviving one follows, if it has any. They are not repaired."""
    trimmed = {}
    for index in resolved.load.damaged:
        job, gang = resolved.request.jobs[index], resolved.gangs[resolved.gang_of[index]]
        if gang.counts:
            role = gang.roles[-1]
            count = gang.covering(max((rank + 1 for rank, node in enumerate(role.held) if node != LOST), default=0))
            if count < role.count:
                running = [task for task in job.running if task.role != role.name or task.rank < count]
                trimmed[index] = replace(job, running=running)
    if not trimmed:
        return None
    return replace(resolved.request, jobs=[trimmed.get(*each) for each in enumerate(resolved.request.jobs)])


def measurements(training: Training) -> dict[str, list[tuple[float, float]]]:
    """As `Profile.measured`. Raises `InputError`."""
    speedups: dict[str, dict[float, float]] = {}
    for position, entry in enumerate(training.throughput):
        known = speedups.setdefault(entry.gpu_model.casefold(), {})
        if entry.gpus in known:
            problem = f"{entry.gpus:g} GPUs of model {show(entry.gpu_model)} are measured twice"
            raise InputError(f"throughput[{position}].gpus", problem, "Keep one of the entries", entry.gpus)
        known[entry.gpus] = entry.speedup
    return {model: sorted(known.items()) for model, known in speedups.items()}
