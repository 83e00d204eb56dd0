"""Resolves what roles ask of a GPU beside their share, and what each node's GPUs offer."""

from collections.abc import Iterator
from typing import NamedTuple

from placement.models.errors import InputError, UnsupportedError
from placement.models.grouping import build_distinct
from placement.models.hardware import GPU_MODELS, MIB, MigProfile, known_model
from placement.models.limits import MAX_GPU_KINDS, MAX_GPU_MEMORY, MAX_WORKLOADS, require_at_most
from placement.models.quantities import gpu_key, thousandths
from placement.models.request import Node, Quantity, Request, Role
from placement.models.resolved import GPU, WHOLE, Amounts, Fleet, Resolved, Sharing
from placement.models.wording import placed_under, show, suggest

ROLE_FIELDS = "gpu_memory", "mig", "guaranteed", "workload"
_ONLY_NOW = "schedules and replays do not support this"
_MIG_SHARES = {
    profile.name: WHOLE * profile.slices // model.mig[-1].slices for model in GPU_MODELS for profile in model.mig
}
"""In thousandths, rounded down so that a full device does not exceed a whole one."""


class Gpu(NamedTuple):
    """A kind of device."""

    model: str
    """Case-folded."""
    memory: int
    """In bytes; 0 if unknown."""
    mig: dict[str, MigProfile]

    def suits(self, sharing: Sharing) -> bool:
        return sharing.memory <= self.memory and (not sharing.mig or sharing.mig in self.mig)


def gpu_kinds(fleet: Fleet) -> tuple[list[Gpu], list[int]]:
    """The distinct kinds, and each node's. Raises `InputError`."""

    def build() -> tuple[list[Gpu], list[int]]:
        keys = [(model, entry.gpu_memory) for model, entry in zip(fleet.models, fleet.entries, strict=True)]
        require_at_most(MAX_GPU_KINDS, len(set(keys)), "pairs of gpu_model and gpu_memory", "cluster.nodes")
        return build_distinct(range(len(keys)), keys, lambda node: _gpu(fleet.entries[node]), "")

    return fleet.compiled(Gpu, build)


def require_sound_memory(nodes: list[Node]) -> None:
    """Raises `InputError` for a `gpu_memory` that cannot be read, whether or not a job asks for any."""
    stated = [node.gpu_memory for node in nodes]
    for memory in dict.fromkeys(stated):
        try:
            _bytes(memory)
        except InputError as error:
            raise placed_under(f"cluster.nodes[{stated.index(memory)}]", error) from None


def _gpu(node: Node) -> Gpu:
    written = node.gpu_model or ""
    model, memory = known_model(written), _bytes(node.gpu_memory)
    if model is None:
        return Gpu(written.casefold(), memory, {})
    if memory:  # it tells the sizes of one family apart
        family = [each for each in GPU_MODELS if each.families == model.families]
        model = min(family, key=lambda each: abs(each.memory_mib * MIB - memory))
    return Gpu(written.casefold(), memory or model.memory_mib * MIB, {each.name: each for each in model.mig})


def _bytes(memory: Quantity | None) -> int:
    if memory is None:
        return 0
    try:
        size = thousandths(memory) // WHOLE
        require_at_most(MAX_GPU_MEMORY, size, "bytes", "")
    except InputError as error:
        raise placed_under("gpu_memory", error) from None
    if size < MIB:
        raise InputError("gpu_memory", f"{show(memory)} is less than 1Mi", "Add a unit, as in 20Gi or 8192Mi", memory)
    return size


def resolve_sharing(fleet: Fleet, role: Role, amounts: Amounts) -> Sharing:
    """For a role with one of `ROLE_FIELDS`. Gives `amounts` the share of a GPU that follows from them."""
    memory, mig = _bytes(role.gpu_memory), ""
    if role.mig is not None:
        mig = _profile(role, role.mig, amounts)
        amounts[GPU] = _MIG_SHARES[mig]
    elif GPU not in amounts and memory:
        # On the largest device, so that the share never runs out before the memory does.
        largest = max([memory, *(gpu.memory for gpu in gpu_kinds(fleet)[0])])
        amounts[GPU] = max(WHOLE * memory // largest, 1)
    elif GPU not in amounts:
        field = "guaranteed" if role.guaranteed else "workload"
        raise InputError(field, "the role has no GPU", "Ask for one, or leave this out", getattr(role, field))
    share = amounts[GPU] % WHOLE
    if share and (role.sizes or (role.max_count or role.count) > role.count):
        field, cause = "sizes" if role.sizes else "max_count", "`mig`" if mig else "a fraction or `gpu_memory`"
        problem = f"resizing a role whose tasks share a GPU by {cause} is not supported"
        raise UnsupportedError(field, problem, "Ask for whole GPUs, or make each replica a job", getattr(role, field))
    # A whole device has no other tenant, and an instance is isolated from them.
    exposed = share > 0 and not mig
    return Sharing(share, memory, mig, role.guaranteed and exposed, (role.workload or "") * exposed)


def _profile(role: Role, written: str, amounts: Amounts) -> str:
    name = written.strip().casefold().removeprefix("nvidia.com/").removeprefix("mig-").removeprefix("mig ")
    if name not in _MIG_SHARES:
        raise InputError(
            "mig", f"no known GPU has the MIG profile {show(written)}", suggest(name, _MIG_SHARES), written
        )
    if role.gpu_memory is not None:
        problem = f"the MIG profile {name} sets the memory of a task"
        raise InputError("gpu_memory", problem, "Leave out `gpu_memory` or `mig`", role.gpu_memory)
    if amounts.get(GPU, WHOLE) != WHOLE:
        key = gpu_key(role.resources)
        problem = f"a task with `mig` takes one instance of {name}"
        raise InputError(f"resources.{key}", problem, "Leave it out, and use `count` for more", role.resources[key])
    return name


def require_sound_slowdowns(request: Request) -> None:
    """Raises `InputError`."""
    seen: dict[tuple[str, str, str], int] = {}
    for position, each in enumerate(request.slowdowns):
        if (first := seen.setdefault((each.gpu_model.casefold(), each.workload, each.beside), position)) != position:
            problem = f"{show(each.workload)} beside {show(each.beside)} is stated at slowdowns[{first}] already"
            raise InputError(f"slowdowns[{position}]", problem, "State it once for each GPU model", each.workload)
    require_at_most(MAX_WORKLOADS, len({name for key in seen for name in key[1:]}), "workloads", "slowdowns")


def refuse_sharing(request: Request) -> None:
    """For a schedule or a replay, which know only shares."""
    for index, job in enumerate(request.jobs):
        for position, role in enumerate(job.roles):
            if role.gpu_memory is not None or role.mig or role.guaranteed or role.workload:
                field = next(name for name in ROLE_FIELDS if getattr(role, name) not in (None, False))
                path, remedy = f"jobs[{index}].roles[{position}].{field}", "Ask for a plain fraction, or call solve"
                raise UnsupportedError(path, _ONLY_NOW, remedy, getattr(role, field))
    if request.slowdowns:
        raise UnsupportedError("slowdowns", _ONLY_NOW, "Leave it out, or call solve")


def sharing_slips(resolved: Resolved) -> Iterator[str]:
    """What is valid but probably not meant."""
    request, fleet = resolved.request, resolved.fleet
    if not (resolved.sharing or request.slowdowns):
        return
    needs = [role.sharing for gang in resolved.gangs for role in gang.roles if role.sharing]
    gpus, kind_of = gpu_kinds(fleet)
    for kind, gpu in enumerate(gpus if any(each.memory or each.mig for each in needs) else ()):
        node = kind_of.index(kind)
        entry, model = fleet.entries[node], known_model(gpu.model)
        place = f"cluster.nodes[{fleet.origins[node]}]"
        if not gpu.memory and GPU in fleet.capacity[node] and any(each.memory for each in needs):
            yield f"{place}: the memory of its GPUs is unknown, so it takes no task with `gpu_memory`. State it there."
        elif model and entry.gpu_memory is None and gpu.model in model.families and _has_sizes(model.families):
            yield f"{place}: {show(entry.gpu_model)} is taken to have {model.memory_mib}Mi. State `gpu_memory` if not."

    measured = dict.fromkeys(name for each in request.slowdowns for name in (each.workload, each.beside))
    workloads = dict.fromkeys(each.workload for each in needs if each.workload)
    if measured and not workloads:
        yield "slowdowns: no role with a fraction of a GPU names a `workload`, so none applies."
    for name in workloads:
        if name not in measured:
            remedy = suggest(name, measured, "Add its pairs, or leave `workload` out")
            yield f"slowdowns: the workload {show(name)} is in no pair. {remedy}."
    models = dict.fromkeys(gpu.model for gpu in gpus if gpu.model)
    for name in dict.fromkeys(each.gpu_model for each in request.slowdowns):
        if name and name.casefold() not in models:
            yield f"slowdowns: no node has the GPU model {show(name)}. {suggest(name, models, 'Leave its pairs out')}."


def _has_sizes(families: tuple[str, ...]) -> bool:
    """Whether the family's models differ enough in memory for a plain name to mislead."""
    sizes = [model.memory_mib for model in GPU_MODELS if model.families == families]
    return max(sizes) >= 2 * min(sizes)
