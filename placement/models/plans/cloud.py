"""`cloud`: an offer for each task of a graph."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from placement.models import limits
from placement.models.fields import NotNegative, Positive, about
from placement.models.plans.base import Name, Plan, PlanInput, PlanRequest
from placement.models.request import Quantity

MAX_CLOUD_TASKS = 2_000
MAX_OFFERS = 200_000
MAX_REGIONS = 500
MAX_TABLE_CELLS = 10_000_000


class CloudOffer(PlanInput, frozen=True, kw_only=True):
    """A machine for rent, in any number."""

    cloud: Name
    instance: Annotated[Name, about("Its type.")]
    region: Name = "default"
    zone: Annotated[Name | None, about("Only reported: data moves freely inside a region.")] = None
    price_per_hour: Annotated[NotNegative | None, about("On demand.")] = None
    spot_price_per_hour: NotNegative | None = None
    gpu_model: Name | None = None
    gpus: Annotated[NotNegative | None, about("By default 1 with a `gpu_model`, and otherwise 0.")] = None
    cpus: NotNegative = 0
    memory: Quantity = 0


class CloudRun(PlanInput, frozen=True, kw_only=True):
    """How long a task takes on any offer that has at least this. Names match in any letter case."""

    duration_s: Positive
    gpu_model: Name | None = None
    gpus: Annotated[
        Annotated[int, Meta(ge=0, le=limits.MAX_GPUS_PER_NODE)] | None, about("By default 1 with a `gpu_model`.")
    ] = None
    cpus: NotNegative = 0
    memory: Quantity = 0
    nodes: Annotated[int, Meta(ge=1, le=1000, description="How many such machines it needs.")] = 1
    cloud: Name | None = None
    region: Name | None = None
    instance: Name | None = None


class StoredInput(PlanInput, frozen=True, kw_only=True):
    """Data that a task fetches before it starts."""

    cloud: Name
    region: Name = "default"
    bytes: Quantity


class CloudTask(PlanInput, frozen=True, kw_only=True):
    """It starts when its input and the outputs of those that it comes after have arrived."""

    name: Name
    runs: Annotated[list[CloudRun], Meta(max_length=200, description="The ways in which it can run.")] = []
    after: Annotated[list[Name], Meta(max_length=MAX_CLOUD_TASKS)] = []
    input: StoredInput | None = None
    output_bytes: Annotated[Quantity, about("Sent to each task that comes after it.")] = 0
    spot: Annotated[bool, about("Whether it may run on spot machines.")] = False
    spot_overhead: Annotated[
        float, Meta(ge=0, le=100, description="The time that pre-emptions add there, as a share of the run.")
    ] = 0.0


class EgressRate(PlanInput, frozen=True, kw_only=True):
    """What it costs to move data, and how fast each transfer goes."""

    price_per_gb: NotNegative
    gbps: Positive = 10.0


class EgressRoute(EgressRate, frozen=True, kw_only=True):
    """The rate between two places, each a cloud or `cloud/region`."""

    source: Name
    destination: Annotated[Name | None, about("By default, every other cloud.")] = None


class Egress(PlanInput, frozen=True, kw_only=True):
    """Inside a region, data moves at once and for nothing."""

    between_regions: Annotated[EgressRate, about("Of one cloud.")] = EgressRate(price_per_gb=0.02)
    between_clouds: EgressRate = EgressRate(price_per_gb=0.09)
    routes: Annotated[list[EgressRoute], Meta(max_length=1000, description="The first that matches is used.")] = []


class CloudRequest(PlanRequest, frozen=True, kw_only=True):
    """A graph of tasks, and the machines on offer."""

    tasks: Annotated[list[CloudTask], Meta(min_length=1, max_length=MAX_CLOUD_TASKS)]
    offers: Annotated[list[CloudOffer], Meta(max_length=MAX_OFFERS)] = []
    objective: Annotated[Literal["cost", "time"], about("Among the quickest plans, a cheap one is chosen.")] = "cost"
    deadline_s: Annotated[Positive | None, about("For the last task's finish.")] = None
    egress: Egress = Egress()


class CloudChoice(Struct, frozen=True, kw_only=True):
    """Where and when one task runs."""

    task: str
    cloud: str
    region: str
    zone: str | None
    instance: str
    spot: bool
    start_s: float
    finish_s: float
    cost: Annotated[float, about("Of its machines, and of the data that it receives.")]
    offer: Annotated[int, about("A position in `offers`.")]
    run: Annotated[int, about("A position in the task's `runs`.")]


class CloudPlan(Plan, frozen=True, kw_only=True):
    """The objective is `cost` or `time_s`. It is `time_s` whenever the deadline is missed."""

    tasks: list[CloudChoice]
    cost: float
    egress_cost: Annotated[float, about("Included in `cost`.")]
    time_s: float


EXAMPLE = {
    "deadline_s": 15000,
    "offers": [
        {"cloud": "a", "instance": "cpu", "cpus": 16, "price_per_hour": 1},
        {"cloud": "a", "instance": "t4", "gpu_model": "T4", "price_per_hour": 2},
        {"cloud": "b", "instance": "h100", "gpu_model": "H100", "price_per_hour": 10, "spot_price_per_hour": 4},
    ],
    "tasks": [
        {"name": "prepare", "output_bytes": "100G", "runs": [{"cpus": 16, "duration_s": 3600}]},
        {
            "name": "train",
            "after": ["prepare"],
            "spot": True,
            "spot_overhead": 0.25,
            "runs": [{"gpu_model": "T4", "duration_s": 28800}, {"gpu_model": "H100", "duration_s": 7200}],
        },
    ],
}
