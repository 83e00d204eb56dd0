"""Resolves what a job says about the jobs beside it, and about its own split."""

from collections import Counter

from placement.models.errors import InputError, UnsupportedError
from placement.models.fleet import level_index
from placement.models.limits import MAX_GROUP_DOMAINS, require_at_most
from placement.models.quantities import amounts_of
from placement.models.request import Group, Job, Selector
from placement.models.resolved import EASYGOING, GPU, Fleet, Gang, Neighbours, Selection
from placement.models.wording import show


def resolve_neighbours(levels: list[str], job: Job) -> Neighbours:
    """Raises `InputError`."""
    if job.exclusive is None and job.even_split is None and not (job.together or job.apart or job.max_on):
        return EASYGOING
    if job.max_on is not None and any(role.segments for role in job.roles):
        remedy = "Give the segments for those nodes a role of their own, with a selector"
        raise UnsupportedError("max_on", "a job cannot have both `max_on` and `segments`", remedy, job.max_on.tasks)

    def level(name: str | None, path: str) -> int | None:
        return None if name is None else level_index(levels, name, path)

    def group(written: Group | None, path: str) -> tuple[str, int] | None:
        return None if written is None else (written.group, level_index(levels, written.level, f"{path}.level"))

    return Neighbours(
        exclusive=level(job.exclusive, "exclusive"),
        together=group(job.together, "together"),
        apart=group(job.apart, "apart"),
        even_split=level(job.even_split, "even_split"),
        max_on=None if job.max_on is None else (resolve_selector(job.max_on.selector), job.max_on.tasks),
    )


def resolve_selector(selector: Selector) -> Selection:
    return tuple(
        (key, frozenset([values] if isinstance(values, str) else values)) for key, values in sorted(selector.items())
    )


def has_neighbour_rules(gangs: list[Gang]) -> bool:
    """Whether any job's place depends on which jobs are beside it."""
    return any(gang.neighbours is not EASYGOING and gang.neighbours.binds for gang in gangs)


def shared_groups(gangs: list[Gang], gang_of: list[int]) -> list[tuple[str, str, int]]:
    """The rule, name and level of each group of two jobs or more."""
    members = Counter((rule, *group) for gang in gang_of for rule, group in gangs[gang].neighbours.groups)
    return [group for group, jobs in members.items() if jobs > 1]


def require_sound_groups(fleet: Fleet, gangs: list[Gang], gang_of: list[int]) -> None:
    """Raise `InputError` for a group whose jobs name different levels, or for too many groups."""
    if not has_neighbour_rules(gangs):
        return
    first: dict[tuple[str, str], tuple[int, int]] = {}
    for number, gang in enumerate(gangs):
        for rule, (name, level) in gang.neighbours.groups:
            other, agreed = first.setdefault((rule, name), (number, level))
            if level != agreed:
                problem = (
                    f"group {show(name)} has the level {show(fleet.levels[level])} here, "
                    f"and {show(fleet.levels[agreed])} at jobs[{gang_of.index(other)}]"
                )
                path = f"jobs[{gang_of.index(number)}].{rule}.level"
                raise InputError(path, problem, "Give all its jobs one level", fleet.levels[level])
    domains = sum(len(fleet.uplink_gbps[level]) for _, _, level in shared_groups(gangs, gang_of))
    require_at_most(MAX_GROUP_DOMAINS, domains, "pairs of a group and a domain of its level", "jobs")


def nodes_with_strangers(fleet: Fleet) -> list[int]:
    """Where `used` takes a GPU, which means somebody's job. Other `used` load is taken for the node's own daemons."""
    return [node for node, entry in enumerate(fleet.entries) if entry.used and GPU in amounts_of(entry.used)]
