"""A profiled model, as `split` and `pipeline` take it."""

from collections.abc import Sequence
from typing import Annotated

from placement.models.fields import NotNegative, about
from placement.models.plans.base import Name, PlanInput
from placement.models.request import Quantity

MAX_LAYERS = 5000

Seconds = NotNegative | dict[str, NotNegative]
"""At speed 1, or as measured on each tier or GPU model."""


class Layer(PlanInput, frozen=True, kw_only=True):
    """One operator. Times and sizes are for one batch."""

    name: Name
    after: Annotated[
        list[Name] | None,
        about("The layers whose output it reads; by default the one before. With none it is an input."),
    ] = None
    time_s: Annotated[Seconds | None, about("At speed 1, or by tier or GPU model. Only an input may omit it.")] = None
    output_bytes: Annotated[Quantity, about("Sent once over each cut that lies between it and a reader.")] = 0
    memory: Annotated[Quantity, about("What it takes where it runs, such as its weights.")] = 0


def read_by(layers: Sequence[Layer]) -> list[list[str]]:
    """Each layer's `after`, with the default filled in."""
    return [
        layer.after if layer.after is not None else [layers[place - 1].name] if place else []
        for place, layer in enumerate(layers)
    ]


def sending_s(size_bytes: float, gbps: float | None) -> float:
    """A link with no stated speed takes no time."""
    return size_bytes * 8e-9 / gbps if gbps else 0.0
