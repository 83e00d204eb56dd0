"""The ledger at work: what is free in each slot, and what it costs."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from placement.models.ledger import Booking, Ledger, PriceRange
from placement.models.quantities import amounts_of
from placement.models.resolved import WHOLE
from placement.problem.arrays import Floats, Ints, floats
from placement.problem.nodes import GPUS, amounts_table
from placement.scheduling.floor import Floor
from placement.scheduling.slotted.slots import open_gbps

_WIDEST_RANGE = 1e6
"""Of prices. One job of next to no worth would otherwise leave every node free of charge until it is nearly full."""


@dataclass(eq=False)
class Vacancy:
    """What is not booked, in a run of slots that are alike."""

    free: Floats
    """By node and resource, as in the floor's problem."""
    open_gbps: Floats
    """By domain."""


class Book:
    def __init__(self, floor: Floor, ledger: Ledger) -> None:
        self._problem, self._slot_s = floor.problem, ledger.slot_s
        self._prices, self._bookings = dict(ledger.prices), list[Booking]()
        self.unbooked = Vacancy(floats(floor.problem.room.free), open_gbps(floor))
        self._starts, self._vacancies = [ledger.slot], [_copy(self.unbooked)]
        # The ledger's prices are for whole units, and every column but the GPUs' holds thousandths.
        self._per_unit = np.where(np.arange(len(floor.problem.nodes.resources)) == GPUS, 1, WHOLE)
        for booking in ledger.bookings:
            self.enter(booking)

    @property
    def slot(self) -> int:
        """The first that is not past."""
        return self._starts[0]

    @property
    def end(self) -> int:
        """Nothing is booked from this slot on."""
        return self._starts[-1]

    def vacancy(self, slot: int) -> Vacancy:
        return self._vacancies[bisect_right(self._starts, slot) - 1]

    def go_on_to(self, slot: int) -> None:
        past = self._split(slot)
        del self._starts[:past], self._vacancies[:past]

    def widen_prices(self, columns: Ints, low: Floats, high: Floats) -> None:
        """The paper knows its range of prices in advance. Ours covers the jobs that have arrived so far."""
        units = self._per_unit[columns]
        for column, least, most in zip(columns, (low * units).tolist(), (high * units).tolist(), strict=True):
            name = self._problem.nodes.resources[column]
            known = self._prices.get(name, PriceRange(least, most))
            most = max(most, known.high)
            self._prices[name] = PriceRange(max(min(least, known.low), most / _WIDEST_RANGE), most)

    def prices(self, vacancy: Vacancy, columns: Ints) -> Floats:
        """By node, for these resources. They rise exponentially with the share in use."""
        nodes = self._problem.nodes
        ranges = [self._prices[nodes.resources[column]] for column in columns]
        low, high = floats([(each.low, each.high) for each in ranges]).T
        used = 1 - np.maximum(vacancy.free[:, columns], 0) / np.maximum(nodes.capacity[:, columns], 1)
        return floats(low * (high / low) ** used / self._per_unit[columns])

    def enter(self, booking: Booking) -> None:
        problem, tree = self._problem, self._problem.tree
        demand = floats(amounts_table(list(map(amounts_of, booking.resources)), problem.nodes.resources))
        self._bookings.append(booking)
        for stay in booking.stays:
            nodes = tree.position[[problem.resolved.fleet.index[name] for name in stay.tasks]]
            taken = floats(list(stay.tasks.values())).reshape(len(nodes), len(demand)) @ demand
            domains, below = np.unique(tree.domain_of[nodes], return_counts=True)
            first = self._split(stay.slot)
            for vacancy in self._vacancies[first : self._split(stay.end)]:
                vacancy.free[nodes] -= taken
                vacancy.open_gbps[domains[below < len(nodes)]] -= booking.reserved_gbps

    def ledger(self) -> Ledger:
        """Without what is past."""
        bookings = [
            replace(booking, stays=stays)
            for booking in self._bookings
            if (stays := [stay for stay in booking.stays if stay.end > self.slot])
        ]
        return Ledger(self._slot_s, self.slot, dict(sorted(self._prices.items())), bookings)

    def _split(self, slot: int) -> int:
        """Makes a run begin at this slot, unless that is past, and returns its number."""
        run = bisect_left(self._starts, slot)
        if run and self._starts[run : run + 1] != [slot]:
            self._starts.insert(run, slot)
            self._vacancies.insert(run, _copy(self._vacancies[run - 1]))
        return run


def _copy(vacancy: Vacancy) -> Vacancy:
    return Vacancy(vacancy.free.copy(), vacancy.open_gbps.copy())
