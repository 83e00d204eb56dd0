"""The rule that keeps ranks in one NVLink domain, or *clique*, where those are no level of the tree."""

from itertools import pairwise

from placement.models.errors import InputError, UnsupportedError
from placement.models.request import Job, Role
from placement.models.wording import show


def nvlink_unit(job: Job, role: Role, label: str) -> int:
    """How many of the role's ranks in a row share a clique, or 0. Raises `InputError`."""
    sizes = [segment.size for segment in role.segments if segment.within == label]
    if job.within != label and not sizes:
        return 0
    beside = {
        "other segments": len(role.segments) > len(sizes),
        "`max_per` or `max_share`": role.max_per or role.max_share,
        "`max_on`": job.max_on,
        "several roles in it": job.within == label and len(job.roles) > 1,
        "a changing size": job.within == label and (role.max_count or role.sizes),
    }
    for what, stated in beside.items():
        if stated:
            problem = f"{show(label)} is no level, so a rule on it cannot go with {what}"
            raise UnsupportedError("", problem, "Add it to cluster.levels if its domains nest, or use one segment")
    if sizes and role.count % sizes[0]:
        problem = f"{sizes[0]} does not divide the role's count of {role.count}"
        raise InputError("segments[0].size", problem, f"Use a divisor of {role.count}", sizes[0])
    if any(outer % inner for outer, inner in pairwise(sizes)):
        raise InputError("segments", "each size must divide the one before", "List segments largest first")
    return role.count if job.within == label else sizes[0]
