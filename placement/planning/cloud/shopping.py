"""Turns a request into a `Market`: matches runs to offers, prices egress, and drops what is never best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from placement.models.errors import InputError
from placement.models.limits import MAX_WARNINGS, require_at_most
from placement.models.plans.cloud import MAX_REGIONS, MAX_TABLE_CELLS, CloudOffer, CloudRequest, CloudRun, CloudTask
from placement.models.plans.graphs import in_order, predecessors
from placement.models.quantities import thousandths
from placement.models.request import Quantity
from placement.models.wording import placed_under, show, suggest
from placement.planning.cloud.market import Market
from placement.problem.arrays import Bools, Floats, Ints, floats, ints

_NAMED = ("gpu_model", "instance", "cloud", "region")
Site = tuple[str, str]


@dataclass(frozen=True)
class Shop:
    market: Market
    tasks: list[int]
    """Each task's position in the request."""
    clouds: list[str]
    """By site."""
    offer: Ints
    """By task, site and option."""
    way: Ints
    """Likewise: twice the run's position, and 1 more on spot machines."""
    input_cost: Floats
    """By task and site."""
    warnings: list[str]


def gpus_of(machine: CloudOffer | CloudRun) -> float:
    return int(machine.gpu_model is not None) if machine.gpus is None else machine.gpus


def shop(request: CloudRequest) -> Shop:
    """Raises `InputError`."""
    names = [task.name for task in request.tasks]
    before = predecessors(names, [task.after for task in request.tasks], "task", "tasks")
    order = in_order(names, before, "tasks")
    offers = _Offers(request.offers)
    sites, count = offers.sites, len(offers.sites)
    stores = [(task.input.cloud.casefold(), task.input.region.casefold()) for task in request.tasks if task.input]
    places = list(dict.fromkeys([*sites, *stores]))
    require_at_most(MAX_REGIONS, len(places), "regions", "offers")
    ways = max(2 * len(task.runs) for task in request.tasks)
    require_at_most(MAX_TABLE_CELLS, len(names) * count * ways, "pairs of a region and a way to run", "tasks")
    price, delay = _rates(request, places, offers.warnings)

    shape = len(names), count, ways
    cost, offer, time = np.full(shape, np.inf), np.zeros(shape, np.int64), np.zeros((len(names), ways))
    input_cost, release = np.zeros(shape[:2]), np.zeros(shape[:2])
    for row, at in enumerate(order):
        task = request.tasks[at]
        offers.quote(task, f"tasks[{at}]", cost[row], offer[row], time[row])
        if task.input:
            store = places.index((task.input.cloud.casefold(), task.input.region.casefold()))
            size = _amount(task.input.bytes, f"tasks[{at}].input.bytes") / 1e12
            input_cost[row], release[row] = size * price[store, :count], size * delay[store, :count]
            if store >= count and any(cloud == places[store][0] for cloud, _ in sites):
                offers.warnings.append(f"tasks[{at}].input: no offer is in {show('/'.join(places[store]))}.")
    cost += input_cost[:, :, None]

    row_of = {at: row for row, at in enumerate(order)}
    sizes = [_amount(task.output_bytes, f"tasks[{at}].output_bytes") / 1e12 for at, task in enumerate(request.tasks)]
    edges = [(row_of[earlier], row, sizes[earlier]) for row, at in enumerate(order) for earlier in before[at]]
    inward: list[list[int]] = [[] for _ in order]
    for edge, (_, target, _) in enumerate(edges):
        inward[target].append(edge)
    kept = _worthwhile_sites(sites, cost, release, price[:count, :count], delay[:count, :count])
    require_at_most(MAX_TABLE_CELLS, len(edges) * len(kept) ** 2, "ways to place the two ends of an edge", "tasks")
    way, is_option = _worthwhile_ways(cost[:, kept], time)
    market = Market(
        cost=np.where(is_option, np.take_along_axis(cost[:, kept], way, axis=2), np.inf),
        time=np.take_along_axis(time[:, None, :], way, axis=2),
        release=release[:, kept],
        source=ints([source for source, _, _ in edges]),
        target=ints([target for _, target, _ in edges]),
        inward=inward,
        gigabytes=floats([size for _, _, size in edges]),
        price=price[np.ix_(kept, kept)],
        delay=delay[np.ix_(kept, kept)],
    )
    offer, clouds = np.take_along_axis(offer[:, kept], way, axis=2), [sites[site][0] for site in kept]
    return Shop(market, order, clouds, offer, way, input_cost[:, kept], offers.warnings[:MAX_WARNINGS])


def _amount(quantity: Quantity, path: str) -> int:
    try:
        return thousandths(quantity)
    except InputError as error:
        raise placed_under(path, error) from None


class _Offers:
    def __init__(self, offers: Sequence[CloudOffer]) -> None:
        if not offers:
            raise InputError("offers", "there are none", "List some, or give the command a catalogue with --data")
        self.warnings: list[str] = []
        self._numbers: dict[str, dict[str, int]] = {field: {} for field in _NAMED}
        self._named = {
            field: ints([known.setdefault((getattr(each, field) or "").casefold(), len(known)) for each in offers])
            for field, known in self._numbers.items()
        }
        sites: dict[Site, int] = {}
        self._site = ints([sites.setdefault((o.cloud.casefold(), o.region.casefold()), len(sites)) for o in offers])
        self.sites = list(sites)
        self._gpus, self._cpus = floats([gpus_of(each) for each in offers]), floats([each.cpus for each in offers])
        self._memory = ints([_amount(each.memory, f"offers[{at}].memory") for at, each in enumerate(offers)])
        self._prices = np.array([(each.price_per_hour, each.spot_price_per_hour) for each in offers], float).T
        if (unpriced := np.isnan(self._prices).all(axis=0)).any():
            at = int(unpriced.argmax())
            raise InputError(f"offers[{at}]", f"{show(offers[at].instance)} has no price", "Give it `price_per_hour`")
        self._by_price = [np.argsort(prices, kind="stable")[: np.isfinite(prices).sum()] for prices in self._prices]
        self._cheapest: dict[tuple[object, ...], tuple[Ints, Ints]] = {}

    def quote(self, task: CloudTask, path: str, cost: Floats, offer: Ints, time: Floats) -> None:
        """Fills in the cheapest offer at each site for each way to run."""
        if not task.runs:
            remedy = "Give it a run, such as {gpu_model: A100, duration_s: 3600}"
            raise InputError(f"{path}.runs", f"{show(task.name)} has no profile", remedy)
        remedies = {}
        for at, run in enumerate(task.runs):
            needs = gpus_of(run), run.cpus, _amount(run.memory, f"{path}.runs[{at}].memory")
            for spot in range(1 + task.spot):
                key = spot, needs, run.gpu_model, run.instance, run.cloud, run.region
                if key not in self._cheapest:
                    suited = self._by_price[spot][self._suit(run, *needs)[self._by_price[spot]]]
                    sites, first = np.unique(self._site[suited], return_index=True)
                    self._cheapest[key] = sites, suited[first]
                (sites, chosen), way = self._cheapest[key], 2 * at + spot
                time[way] = run.duration_s * (1 + spot * task.spot_overhead)
                cost[sites, way], offer[sites, way] = (
                    self._prices[spot, chosen] * (run.nodes * time[way] / 3600),
                    chosen,
                )
            if cost[:, 2 * at : 2 * at + 2].min() == np.inf:
                remedies[at] = self._remedy(run, *needs)
        if len(remedies) == len(task.runs):
            raise InputError(f"{path}.runs", f"no offer suits {show(task.name)}", remedies[0])
        self.warnings += [f"{path}.runs[{at}]: no offer suits it. {remedy}." for at, remedy in remedies.items()]

    def _suit(self, run: CloudRun, gpus: float, cpus: float, memory: int) -> Bools:
        suits = (self._gpus >= gpus) & (self._cpus >= cpus) & (self._memory >= memory)
        for field, known in self._numbers.items():
            if name := getattr(run, field):
                suits &= self._named[field] == known.get(name.casefold(), -1)
        return suits

    def _remedy(self, run: CloudRun, gpus: float, cpus: float, memory: int) -> str:
        for field, known in self._numbers.items():
            if (name := getattr(run, field)) and name.casefold() not in known:
                return f"None has the {field} {show(name)}. {suggest(name, list(filter(None, known)), 'Add one')}"
        if self._suit(run, gpus, cpus, memory).any():
            return "Only spot machines would, so allow them with `spot: true`"
        return "Ask for fewer GPUs, fewer CPUs or less memory on each node, or add an offer"


def _rates(request: CloudRequest, places: list[Site], warnings: list[str]) -> tuple[Floats, Floats]:
    """The price and the seconds of a gigabyte, from each place to each."""
    clouds, regions = np.array([cloud for cloud, _ in places]), np.array(["/".join(place) for place in places])
    abroad = clouds[:, None] != clouds

    def named(name: str, path: str) -> Bools:
        matches: Bools = (clouds == name.casefold()) | (regions == name.casefold())
        if not matches.any():
            remedy = suggest(name, dict.fromkeys([*clouds.tolist(), *regions.tolist()]))
            warnings.append(f"{path}: nothing is in {show(name)}. {remedy}.")
        return matches

    rates = [(~abroad, request.egress.between_regions), (abroad, request.egress.between_clouds)]
    for at, route in reversed(list(enumerate(request.egress.routes))):
        arrives = named(route.destination, f"egress.routes[{at}].destination") if route.destination else abroad
        rates.append((named(route.source, f"egress.routes[{at}].source")[:, None] & arrives, route))
    price, delay = np.zeros(abroad.shape), np.zeros(abroad.shape)
    for pairs, rate in rates:
        price[pairs], delay[pairs] = rate.price_per_gb, 8 / rate.gbps
    np.fill_diagonal(price, 0)
    np.fill_diagonal(delay, 0)
    return price, delay


def _worthwhile_sites(sites: list[Site], cost: Floats, release: Floats, price: Floats, delay: Floats) -> Ints:
    """Drops a site if moving all its tasks to one other site of its cloud could make nothing dearer or later."""
    own = np.hstack([cost.transpose(1, 0, 2).reshape(len(sites), -1), release.T])
    links = np.stack([price, price.T, delay, delay.T], axis=1)
    kept = [site for site in range(len(sites)) if np.isfinite(cost[:, site]).any()]

    def replaces(other: int, site: int) -> bool:
        if other == site or sites[other][0] != sites[site][0] or (own[other] > own[site]).any():
            return False
        return not np.delete(links[other] > links[site], [other, site], axis=1).any()

    for site in reversed(kept.copy()):
        if any(replaces(other, site) for other in kept):
            kept.remove(site)
    return ints(kept)


def _worthwhile_ways(cost: Floats, time: Floats) -> tuple[Ints, Bools]:
    """By task and site: the ways that are cheaper than every quicker one, and which entries are more than padding."""
    by_time = np.lexsort((cost, np.broadcast_to(time[:, None, :], cost.shape)))
    ordered = np.take_along_axis(cost, by_time, axis=2)
    gains = np.isfinite(ordered)
    gains[:, :, 1:] = ordered[:, :, 1:] < np.minimum.accumulate(ordered, axis=2)[:, :, :-1]
    front = np.argsort(~gains, axis=2, kind="stable")[:, :, : gains.sum(axis=2).max()]
    return np.take_along_axis(by_time, front, axis=2), np.take_along_axis(gains, front, axis=2)
