"""A published method has a model of its own, and refuses by name what lies outside it."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NoReturn

from msgspec import NODEFAULT, Struct
from msgspec.structs import fields

from placement.models.errors import UnsupportedError
from placement.models.request import Job, Node, Options, Role, Training
from placement.models.timed import Timed

PLACING = (
    *("taints", "schedulable", "available_s", "within", "prefer", "max_on", "even_split"),
    *("exclusive", "together", "apart", "segments", "max_per", "max_share", "gpu_models", "selector", "avoid"),
)
"""The rules that `Floor.start` keeps by itself. Of a `queue` it keeps the limit, but not the quota."""
SIZING = "max_count", "sizes", "max_resources", "workers_per_server"
"""What settles the sizes on a floor's menu."""

_ASK_NOTHING: dict[type[Struct], tuple[str, ...]] = {
    Node: ("labels", "gpu_model", "uplink_gbps", "cost_per_hour"),
    Job: (
        *("training", "steps", "duration_s", "restart_s", "utility", "mix_gpu_models", "preemptible", "movable"),
        *("waited_s", "running_s", "since_checkpoint_s", "eviction_cost"),
    ),
    Role: ("name", "count", "tolerations"),
}
"""These only permit or describe. Any other field of these types, one added later too, has to be allowed."""
_ASK_SOMETHING: dict[type[Struct], tuple[str, ...]] = {
    Training: ("reserved_gbps",),
    Options: ("strict_order", "protected_s", "horizon_s"),
}
"""The rest of these go into the speed formula, or steer the search."""


def refuse_outside(timed: Timed, method: str, *allowed: str) -> None:
    """Refuses the first field that is not at its default, asks something of a scheduler, and is not `allowed`.

    Fields go by their bare names, such as `arrival_s` or `max_count`. A permanent job is only load, so of its fields
    `permanent` alone counts.
    """

    def stated(part: Struct) -> Iterator[str]:
        return (name for name, default in _guarded(type(part), allowed) if getattr(part, name) != default)

    def check(part: Struct, place: str, *indexes: int) -> None:
        for name in stated(part):
            value = getattr(part, name)
            plain = value if isinstance(value, str | float | int) else None
            refuse(method, f"{place.format(*indexes)}.{name}", f"has no {name} in its model", plain)

    request = timed.request
    check(request.options, "options")
    for index, node in enumerate(request.cluster.nodes):
        check(node, "cluster.nodes[{}]", index)
    for index, job in enumerate(request.jobs):
        if job.permanent:
            if "permanent" not in allowed:
                refuse(method, f"jobs[{index}].permanent", "has no permanent jobs in its model", True)
            continue
        check(job, "jobs[{}]", index)
        if job.training:
            check(job.training, "jobs[{}].training", index)
        for position, role in enumerate(job.roles):
            check(role, "jobs[{}].roles[{}]", index, position)


def refuse(method: str, path: str, problem: str, value: object = None, remedy: str = "Leave it out") -> NoReturn:
    """For a method's further conditions. `problem` follows its name, as in "needs whole GPUs"."""
    raise UnsupportedError(path, f"{method} {problem}", f"{remedy}, or use the solver auto", value)


@cache
def _guarded(kind: type[Struct], allowed: tuple[str, ...]) -> list[tuple[str, Any]]:
    """The fields to look at, with their defaults."""
    defaults = {
        field.name: field.default if field.default_factory is NODEFAULT else field.default_factory()
        for field in fields(kind)
        if not field.required
    }
    asking = _ASK_SOMETHING.get(kind) or [name for name in defaults if name not in _ASK_NOTHING[kind]]
    return [(name, defaults[name]) for name in asking if name not in allowed]
