"""Resolves the queues: their tree, their quotas and limits, and which one each job is in."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from placement.models.errors import InputError
from placement.models.grouping import require_unique
from placement.models.limits import MAX_QUEUE_DEPTH, require_at_most
from placement.models.quantities import resource_name, show_amount, thousandths
from placement.models.request import Job, Quantity, Queue, Request
from placement.models.resolved import GPU, MODEL_PREFIX, Amounts, Queues, Share
from placement.models.wording import placed_under, show, suggest


def resolve_queues(request: Request) -> Queues:
    """Raises `InputError`."""
    listed = request.queues
    names = [queue.name for queue in listed]
    require_unique(names, "queue", "queues[{}].name".format)
    index = {name: number for number, name in enumerate(names)}

    def look_up(name: str, path: str) -> int:
        if name not in index:
            raise InputError(path, f"unknown queue {show(name)}", suggest(name, names, "Add it to `queues`"), name)
        return index[name]

    parents = [
        None if queue.parent is None else look_up(queue.parent, f"queues[{number}].parent")
        for number, queue in enumerate(listed)
    ]
    shares = [_share(queue, _lineage(names, parents, number)) for number, queue in enumerate(listed)]
    _add_up_quotas(shares)
    queue_of = {
        number: look_up(job.queue, f"jobs[{number}].queue")
        for number, job in enumerate(request.jobs)
        if job.queue is not None
    }
    return Queues(shares, queue_of)


def held_to_one_model(jobs: list[Job], queues: Queues) -> list[Job]:
    """The jobs, without `mix_gpu_models` under a limit on a model: a job is charged before its nodes are chosen."""
    held = [number for number in queues.queue_of if jobs[number].mix_gpu_models and queues.limits_models(number)]
    jobs = jobs.copy() if held else jobs
    for number in held:
        jobs[number] = replace(jobs[number], mix_gpu_models=False)
    return jobs


def queue_slips(request: Request, queues: Queues, models: list[str], capacities: list[Amounts]) -> Iterator[str]:
    """What is valid but probably not meant."""
    if not queues.shares:
        return
    known = {name for capacity in capacities for name in capacity} | {MODEL_PREFIX + each for each in set(models)}
    for number, queue in enumerate(request.queues):
        for field, written in (("quota", queue.quota), ("limit", queue.limit)):
            for name in written:
                if _key(name) not in known:
                    remedy = suggest(name, sorted(known - {MODEL_PREFIX}))
                    yield f"queues[{number}].{field}.{name}: no node has any {show(name)}. {remedy}."
    for number in queues.queue_of:
        if request.jobs[number].mix_gpu_models and queues.limits_models(number):
            yield f"jobs[{number}].mix_gpu_models: a limit on a GPU model holds the jobs of its queue to one model."
            return


def _lineage(names: list[str], parents: list[int | None], number: int) -> list[int]:
    lineage = {number: None}
    while (parent := parents[next(reversed(lineage))]) is not None:
        if parent in lineage:
            cycle = [*lineage][[*lineage].index(parent) :]
            problem = f"the queues form a cycle: {' -> '.join(show(names[each]) for each in [*cycle, parent])}"
            raise InputError(f"queues[{cycle[-1]}].parent", problem, "Remove one of these parents", names[parent])
        lineage[parent] = None
    require_at_most(MAX_QUEUE_DEPTH, len(lineage), "nested queues", f"queues[{number}].parent")
    return [*lineage]


def _share(queue: Queue, lineage: list[int]) -> Share:
    path = f"queues[{lineage[0]}]"
    quota, limit = _amounts(queue.quota, f"{path}.quota"), _amounts(queue.limit, f"{path}.limit")
    for name, written in queue.limit.items():
        if limit[_key(name)] < quota.get(_key(name), 0):
            problem = f"{show(written)} is below the quota of {show_amount(quota[_key(name)])}"
            raise InputError(f"{path}.limit.{name}", problem, "Write the quota plus what may be borrowed", written)
    return Share(queue.name, lineage, quota, limit, queue.weight)


def _key(written: str) -> str:
    resource, colon, model = written.partition(":")
    return MODEL_PREFIX + model.casefold() if colon and resource_name(resource) == GPU else resource_name(written)


def _amounts(written: dict[str, Quantity], path: str) -> Amounts:
    """Zeros are kept: a limit of 0 forbids."""
    names = list(written)
    require_unique([_key(name) for name in names], "resource", lambda at: f"{path}.{names[at]}")
    amounts = {}
    for name, quantity in written.items():
        try:
            amounts[_key(name)] = thousandths(quantity)
        except InputError as error:
            raise placed_under(f"{path}.{name}", error) from None
    return amounts


def _add_up_quotas(shares: list[Share]) -> None:
    """A parent's quota includes its children's, and is their sum where it states none."""
    below: list[Counter[str]] = [Counter() for _ in shares]
    for share in sorted(shares, key=lambda each: -len(each.lineage)):
        number = share.lineage[0]
        for key, total in below[number].items():
            if share.quota.setdefault(key, total) < total:
                stated = show_amount(share.quota[key])
                problem = f"{stated} is less than the {show_amount(total)} that the children of {show(share.name)} have"
                raise InputError(f"queues[{number}].quota.{key}", problem, "Include theirs, or leave it out", stated)
        for parent in share.lineage[1:2]:
            below[parent].update(share.quota)
