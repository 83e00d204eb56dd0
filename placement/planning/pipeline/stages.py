"""What any run of layers takes as a stage, from sums over the layers before each cut."""

from typing import NamedTuple

import numpy as np

from placement.models.errors import InputError
from placement.models.grouping import require_unique
from placement.models.limits import MAX_ROLES, require_at_most
from placement.models.plans.layers import sending_s
from placement.models.plans.pipeline import MAX_STAGE_CHOICES, PipelineLayer, PipelineRequest
from placement.models.wording import show
from placement.planning.layers import ROUNDING, Graph, compile_graph, memory_limit
from placement.problem.arrays import Floats, Ints, floats, ints

_LEAST_SHARE = 1e-6


class Stage(NamedTuple):
    """The layers from `start` up to `end`, on one GPU model."""

    start: int
    end: int
    gpu: int


class Demand(NamedTuple):
    """What the stages must sustain, and by what factor they may overfill a GPU."""

    rate: float
    overfill: float = 1.0


class Chain:
    """The layers in their order. Cut `n` lies before layer `n`."""

    def __init__(self, request: PipelineRequest) -> None:
        """Raises `InputError`."""
        gpus, count = request.gpus, len(request.layers)
        require_unique([kind.model.casefold() for kind in gpus], "GPU model", "gpus[{}].model".format)
        if all(kind.count == 0 for kind in gpus):
            raise InputError("gpus", "there is no GPU to run the layers", "List a model, as in [{model: A100}]")
        require_at_most(MAX_STAGE_CHOICES, count**2 // 2 * len(gpus), "pairs of a run of layers and a model", "layers")
        self.graph = graph = compile_graph(request.layers, "layers")
        _require_exits_on_trunk(graph)
        self.share = floats(np.cumprod([1.0, *(1 - layer.exit_share for layer in graph.layers)]))
        """Of all samples, those that reach each cut."""
        if self.share[-1] < _LEAST_SHARE:
            raise InputError("layers", "under a millionth of the samples pass every exit", "Lower an `exit_share`")
        self.stock = floats([np.inf if kind.count is None else kind.count for kind in gpus])
        self.capacity = floats([memory_limit(kind.memory, f"gpus[{n}].memory") for n, kind in enumerate(gpus)])
        seconds = floats([[graph.seconds(place, kind.model, kind.speed) for place in range(count)] for kind in gpus])
        self._fixed_s = _running(seconds * request.fixed_share)
        self._thinned_s = _running(seconds * (1 - request.fixed_share) * self.share[:-1])
        self._memory = _running(graph.memory)
        self._crossing_s = graph.crossing_bytes() * sending_s(1, request.gbps)
        self._link_load = self._crossing_s * self.share

    def __len__(self) -> int:
        return len(self.graph)

    def compute_s(self, starts: Ints | slice, end: int) -> Floats:
        """By GPU model and start."""
        thinned_s = (self._thinned_s[:, end, None] - self._thinned_s[:, starts]) / self.share[starts]
        return floats(self._fixed_s[:, end, None] - self._fixed_s[:, starts] + thinned_s)

    def memory(self, starts: Ints | slice, end: int) -> Floats:
        return floats(self._memory[end] - self._memory[starts])

    def load(self, starts: Ints | slice, end: int, compute_s: Floats) -> Floats:
        """The replicas that each batch a second keeps busy. Computing, receiving and sending overlap."""
        link_load = np.maximum(self._link_load[starts], self._link_load[end])
        return floats(np.maximum(compute_s * self.share[starts], link_load))

    def needs(self, starts: Ints | slice, end: int, demand: Demand) -> tuple[Floats, Floats]:
        """Replicas, and latency, by GPU model and start. The latency is infinite if the stage cannot be had."""
        delay_s = self.compute_s(starts, end)
        replicas = np.ceil(self.load(starts, end, delay_s) * (demand.rate * (1 - ROUNDING))).clip(min=1)
        delay_s += self._crossing_s[starts]
        if end == len(self):
            # Each merge waits for its batch to fill. The waits sum to how much rarer the last stage's batches are.
            delay_s += (1 / self.share[starts] - 1) / demand.rate
        too_large = self.memory(starts, end) > self.capacity[:, None] * (demand.overfill * (1 + ROUNDING))
        delay_s[too_large | (replicas > self.stock[:, None])] = np.inf
        return replicas, delay_s

    def stage_needs(self, stage: Stage, demand: Demand) -> tuple[int, float]:
        replicas, delay_s = self.needs(slice(stage.start, stage.start + 1), stage.end, demand)
        return int(replicas[stage.gpu, 0]), float(delay_s[stage.gpu, 0])

    def usage(self, stages: list[Stage], demand: Demand) -> Floats:
        """The GPUs of each model, and then the latency."""
        used = np.zeros(len(self.stock) + 1)
        for stage in stages:
            used[[stage.gpu, -1]] += self.stage_needs(stage, demand)
        return used

    def sustained(self, stages: list[Stage], demand: Demand) -> float:
        """The rate that the stages can take with the replicas that `demand` gives them."""
        busiest = 0.0
        for stage in stages:
            start = ints([stage.start])
            load = self.load(start, stage.end, self.compute_s(start, stage.end))[stage.gpu, 0]
            busiest = max(busiest, float(load) / self.stage_needs(stage, demand)[0])
        return 1 / busiest if busiest else np.inf

    def floor(self, prices: Floats, demand: Demand) -> float:
        """The least priced usage if every layer were a stage, replicas were divisible and sending were free."""
        delay_s = np.diff(self._fixed_s + self._thinned_s)
        load = np.diff(self._fixed_s) * self.share[:-1] + np.diff(self._thinned_s)
        each = prices[:-1, None] * demand.rate * load + prices[-1] * delay_s
        return float(each[self.stock > 0].min(axis=0).sum()) * (1 - 2 * ROUNDING)

    def held(self, stage: Stage) -> float:
        return float(self._memory[stage.end] - self._memory[stage.start])

    def likely_cuts(self, count: int) -> Ints:
        """The lightest in each of `count` stretches, the exits that save most, and those that fill the largest GPU."""
        if len(self) <= count:
            return ints(np.arange(len(self) + 1))
        stretches = np.array_split(np.arange(1, len(self)), count)
        lightest = [stretch[self._crossing_s[stretch].argmin()] for stretch in stretches]
        drops = np.diff(self.share)
        exits = np.argsort(drops, kind="stable")[: min(count // 2, np.count_nonzero(drops))] + 1
        full, room = [0], self.capacity[self.stock > 0].max()
        while full[-1] < len(self) and len(full) <= MAX_ROLES:
            full.append(
                max(int(np.searchsorted(self._memory, self._memory[full[-1]] + room, "right")) - 1, full[-1] + 1)
            )
        return ints(sorted({len(self), *lightest, *exits, *full}))


def _running(amounts: Floats) -> Floats:
    return np.insert(amounts.cumsum(axis=-1), 0, 0.0, axis=-1)


def _require_exits_on_trunk(graph: Graph[PipelineLayer]) -> None:
    """Otherwise it would be open whether a sample that leaves still needs the layers beside its exit."""
    first_reader = ints([min(readers, default=len(graph)) for readers in graph.readers])
    last_input = ints([max(before, default=-1) for before in graph.before])
    for place, layer in enumerate(graph.layers):
        if layer.exit_share:
            beside = np.flatnonzero(np.r_[first_reader[:place] > place, False, last_input[place + 1 :] < place])
            if len(beside):
                problem = f"the exit at {show(layer.name)} lies beside {show(graph.layers[beside[0]].name)}"
                remedy = "Put it on a layer that every other comes before or after"
                raise InputError(f"{graph.paths[place]}.exit_share", problem, remedy, layer.exit_share)
