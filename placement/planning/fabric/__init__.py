"""Links, rings and routes for a job's traffic, as in TopoOpt, and the order of its transfers, as in SYNDICATE."""

import numpy as np

from placement.models.plans.base import Alternative
from placement.models.plans.fabric import FabricLink, FabricPlan, FabricRequest, FabricRing, FabricRoutes, FabricSlot
from placement.models.request import Job, Role
from placement.planning.fabric.bounds import least_time
from placement.planning.fabric.ordering import Contest
from placement.planning.fabric.search import Search
from placement.planning.fabric.traffic import traffic_of
from placement.solvers.budget import Budget

_STEPS_PER_SECOND = 30_000
_WRITING_S_PER_FLOW = 8e-6
"""Listing and checking the routes comes after the search."""


def plan(request: FabricRequest, budget: Budget) -> FabricPlan:
    traffic = traffic_of(request)
    bundle_of = {piece.step: piece.bundle for piece in traffic.pieces if piece.bundle is not None}
    flow_counts = np.bincount(traffic.flows(traffic.listed_rings()).bundle)
    writing_s = _WRITING_S_PER_FLOW * float(flow_counts[list(bundle_of.values())].sum())
    budget = budget.share(1 - writing_s / max(budget.seconds, writing_s))
    steps = _STEPS_PER_SECOND * max(request.options.time_limit_s, 1)
    search = Search(traffic, least_time(request, traffic), steps, budget)
    baseline = search.baseline()
    best = search.best(baseline)
    design, order, order_bound, slots = best.design, best.order, None, []
    alternatives = [Alternative(name="shortest routes" if request.links else "a plain ring", value=baseline.time)]
    if traffic.is_ordered:
        contest, (order, order_bound) = Contest(traffic, design.busy()), search.best_order(best)
        alternatives.append(Alternative(name="these routes, in the order listed", value=contest.as_listed().time))
        slots = [
            FabricSlot(step=request.steps[piece.step].name, start_s=start, finish_s=start + duration)
            for piece, start, duration in zip(traffic.pieces, order.starts, contest.durations, strict=True)
        ]

    paths, first = design.paths(), np.searchsorted(design.flows.bundle, np.arange(len(traffic.bundles) + 1))
    transfers = [(request.steps[step].name, bundle) for step, bundle in sorted(bundle_of.items())]
    role = Role(count=request.servers, resources={"gpu": request.gpus_per_server}, max_per={"node": 1})
    return FabricPlan(
        objective="step_s",
        value=order.time,
        bound=search.bound,
        alternatives=alternatives,
        jobs=[Job(name=request.name, roles=[role])],
        links=[
            FabricLink(source=source, destination=target, count=int(design.links[source, target]))
            for source, target in np.argwhere(design.links).tolist()
        ],
        rings=[
            FabricRing(step=name, servers=ring.tolist()) for name, at in transfers for ring in design.rings.get(at, [])
        ],
        routes=[FabricRoutes(step=name, paths=paths[first[at] : first[at + 1]]) for name, at in transfers],
        order=sorted(slots, key=lambda slot: slot.start_s),
        busiest_link_s=float(design.busy().sum(axis=0).max()),
        order_bound_s=order_bound,
    )
