"""Which running jobs can give their extra workers back."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from placement.models.answer import Reservation
from placement.models.applying import cut_to
from placement.models.neighbours import has_neighbour_rules, nodes_with_strangers
from placement.models.resizing import elastic_jobs
from placement.models.resolved import LOST, Resolved
from placement.models.usage import limited_usage

_STRANGER = -1


def lenders(resolved: Resolved) -> set[int]:
    """The jobs whose extra workers yield to every other."""
    return {index for index in _shrinkable(resolved) if not resolved.guards_extras(index)}


def guards(resolved: Resolved) -> set[int]:
    """The jobs whose extra workers yield only to those that `may_take` them."""
    return set(filter(resolved.guards_extras, _shrinkable(resolved))) if resolved.extra_rank else set()


def may_take(resolved: Resolved, index: int, extra_rank: int) -> bool:
    """Whether extra workers of this rank are given back for a job, if it starts."""
    job = resolved.request.jobs[index]
    if resolved.vacating and job.name in resolved.vacating.placeholders:
        return bool(drained_nodes(resolved))
    return job.may_preempt and not job.running and resolved.rank_of[index] > extra_rank


def drained_nodes(resolved: Resolved) -> set[int]:
    """Those that `vacate` asks for, if it leaves no choice."""
    vacating = resolved.vacating
    return (
        vacating.candidates if vacating and len(vacating.candidates) <= sum(vacating.placeholders.values()) else set()
    )


def having_yielded(resolved: Resolved, counts: Mapping[int, int]) -> Resolved:
    """With these `guards` cut to these counts. They do not also move."""
    cut = cut_to(resolved, counts)
    jobs = [replace(job, movable=False) if index in counts else job for index, job in enumerate(cut.request.jobs)]
    return replace(cut, request=replace(cut.request, jobs=jobs))


def kept_from_growing(resolved: Resolved, reserved: list[Reservation]) -> set[int]:
    """The jobs whose new extra workers could keep the holder of a reservation waiting, and do not outrank it."""
    if not (reserved and resolved.extra_rank):
        return set()
    holder = [job.name for job in resolved.request.jobs].index(reserved[0].job)
    return {index for index, rank in resolved.extra_rank.items() if rank <= resolved.rank_of[holder]}


def _shrinkable(resolved: Resolved) -> set[int]:
    """The running elastic jobs, but for those that break a limit or a rule about neighbours as they stand.

    Once lent, the extra workers of those could not be taken again.
    """
    jobs = {index for index in elastic_jobs(resolved) if index in resolved.load.nodes}
    if jobs and resolved.queues.shares:
        taken, shares = limited_usage(resolved, resolved.load.hosts.items()), resolved.queues.shares
        over = {queue for (queue, key), amount in taken.items() if amount > shares[queue].limit[key]}
        jobs = {index for index in jobs if over.isdisjoint(resolved.queues.limiting(index))}
    return jobs - _at_odds(resolved) if jobs and has_neighbour_rules(resolved.gangs) else jobs


def _at_odds(resolved: Resolved) -> set[int]:
    """The running jobs that are involved in a breach of `exclusive`, `apart` or `together`."""
    hosts, found = resolved.load.hosts, set[int]()
    rules = {index: resolved.gangs[resolved.gang_of[index]].neighbours for index in hosts}
    hosts[_STRANGER] = nodes_with_strangers(resolved.fleet)

    def by_domain(jobs: list[int], level: int) -> list[set[int]]:
        present = defaultdict(set)
        for index in jobs:
            for node in set(hosts[index]) - {LOST}:
                present[resolved.fleet.domains[level][node]].add(index)
        return list(present.values())

    members = defaultdict(list)
    for index, own in rules.items():
        for rule, (name, level) in own.groups:
            members[rule, name, level].append(index)
        if own.exclusive is not None:
            members["exclusive", "", own.exclusive].append(index)
    for (rule, _, level), jobs in members.items():
        domains, owners = by_domain(list(hosts) if rule == "exclusive" else jobs, level), set(jobs)
        if rule == "together":
            found.update(jobs if len(domains) > 1 else ())
        else:
            found.update(*(present for present in domains if len(present) > 1 and present & owners))
    return found
