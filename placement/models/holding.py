"""Gangs of which some ranks already run, and stay where they are while the others are placed."""

from itertools import islice

from msgspec.structs import replace

from placement.models.resolved import LOST, Fleet, Gang, Resolved


def holding(fleet: Fleet, gang: Gang, within: str | None, nodes: list[int]) -> Gang:
    """The gang with its tasks held on `nodes`, less a `within` that those already break.

    `within` is the job's own, which may still hold where a narrower `prefer` does not.
    """
    hosts = set(nodes) - {LOST}
    if not hosts:
        return gang
    remaining = iter(nodes)
    roles = [replace(role, held=tuple(islice(remaining, role.count))) for role in gang.roles]
    together = gang.neighbours.together
    levels = (
        gang.within,
        fleet.levels.index(within) if within in fleet.levels else None,
        together[1] if together else None,
    )
    kept = [level for level in levels if level is not None and len({fleet.domains[level][n] for n in hosts}) == 1]
    return replace(gang, roles=roles, within=max(kept, default=None), holds=True)


def hold_survivors(resolved: Resolved) -> None:
    """Gives each damaged job a gang of its own."""
    gangs, gang_of = resolved.gangs, resolved.gang_of
    for index, nodes in resolved.load.damaged.items():
        gangs.append(holding(resolved.fleet, gangs[gang_of[index]], resolved.request.jobs[index].within, nodes))
        gang_of[index] = len(gangs) - 1


def running_devices(resolved: Resolved, index: int) -> dict[tuple[str, int], list[int]]:
    """By role and rank: the devices that a job's running tasks name, or are assumed to have."""
    return {
        (task.role, task.rank): task.gpus or resolved.load.assumed.get((index, position), [])
        for position, task in enumerate(resolved.request.jobs[index].running)
    }
