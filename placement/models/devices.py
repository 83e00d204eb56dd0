"""A node's GPUs, as the thousandths taken of each device."""

from typing import Any, TypeVar

from placement.models.resolved import WHOLE

Count = TypeVar("Count", bound=Any)
"""An integer, or a numpy array of them."""


def device_count(amount: Count) -> Count:
    """How many devices a task with this many thousandths of a GPU sits on."""
    count: Count = -(-amount // WHOLE)
    return count


def take_named(shares: list[int], devices: list[int], amount: int) -> bool:
    """Put a task's `amount` on these devices. False if one of them is missing or lacks the room."""
    share = amount if amount < WHOLE else WHOLE
    fitted = True
    for device in devices:
        if 0 <= device < len(shares) and shares[device] + share <= WHOLE:
            shares[device] += share
        else:
            fitted = False
    return fitted


def take_lowest(shares: list[int], amount: int) -> bool:
    """Take the lowest free devices for the whole GPUs, then the lowest with room for the rest. False if short."""
    whole, fraction = divmod(amount, WHOLE)
    if shares.count(0) < whole:
        return False
    device = 0
    for _ in range(whole):
        device = shares.index(0, device)
        shares[device] = WHOLE
    if not fraction:
        return True
    for device, taken in enumerate(shares):
        if taken + fraction <= WHOLE:
            shares[device] += fraction
            return True
    return False
