"""What the tests of the integer program share."""

import math
import shutil
from typing import Any

import pulp
import pytest

from placement.engine import warm_up
from placement.models.decoding import read
from placement.models.request import Request
from placement.models.resolving import resolve
from placement.problem import compile_problem
from placement.solvers.bounds.pooled import prove_pooled
from placement.solvers.budget import Budget
from placement.solvers.run import Run

CBC = shutil.which("cbc") or getattr(getattr(pulp, "PULP_CBC_CMD", None), "pulp_cbc_path", None)
needs_cbc = pytest.mark.skipif(CBC is None, reason="PuLP 4 bundles no CBC, and none is on the PATH")


def begin(request: Any) -> Run:
    """A run with the best-fit answer and the quick bounds."""
    warm_up()
    run = Run(compile_problem(resolve(read(request, Request))))
    prove_pooled(run)
    return run


def unhurried(moves: float = math.inf) -> Budget:
    return Budget(math.inf, moves)


def job(name: str, count: int = 1, fields: dict[str, Any] | None = None, **resources: Any) -> dict[str, Any]:
    return {"name": name, "roles": [{"count": count, "resources": resources}], **(fields or {})}


def awkward_sizes(**options: Any) -> dict[str, Any]:
    """Both nodes fill only as 5 + 3 + 2 and 4 + 4 + 2. Largest first makes 5 + 4 and 4 + 3 + 2, and leaves a 2 out."""
    return {
        "cluster": {"nodes": [{"name": "n[1-2]", "resources": {"gpu": 10}}]},
        "jobs": [job(f"j{number}", gpu=gpus) for number, gpus in enumerate([5, 4, 4, 3, 2, 2])],
        "options": {"time_limit_s": 60, **options},
    }
