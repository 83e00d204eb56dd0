"""Clusters of one-GPU nodes, for tracing a rule by hand."""

from collections import Counter

from placement.models.checker import check
from placement.models.decoding import read
from placement.models.request import Request
from placement.models.resolving import resolve
from placement.peers import RULES


def racks(gpus=1, **blocks):
    """`racks(A=[2, 1])` is block A with rack A0 of two nodes and rack A1 of one."""
    nodes = [
        {"name": f"{block}{rack}-{node:02}", "resources": {"gpu": gpus}, "labels": {"block": block, "rack": str(rack)}}
        for block, sizes in blocks.items()
        for rack, size in enumerate(sizes)
        for node in range(size)
    ]
    return {"levels": ["block", "rack"], "nodes": nodes}


def gang(count, name="job", gpus=1, segments=(), **fields):
    role = {"count": count, "resources": {"gpu": gpus}, "segments": [{"size": n, "within": at} for n, at in segments]}
    return {"name": name, "roles": [role], **fields}


def placed(rule, cluster, *jobs):
    """The tasks of each job that the rule starts, once the checker has passed them."""
    resolved = resolve(read({"cluster": cluster, "jobs": jobs}, Request))
    proposal = RULES[rule](resolved)
    assert check(resolved, proposal).violations == []
    return {allocation.job: allocation.tasks for allocation in proposal.allocations}


def by_rack(rule, cluster, job):
    return Counter(task.node.split("-")[0] for task in placed(rule, cluster, job).get("job", []))
