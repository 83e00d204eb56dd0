"""A fabric request as numbers. Every amount of data is the seconds that it takes on one link."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from placement.models.errors import InputError
from placement.models.limits import require_at_most
from placement.models.plans.fabric import MAX_DEGREE, MAX_HOPS, MAX_PIECES, FabricRequest, FabricStep
from placement.models.plans.graphs import in_order, predecessors
from placement.models.quantities import amounts_of
from placement.models.wording import placed_under, show
from placement.problem.arrays import Floats, Ints, floats, ints

MOST_ENUMERATED = 8
"""Servers. Collectives among more than these share their rings and routes with the others of the same servers."""

Rings = dict[int, list[Ints]]
"""By all-reduce bundle: the orders of its servers."""


class Bundle(NamedTuple):
    """Transfers that are routed as one."""

    kind: str
    servers: Ints
    size: float
    """What goes from a server to each other one, or in an all-reduce to its successors in all rings together."""


class Piece(NamedTuple):
    step: int
    before: list[int]
    bundle: int | None
    """None for a computation."""
    amount: float
    """Its share of the bundle, or the seconds of a computation."""
    servers: Ints


class Flows(NamedTuple):
    bundle: Ints
    source: Ints
    target: Ints
    size: Floats


@dataclass(frozen=True)
class Traffic:
    servers: int
    degree: int
    given: Ints | None
    """The count of links from each server to each, if they are fixed."""
    bundles: list[Bundle]
    pieces: list[Piece]
    """Each comes after its predecessors."""
    is_ordered: bool

    @cached_property
    def reductions(self) -> list[int]:
        return [at for at, bundle in enumerate(self.bundles) if bundle.kind == "all_reduce"]

    @cached_property
    def demand(self) -> Floats:
        """From each server to each, all-reduces apart."""
        flows, count = self.flows({}), self.servers
        return floats(np.bincount(flows.source * count + flows.target, flows.size, count**2).reshape(count, count))

    def listed_rings(self) -> Rings:
        return {at: [self.bundles[at].servers] for at in self.reductions}

    def flows(self, rings: Rings) -> Flows:
        """In the order of their bundles."""
        ends, sizes = [], []
        for at, (kind, servers, size) in enumerate(self.bundles):
            if kind == "send":
                ends.append(servers[:, None])
            elif kind == "all_to_all":
                ends.append(servers[np.array(np.nonzero(~np.eye(len(servers), dtype=bool)))])
            else:
                ends.append(np.hstack([_NO_ENDS, *([ring, np.roll(ring, -1)] for ring in rings.get(at, []))]))
            sizes.append(size / len(rings.get(at, [servers])))
        bundle = np.repeat(np.arange(len(ends)), [each.shape[1] for each in ends])
        source, target = np.hstack(ends)
        return Flows(bundle, source, target, np.array(sizes)[bundle])


_NO_ENDS = np.zeros((2, 0), np.int64)


def traffic_of(request: FabricRequest) -> Traffic:
    """Raises `InputError`."""
    steps, given = request.steps, _given_links(request)
    require_at_most(MAX_PIECES, sum(step.pieces for step in steps), "pieces", "steps")
    names = [step.name for step in steps]
    before = predecessors(names, [step.after for step in steps], "step", "steps")
    members, sizes = [], []
    for at, step in enumerate(steps):
        try:
            members.append(_servers(step, request.servers))
            sizes.append(_size(step, len(members[-1]), request.link_gbps))
        except InputError as error:
            raise placed_under(f"steps[{at}]", error) from None
    flows = sum(len(each) ** (1 + (step.kind == "all_to_all")) for step, each in zip(steps, members, strict=True))
    require_at_most(MAX_HOPS, flows, "flows", "steps")

    alike = defaultdict(list)
    for at, step in enumerate(steps):
        if step.kind != "compute":
            alike[(step.kind, frozenset(members[at].tolist())) if len(members[at]) > MOST_ENUMERATED else at].append(at)
    if not alike:
        raise InputError("steps", "none is a transfer", "Add an all_reduce, an all_to_all or a send")
    bundles = [Bundle(steps[each[0]].kind, members[each[0]], sum(sizes[at] for at in each)) for each in alike.values()]
    bundle_of = {at: bundle for bundle, each in enumerate(alike.values()) for at in each}

    pieces: list[Piece] = []
    last_piece: dict[int, int] = {}
    for at in in_order(names, before, "steps"):
        bundle, earlier = bundle_of.get(at), [last_piece[other] for other in before[at]]
        amount = sizes[at] / steps[at].pieces / (1 if bundle is None else bundles[bundle].size)
        for _ in range(steps[at].pieces):
            last_piece[at] = len(pieces)
            pieces.append(Piece(at, earlier, bundle, amount, members[at]))
            earlier = [last_piece[at]]
    degree = request.degree or 0 if given is None else int(given.sum(axis=1).max())
    is_ordered = any(step.after or step.kind == "compute" for step in steps)
    return Traffic(request.servers, degree, given, bundles, pieces, is_ordered)


def _given_links(request: FabricRequest) -> Ints | None:
    if (request.degree is None) != bool(request.links):
        remedy = "Give `degree` to have the links chosen, or else `links`"
        raise InputError("degree", "is given beside `links`" if request.links else "is missing", remedy, request.degree)
    if not request.links:
        return None
    links = np.zeros((request.servers, request.servers), np.int64)
    for at, link in enumerate(request.links):
        if max(link.source, link.destination) >= request.servers or link.source == link.destination:
            problem = f"cannot join {link.source} to {link.destination}"
            raise InputError(f"links[{at}]", problem, f"Name two different servers from 0 to {request.servers - 1}")
        links[link.source, link.destination] += link.count
    require_at_most(MAX_DEGREE, int(links.sum(axis=1).max()), "links from one server", "links")
    return links


def _servers(step: FabricStep, count: int) -> Ints:
    if max(step.servers, default=0) >= count:
        problem = f"there is no server {max(step.servers)}"
        raise InputError("servers", problem, f"Number them from 0 to {count - 1}", max(step.servers))
    if len(set(step.servers)) < len(step.servers):
        raise InputError("servers", f"{show(step.name)} names a server twice", "Name each once", step.servers)
    if step.kind == "send" and len(step.servers) != 2:
        raise InputError("servers", f"{show(step.name)} is a send", "Write [from, to]", step.servers)
    if step.kind != "compute" and len(step.servers) == 1:
        raise InputError("servers", f"{show(step.name)} has only one server", "Name two or more", step.servers)
    return ints(step.servers or range(count))


def _size(step: FabricStep, servers: int, gbps: float) -> float:
    needed, other = ("duration_s", "bytes") if step.kind == "compute" else ("bytes", "duration_s")
    if getattr(step, other) is not None:
        raise InputError(other, f"does not belong to the kind {step.kind}", f"Give only `{needed}`")
    if step.duration_s:
        return step.duration_s
    if not (amounts := amounts_of({"bytes": step.bytes or 0})):
        raise InputError(needed, f"{show(step.name)} has no profile", f"Give it `{needed}` above 0")
    share = {"send": 1, "all_to_all": 1 / servers, "all_reduce": 2 * (servers - 1) / servers}[step.kind]
    return amounts["bytes"] / 1000 * 8 / (gbps * 1e9) * share
