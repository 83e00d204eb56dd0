"""Checks a `fabric` plan."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise, permutations

from placement.models.plans.checks import exceeds, misstated
from placement.models.plans.fabric import FabricLink, FabricPlan, FabricRequest, FabricSlot
from placement.models.quantities import thousandths

Pair = tuple[int, int]


def faults(request: FabricRequest, plan: FabricPlan) -> Iterator[str]:
    links = _counted(plan.links)
    if request.degree is None and links != _counted(request.links):
        yield "the links are not those given"
    for end in 0, 1:
        ports = Counter(pair[end] for pair in links.elements())
        if max(ports, default=0) >= request.servers or exceeds(max(ports.values(), default=0), request.degree):
            yield "the links need more servers or ports than there are"
    if [role.count for job in plan.jobs for role in job.roles] != [request.servers]:
        yield "the job does not have a task for each server"

    paths, rings = {routes.step: routes.paths for routes in plan.routes}, defaultdict(list)
    for ring in plan.rings:
        rings[ring.step].append(ring.servers)
    busy: dict[str, dict[Pair, float]] = {}
    for step in request.steps:
        if step.kind == "compute":
            continue
        servers, seconds = (
            step.servers or range(request.servers),
            thousandths(step.bytes or 0) * 8e-12 / request.link_gbps,
        )
        if step.kind == "send":
            flows = [(servers[0], servers[1])]
        elif step.kind == "all_to_all":
            flows, seconds = list(permutations(servers, 2)), seconds / len(servers)
        elif rings[step.name] and all(sorted(ring) == sorted(servers) for ring in rings[step.name]):
            flows = [pair for ring in rings[step.name] for pair in pairwise([*ring, ring[0]])]
            seconds *= 2 * (len(servers) - 1) / len(flows)
        else:
            yield f"the rings of {step.name} do not pass each of its servers once"
            return
        crossings = Counter(chain.from_iterable(map(pairwise, paths.get(step.name, []))))
        if sorted([(path[0], path[-1]) for path in paths.get(step.name, [])]) != sorted(flows):
            yield f"the routes of {step.name} do not carry its flows"
            return
        if not crossings.keys() <= links.keys():
            yield f"a route of {step.name} uses a link that is not there"
            return
        busy[step.name] = {pair: count * seconds / links[pair] for pair, count in crossings.items()}

    in_all: dict[Pair, float] = defaultdict(float)
    for pair, seconds in chain.from_iterable(each.items() for each in busy.values()):
        in_all[pair] += seconds
    yield from misstated("busiest_link_s", plan.busiest_link_s, max(in_all.values(), default=0))
    if any(step.after or step.kind == "compute" for step in request.steps):
        yield from _order_faults(request, plan, busy)
    else:
        yield from misstated("the value", plan.value, plan.busiest_link_s)


def _counted(links: list[FabricLink]) -> Counter[Pair]:
    return Counter((link.source, link.destination) for link in links for _ in range(link.count))


def _order_faults(request: FabricRequest, plan: FabricPlan, busy: dict[str, dict[Pair, float]]) -> Iterator[str]:
    slots: dict[str, list[FabricSlot]] = defaultdict(list)
    for slot in plan.order:
        slots[slot.step].append(slot)
    if {name: len(each) for name, each in slots.items()} != {step.name: step.pieces for step in request.steps}:
        yield "not every piece has one slot"
        return
    held: dict[Pair | int, list[tuple[float, float]]] = defaultdict(list)
    for step in request.steps:
        seconds = (step.duration_s or max(busy[step.name].values())) / step.pieces
        ready_s = max((slot.finish_s for name in step.after for slot in slots[name]), default=0)
        for slot in slots[step.name]:
            yield from misstated(f"a finish of {step.name}", slot.finish_s, slot.start_s + seconds)
            if exceeds(ready_s, slot.start_s):
                yield f"{step.name} starts too soon"
            for resource in busy.get(step.name) or step.servers or range(request.servers):
                held[resource].append((slot.start_s, slot.finish_s))
    for resource, spans in held.items():
        if any(exceeds(first[1], second[0]) for first, second in pairwise(sorted(spans))):
            yield f"two steps use {resource} at once"
    yield from misstated("the value", plan.value, max(slot.finish_s for slot in plan.order))
    if exceeds(plan.order_bound_s or 0, plan.value):
        yield "the order is better than its bound"
