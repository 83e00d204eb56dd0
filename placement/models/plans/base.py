"""What the requests and the answers of all planners have in common.

The OpenAPI document knows a type by its bare name, so no two wire types in the package may share one.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from placement.models import limits
from placement.models.answer import StoppedBy
from placement.models.fields import about
from placement.models.request import Job

Name = Annotated[str, Meta(min_length=1, max_length=limits.MAX_NAME_LENGTH // 4)]
"""Short enough that a job's name can be made of several."""
Natural = Annotated[int, Meta(ge=0, le=limits.MAX_TASKS)]
Share = Annotated[float, Meta(ge=0, le=1)]


class PlanInput(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Any part of a planner's request."""


class PlanOptions(PlanInput, frozen=True, kw_only=True):
    """How to plan."""

    time_limit_s: Annotated[
        float, Meta(ge=0, le=limits.MAX_TIME_LIMIT_S, description="The first valid plan is always completed.")
    ] = 1.0


class PlanRequest(PlanInput, frozen=True, kw_only=True):
    options: PlanOptions = PlanOptions()


class Alternative(Struct, frozen=True, kw_only=True):
    """A simple plan for the same request, scored by the same model."""

    name: str
    value: Annotated[float | None, about("Of the plan's objective. Null if it cannot be formed.")]
    valid: Annotated[bool, about("Whether it keeps every limit and target that the plan keeps.")] = True
    note: Annotated[str, about("If it is not valid, why.")] = ""


class Miss(Struct, frozen=True, kw_only=True):
    """A target that the plan does not meet."""

    target: Annotated[str, about("Its field in the request.")]
    asked: float
    achieved: Annotated[float, about("The nearest that was found, and what this plan gives.")]


class Plan(Struct, frozen=True, kw_only=True):
    """A planner's answer. Its figures are modelled from the request."""

    # `planning.plan` fills in these five, and `elapsed_s`.
    kind: str = ""
    status: Literal["optimal", "feasible"] = "feasible"
    stopped_by: StoppedBy = "stall"
    target_met: Annotated[bool, about("If false, this is the nearest plan, and `missed` says how near.")] = False
    gap: Annotated[float | None, about("|bound − value| over the greater of them.")] = None

    objective: Annotated[str, about("What `value` measures, with its unit, such as `latency_s`.")]
    sense: Literal["min", "max"] = "min"
    value: float
    bound: Annotated[float | None, about("Proved: no valid plan is better. Null if nothing was proved.")]
    missed: list[Miss] = []
    alternatives: Annotated[list[Alternative], about("No valid one is better than the plan.")] = []
    jobs: Annotated[list[Job], about("What runs on a cluster, as `/v1/solve` takes it.")] = []
    warnings: list[str] = []
    elapsed_s: float = 0.0
