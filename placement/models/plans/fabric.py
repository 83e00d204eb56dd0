"""`fabric`: direct links between a job's servers, and the routes and order of its transfers."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from placement.models import limits
from placement.models.fields import Positive, about
from placement.models.plans.base import Name, Plan, PlanInput, PlanRequest
from placement.models.request import Quantity

MAX_SERVERS = 512
MAX_DEGREE = 32
MAX_PIECES = 5_000
MAX_HOPS = 3_000_000

_Server = Annotated[int, Meta(ge=0, lt=MAX_SERVERS)]
_Ports = Annotated[int, Meta(ge=1, le=MAX_DEGREE)]


class FabricStep(PlanInput, frozen=True, kw_only=True):
    """A transfer or a computation of one training step."""

    name: Name
    kind: Literal["all_reduce", "all_to_all", "send", "compute"]
    servers: Annotated[
        list[_Server], Meta(max_length=MAX_SERVERS, description="From 0; by default all. For `send`, from and to.")
    ] = []
    bytes: Annotated[Quantity | None, about("Of a transfer: the size of each server's buffer.")] = None
    duration_s: Annotated[Positive | None, about("Of a computation.")] = None
    after: Annotated[list[Name], Meta(max_length=MAX_PIECES)] = []
    pieces: Annotated[int, Meta(ge=1, le=64, description="Equal parts, between which others may go.")] = 1


class FabricLink(PlanInput, frozen=True, kw_only=True):
    """Links in one direction. Parallel ones act as one of their joint speed."""

    source: _Server
    destination: _Server
    count: _Ports = 1


class FabricRequest(PlanRequest, frozen=True, kw_only=True):
    """A job's traffic, with either `degree` or `links`."""

    servers: Annotated[int, Meta(ge=2, le=MAX_SERVERS)]
    link_gbps: Positive
    steps: Annotated[list[FabricStep], Meta(min_length=1, max_length=MAX_PIECES)]
    degree: Annotated[_Ports | None, about("The most links that leave, and that enter, each server.")] = None
    links: Annotated[list[FabricLink], Meta(max_length=MAX_SERVERS * MAX_DEGREE, description="If already wired.")] = []
    name: Annotated[Name, about("Of the job.")] = "train"
    gpus_per_server: Annotated[int, Meta(ge=1, le=limits.MAX_GPUS_PER_NODE)] = 8


class FabricRing(Struct, frozen=True, kw_only=True):
    """An all-reduce is divided equally among its rings."""

    step: str
    servers: list[int]


class FabricRoutes(Struct, frozen=True, kw_only=True):
    """The servers that each flow of a transfer passes, ends included. Each hop of each ring is a flow."""

    step: str
    paths: list[list[int]]


class FabricSlot(Struct, frozen=True, kw_only=True):
    """One piece of a step. Meanwhile it has its links, or its servers' GPUs, to itself."""

    step: str
    start_s: float
    finish_s: float


class FabricPlan(Plan, frozen=True, kw_only=True):
    """The objective is `step_s`. If no step computes or comes after another, all flow at once and `order` is empty."""

    links: list[FabricLink]
    rings: list[FabricRing]
    routes: list[FabricRoutes]
    order: list[FabricSlot]
    busiest_link_s: Annotated[float, about("The time that the most loaded link needs for all that it carries.")]
    order_bound_s: Annotated[float | None, about("Proved: no order on these routes takes less.")] = None


EXAMPLE = {
    "servers": 4,
    "degree": 2,
    "link_gbps": 8,
    "steps": [
        {"name": "gradients", "kind": "all_reduce", "bytes": "2G"},
        {"name": "embeddings", "kind": "send", "servers": [0, 2], "bytes": "3G"},
    ],
}
