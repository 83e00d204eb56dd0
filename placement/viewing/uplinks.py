"""The load on each uplink and the bottleneck of each job, from the checker's own traffic."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from placement.models.applying import applied
from placement.models.checker.arrays import greatest
from placement.models.checker.layout import Layout
from placement.models.checker.traffic import Traffic
from placement.viewing.seating import Seating
from placement.viewing.view import Uplink


class Pace(NamedTuple):
    """As the fields of `JobView`."""

    step_s: float | None = None
    unhindered_s: float | None = None
    bottleneck: int | None = None


def measure_uplinks(seating: Seating) -> tuple[list[Uplink], dict[int, Pace]]:
    """The uplinks that carry traffic, and the pace of each job with `training` that runs."""
    if not seating.resolved.profiles:
        return [], {}
    layout = Layout(applied(seating.resolved, seating.changed), [], [], whole_cluster=False)
    if not layout.jobs:
        return [], {}
    traffic, everyone = Traffic(layout), np.arange(len(layout.jobs))
    flows, waits_s = traffic.flows, traffic.waits_s()
    longest_s = greatest(flows.job, waits_s, len(everyone))
    step_s, unhindered_s = traffic.step_s(everyone, longest_s), traffic.step_s(everyone, np.zeros(len(everyone)))

    links, uplink_of = np.unique(flows.link, return_inverse=True)
    shares = flows.alone_s / step_s[flows.job]
    fleet, uplinks = seating.resolved.fleet, []
    node_in = [dict(zip(domain_of, fleet.names, strict=True)) for domain_of in fleet.domains]
    for link, load in zip(links.tolist(), np.bincount(uplink_of, shares).tolist(), strict=True):
        level, domain = divmod(link, len(fleet.names))
        position = seating.position[node_in[level][domain]]
        uplinks.append(
            Uplink(level, bisect_right(seating.tree.levels[level].first_node, position) - 1, round(load, 4), [])
        )
    heaviest = np.argsort(-shares, kind="stable")
    for uplink, job in zip(uplink_of[heaviest].tolist(), flows.job[heaviest].tolist(), strict=True):
        uplinks[uplink].jobs.append(layout.jobs[job])

    # Of a job's equally slow links, the widest is named.
    slowest = np.flatnonzero((waits_s == longest_s[flows.job]) & (step_s > unhindered_s)[flows.job])[::-1]
    bottlenecks = dict(zip(flows.job[slowest].tolist(), uplink_of[slowest].tolist(), strict=True))
    paces = zip(layout.jobs, step_s.tolist(), unhindered_s.tolist(), strict=True)
    return uplinks, {index: Pace(step, least, bottlenecks.get(job)) for job, (index, step, least) in enumerate(paces)}
