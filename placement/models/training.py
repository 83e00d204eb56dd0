"""How fast a job runs and what it draws, as callers write it."""

from typing import Annotated, Literal

from msgspec import Meta

from placement.models import limits
from placement.models.fields import (
    Count,
    Input,
    Name,
    NotNegative,
    Positive,
    Quantity,
    Watts,
    about,
)

Pattern = Literal["ring", "all_to_all", "parameter_server"]


class Throughput(Input, frozen=True, kw_only=True):
    """How fast a job was measured to run at one size."""

    gpus: Annotated[Positive, about("The size: all its GPUs, fractions at face value.")]
    speedup: Annotated[Positive, about("Its throughput, in multiples of one GPU's at speed 1.")]
    gpu_model: Annotated[str, about("Leave it out for nodes that state none.")] = ""


class MeasuredStep(Input, frozen=True, kw_only=True):
    """How long a step took on nodes under one switch, with no other job on their links."""

    gpus_per_node: Annotated[list[Count], Meta(min_length=1, description="For each node that it used, in any order.")]
    step_s: Annotated[Positive, about("The whole step.")]
    gpu_model: Annotated[str | None, about("Leave it out to mean any.")] = None


class Axis(Input, frozen=True, kw_only=True):
    """One dimension of a parallel layout."""

    name: Annotated[Literal["tensor", "pipeline", "data", "expert"], about("It settles the pattern of traffic.")]
    size: Annotated[Count, about("The GPUs in one group. All the sizes multiply to the job's GPUs.")]
    bytes_per_step: Annotated[Quantity | None, about("What one GPU exchanges; by default derived from `model`.")] = None
    apart: Annotated[str | None, about("A level: neighbouring pipeline stages share none of its domains.")] = None


class Transformer(Input, frozen=True, kw_only=True):
    """The size of a language model."""

    parameters: Annotated[float, Meta(ge=1, le=1e14, description="All of them, those of experts included.")]
    layers: Annotated[int, Meta(ge=1, le=10_000, description="Its depth.")]
    hidden: Annotated[int, Meta(ge=1, le=1_000_000, description="Its width.")]
    sequence: Annotated[int, Meta(ge=1, le=10**9, description="The tokens in one sample.")] = 4096
    expert_parameters: Annotated[float, Meta(ge=0, le=1e14, description="Those of all routed experts.")] = 0.0
    experts: Annotated[Count, about("In each layer.")] = 1
    active_experts: Annotated[Count, about("How many each token visits.")] = 1


class Training(Input, frozen=True, kw_only=True):
    """What one training step computes and sends."""

    compute_s: Annotated[Positive, about("One step's computing time at speed 1. Required without `model`.")] = 0.0
    bytes_per_step: Annotated[
        Quantity | None, about("The size of what is exchanged, such as the gradients. Required without axes or model.")
    ] = None
    axes: Annotated[list[Axis], Meta(max_length=4, description="Its parallel layout, innermost first.")] = []
    model: Annotated[str | Transformer | None, about("A preset such as llama3-70b, or a model's size.")] = None
    batch_tokens: Annotated[
        Annotated[int, Meta(ge=1, le=10**12)] | None, about("With `model`: the global batch; by default 4,194,304.")
    ] = None
    measured: Annotated[
        list[MeasuredStep],
        Meta(max_length=limits.MAX_SIZES, description="Replaces the formula on the placements that it lists."),
    ] = []
    pattern: Annotated[Pattern, about("How it is exchanged.")] = "ring"
    speed: Annotated[dict[str, Positive], about("By GPU model; 1 where not stated.")] = {}
    throughput: Annotated[
        list[Throughput],
        Meta(max_length=limits.MAX_SIZES, description="Replaces `speed` for the models that it names."),
    ] = []
    overlap: Annotated[float, Meta(ge=0, le=1, description="The share of the transfer that computing hides.")] = 0.0
    fixed_batch: Annotated[bool, about("Whether extra workers share the batch that it has at `count`.")] = False
    sending_share: Annotated[
        float, Meta(ge=1e-6, le=1, description="With asynchronous servers: the share of workers that send at once.")
    ] = 1.0
    reduce_s: Annotated[NotNegative, about("The time that one GPU takes to sum `bytes_per_step`.")] = 0.0
    overhead_s: Annotated[NotNegative, about("Added to each step.")] = 0.0
    worker_overhead_s: Annotated[NotNegative, about("Added to each step for every worker.")] = 0.0
    server_overhead_s: Annotated[NotNegative, about("Added to each step for every parameter server.")] = 0.0
    node_overhead_s: Annotated[NotNegative, about("Added to each step for every node that hosts a task.")] = 0.0
    reserved_gbps: Annotated[
        Positive | None,
        about("In a schedule: the bandwidth that it sends at, and reserves on each uplink that it uses."),
    ] = None


class Setting(Input, frozen=True, kw_only=True):
    """One way to run a job: a power limit for each of its GPUs, and whatever else its name stands for."""

    limit_w: Annotated[Watts, about("The limit to set.")]
    speed: Annotated[Positive, about("Its rate of progress, in multiples of what the job has without settings.")]
    draw_w: Annotated[Watts | None, about("What one GPU draws, and budgets count; by default the limit.")] = None
    name: Annotated[Name | None, about("By default the limit, as in `250W`.")] = None
    gpu_model: Annotated[Name | None, about("The model that it holds for; by default all.")] = None


class JobPower(Input, frozen=True, kw_only=True):
    """What a job's GPUs draw, and the settings to choose from."""

    settings: Annotated[list[Setting], Meta(max_length=limits.MAX_SIZES, description="The job gets one.")] = []
    draw_w: Annotated[Watts | None, about("For one GPU where no setting applies; by default `gpu_w`.")] = None
    current: Annotated[str | float | None, about("While it runs: its setting, by name or by limit.")] = None
    adjustable: Annotated[bool, about("Whether its setting may be changed while it runs.")] = False
