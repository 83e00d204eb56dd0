"""`split`: which tier runs each layer of a graph."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from placement.models.fields import NotNegative, Positive, about
from placement.models.plans.base import Name, Plan, PlanInput, PlanRequest
from placement.models.plans.layers import MAX_LAYERS, Layer, Seconds
from placement.models.request import Quantity

MAX_TIERS = 8
MAX_WORKLOADS = 64
MAX_CHOICES = 50_000
"""Layers times links, over all workloads."""


class SplitLayer(Layer, frozen=True, kw_only=True):
    """One operator. Times and sizes are for one batch. An input lies on the first tier."""

    tier: Annotated[Name | None, about("The only tier that it may lie on.")] = None
    backward_s: Annotated[Seconds, about("Added to `time_s` if the layer is trained.")] = 0.0
    cacheable: Annotated[bool, about("An input that a later tier may keep, in `output_bytes` of its memory.")] = False
    partial: Annotated[
        bool, about("On the first tier, each device works on its slice and sends a whole output, summed on the next.")
    ] = False


_Layers = Annotated[list[SplitLayer], Meta(max_length=MAX_LAYERS)]


class Tier(PlanInput, frozen=True, kw_only=True):
    """A device, an edge site, a storage service or a cluster. Data flows only to later tiers."""

    name: Name
    speed: Annotated[Positive, about("Divides the times that are plain numbers.")] = 1.0
    devices: Annotated[int, Meta(ge=1, le=100_000, description="How many batches it works on at once.")] = 1
    memory: Annotated[Quantity | None, about("For its layers and caches, over all workloads.")] = None
    gbps: Annotated[Positive | None, about("Its link to the next tier. Every tier but the last needs it.")] = None
    power_w: Annotated[NotNegative, about("Drawn by a device while it computes.")] = 0.0
    send_power_w: Annotated[NotNegative, about("Drawn while it sends.")] = 0.0
    resources: Annotated[dict[str, Quantity], about("Of one device. If stated, the tier is a role in `jobs`.")] = {}


class SplitWorkload(PlanInput, frozen=True, kw_only=True):
    """One of several jobs that share the tiers. What it omits is taken from the request."""

    name: Name
    layers: _Layers = []
    rate_per_s: Positive | None = None
    max_latency_s: Positive | None = None
    trains_from: Name | None = None


class SplitRequest(PlanRequest, frozen=True, kw_only=True):
    """A layer graph, and the tiers to cut it across."""

    tiers: Annotated[list[Tier], Meta(min_length=2, max_length=MAX_TIERS, description="The data's source first.")]
    layers: _Layers = []
    name: Annotated[Name, about("Of the job in `jobs`.")] = "split"
    objective: Literal["latency", "throughput", "energy"] = "latency"
    rate_per_s: Annotated[Positive | None, about("A target: batches a second that tiers and links sustain.")] = None
    max_latency_s: Annotated[Positive | None, about("A target for one batch.")] = None
    trains_from: Annotated[Name | None, about("This layer and all that follow it train, on the last tier.")] = None
    workloads: Annotated[list[SplitWorkload], Meta(max_length=MAX_WORKLOADS)] = []

    def filled_workloads(self) -> list[SplitWorkload]:
        """At least one, each with the request's values for what it omits."""
        return [
            replace(
                own,
                layers=own.layers or self.layers,
                rate_per_s=own.rate_per_s or self.rate_per_s,
                max_latency_s=own.max_latency_s or self.max_latency_s,
                trains_from=own.trains_from or self.trains_from,
            )
            for own in self.workloads or [SplitWorkload(name=self.name)]
        ]

    def path(self, workload: int, field: str) -> str:
        """Where that workload's field was stated."""
        own = self.workloads and getattr(self.workloads[workload], field)
        return f"workloads[{workload}].{field}" if own else field


class SplitPart(Struct, frozen=True, kw_only=True):
    """What one tier does for one workload's batch."""

    workload: str
    tier: str
    compute_s: float
    sent_bytes: Annotated[float, about("To the next tier.")]
    cached: Annotated[list[str], about("The inputs among `layers` that the tier keeps a copy of.")]
    layers: Annotated[list[str], about("In an order in which they can run.")]


class SplitFigures(Struct, frozen=True, kw_only=True):
    """How one workload fares."""

    name: str
    latency_s: float
    energy_j: Annotated[float, about("For one batch.")]
    throughput_per_s: Annotated[float, about("The most it gets, with all workloads in proportion to their rates.")]


class SplitPlan(Plan, frozen=True, kw_only=True):
    """The layers of each tier."""

    parts: list[SplitPart]
    workloads: list[SplitFigures]
    bottleneck: Annotated[str, about("The tier or the link that limits throughput.")]


EXAMPLE = {
    "tiers": [{"name": "phone", "gbps": 0.02}, {"name": "cloud", "speed": 20, "resources": {"gpu": 1}}],
    "layers": [
        {"name": "image", "output_bytes": "600k"},
        {"name": "features", "time_s": 0.03, "output_bytes": "40k"},
        {"name": "classifier", "time_s": 0.2},
    ],
}
