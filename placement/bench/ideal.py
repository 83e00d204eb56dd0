"""The goodput of a generated instance if no new job lost anything to fragmentation or to other jobs."""

from msgspec.structs import replace

from placement.bench.families.fabric import Fabric
from placement.bench.peers import RULES
from placement.models.answer import Proposal
from placement.models.checker import check
from placement.models.request import Job, Request
from placement.models.resolved import NODE, SERVER_ROLE, Resolved
from placement.models.resolving import resolve


def ideal_goodput(resolved: Resolved) -> float:
    """The running jobs as they are now, plus each waiting job packed tightly on an empty cluster of its own.

    No placement need reach it: the empty leaves that it assumes may not be there.
    """
    cluster = resolved.request.cluster
    one_spine = replace(cluster, nodes=cluster.nodes[: Fabric(len(cluster.nodes)).spine_nodes])
    total = _goodput(resolved, Proposal(allocations=[]))
    for job in resolved.request.jobs:
        if not job.running:
            alone = resolve(Request(cluster=one_spine, jobs=[_with_servers_spread(job)]))
            total += _goodput(alone, RULES["kueue_rule"](alone))
    return total


def _with_servers_spread(job: Job) -> Job:
    """Parameter servers are fastest one beside each worker, where a packing rule would put them all on one node."""
    return replace(
        job, roles=[replace(role, max_per={NODE: 1}) if role.name == SERVER_ROLE else role for role in job.roles]
    )


def _goodput(resolved: Resolved, proposal: Proposal) -> float:
    return check(resolved, proposal).score.goodput or 0.0
