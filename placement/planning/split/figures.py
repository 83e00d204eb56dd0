"""The figures of one assignment of layers to tiers.

The search's sums add and subtract large terms. These only add, so a figure that is 0 comes out as 0.
"""

import numpy as np

from placement.models.plans.layers import sending_s
from placement.models.plans.split import SplitFigures, SplitPart, SplitRequest
from placement.planning.split.workloads import Workload
from placement.problem.arrays import Ints, floats


class Figures:
    def __init__(self, request: SplitRequest, workloads: list[Workload], assignment: list[Ints]) -> None:
        self._request, self._workloads, self._assignment = request, workloads, assignment
        tiers = request.tiers
        self._rates = rates = floats([each.rate for each in workloads])
        uses = floats([_uses(each, at) for each, at in zip(workloads, assignment, strict=True)])
        work_s, self._compute_s, memory, self._sent_bytes = uses.transpose(2, 0, 1)
        send_s = self._sent_bytes * [sending_s(1, tier.gbps) for tier in tiers]
        self.memory = memory.sum(axis=0)
        self.latency_s = (self._compute_s + send_s).sum(axis=1)
        self._energy_j = work_s @ [tier.power_w for tier in tiers] + send_s @ [tier.send_power_w for tier in tiers]
        self._load = np.append(rates @ work_s / [tier.devices for tier in tiers], rates @ send_s)
        self.peak_load = float(self._load.max())

    @property
    def value(self) -> float | None:
        """Of the objective. None for a throughput that nothing limits."""
        if self._request.objective == "throughput":
            return float(self._rates.sum()) / self.peak_load if self.peak_load else None
        each = self.latency_s if self._request.objective == "latency" else self._energy_j
        return float(np.average(each, weights=self._rates))

    @property
    def bottleneck(self) -> str:
        names = [tier.name for tier in self._request.tiers]
        return [*names, *(f"the link from {name}" for name in names)][int(self._load.argmax())]

    def parts(self) -> list[SplitPart]:
        parts = []
        for workload, (each, at) in enumerate(zip(self._workloads, self._assignment, strict=True)):
            for number, tier in enumerate(self._request.tiers):
                layers = [each.graph.layers[place] for place in np.flatnonzero(at == number).tolist()]
                part = SplitPart(
                    workload=each.stated.name,
                    tier=tier.name,
                    compute_s=float(self._compute_s[workload, number]),
                    sent_bytes=float(self._sent_bytes[workload, number]),
                    cached=[layer.name for layer in layers if layer.cacheable and number],
                    layers=[layer.name for layer in layers],
                )
                parts.append(part)
        return parts

    def by_workload(self) -> list[SplitFigures]:
        return [
            SplitFigures(
                name=each.stated.name,
                latency_s=float(latency_s),
                energy_j=float(energy_j),
                throughput_per_s=each.rate / self.peak_load,
            )
            for each, latency_s, energy_j in zip(self._workloads, self.latency_s, self._energy_j, strict=True)
        ]


def _uses(workload: Workload, at: Ints) -> list[list[float]]:
    """By tier: its work, how long that takes, its memory, and the bytes that it sends."""
    wanted_at = at.copy()
    np.maximum.at(wanted_at, workload.graph.edges[:, 0], at[workload.graph.edges[:, 1]])
    return [
        [
            *(amounts[at == tier].sum() for amounts in (seconds, seconds / slices, memory)),
            (workload.graph.output_bytes * slices)[(at <= tier) & (wanted_at > tier)].sum(),
        ]
        for tier, (seconds, slices, memory) in enumerate(
            zip(workload.seconds, workload.slices, workload.memory, strict=True)
        )
    ]
