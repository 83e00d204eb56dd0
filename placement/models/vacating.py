"""Turns `vacate` into ordinary jobs, so that solvers and the checker need no rule of their own for it.

Every task takes a little of a hidden resource. A *placeholder* outranks all jobs, may not preempt, and needs all of
that resource on one node. Nodes that are not to be vacated have too little of it for a placeholder.
"""

from itertools import count

from msgspec.structs import replace

from placement.models.errors import InputError, UnsupportedError
from placement.models.fleet import level_index
from placement.models.hostlist import HostList
from placement.models.limits import MAX_INTEGER, MAX_NODES, require_at_most
from placement.models.neighbours import nodes_with_strangers
from placement.models.request import Job, Node, Request, Role, Vacate
from placement.models.resolved import Fleet, Resolved, Vacating
from placement.models.wording import placed_under, show, suggest

_SEATS = "(seats)"
_ONE_SEAT = "1m"
_ALL_SEATS = 4000
"""Enough for more tasks than a request may have, even when one short."""
_INSTANT_S = 1e-6
"""So that a node can be vacated however soon its maintenance begins."""
_CORDON = "(not schedulable)"


def with_placeholders(resolved: Resolved, vacate: Vacate) -> tuple[Request, Vacating]:
    """The request that says the same without `vacate`. Raises `InputError`."""
    request, fleet = resolved.request, resolved.fleet
    try:
        asked = _nodes_asked(fleet, vacate)
    except InputError as error:
        raise placed_under("vacate", error) from None
    if request.options.objective == "cost":
        problem = "vacating nodes is not supported with the objective cost"
        raise UnsupportedError("options.objective", problem, "Use goodput for this request", "cost")
    rank = max(resolved.rank_of, default=0) + 1
    if rank > MAX_INTEGER:
        raise InputError("vacate", "it ranks above every job, and one has the highest priority there is", "Lower that")

    candidates = asked.difference(nodes_with_strangers(fleet))
    nodes = [_seated_node(fleet.entries[node], name, node in candidates) for node, name in enumerate(fleet.names)]
    jobs = [replace(job, roles=[_seated_role(role) for role in job.roles]) for job in request.jobs]
    wanted = vacate.count or len(asked)
    taints = sorted({taint for node in candidates for taint in nodes[node].taints})
    role = Role(resources={_SEATS: _ALL_SEATS}, count=wanted if vacate.within else 1, tolerations=taints)
    taken = {job.name for job in jobs}
    names = (name for number in count(1) if (name := f"(vacating {number})") not in taken)
    placeholders = [
        Job(
            name=next(names),
            roles=[role],
            priority=rank,
            within=vacate.within,
            may_preempt=False,
            duration_s=_INSTANT_S,
        )
        for _ in range(wanted // role.count)
    ]
    vacating = Vacating(request, {job.name: role.count for job in placeholders}, candidates, rank)
    cluster = replace(request.cluster, nodes=nodes)
    return replace(request, cluster=cluster, jobs=jobs + placeholders, vacate=None), vacating


def _nodes_asked(fleet: Fleet, vacate: Vacate) -> set[int]:
    if vacate.count is None and (vacate.within or not (vacate.nodes or vacate.path)):
        problem = "`within` needs a `count`" if vacate.within else "it names nothing to vacate"
        raise InputError("", problem, "Give a `count`, or list `nodes` or a `path` without `within`")
    if vacate.within:
        level_index(fleet.levels, vacate.within, "within")
    asked = _listed(fleet, vacate.nodes) if vacate.nodes else set(range(len(fleet.names)))
    if vacate.path:
        asked = {node for node in asked if fleet.path(len(vacate.path) - 1, node) == vacate.path}
        if not asked:
            problem = f"no {'listed ' * bool(vacate.nodes)}node has the path {show(vacate.path)}"
            remedy = f"Give a node's labels, one for each level from the widest down ({', '.join(fleet.levels)})"
            raise InputError("path", problem, remedy, vacate.path)
    if vacate.count is not None and vacate.count > len(asked):
        problem = f"{vacate.count} is more than the {len(asked)} nodes to choose from"
        raise InputError("count", problem, "Ask for fewer, or name more nodes", vacate.count)
    return asked


def _listed(fleet: Fleet, host_lists: list[str]) -> set[int]:
    nodes, total = set(), 0
    for position, text in enumerate(host_lists):
        try:
            hosts = HostList(text)
            require_at_most(MAX_NODES, total := total + hosts.count(), "nodes", "")
            for name in hosts.names():
                if name not in fleet.index:
                    remedy = suggest(name, fleet.index, "Name nodes of cluster.nodes")
                    raise InputError("", f"node {show(name)} is not in the cluster", remedy, name)
                nodes.add(fleet.index[name])
        except InputError as error:
            raise placed_under(f"nodes[{position}]", error) from None
    return nodes


def _seated_node(entry: Node, name: str, may_be_vacated: bool) -> Node:
    """A cordon becomes a taint, since a node that is being drained usually has one."""
    node = replace(entry, name=name, resources={**entry.resources, _SEATS: _ALL_SEATS - (not may_be_vacated)})
    if may_be_vacated and not entry.schedulable:
        return replace(node, schedulable=True, taints=[*entry.taints, _CORDON])
    return node


def _seated_role(role: Role) -> Role:
    return replace(role, resources={**role.resources, _SEATS: _ONE_SEAT})
