"""The table of planners. Each kind has three modules of its own name, which load when they are first needed:

- `models.plans.KIND` holds `KindRequest`, `KindPlan` and `EXAMPLE`, a small request as plain data;
- `planning.KIND` holds `plan(request, budget)`;
- `models.plans.checks.KIND` holds `faults(request, plan)`. The import rules keep the planner's logic from it.
"""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from placement.models.errors import InputError
from placement.models.plans.base import Plan, PlanRequest
from placement.models.wording import show, suggest


@dataclass(frozen=True)
class PlanKind:
    name: str
    about: str
    reader: str | None = None
    """For `--data`: names a function from a list of `File` and the request as plain data to the completed request."""

    @property
    def route(self) -> str:
        return f"/v1/plan/{self.name}"

    @property
    def request_type(self) -> type[PlanRequest]:
        found: type[PlanRequest] = self._member(f"{self.name.title()}Request")
        return found

    @property
    def plan_type(self) -> type[Plan]:
        found: type[Plan] = self._member(f"{self.name.title()}Plan")
        return found

    @property
    def example(self) -> dict[str, Any]:
        return dict(self._member("EXAMPLE"))

    def _member(self, name: str) -> Any:
        return resolve_name(f"{__name__}.{self.name}:{name}")


_ROWS = [
    PlanKind("split", "Cut layer graphs across tiers.", "placement.formats.pipedream:complete_split"),
    PlanKind("pipeline", "Choose stages, GPUs and replicas.", "placement.formats.pipedream:complete_pipeline"),
    PlanKind("serving", "Group models and request streams on GPUs."),
    PlanKind("cloud", "Choose a cloud's offer for each task.", "placement.formats.skypilot:with_offers"),
    PlanKind("fabric", "Choose links, rings, routes and the order of transfers."),
]
KINDS = {kind.name: kind for kind in _ROWS}


def kind_named(name: str) -> PlanKind:
    """Raises `InputError` if there is no such planner."""
    if name not in KINDS:
        raise InputError("kind", f"there is no planner {show(name)}", suggest(str(name), KINDS), name)
    return KINDS[name]
