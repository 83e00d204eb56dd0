"""What each job is worth, and how it trains."""

from dataclasses import dataclass

import numpy as np

from placement.models.changes import eviction_cost
from placement.models.profiles import at_size
from placement.models.resolved import Gang, Profile, Resolved
from placement.models.turns import starving_in_turn
from placement.problem.arrays import Bools, Floats, Ints, classes, floats, ints, starts
from placement.problem.assignment import NONE
from placement.problem.changes import Changeable
from placement.problem.nodes import Nodes
from placement.problem.shapes import Shapes
from placement.problem.sizes import Sizing
from placement.problem.tiers import Tier, compile_tiers

RING, ALL_TO_ALL, PARAMETER_SERVER = range(3)
_PATTERNS = {"ring": RING, "all_to_all": ALL_TO_ALL, "parameter_server": PARAMETER_SERVER}
_TIE_BREAK = 1e-7


@dataclass(frozen=True)
class Jobs:
    """Running and waiting jobs, in the request's order."""

    tiers: list[Tier]
    job_tier: Ints
    job_second_tier: Ints
    """Where its loss is not its weight × size: the tier of waiting jobs to which it adds `job_counted`; or `NONE`."""
    starving: Ints
    """The jobs that may be owed room, in turn. Apart from repairs, each has a tier to itself."""
    job_form: Ints
    """At its least size. In the kernel's state it follows the size in hand, as `job_worth` and `job_profile` do."""
    job_least: Ints
    job_most: Ints
    """The forms of its least size and its greatest."""
    job_weight: Floats
    job_kind: Ints
    """Jobs of one kind differ in nothing but their names."""
    job_fixed: Bools
    """Whether it runs and stays as it is, so that the solvers leave it alone."""
    job_counted: Floats
    """What it adds to an answer's `admitted`: weight × size."""
    job_admitted: Floats
    """What it adds to its tier: the same, except in a `kept` tier."""
    job_waited: Floats
    """Size × `waited_s`; 0 for a running job."""
    job_worth: Floats
    """Its goodput when a step takes `compute_s`: weight × GPUs."""
    job_profile: Ints
    """-1 without `training`."""
    job_profile_step: Ints
    """1 if each size has a profile of its own, following the one before; else 0."""
    task_start: Ints
    """Tasks are numbered job by job, role by role, in rank order."""

    profiles: list[Profile]
    profile_pattern: Ints
    profile_compute_s: Floats
    profile_bytes: Floats
    profile_speed: Floats
    """By profile and model, net of the overheads that follow from the job's size."""
    profile_exposed: Floats
    """The share of the transfer that computing does not hide."""
    profile_node_s: Floats
    """The overhead of each node."""
    profile_reserved_s: Floats
    """The transfer at `reserved_gbps`; negative without that."""

    def second_worth(self, jobs: Ints) -> Floats:
        """By tier: what those of these jobs add whose second tier it is."""
        jobs = jobs[self.job_second_tier[jobs] != NONE]
        return floats(np.bincount(self.job_second_tier[jobs], self.job_counted[jobs], len(self.tiers)))

    def profile_at(self, job: Ints | int, form: Ints | int) -> Ints:
        return np.asarray(self.job_profile[job] + self.job_profile_step[job] * (form - self.job_least[job]))


def speed_table(profiles: list[Profile], nodes: Nodes) -> Floats:
    speeds = [[profile.net_speed(model) for model in nodes.models] for profile in profiles]
    return floats(speeds).reshape(-1, len(nodes.models))


def gangs_by_profile(jobs: Jobs, shapes: Shapes) -> dict[int, Gang]:
    """For the profiles in use that are `routed` or have `steps`: a gang of their size."""
    wanted = [profile.routed or bool(profile.steps) for profile in jobs.profiles]
    if not any(wanted):
        return {}
    first, example = np.unique(jobs.job_profile, return_index=True)
    return {
        profile + step: shapes.gangs[form]
        for profile, job in zip(first.tolist(), example.tolist(), strict=True)
        if profile >= 0 and wanted[profile]
        for step, form in enumerate(range(jobs.job_least[job], jobs.job_most[job] + 1))
    }


def _distinctions(resolved: Resolved, changes: Bools) -> Ints:
    """A changeable job has a home of its own, and beside one it matters who may preempt."""
    if not changes.any():
        return np.zeros(len(changes), np.int64)
    return np.where(changes, 2 + np.arange(len(changes)), ints([job.may_preempt for job in resolved.request.jobs]))


def _profiles_by_size(resolved: Resolved, sizing: Sizing) -> tuple[list[Profile], Ints, Ints]:
    """The profiles, with one more for each size where that matters; then `job_profile` and `job_profile_step`."""
    profiles, profile = resolved.profiles.copy(), ints(resolved.profile_of)
    step, firsts = np.zeros_like(profile), dict[tuple[int, int], int]()
    for job in np.flatnonzero((sizing.most > sizing.least) & (profile >= 0)).tolist():
        if (own := profiles[profile[job]]).sized:
            key = profile.item(job), sizing.least.item(job)
            if key not in firsts:
                firsts[key] = len(profiles)
                profiles += [at_size(own, gang) for gang in sizing.gangs[sizing.least[job] : sizing.most[job] + 1]]
            profile[job], step[job] = firsts[key], 1
    return profiles, profile, step


def compile_jobs(resolved: Resolved, shapes: Shapes, sizing: Sizing, nodes: Nodes, changeable: Changeable) -> Jobs:
    jobs, form = resolved.request.jobs, sizing.least
    starving = ints(starving_in_turn(resolved))
    tiers, tier, sequel = compile_tiers(resolved, starving, changeable)
    weight = floats([job.weight for job in jobs])
    running = np.zeros(len(jobs), np.bool_)
    running[list(resolved.load.nodes)] = True
    size = floats([gang.size for gang in resolved.gangs])[shapes.form_gang[form]]
    waited = size * floats([job.waited_s for job in jobs]) * ~running
    waited[list(resolved.load.resizing)] = 0
    profiles, profile, profile_step = _profiles_by_size(resolved, sizing)
    changes = changeable.either
    admitted = weight * size
    for job in np.flatnonzero(changeable.job_evictable).tolist():
        if tiers[tier[job]].measures == "kept":
            admitted[job] = eviction_cost(jobs[job], size[job])
    # Between equal losses, more admitted wins: together with the priority's waiting jobs, if it has any.
    priced = np.isin(tier, tier[admitted != weight * size])
    admitted += _TIE_BREAK * weight * size * (priced & (sequel == NONE))
    return Jobs(
        tiers=tiers,
        job_tier=tier,
        job_second_tier=np.where(priced, sequel, NONE),
        starving=starving,
        job_form=form,
        job_least=form,
        job_most=sizing.most,
        job_weight=weight,
        job_kind=classes([running, tier, form, profile, weight, waited, _distinctions(resolved, changes)])[1],
        job_fixed=running & ~changes,
        job_counted=weight * size,
        job_admitted=admitted,
        job_waited=waited,
        job_worth=weight * shapes.form_gpus[form],
        job_profile=profile,
        job_profile_step=profile_step,
        task_start=starts(shapes.form_tasks[sizing.most]),
        profiles=profiles,
        profile_pattern=ints([_PATTERNS[each.pattern] for each in profiles]),
        profile_compute_s=floats([each.compute_s for each in profiles]),
        profile_bytes=floats([each.bytes_per_step for each in profiles]),
        profile_speed=speed_table(profiles, nodes),
        profile_exposed=floats([1 - each.written.overlap for each in profiles]),
        profile_node_s=floats([each.written.node_overhead_s for each in profiles]),
        profile_reserved_s=floats([-1 if each.reserved_s is None else each.reserved_s for each in profiles]),
    )
