"""The sizes that a schedule chooses among, and the variants of each."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from placement.models.limits import MAX_TASKS, require_at_most
from placement.models.resolved import GPU, SERVER_ROLE
from placement.models.timed import Course, Size, Timed
from placement.models.variants import Variant, prefer_binds_until_s
from placement.problem.arrays import Floats, Ints, floats, ints, starts

_MOST_RUNGS = 64
_RUNGS_FOR_SEVERAL_ROLES = 16
_FEWEST_RUNGS = 4
_MOST_WINDOWS = 8


@dataclass(frozen=True)
class Menu:
    """Sizes are numbered through all jobs, each job's in order of GPUs. So are variants, size by size."""

    sizes: list[Size]
    variants: list[Variant]
    job_sizes: Ints
    size_job: Ints
    size_variants: Ints
    variant_size: Ints
    variant_from_s: Floats
    variant_until_s: Floats

    def of_job(self, job: int) -> range:
        return range(self.job_sizes[job], self.job_sizes[job + 1])

    def number(self, job: int, size: Size) -> int:
        return self.sizes.index(size, self.job_sizes[job], self.job_sizes[job + 1])


def ladders(timed: Timed) -> list[list[Size]]:
    """By job: all its sizes, or where they are too many some that lie evenly on a logarithmic scale."""
    rungs = _MOST_RUNGS
    tasks = sum(counts[-1] for course in timed.courses if course.elastic for counts in course.counts)
    while rungs > _FEWEST_RUNGS and tasks * rungs > MAX_TASKS:
        rungs //= 2
    return [
        [with_fewest_servers(timed, job, size) for size in _ladder(course, rungs)]
        for job, course in enumerate(timed.courses)
    ]


def with_fewest_servers(timed: Timed, job: int, size: Size) -> Size:
    """As few as `workers_per_server` allows, where the job states it."""
    if not (ratio := timed.request.jobs[job].workers_per_server):
        return size
    roles = timed.gang_at(job, size).roles
    needed = sum(role.count for role in roles if GPU in role.amounts) / ratio * (1 - 1e-12)
    return tuple(
        counts[min(bisect_left(counts, needed), len(counts) - 1)] if role.name == SERVER_ROLE else role.count
        for role, counts in zip(roles, timed.courses[job].counts, strict=True)
    )


def _ladder(course: Course, rungs: int) -> list[Size]:
    """Where several roles are elastic, they grow together."""
    longest = max(map(len, course.counts))
    if longest == 1:
        return [course.least]
    if sum(len(counts) > 1 for counts in course.counts) > 1:
        rungs = min(rungs, _RUNGS_FOR_SEVERAL_ROLES)
    steps = np.arange(1, longest + 1) if longest <= rungs else np.geomspace(1, longest, rungs).round()
    shares = np.unique(steps - 1) / (longest - 1)
    return [tuple(counts[round(share * (len(counts) - 1))] for counts in course.counts) for share in shares.tolist()]


def compile_menu(timed: Timed, offered: list[list[Size]]) -> Menu:
    """Sizes that a job may not have are left out, and the one that it runs at is added."""
    stated = {node.available_s for node in timed.request.cluster.nodes}
    windows_s = sorted(seconds for seconds in stated if seconds is not None)
    sizes: list[Size] = []
    variants: list[Variant] = []
    size_counts, variant_counts, opening = [], [], []
    for job, (course, written) in enumerate(zip(timed.courses, timed.request.jobs, strict=True)):
        own = set(offered[job] if course.work < math.inf else ())
        if course.elastic or course.cap or written.workers_per_server:
            own = {size for size in own if timed.allows(job, size)}
        if written.running and course.work < math.inf:
            own.add(timed.size_now(job))
        ways = _ways(timed, job, windows_s)
        for size in sorted(own, key=lambda size: (timed.gang_at(job, size).gpus, size)) if len(own) > 1 else own:
            sizes.append(size)
            variant_counts.append(len(ways))
            variants += [Variant(job, size, *way[:2]) for way in ways]
            opening += [way[2:] for way in ways]
        size_counts.append(len(own))
    require_at_most(2 * MAX_TASKS, sum(sum(variant.size) for variant in variants), "tasks over all sizes", "jobs")
    from_s, until_s = floats(opening).reshape(-1, 2).T
    return Menu(
        sizes=sizes,
        variants=variants,
        job_sizes=starts(size_counts),
        size_job=np.repeat(np.arange(len(size_counts)), ints(size_counts)),
        size_variants=starts(variant_counts),
        variant_size=np.repeat(np.arange(len(sizes)), ints(variant_counts)),
        variant_from_s=floats(from_s),
        variant_until_s=floats(until_s),
    )


def _ways(timed: Timed, job: int, windows_s: list[float]) -> list[tuple[float, bool, float, float]]:
    """A variant's `window_s` and `relaxed`, and from and until when it may start. The freest comes first."""
    course, written = timed.courses[job], timed.request.jobs[job]
    windows = [(math.inf, math.inf)]
    if windows_s and not course.paced:
        lasts_s = course.work + written.restart_s * (written.preemptible or written.movable or course.elastic)
        usable_s = windows_s[bisect_left(windows_s, written.arrival_s + lasts_s) :]
        stride = math.ceil(len(usable_s) / _MOST_WINDOWS) or 1
        windows[:0] = [(seconds, seconds - lasts_s) for seconds in usable_s[::stride]]
    binds_s = prefer_binds_until_s(timed, job)
    relaxed = [(seconds, True, binds_s, until_s) for seconds, until_s in windows] if binds_s else []
    return relaxed + [(seconds, False, 0.0, until_s) for seconds, until_s in windows]
