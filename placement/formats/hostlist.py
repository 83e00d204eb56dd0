"""Writes node names as a Slurm host list."""

import re
from collections.abc import Iterable

_NUMBERED = re.compile(r"(.*?)([0-9]{1,18})([^0-9]*)", re.DOTALL)


def compress(names: Iterable[str]) -> str:
    """The distinct names as a host list that expands to them, such as `gpu[01-04,07],login`."""
    numbers: dict[tuple[str, str], list[str]] = {}
    plain = []
    for name in dict.fromkeys(names):
        if found := _NUMBERED.fullmatch(name):
            numbers.setdefault((found[1], found[3]), []).append(found[2])
        else:
            plain.append(name)
    return ",".join([f"{prefix}{_ranges(digits)}{suffix}" for (prefix, suffix), digits in numbers.items()] + plain)


def _ranges(numbers: list[str]) -> str:
    if len(numbers) == 1:
        return numbers[0]
    runs: list[list[str]] = []
    for digits in sorted(numbers, key=lambda digits: (len(digits), digits)):
        # A range pads every number to the width of its first.
        if runs and digits == str(int(runs[-1][-1]) + 1).zfill(len(runs[-1][0])):
            runs[-1].append(digits)
        else:
            runs.append([digits])
    return "[" + ",".join(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs) + "]"
