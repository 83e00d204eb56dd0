"""Slurm host lists: `gpu[01-04,07],login1` and `rack[1-2]-n[1-8]`."""

import math
import re
from itertools import product

from msgspec import Struct

from placement.models.errors import InputError
from placement.models.limits import MAX_NAME_LENGTH, require_at_most
from placement.models.wording import show

_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_RANGE = re.compile(r"\s*([0-9]{1,18})\s*(?:-\s*([0-9]{1,18})\s*)?")


class _Numbers(Struct, frozen=True):
    """What one pair of brackets holds: ranges, each with the width that its numbers are padded to."""

    ranges: list[tuple[range, int]]

    def count(self) -> int:
        return sum(len(numbers) for numbers, _ in self.ranges)

    def longest(self) -> int:
        return max(max(width, len(str(numbers[-1]))) for numbers, width in self.ranges)

    def texts(self) -> list[str]:
        return [str(number).zfill(width) for numbers, width in self.ranges for number in numbers]


def is_host_list(name: str) -> bool:
    """Whether `name` is more than one plain name."""
    return "[" in name or "]" in name or "," in name


class HostList:
    """A parsed host list, which can be counted before it is expanded. Raises `InputError` for bad syntax."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._patterns: list[list[str | _Numbers]] = [[]]
        for position, piece in enumerate(_BRACKETS.split(text)):
            if position % 2:
                self._patterns[-1].append(_Numbers([self._range(item) for item in piece.split(",")]))
            elif "[" in piece or "]" in piece:
                raise self._error("its brackets do not pair up")
            else:
                first, *others = (literal.strip() for literal in piece.split(","))
                self._patterns[-1].append(first)
                self._patterns.extend([literal] for literal in others)
        for pattern in self._patterns:
            longest = sum(len(part) if isinstance(part, str) else part.longest() for part in pattern)
            if not longest:
                raise self._error("one of its names is empty")
            require_at_most(MAX_NAME_LENGTH, longest, "characters in a name", "")

    def count(self) -> int:
        """How many names there are."""
        return sum(
            math.prod(part.count() for part in pattern if not isinstance(part, str)) for pattern in self._patterns
        )

    def names(self) -> list[str]:
        """Every name, in the order written."""
        return [
            "".join(parts)
            for pattern in self._patterns
            for parts in product(*([part] if isinstance(part, str) else part.texts() for part in pattern))
        ]

    def _range(self, item: str) -> tuple[range, int]:
        found = _RANGE.fullmatch(item)
        if not found:
            raise self._error(f"{show(item)} is not a number or a range")
        numbers = range(int(found[1]), int(found[2] or found[1]) + 1)
        if not numbers:
            raise self._error(f"the range {show(item)} runs backwards")
        return numbers, len(found[1])

    def _error(self, why: str) -> InputError:
        problem = f"{show(self._text)} is not a host list: {why}"
        return InputError("", problem, "Write it like gpu[01-04,07],login1", self._text)
