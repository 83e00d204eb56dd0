"""Validates a request as a whole, and looks up everything that it refers to."""

from itertools import chain, islice

from msgspec.structs import replace

from placement.models.belonging import refuse_what_needs_time
from placement.models.gangs import resolve_gangs
from placement.models.grouping import require_unique
from placement.models.holding import hold_survivors
from placement.models.limits import MAX_RESOURCE_NAMES, MAX_WARNINGS, require_at_most
from placement.models.load import LoadBuilder
from placement.models.neighbours import require_sound_groups
from placement.models.power import with_power
from placement.models.profiles import resolve_profiles
from placement.models.queues import held_to_one_model, queue_slips, resolve_queues
from placement.models.ranking import rank_extras, rank_jobs
from placement.models.recent import recent_fleet
from placement.models.request import Request
from placement.models.resolved import Resolved
from placement.models.sharing import require_sound_slowdowns, sharing_slips
from placement.models.sizes import without_lost_extras
from placement.models.slips import SlipFinder
from placement.models.turns import require_consistent_times
from placement.models.vacating import with_placeholders


def resolve(request: Request) -> Resolved:
    """Resolve a request that `decoding.read` has accepted. Raises `InputError`."""
    refuse_what_needs_time(request)
    resolved = resolve_jobs(request)
    if trimmed := without_lost_extras(resolved):
        resolved = replace(resolve_jobs(trimmed), warnings=resolved.warnings)
    resolved = replace(resolved, extra_rank=rank_extras(resolved))
    if request.vacate is None:
        return resolved
    rewritten, vacating = with_placeholders(resolved, request.vacate)
    rank_of = resolved.rank_of + [vacating.rank] * len(vacating.placeholders)
    seated = resolve_jobs(rewritten, rank_of)
    return replace(seated, warnings=resolved.warnings, vacating=vacating, extra_rank=resolved.extra_rank)


def resolve_jobs(request: Request, rank_of: list[int] | None = None) -> Resolved:
    """As `resolve`, paying no heed to `vacate` or to what only a schedule has."""
    jobs = request.jobs
    fleet = recent_fleet(request.cluster)
    capacities = fleet.kinds
    require_unique([job.name for job in jobs], "job", "jobs[{}].name".format)
    queues = resolve_queues(request)
    require_consistent_times(request)
    windows_s = sorted({node.available_s for node in request.cluster.nodes if node.available_s is not None})
    gangs, gang_of = resolve_gangs(held_to_one_model(jobs, queues), fleet, windows_s)
    require_sound_groups(fleet, gangs, gang_of)
    profiles, profile_of = resolve_profiles(jobs, gangs, gang_of, fleet)
    require_sound_slowdowns(request)
    sharing = any(role.sharing for gang in gangs for role in gang.roles)
    builder = LoadBuilder(request, fleet, sharing)
    load = builder.build(gangs, gang_of)

    names = set(chain(*capacities, *load.taken.values()))
    require_at_most(MAX_RESOURCE_NAMES, len(names), "resource names", "cluster.nodes")
    names.update(*(role.amounts for gang in gangs for role in gang.roles))
    require_at_most(MAX_RESOURCE_NAMES, len(names), "resource names", "jobs")

    resolved = Resolved(
        request, fleet, load, gangs, gang_of, profiles, profile_of, queues, rank_of=[], warnings=[], sharing=sharing
    )
    resolved.rank_of.extend(rank_of or rank_jobs(resolved))
    found = chain(
        SlipFinder(resolved, capacities),
        queue_slips(request, queues, fleet.models, capacities),
        builder.warnings(),
        sharing_slips(resolved),
    )
    resolved.warnings.extend(islice(found, MAX_WARNINGS))
    resolved = with_power(resolved)
    if next(found, None):
        resolved.warnings.append(f"Only the first {MAX_WARNINGS} warnings are listed.")
    hold_survivors(resolved)
    return resolved
