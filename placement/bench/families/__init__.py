"""Seeded families of requests. The same family, size and seed give the same request on every platform."""

from collections.abc import Callable

from placement.bench.families.crowded import defrag, full, giant
from placement.bench.families.dice import Dice
from placement.bench.families.perfect import perfect
from placement.bench.families.scenarios import churn, congested, easy, large, mixed, thin
from placement.bench.families.teams import teams
from placement.models.errors import InputError
from placement.models.request import Request

FAMILIES: dict[str, Callable[[int, int | None, Dice], Request]] = {
    "churn": churn,
    "perfect": perfect,
    "thin": thin,
    "congested": congested,
    "mixed": mixed,
    "easy": easy,
    "large": large,
    "full": full,
    "giant": giant,
    "defrag": defrag,
    "teams": teams,
}
FEWEST_NODES = 16
MOST_NODES = 125_000
MOST_JOBS = 500_000


def generate(family: str, nodes: int, seed: int, jobs: int | None = None) -> Request:
    """One request of a family. `jobs` fixes the length of the queue, which otherwise follows from the free room."""
    check_arguments(family, nodes, jobs)
    return FAMILIES[family](nodes, jobs, Dice(f"{family}/{nodes}/{seed}"))


def check_arguments(family: str, nodes: int, jobs: int | None) -> None:
    """Raise `InputError` for an unknown family or a size out of range."""
    if family not in FAMILIES:
        raise InputError("family", f"{family!r} is not a family", f"Use one of {', '.join(FAMILIES)}", family)
    if not FEWEST_NODES <= nodes <= MOST_NODES:
        raise InputError("nodes", f"{nodes} is out of range", f"Ask for {FEWEST_NODES} to {MOST_NODES:,}", nodes)
    if jobs is not None and not 0 <= jobs <= MOST_JOBS:
        raise InputError("jobs", f"{jobs} is out of range", f"Ask for 0 to {MOST_JOBS:,}", jobs)
