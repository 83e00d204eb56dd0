"""A job that asks `pd_ors` for admission, and its search for the schedule with the most utility above its price."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

from placement.models.limits import MAX_SLOTS_AHEAD
from placement.models.resolved import GPU
from placement.models.utility import of_completion
from placement.problem.arrays import Floats, Ints, floats, ints
from placement.problem.nodes import amounts_table
from placement.scheduling.floor import Floor
from placement.scheduling.slotted.book import Book, Vacancy
from placement.scheduling.slotted.finishing import Offer, cheapest_finish
from placement.scheduling.slotted.market import WORKERS, Market
from placement.scheduling.slotted.slots import Slots, refuse_short_slots, roles_of, worker_pools

_CHUNKS = 512
_FEWEST_CHUNKS_PER_SLOT = 16
_ROUNDS = 12
_PRICE_SLACK = 1.05
_ROUNDING = 1e-13
"""Less than what the engine forgives at a job's finish."""
_NEGLIGIBLE = 1e-100


class Shift(NamedTuple):
    """What a job does in one slot."""

    size: int
    """On the floor's menu."""
    counts: Ints
    """By role as listed, and node in tree order."""
    price: float
    share: float
    """Of its work."""

    def start(self, floor: Floor, job: int) -> bool:
        nodes = np.concatenate([np.repeat(floor.problem.tree.listed_as, counts) for counts in self.counts])
        return floor.start_on(job, self.size, nodes)


@dataclass(eq=False)
class _Quote:
    """For a run of slots that are alike. An option is a pool, then one machine or spread, then a size."""

    markets: list[Market]
    price: Floats
    """By option: a lower bound, until it has its shift."""
    shifts: dict[int, Shift | None] = field(default_factory=dict)


class Applicant:
    def __init__(self, floor: Floor, book: Book, slots: Slots, job: int) -> None:
        """The floor must stand empty at time 0: allocations are tried on it for their speed."""
        self._floor, self._book, self._slots, self._job = floor, book, slots, job
        self._written, roles = floor.timed.request.jobs[job], roles_of(floor.timed, job)
        self._rows = [int(GPU not in role.amounts) for role in roles]
        """By role as listed: its row in a market."""
        problem, self._menu = floor.problem, floor.menu.of_job(job)
        demand, self._sizes = np.zeros((2, len(problem.nodes.resources))), np.zeros((len(self._menu), 2), np.int64)
        demand[self._rows] = amounts_table([role.amounts for role in roles], problem.nodes.resources)
        self._sizes[:, self._rows] = [floor.menu.sizes[size] for size in self._menu]
        self._columns = np.flatnonzero(demand.any(axis=0))
        self._demand = demand[:, self._columns]
        servers = np.ones(problem.tree.node_count, np.bool_)
        if len(roles) > 1:
            servers = problem.eligibility.allowed(roles[1 - self._rows.index(WORKERS)])
        self._hosts = [np.array([pool, servers]) for pool in worker_pools(floor, job, roles[self._rows.index(WORKERS)])]
        self._seed = [floor.timed.request.options.seed, zlib.crc32(self._written.name.encode(errors="replace"))]
        self._quotes: dict[Vacancy, _Quote] = {}
        self._share = np.zeros(2 * len(self._hosts) * len(self._sizes))
        """By option: the share of its work that a slot is expected to do."""

    def best_schedule(self) -> dict[int, Shift]:
        """By slot. Empty if none is worth its price."""
        if not self._hosts or not self._try_alone():
            return {}
        needed = np.ceil((1 - _ROUNDING) / self._share[self._share > 0])
        worth, fewest = self._worth(needed), int(needed.min())
        if fewest > len(worth) or worth[fewest - 1] < _NEGLIGIBLE:
            return {}
        # At the low prices, no way of running alone costs more than half of what the job could earn.
        area = np.resize(self._sizes @ self._demand, (len(self._share), len(self._columns)))[self._share > 0]
        density = worth[fewest - 1] / (area * needed[:, None])
        self._book.widen_prices(self._columns, density.min(axis=0) / (2 * len(self._columns)), density.max(axis=0))
        return self._search(worth, fewest * max(math.ceil(_CHUNKS / fewest), _FEWEST_CHUNKS_PER_SLOT))

    def _try_alone(self) -> bool:
        """Finds each option's speed where nothing is booked. False if none has room there."""
        unbooked = self._book.unbooked
        quote = self._quote_at(unbooked, np.ones((len(unbooked.free), len(self._columns))))
        for option in np.flatnonzero(quote.price < math.inf).tolist():
            shift = self._shift(quote, option)
            self._share[option] = shift.share if shift else 0.0
        return bool(self._share.any())

    def _worth(self, needed: Floats) -> Floats:
        """Of finishing in each slot from the present one, for as long as waiting could make anything cheaper."""
        book, slots, job = self._book, self._slots, self._written
        assert job.utility
        ahead = slots.whole_by(self._floor.timed.horizon_s) - book.slot
        if MAX_SLOTS_AHEAD < needed.min() <= ahead:
            refuse_short_slots("pd_ors", slots, f"plans {MAX_SLOTS_AHEAD:,} slots ahead, too few for jobs[{self._job}]")
        count = int(min(ahead, MAX_SLOTS_AHEAD, book.end - book.slot + needed.max()))
        ends_s = floats([slots.start_s(book.slot + 1 + slot) for slot in range(count)])
        return floats(job.weight * of_completion(job.utility, ends_s - job.arrival_s))

    def _search(self, worth: Floats, chunks: int) -> dict[int, Shift]:
        """Plans with bounds on prices and with expected speeds, and allocates only the slots that a plan uses."""
        first, best, best_payoff = self._book.slot, dict[int, Shift](), 0.0
        for _ in range(_ROUNDS):
            options, expected = cheapest_finish(self._offers(len(worth), chunks), worth, chunks)
            if not options:
                break
            schedule, done, price = {}, 0.0, 0.0
            for slot, option in options.items():
                if done < 1 - 2 * _ROUNDING and (shift := self._shift(self._quote(first + slot), option)):
                    schedule[first + slot], done, price = shift, done + shift.share, price + shift.price
                    self._share[option] = min(self._share[option], shift.share)
            if done >= 1 - 2 * _ROUNDING and (payoff := worth[max(schedule) - first] - price) > best_payoff:
                best, best_payoff = schedule, payoff
                if price <= expected * _PRICE_SLACK:
                    break
        return best

    def _offers(self, slots: int, chunks: int) -> Iterator[Offer]:
        for quote, run in groupby(self._quote(self._book.slot + slot) for slot in range(slots)):
            share = self._share.copy()
            for option, shift in quote.shifts.items():
                share[option] = shift.share if shift else 0.0
            offer = Offer(quote.price, ints(np.minimum(share * (1 + 2 * _ROUNDING), 1) * chunks), chunks)
            yield from (offer for _ in run)

    def _quote(self, slot: int) -> _Quote:
        vacancy = self._book.vacancy(slot)
        if vacancy not in self._quotes:
            self._quotes[vacancy] = self._quote_at(vacancy, self._book.prices(vacancy, self._columns))
        return self._quotes[vacancy]

    def _quote_at(self, vacancy: Vacancy, prices: Floats) -> _Quote:
        gbps = self._floor.clock.job_reserved_gbps[self._job]
        linked = (vacancy.open_gbps >= gbps)[self._floor.problem.tree.domain_of].all(axis=1)
        markets = [Market(vacancy.free[:, self._columns], prices, self._demand, hosts, linked) for hosts in self._hosts]
        cases = [(each.on_one_machine(self._sizes).min(axis=1), each.least_spread(self._sizes)) for each in markets]
        return _Quote(markets, floats(cases).ravel())

    def _shift(self, quote: _Quote, option: int) -> Shift | None:
        if option not in quote.shifts:
            case, rung = divmod(option, len(self._sizes))
            market, size = quote.markets[case // 2], self._sizes[rung]
            if case % 2:
                allocation = market.spread(size, self._seed)
            else:
                prices = market.on_one_machine(size[None])[0]
                allocation = ints(np.outer(size, np.arange(len(prices)) == prices.argmin()))
            shift = None
            if allocation is not None:
                shift = self._paced(Shift(self._menu[rung], allocation[self._rows], market.price(allocation), 0.0))
            quote.shifts[option], quote.price[option] = shift, shift.price if shift else math.inf
        return quote.shifts[option]

    def _paced(self, shift: Shift) -> Shift | None:
        """With the speed that the engine gives it. Bandwidth is reserved, so other jobs will not change that."""
        floor, job = self._floor, self._job
        if not shift.start(floor, job):
            return None
        floor.advance(0.0)  # no time passes, but speeds are worked out and the log is kept from filling
        variant = floor.clock.job_variant[job]
        rate = floor.state.job_goodput[variant] / floor.state.job_weight[variant]
        floor.stop([job])
        return shift._replace(share=rate * self._slots.length_s / floor.clock.job_work[job])
