"""`pipeline`: the stages of a model, the GPUs of each, and the cores and bandwidth of what feeds them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from placement.models.fields import Count, NotNegative, Positive, about
from placement.models.plans.base import Name, Natural, Plan, PlanInput, PlanRequest, Share
from placement.models.plans.layers import MAX_LAYERS, Layer
from placement.models.request import Quantity

MAX_STAGE_CHOICES = 16_000_000
"""Runs of layers times GPU models: 2,000 layers with 8 models."""


class PipelineLayer(Layer, frozen=True, kw_only=True):
    """One operator. Times and sizes are for one full batch."""

    exit_share: Annotated[
        float, Meta(ge=0, le=0.999, description="Of the samples that reach it, the share that leave after it.")
    ] = 0.0


class GpuKind(PlanInput, frozen=True, kw_only=True):
    """A GPU model that a stage may use. A replica takes one GPU."""

    model: Name
    speed: Annotated[Positive, about("Divides the times that are plain numbers.")] = 1.0
    memory: Annotated[Quantity | None, about("A stage's layers must fit in it.")] = None
    cost_per_hour: Positive | None = None
    count: Annotated[Natural | None, about("How many there are; by default enough.")] = None


class FeederPool(PlanInput, frozen=True, kw_only=True):
    """One machine's cores, or one link's bandwidth."""

    name: Name
    cores: Annotated[Count | None, about("Shared out whole.")] = None
    gbps: Positive | None = None


class Feeder(PlanInput, frozen=True, kw_only=True):
    """A stage that needs no GPU, such as sampling or copying. A batch takes `fixed_s` plus its work over its share."""

    name: Name
    pool: Name
    core_s: Annotated[Positive | None, about("Its work, in a pool of cores.")] = None
    sent_bytes: Annotated[Quantity | None, about("Its work, in a pool of bandwidth.")] = None
    fixed_s: NotNegative = 0.0


class PipelineRequest(PlanRequest, frozen=True, kw_only=True):
    """A model and the GPUs on offer, or feeders and their pools, or both."""

    name: Annotated[Name, about("Of the job in `jobs`.")] = "pipeline"
    layers: Annotated[
        list[PipelineLayer], Meta(max_length=MAX_LAYERS, description="A stage is a run of them, in this order.")
    ] = []
    gpus: Annotated[list[GpuKind], Meta(max_length=16)] = []
    objective: Literal["gpus", "cost"] = "gpus"
    rate_per_s: Annotated[Positive | None, about("A target: batches a second. `layers` need it.")] = None
    max_latency_s: Annotated[Positive | None, about("A target for a sample that passes every layer.")] = None
    gbps: Annotated[Positive | None, about("Each replica's link, in each direction. By default it never limits.")] = (
        None
    )
    fixed_share: Annotated[Share, about("The share of a layer's time that a thinned batch still takes.")] = 1.0
    feeders: Annotated[list[Feeder], Meta(max_length=256)] = []
    pools: Annotated[list[FeederPool], Meta(max_length=64)] = []


class PipelineStage(Struct, frozen=True, kw_only=True):
    """A run of layers. It starts with full batches, merged from what is left of earlier ones."""

    gpu_model: str
    replicas: int
    share: Annotated[float, about("Of all samples, those that reach it.")]
    compute_s: Annotated[float, about("For one batch.")]
    layers: list[str]


class FeederShare(Struct, frozen=True, kw_only=True):
    """What a feeder gets of its pool."""

    name: str
    cores: int | None = None
    gbps: float | None = None
    time_s: Annotated[float, about("For one batch.")]


class PipelinePlan(Plan, frozen=True, kw_only=True):
    """The stages, and their resources."""

    stages: list[PipelineStage]
    feeders: list[FeederShare]
    rate_per_s: Annotated[float, about("What it was planned for: the target, or the most that can be had.")]
    latency_s: Annotated[float | None, about("Through `stages`, at that rate.")]


EXAMPLE = {
    "rate_per_s": 100,
    "max_latency_s": 0.2,
    "gpus": [{"model": "A100"}],
    "layers": [{"name": "early", "time_s": 0.02, "exit_share": 0.75}, {"name": "late", "time_s": 0.08}],
}
