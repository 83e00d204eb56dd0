"""`serving`: groups of GPUs for models and their request streams."""

from typing import Annotated

from msgspec import Meta, Struct

from placement.models import limits
from placement.models.fields import Positive, about
from placement.models.plans.base import Name, Plan, PlanInput, PlanRequest
from placement.models.request import Quantity

MAX_MODELS = 5_000
MAX_STREAMS = 5_000
MAX_SERVING_GPUS = 1_000_000

_Gpus = Annotated[int, Meta(ge=1, le=MAX_SERVING_GPUS)]


class ParallelProfile(PlanInput, frozen=True, kw_only=True):
    """One replica of a model, cut evenly over several GPUs."""

    gpus: Annotated[int, Meta(ge=2, le=64)]
    rps: Annotated[Positive, about("The requests a second that it answers in time, all its GPUs together.")]


class ServedModel(PlanInput, frozen=True, kw_only=True):
    """A model and its measured speeds."""

    name: Name
    memory: Annotated[Quantity, about("GPU memory for one replica.")]
    rps: Annotated[Positive | None, about("The requests a second that one GPU answers in time.")] = None
    parallel: Annotated[list[ParallelProfile], Meta(max_length=16)] = []
    affinity: Annotated[str, about("Only models with the same text here share a group.")] = ""


class RequestStream(PlanInput, frozen=True, kw_only=True):
    """Requests for one model, all served by one group."""

    model: Name
    rps: Annotated[Positive, about("Its mean rate.")]
    name: Annotated[Name | None, about("By default, its model's.")] = None


class ServingRequest(PlanRequest, frozen=True, kw_only=True):
    """Models, their streams, and equal GPUs."""

    gpus: Annotated[_Gpus, about("How many there are.")]
    gpu_memory: Annotated[Quantity, about("Of each.")]
    models: Annotated[list[ServedModel], Meta(min_length=1, max_length=MAX_MODELS)]
    streams: Annotated[list[RequestStream], Meta(min_length=1, max_length=MAX_STREAMS)]
    max_group_gpus: Annotated[_Gpus | None, about("The most that one scheduler can drive.")] = None
    burst_tolerance: Annotated[Positive | None, about("If given, it is met on the fewest GPUs.")] = None
    name: Annotated[Name, about("The jobs' names start with it.")] = "serve"
    gpu_model: Annotated[Name | None, about("For the jobs.")] = None
    gpus_per_node: Annotated[
        int, Meta(ge=1, le=limits.MAX_GPUS_PER_NODE, description="A wider replica is made of several tasks.")
    ] = 8


class ServingGroup(Struct, frozen=True, kw_only=True):
    """Equal replicas, each of which holds all the group's models."""

    job: str
    replicas: int
    gpus_per_replica: int
    load: Annotated[float, about("The replicas that the mean rates keep busy.")]
    burst_tolerance: Annotated[float, about("The replicas, over those that its heaviest stream keeps busy.")]
    models: list[str]
    streams: list[str]


class ServingPlan(Plan, frozen=True, kw_only=True):
    """The objective is `burst_tolerance`, or `gpus` where a tolerance was given and met or the GPUs are too few."""

    groups: list[ServingGroup]
    gpus: Annotated[int, about("Those used. More would not raise the tolerance, or are not there.")]
    burst_tolerance: Annotated[float, about("The least of any group.")]


EXAMPLE = {
    "gpus": 6,
    "gpu_memory": "80G",
    "models": [
        {"name": "chat", "memory": "140G", "parallel": [{"gpus": 2, "rps": 20}]},
        {"name": "embed", "memory": "2G", "rps": 900},
        {"name": "rank", "memory": "6G", "rps": 300},
    ],
    "streams": [{"model": "chat", "rps": 12}, {"model": "embed", "rps": 500}, {"model": "rank", "rps": 150}],
}
