"""Finds what is valid but probably not meant."""

from collections.abc import Iterator
from functools import cached_property

from placement.models.hardware import speed_beside_a100
from placement.models.quantities import show_amount
from placement.models.request import Network
from placement.models.resolved import GPU, WHOLE, Amounts, Resolved, RoleNeeds, Selection
from placement.models.wording import show, suggest

# An amount below the first, of a resource that is elsewhere above the second, has most likely lost its unit.
_SUSPICIOUSLY_FEW = 10**6 * WHOLE
_COUNTED_IN_BYTES = 10**9 * WHOLE


class SlipFinder:
    """Yields each slip once, at the first place where it occurs. Suggestions are slow, so it works lazily."""

    def __init__(self, resolved: Resolved, capacities: list[Amounts]) -> None:
        self._resolved = resolved
        self._fleet = resolved.fleet
        self._reported: set[tuple[str, ...]] = set()
        self._largest: Amounts = {}
        for capacity in capacities:
            for name, amount in capacity.items():
                if amount > self._largest.get(name, 0):
                    self._largest[name] = amount

    def __iter__(self) -> Iterator[str]:
        resolved = self._resolved
        if not self._fleet.names:
            yield "cluster.nodes: there are no nodes, so no job can run."
            return
        yield from self._cluster_slips()
        for number, gang in enumerate(resolved.gangs):
            # A running elastic job has the gang of its present size, which may leave the one it asks for to no job.
            for role in gang.roles if not gang.counts or number in self._gangs_in_use else ():
                for slip in self._role_slips(role):
                    index = resolved.gang_of.index(number)
                    position = [each.name for each in resolved.request.jobs[index].roles].index(role.name)
                    yield f"jobs[{index}].roles[{position}].{slip}."
            if gang.neighbours.max_on and number in self._gangs_in_use:
                for slip in self._selector_slips("selector", gang.neighbours.max_on[0]):
                    yield f"jobs[{resolved.gang_of.index(number)}].max_on.{slip}."
        for number, profile in enumerate(resolved.profiles):
            if profile.written.model is not None:
                yield from self._unknown_speeds(number)
            for model in [*profile.speed, *(model for _, model in profile.steps)]:
                if model and model not in self._models and self._is_new("model", model):
                    index = resolved.profile_of.index(number)
                    training = resolved.request.jobs[index].training
                    assert training is not None
                    field = "throughput" if model in profile.measured else "speed"
                    field = field if model in profile.speed else "measured"
                    written = [*training.speed, *(each.gpu_model for each in training.throughput)]
                    written += [each.gpu_model or "" for each in training.measured]
                    yield f"jobs[{index}].training.{field}: {self._unknown_model(model, written)}."

    def _unknown_speeds(self, number: int) -> Iterator[str]:
        resolved = self._resolved
        for model, written in self._models.items():
            if model not in resolved.profiles[number].speed and not speed_beside_a100(model):
                index = resolved.profile_of.index(number)
                if not getattr(resolved.request.jobs[index].training, "compute_s", 0) and self._is_new("speed", model):
                    yield f"jobs[{index}].training.speed: {show(written)} is taken to be as fast as an A100. State it."

    def _is_new(self, *slip: str) -> bool:
        new = slip not in self._reported
        self._reported.add(slip)
        return new

    @cached_property
    def _gangs_in_use(self) -> set[int]:
        return set(self._resolved.gang_of)

    @cached_property
    def _models(self) -> dict[str, str]:
        """As the nodes write them, by case-folded name."""
        written = dict.fromkeys([entry.gpu_model for entry in self._resolved.request.cluster.nodes])
        return {model.casefold(): model for model in written if model}

    @cached_property
    def _labels(self) -> dict[str, dict[str, None]]:
        """By key, the values in order of appearance."""
        labels: dict[str, dict[str, None]] = {}
        entries = self._resolved.request.cluster.nodes
        for key, value in dict.fromkeys([label for entry in entries for label in entry.labels.items()]):
            labels.setdefault(key, {})[value] = None
        return labels

    def _cluster_slips(self) -> Iterator[str]:
        for position, level in enumerate(self._fleet.levels[:-1]):
            if not any(level in entry.labels for entry in self._fleet.entries):
                remedy = suggest(level, self._labels, "Label the nodes, or remove the level")
                yield f"cluster.levels[{position}]: no node has the label {show(level)}, so each is alone. {remedy}."
        if (label := self._fleet.network.nvlink_label) and label not in self._labels:
            remedy = suggest(label, self._labels, "Label the nodes of each NVLink domain")
            yield f"cluster.network.nvlink_label: no node has the label {show(label)}, so each is alone. {remedy}."
        network, usual = self._resolved.request.cluster.network, Network()
        for name in ("port_gbps", "channels") if network.routing != "ecmp" else ():
            if getattr(network, name) != getattr(usual, name):
                yield f"cluster.network.{name}: it counts only with `routing: ecmp`. Add that, or leave it out."
        for name in self._largest:
            if name != GPU and name.casefold() in (GPU, "gpus"):
                yield f"cluster.nodes: {show(name)} counts as an ordinary resource. Write 'gpu' for GPUs."

    def _role_slips(self, role: RoleNeeds) -> Iterator[str]:
        for name, amount in role.amounts.items():
            largest = self._largest.get(name, 0)
            if not largest:
                if self._is_new("resource", name):
                    remedy = suggest(name, self._largest, "Add it to the nodes that have it")
                    yield f"resources.{name}: no node has any {show(name)}. {remedy}"
            elif amount < _SUSPICIOUSLY_FEW and largest >= _COUNTED_IN_BYTES and self._is_new("unit", name):
                yield (
                    f"resources.{name}: {show_amount(amount)} is tiny beside nodes of {show_amount(largest)}. "
                    f"Add a unit, as in {_with_unit(amount, largest)}"
                )
            elif largest < _SUSPICIOUSLY_FEW and amount >= _COUNTED_IN_BYTES and self._is_new("unit", name):
                yield (
                    f"resources.{name}: {show_amount(amount)} is huge beside nodes of {show_amount(largest)}. "
                    f"Add a unit to the nodes, as in {show_amount(largest)}Gi"
                )
        for model in sorted(role.gpu_models):
            if model not in self._models and self._is_new("model", model):
                yield f"gpu_models: {self._unknown_model(model, self._written_models)}"
        yield from self._selector_slips("selector", role.selector)
        # One by one, since each misspelt value lets the role onto nodes that it was to stay off.
        for key, values in role.avoid:
            yield from self._selector_slips("avoid", tuple((key, frozenset([value])) for value in sorted(values)))

    def _selector_slips(self, field: str, selector: Selection) -> Iterator[str]:
        for key, values in selector:
            if key not in self._labels:
                if self._is_new("label", key):
                    remedy = suggest(key, self._labels, "Label the nodes, or remove it")
                    yield f"{field}.{key}: no node has the label {show(key)}. {remedy}"
            elif self._labels[key].keys().isdisjoint(values) and self._is_new("label", key, value := min(values)):
                yield f"{field}.{key}: no node has the value {show(value)}. {suggest(value, self._labels[key])}"

    @cached_property
    def _written_models(self) -> list[str]:
        jobs = self._resolved.request.jobs
        return list(dict.fromkeys(model for job in jobs for role in job.roles for model in role.gpu_models))

    def _unknown_model(self, model: str, spellings: list[str]) -> str:
        written = next(spelling for spelling in spellings if spelling.casefold() == model)
        remedy = suggest(model, self._models.values()) if self._models else "Set gpu_model on the nodes"
        return f"no node has the GPU model {show(written)}. {remedy}"


def _with_unit(amount: int, largest: int) -> str:
    if amount < WHOLE:
        return f"{amount}Mi"  # `512m` is half a byte
    return f"{show_amount(amount)}{'Gi' if amount * 2**30 <= largest else 'Mi'}"
