"""Every figure of a split as a linear sum over yes-or-no choices.

For each workload and link, a layer has the choice "lies beyond the link". If several layers read it, it has a second:
"a reader lies beyond the link". Its output crosses the link when the second holds and the first does not. The last
choice of all is always yes, and carries the constants.
"""

from dataclasses import dataclass

import numpy as np

from placement.models.plans.layers import sending_s
from placement.models.plans.split import Tier
from placement.planning.split.closure import Choices, summed
from placement.planning.split.workloads import Workload
from placement.problem.arrays import Bools, Floats, Ints, floats, ints, starts

_MOST_SWEEPS = 8


@dataclass(frozen=True)
class _Layout:
    """One workload's choices for one link. Each is yes if any of its layers lies beyond the link."""

    layers_of: list[list[int]]
    wanted_beyond: Ints
    """By layer: the choice that says whether its output is wanted beyond the link."""
    arcs: Ints
    choice: Ints
    layer: Ints
    """`layers_of` as pairs."""

    def greatest(self, by_layer: Ints) -> Ints:
        found = np.zeros(len(self.layers_of), np.int64)
        np.maximum.at(found, self.choice, by_layer[self.layer])
        return found


def _layout(readers: list[list[int]]) -> _Layout:
    layers_of, wanted_beyond = [[place] for place in range(len(readers))], []
    arcs = [(place, reader) for place, several in enumerate(readers) for reader in several]
    for place, several in enumerate(readers):
        if len(several) > 1:
            arcs += [(reader, len(layers_of)) for reader in several]
            layers_of.append(several)
        wanted_beyond.append(len(layers_of) - 1 if len(several) > 1 else several[0] if several else place)
    choice, layer = ints([(choice, layer) for choice, layers in enumerate(layers_of) for layer in layers]).T
    return _Layout(layers_of, ints(wanted_beyond), ints(arcs).reshape(-1, 2), choice, layer)


class Model:
    """A tier assignment is, for each workload, each layer's tier."""

    def __init__(self, tiers: list[Tier], workloads: list[Workload]) -> None:
        self._tiers, self._workloads, self._links = tiers, workloads, len(tiers) - 1
        self._layouts = [_layout(each.graph.readers) for each in workloads]
        self._starts = starts([len(layout.layers_of) * self._links for layout in self._layouts])
        width = int(self._starts[-1]) + 1
        self.rates = floats([each.rate for each in workloads])
        self.memory = np.zeros((len(tiers), width))
        self.load = np.zeros((len(tiers) + self._links, width))
        """How busy each tier, and then each link, is at the workloads' rates."""
        self.latency = np.zeros((len(workloads), width))
        self.energy = np.zeros((len(workloads), width))
        for number in range(len(workloads)):
            self._add(number)

    def _block(self, workload: int, link: int) -> Ints:
        """Later links come first, so that every implication points to a higher number."""
        size = len(self._layouts[workload].layers_of)
        return ints(self._starts[workload] + (self._links - 1 - link) * size + np.arange(size))

    def _on_tier(self, workload: int, tier: int, amounts: Floats) -> Floats:
        row = np.zeros(self.load.shape[1])
        if tier:
            row[self._block(workload, tier - 1)[: len(amounts)]] = amounts
        else:
            row[-1] = amounts.sum()
        if tier < self._links:
            row[self._block(workload, tier)[: len(amounts)]] = -amounts
        return row

    def _sent(self, workload: int, link: int) -> Floats:
        each, block = self._workloads[workload], self._block(workload, link)
        sizes, row = each.graph.output_bytes, np.zeros(self.load.shape[1])
        np.add.at(row, block[self._layouts[workload].wanted_beyond], sizes)
        row[block[: len(sizes)]] -= sizes
        if link == 0:
            is_read = [bool(readers) for readers in each.graph.readers]
            row += self._on_tier(workload, 0, sizes * is_read * (each.slices[0] - 1))
        return row

    def _add(self, workload: int) -> None:
        each, rate = self._workloads[workload], self.rates[workload]
        for number, tier in enumerate(self._tiers):
            work = self._on_tier(workload, number, each.seconds[number])
            self.memory[number] += self._on_tier(workload, number, each.memory[number])
            self.load[number] += rate / tier.devices * work
            self.latency[workload] += self._on_tier(workload, number, each.seconds[number] / each.slices[number])
            self.energy[workload] += tier.power_w * work
            if number < self._links:
                sending = self._sent(workload, number) * sending_s(1, tier.gbps)
                self.load[len(self._tiers) + number] += rate * sending
                self.latency[workload] += sending
                self.energy[workload] += tier.send_power_w * sending

    def balance(self) -> Floats:
        """A mean of the tiers' loads that hardly depends on the cut. It bounds their peak, as any mean does."""
        power = floats([tier.speed * tier.devices for tier in self._tiers])
        return floats(np.average(self.load[: len(power)], axis=0, weights=power))

    def choices(self) -> Choices:
        arcs = []
        for workload, layout in enumerate(self._layouts):
            blocks = [self._block(workload, link) for link in range(self._links)]
            arcs += [block[layout.arcs] for block in blocks]
            arcs += [np.column_stack(pair) for pair in zip(blocks[1:], blocks, strict=False)]
        yes = self.encode([each.earliest for each in self._workloads])
        possible = self.encode([each.latest for each in self._workloads])
        cause, effect = np.concatenate(arcs).T
        return Choices(cause, effect, yes, np.flatnonzero(possible & ~yes))

    def encode(self, assignment: list[Ints]) -> Bools:
        links = np.arange(self._links)[::-1, None]
        parts = [(layout.greatest(at) > links).ravel() for layout, at in zip(self._layouts, assignment, strict=True)]
        return np.concatenate([*parts, [True]])

    def decode(self, yes: Bools) -> list[Ints]:
        return [
            ints(yes[begin:end].reshape(self._links, -1)[:, : len(each.graph)].sum(axis=0))
            for each, begin, end in zip(self._workloads, self._starts, self._starts[1:], strict=False)
        ]

    def cut_in_order(self, cuts: Ints) -> list[Ints]:
        """`cuts` has, by workload and link, the first layer beyond it. A layer that may not lie there lies nearest."""
        return [
            ints((np.arange(len(each.graph)) >= own[:, None]).sum(axis=0).clip(each.earliest, each.latest))
            for each, own in zip(self._workloads, cuts, strict=True)
        ]

    def swept(self, goals: Floats, limits: Floats, choices: Choices) -> Bools:
        """A good set among those that cut the layers in their order: each cut in turn goes to its best place."""
        rows = np.vstack([goals, limits])
        free = np.zeros_like(choices.yes)
        free[choices.free] = True
        gains = {}
        for workload, (each, layout) in enumerate(zip(self._workloads, self._layouts, strict=True)):
            last_layer = layout.greatest(ints(np.arange(len(each.graph))))
            for link in range(self._links):
                block, by_layer = self._block(workload, link), np.zeros((len(each.graph) + 1, len(rows)))
                np.add.at(by_layer, last_layer, (rows[:, block] * free[block]).T)
                gains[workload, link] = by_layer[::-1].cumsum(axis=0)[::-1]

        def best(sums: Floats) -> int:
            # The squares prefer a move that relieves one of several equal peaks.
            peaks, excess = sums[:, : len(goals)], (sums[:, len(goals) :] - 1).clip(min=0).sum(axis=1)
            return int(np.lexsort(((peaks**2).sum(axis=1), peaks.max(axis=1), excess.round(9)))[0])

        # The start cuts every workload at the same share of its layers.
        shares = np.linspace(0, 1, 257)[:, None] ** (self._links / np.arange(1, self._links + 1))
        trials = ints(np.round(shares[:, None, :] * floats([[len(each.graph)] for each in self._workloads])))
        sums = summed(rows, choices.yes) + sum(gain[trials[:, *block]] for block, gain in gains.items())
        cuts, total = trials[start := best(sums)], sums[start]
        for _ in range(_MOST_SWEEPS):
            earlier = cuts.copy()
            for (workload, link), gain in gains.items():
                low, _, high = [0, *cuts[workload], len(gain) - 1][link : link + 3]
                sums = total - gain[cuts[workload, link]] + gain[low : high + 1]
                cuts[workload, link], total = low + (move := best(sums)), sums[move]
            if (cuts == earlier).all():
                break
        return self.encode(self.cut_in_order(cuts))
