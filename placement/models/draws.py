"""What GPUs draw, and the budgets that limit it.

One GPU's draw is in milliwatts. Times a task's thousandths of a GPU that is microwatts, in which every sum is exact.
"""

from collections.abc import Mapping
from typing import TypeVar

from msgspec import Struct

from placement.models.wording import number

MILLIWATTS, MICROWATTS = 10**3, 10**6
"""In a watt."""
AMPLE = 1 << 60
"""In place of a budget that is not stated."""
CLUSTER = -1
"""The level above `Fleet.levels`, whose only domain is 0."""

_Value = TypeVar("_Value")


class Mode(Struct, frozen=True):
    """One way for a job's GPUs to run. Without a name it is no setting: their limit is left alone."""

    name: str | None
    limit_w: float | None
    draw: int
    speed: float
    gain: float
    """What it multiplies the job's goodput by in the objective."""


Menu = dict[str, tuple[Mode, ...]]
"""By GPU model, least draw first. It has one entry where the model makes no difference, and is read with `on_model`."""


class Power(Struct, frozen=True):
    """A request's `power` blocks."""

    budgets: dict[int, list[int]]
    """By level that has any, then domain."""
    menus: list[Menu]
    """By job. One that runs and cannot be adjusted has only its present mode."""
    present: dict[int, Mode]
    """By job with a GPU task that runs."""
    strangers: dict[int, int]
    """By node: what its `used` GPUs draw."""


def on_model(by_model: Mapping[str, _Value], model: str) -> _Value:
    return by_model[model] if model in by_model else next(iter(by_model.values()))


def matching(modes: tuple[Mode, ...], name: str | None, limit_w: float | None) -> list[Mode]:
    """Those with this name and this limit, as far as they are given."""
    return [mode for mode in modes if name in (None, mode.name) and limit_w in (None, mode.limit_w)]


def show_watts(microwatts: int) -> str:
    return f"{number(microwatts / MICROWATTS)} W"
