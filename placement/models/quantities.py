"""Amounts as Kubernetes and people write them, turned into whole thousandths."""

import math
import re
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache

from placement.models.errors import InputError, TooLargeError
from placement.models.limits import MAX_QUANTITY
from placement.models.request import Quantity
from placement.models.resolved import GPU, WHOLE, Amounts
from placement.models.wording import placed_under, show

_GPU_ALIASES = {"nvidia.com/gpu": GPU, "amd.com/gpu": GPU}
_WRITTEN = re.compile(r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?)\s*([A-Za-z]*)")
_LONGEST_TEXT = 64
# Letter case matters only here: `500m` is a half, while `500M` and `500mb` are 500 million.
_SMALL_UNITS = {"m": Decimal("1e-3"), "u": Decimal("1e-6"), "n": Decimal("1e-9")}
_LARGE_UNITS = {"": 1, "b": 1} | {
    f"{prefix}{binary}{byte}": base**power
    for power, prefix in enumerate("kmgtpe", start=1)
    for binary, base in (("", 1000), ("i", 1024))
    for byte in ("", "b")
}
_FORMS = "Write a number, with a unit if you like: 2, 0.5, 500m, 14G, 80 GB, 512Gi"


@lru_cache(maxsize=4096, typed=True)
def thousandths(quantity: Quantity) -> int:
    """The nearest number of thousandths, and at least 1 for a positive amount. Raises `InputError`."""
    exact = quantity if type(quantity) is int else _exact(quantity)
    if exact < 0:
        raise InputError("", f"{show(quantity)} is negative", "Write an amount of 0 or more", quantity)
    if exact > MAX_QUANTITY:
        raise TooLargeError("", f"{show(quantity)} is more than the limit", f"Use at most {MAX_QUANTITY:.0e}", quantity)
    if isinstance(exact, int):
        return exact * WHOLE
    return max(1, int((exact * WHOLE).to_integral_value(ROUND_HALF_UP))) if exact else 0


def in_bytes(quantity: Quantity, path: str = "") -> float:
    """Raises `InputError` at `path`."""
    try:
        return thousandths(quantity) / WHOLE
    except InputError as error:
        raise placed_under(path, error) from None


def _exact(quantity: Quantity) -> Decimal:
    if isinstance(quantity, float) and math.isfinite(quantity):
        return Decimal(repr(quantity))
    if isinstance(quantity, str) and len(quantity) <= _LONGEST_TEXT:
        if "," in quantity:
            remedy = "Write a point for decimals, and nothing between thousands"
            raise InputError("", f"the comma in {show(quantity)} is ambiguous", remedy, quantity)
        written = _WRITTEN.fullmatch(quantity.strip())
        if written and (factor := _SMALL_UNITS.get(written[2]) or _LARGE_UNITS.get(written[2].lower())):
            return Decimal(written[1]) * factor
    raise InputError("", f"{show(quantity)} is not a quantity", _FORMS, quantity)


def resource_name(written: str) -> str:
    """Every name for GPUs is `gpu`."""
    return _GPU_ALIASES.get(written, written)


def amounts_of(resources: dict[str, Quantity]) -> Amounts:
    """Thousandths by resource, with every name for GPUs turned into `gpu`."""
    amounts = {}
    for written_name, quantity in resources.items():
        try:
            amount = thousandths(quantity)
        except InputError as error:
            raise placed_under(written_name, error) from None
        if amount:
            name = resource_name(written_name)
            if name in amounts:
                raise InputError(written_name, "GPUs are stated under two names", "Keep one of them", quantity)
            amounts[name] = amount
    return amounts


def gpu_key(resources: dict[str, Quantity]) -> str:
    """The name under which these resources state their GPUs."""
    return next(name for name in resources if resource_name(name) == GPU and thousandths(resources[name]))


def show_amount(amount: int) -> str:
    """Thousandths as a short quantity."""
    for unit in ("Pi", "Ti", "Gi", "Mi", "P", "T", "G", "M"):
        size = _LARGE_UNITS[unit.lower()] * WHOLE
        if amount and amount % size == 0:
            return f"{amount // size}{unit}"
    return f"{amount // WHOLE}.{amount % WHOLE:03}".rstrip("0").rstrip(".")
