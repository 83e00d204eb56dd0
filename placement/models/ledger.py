"""What `pd_ors` has promised so far. It goes out in an answer and comes back in the next request."""

from typing import Annotated

from msgspec import Meta, Struct

from placement.models import limits

SlotSeconds = Annotated[float, Meta(ge=limits.MIN_SLOT_S, le=limits.MAX_SLOT_S)]
_Slot = Annotated[int, Meta(ge=0, le=limits.MAX_SLOT_NUMBER)]
_Price = Annotated[float, Meta(ge=1e-300, le=1e100)]
_Tasks = Annotated[int, Meta(ge=0, le=limits.MAX_TASKS)]


class _Kept(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class PriceRange(_Kept, frozen=True):
    """What a unit of a resource costs for one slot, on an empty node and on a full one."""

    low: _Price
    high: _Price


class Stay(_Kept, frozen=True):
    """From `slot` until `end`, a job has `tasks`: by node, a count for each of its booking's `resources`."""

    slot: _Slot
    end: _Slot
    tasks: dict[str, list[_Tasks]]


class Booking(_Kept, frozen=True):
    """The room promised to an admitted job. `resources` has what one task takes, for each of its roles."""

    job: str
    resources: Annotated[list[dict[str, int | float | str]], Meta(min_length=1, max_length=limits.MAX_ROLES)]
    stays: Annotated[list[Stay], Meta(max_length=limits.MAX_SLOTS_AHEAD)]
    reserved_gbps: Annotated[float, Meta(ge=0, le=1e9)] = 0.0


class Ledger(_Kept, frozen=True):
    """Prices and commitments. Slots count from time 0, and those before `slot` are past."""

    slot_s: SlotSeconds
    slot: _Slot = 0
    prices: dict[str, PriceRange] = {}
    bookings: Annotated[list[Booking], Meta(max_length=limits.MAX_JOBS)] = []
