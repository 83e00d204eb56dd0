"""What no links, rings, routes and order can beat."""

import numpy as np

from placement.models.errors import InputError
from placement.models.limits import require_at_most
from placement.models.plans.fabric import MAX_HOPS, FabricRequest
from placement.models.wording import show
from placement.planning.fabric.ordering import Contest
from placement.planning.fabric.routing import Network
from placement.planning.fabric.traffic import Traffic
from placement.problem.arrays import Floats, floats


def least_time(request: FabricRequest, traffic: Traffic) -> float:
    """Data must leave and enter each server through its ports, and all hops together must fit on all links.

    Raises `InputError` if the given links leave a flow without a route, or the routes would be too many to list.
    """
    count, given, nearest = traffic.servers, traffic.given, _nearest(traffic)
    ports = np.full((2, count), traffic.degree) if given is None else np.stack([given.sum(axis=1), given.sum(axis=0)])
    distance = None if given is None else Network(given).distances()

    # By bundle: the seconds that it needs of each server's ports out, of its ports in, and of all links.
    busy, hops = np.zeros((len(traffic.bundles), 2 * count + 1)), []
    for at, (kind, servers, size) in enumerate(traffic.bundles):
        senders, receivers = (servers[:1], servers[1:]) if kind == "send" else (servers, servers)
        peers = len(servers) - 1 if kind == "all_to_all" else 1
        if distance is None:
            hops.append(len(senders) * nearest[:peers].sum())
        elif np.isinf(among := distance[np.ix_(senders, receivers)]).any():
            source, target = np.argwhere(np.isinf(among))[0]
            step = request.steps[next(piece.step for piece in traffic.pieces if piece.bundle == at)]
            problem = f"no route leads from server {senders[source]} to {receivers[target]}, as {show(step.name)} needs"
            raise InputError("links", problem, "Add links. Each goes in one direction only")
        else:
            hops.append(np.sort(among)[:, 1].sum() if kind == "all_reduce" else among.sum())
        busy[at, senders] = size * peers / ports[0, senders]
        busy[at, count + receivers] = size * peers / ports[1, receivers]
        busy[at, -1] = size * hops[-1] / ports[0].sum()
    transfers = {piece.step: piece.bundle for piece in traffic.pieces if piece.bundle is not None}
    require_at_most(MAX_HOPS, int(sum(hops[bundle] for bundle in transfers.values())), "hops of routes", "steps")

    bound = busy.sum(axis=0).max()
    if given is None:
        # Taken together, a server's flows compete for the few places near it.
        carried = max((-np.sort(-each)[:, :-1] @ nearest).sum() for each in (traffic.demand, traffic.demand.T))
        bound = max(bound, carried / ports[0].sum() + busy[traffic.reductions, -1].sum())
    return float(max(bound, Contest(traffic, busy).bound(exclusive=False) if traffic.is_ordered else 0))


def _nearest(traffic: Traffic) -> Floats:
    """Moore's bound: the least distance to a server's nearest other, to its second nearest, and so on."""
    distances: list[int] = []
    while len(distances) < traffic.servers - 1:
        hops = distances[-1] + 1 if distances else 1
        distances += [hops] * min(traffic.degree**hops, traffic.servers)
    return floats(distances[: traffic.servers - 1])
