"""Integrates each spell's speed over time, from the links' loads. It steps through no events."""

import math

import numpy as np

from placement.models import speed
from placement.models.checker.arrays import Array, distinct, floats, greatest, where
from placement.models.checker.layout import Layout
from placement.models.checker.traffic import Flows, Traffic


def count_steps(layout: Layout, traffic: Traffic, flows: Flows, times_s: Array) -> tuple[Array, Array]:
    """By spell: the steps that it makes, and its step time at its start.

    `times_s` has a row for each spell: when it starts, when it has restarted and when it ends.
    """
    spells = len(times_s)
    permanent = np.tile(floats([0, 0, math.inf]), (len(layout.jobs) - spells, 1))
    start_s, ready_s, finish_s = np.concatenate([times_s, permanent]).T
    load = _Load(flows, start_s, finish_s)
    penalty = layout.resolved.request.cluster.network.contention_penalty

    everyone = np.arange(len(layout.jobs))
    first_waits_s = speed.shared_s(flows.alone_s, load.busy[load.opening] - flows.busy, penalty)
    first_step_s = traffic.step_s(everyone, greatest(flows.job, first_waits_s, len(everyone)))[:spells]
    steps = np.maximum(finish_s - ready_s, 0)[:spells] / first_step_s

    # Only a spell on whose links another job comes or goes has more than one speed.
    ends = np.bincount(flows.job, minlength=len(everyone)).cumsum().tolist()
    for spell in where(np.bincount(flows.job, load.closing > load.opening + 1, len(everyone))[:spells] > 0):
        own = slice(ends[spell - 1] if spell else 0, ends[spell])
        moments, busy = load.during(own)
        waits_s = speed.shared_s(flows.alone_s[own, None], busy - flows.busy[own, None], penalty).max(axis=0)
        spans_s = np.diff(
            np.maximum(load.times_s[moments], ready_s[spell]), append=max(finish_s[spell], ready_s[spell])
        )
        steps[spell] = (spans_s / traffic.step_s(np.full(len(waits_s), spell), waits_s)).sum()
    return steps, first_step_s


class _Load:
    """How busy each link is from each moment at which that changes. An entry's key is its link and its moment."""

    def __init__(self, flows: Flows, start_s: Array, finish_s: Array) -> None:
        self.times_s, moment = distinct(np.append(start_s[flows.job], finish_s[flows.job]))
        self._base = flows.link * len(self.times_s)
        self._keys, entry = distinct(np.tile(self._base, 2) + moment)
        self.busy = np.bincount(entry, np.append(flows.busy, -flows.busy)).cumsum()
        self.opening, self.closing = np.split(entry, 2)
        """By flow: its entries."""

    def during(self, flows: slice) -> tuple[Array, Array]:
        """The moments at which the links of one spell's flows change, and by flow and moment how busy they are."""
        stretches = map(slice, self.opening[flows].tolist(), self.closing[flows].tolist())
        moments = np.unique(np.concatenate([self._keys[each] for each in stretches]) % len(self.times_s))
        return moments, self.busy[np.searchsorted(self._keys, self._base[flows, None] + moments, "right") - 1]
