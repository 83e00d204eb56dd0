"""Random draws that never change between platforms or Python versions."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


class Dice:
    """Every draw is plain arithmetic on `Random.random`, the one method whose sequence Python guarantees."""

    def __init__(self, seed: str) -> None:
        self._unit = Random(seed).random

    def chance(self, probability: float) -> bool:
        return self._unit() < probability

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self._unit()

    def below(self, limit: int) -> int:
        return int(self._unit() * limit)

    def pick(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def weighted(self, weights: Mapping[T, int]) -> T:
        left = self.below(sum(weights.values()))
        return next(item for item, weight in weights.items() if (left := left - weight) < 0)

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return sorted(items, key=lambda _: self._unit())
