"""The dynamic program of `pd_ors`, over slots and chunks of work."""

import math
from collections.abc import Iterable

import numpy as np

from placement.problem.arrays import Floats, Ints

_REST = -1


class Offer:
    """The options in a slot that do more than every cheaper one. Resting comes first."""

    def __init__(self, price: Floats, gain: Ints, chunks: int) -> None:
        """By option: its price, and how many of the job's `chunks` it does."""
        price, gain = np.append(0.0, price), np.append(0, gain * (price < math.inf))
        order = np.argsort(price, kind="stable")
        kept = order[np.diff(np.maximum.accumulate(gain[order]), prepend=-1) > 0]
        self.options, self.price, self.gain = np.where(kept > 0, kept - 1, _REST), price[kept], gain[kept]


def cheapest_finish(offers: Iterable[Offer], worth: Floats, chunks: int) -> tuple[dict[int, int], float]:
    """An option for each slot that is used, and the price of them all.

    `worth` is by last slot, and never rises. No slot is used unless some plan is worth more than its price.
    """
    # `least` is the price of doing at least so many chunks in the slots so far.
    # Row `chunks - n` of `shifted` is `least` moved up by n chunks, with nothing to pay for less than no work.
    padded = np.where(np.arange(2 * chunks + 1) <= chunks, 0.0, math.inf)
    least, shifted = padded[chunks:], np.lib.stride_tricks.sliding_window_view(padded, chunks + 1)
    steps: list[tuple[Offer, Floats]] = []
    payoff, last, paid = 0.0, -1, 0.0
    for slot, offer in enumerate(offers):
        if worth[slot] <= payoff:
            break
        steps.append((offer, least.copy()))
        least[:] = (shifted[chunks - offer.gain] + offer.price[:, None]).min(axis=0)
        if worth[slot] - least[-1] > payoff * (1 + 1e-9):
            payoff, last, paid = worth[slot] - least[-1], slot, float(least[-1])
    chosen, left = {}, chunks
    for slot in range(last, -1, -1):
        offer, before = steps[slot]
        rest = np.maximum(left - offer.gain, 0)
        pick = (before[rest] + offer.price).argmin()
        if offer.options[pick] != _REST:
            chosen[slot], left = int(offer.options[pick]), rest[pick]
    return dict(reversed(chosen.items())), paid
