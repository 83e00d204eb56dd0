"""The worth of an assignment, and the order of answers."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from placement.problem.arrays import Floats

_ROUNDING = 1e-10
_Values = TypeVar("_Values", float, Floats)


@dataclass(frozen=True)
class Worth:
    """Greater is better in every term."""

    terms: Floats
    """Admission at each tier, seniority, the objective (the jobs' value, or minus the cost) and the small terms."""
    goodput: float
    moved: float

    @property
    def admitted(self) -> Floats:
        return self.terms[:-3]

    @property
    def waited(self) -> float:
        return float(self.terms[-3])

    @property
    def objective(self) -> float:
        return float(self.terms[-2])

    @property
    def tidiness(self) -> float:
        return float(self.terms[-1])

    def compare(self, other: "Worth", count: int) -> int:
        """The sign of the first difference among the first `count` terms."""
        ours, theirs = self.terms[:count], other.terms[:count]
        differs = np.flatnonzero(np.abs(ours - theirs) > _ROUNDING * np.maximum(np.abs(ours), np.abs(theirs)))
        return int(np.sign(ours[differs[0]] - theirs[differs[0]])) if len(differs) else 0


def reaches(value: float, target: float) -> bool:
    return value >= lowered(target)


def lowered(target: _Values) -> _Values:
    """A target less what rounding errors may have added."""
    return target - _ROUNDING * abs(target)
