"""A request's cluster as callers write it."""

from typing import Annotated, Literal

from msgspec import Meta

from placement.models import limits
from placement.models.fields import (
    Input,
    Name,
    NotNegative,
    Positive,
    Quantity,
    Resources,
    Seconds,
    Watts,
    about,
)

_BudgetWatts = Annotated[float, Meta(ge=0, le=1e11)]


class Node(Input, frozen=True, kw_only=True):
    """One machine, or one for each name of a host list such as `gpu[01-04]`."""

    name: Annotated[
        str, Meta(min_length=1, max_length=limits.MAX_HOST_LIST_LENGTH, description="A name or a Slurm host list.")
    ]
    resources: Annotated[Resources, about("Capacity by resource: numbers, or strings like 500m and 1Ti.")]
    labels: Annotated[dict[str, str], about("Read by levels and selectors.")] = {}
    gpu_model: Annotated[str | None, about("Matched in any letter case.")] = None
    gpu_memory: Annotated[Quantity | None, about("Of each device. Common models' is known.")] = None
    used: Annotated[Resources, about("Load that no listed job explains.")] = {}
    taints: Annotated[list[str], about("A new task must tolerate every one.")] = []
    schedulable: Annotated[bool, about("False keeps new tasks off the node.")] = True
    wiring: Annotated[str | None, about("One of the cluster's `wirings`.")] = None
    uplink_gbps: Annotated[Positive | None, about("Overrides the network's speed for this node.")] = None
    cost_per_hour: Annotated[NotNegative, about("Paid while the node hosts a task.")] = 0.0
    available_s: Annotated[Seconds | None, about("It takes only jobs known to end within this time.")] = None


class NodeWiring(Input, frozen=True, kw_only=True):
    """The links inside a node. A row names one to each GPU, as `nvidia-smi topo -m` does: `X NV2 PIX SYS`."""

    gpus: Annotated[list[str], Meta(min_length=1, description="A row for each GPU, with `X` in its own place.")]
    nics: Annotated[list[str], Meta(max_length=limits.MAX_WIRED_NICS, description="A row for each adapter.")] = []


class Link(Input, frozen=True, kw_only=True):
    """The uplink of the domain with this label path."""

    path: Annotated[list[str], Meta(min_length=1, description="Label values, from the widest level down.")]
    gbps: Annotated[Positive, about("Overrides the level's speed.")]


class Network(Input, frozen=True, kw_only=True):
    """Link speeds in gigabits a second, each direction. A link with no stated speed never limits."""

    gpu_gbps: Annotated[Positive | None, about("One GPU's link inside its node.")] = None
    uplink_gbps: Annotated[dict[str, Positive], about("By level: a domain's links to its parent, summed.")] = {}
    links: Annotated[list[Link], about("Uplinks that differ from their level's.")] = []
    contention_penalty: Annotated[NotNegative, about("The extra loss when jobs share a link.")] = 0.0
    sharing: Annotated[
        Literal["load", "equal"], about("Whether other jobs on a link count by how busy they keep it, or fully.")
    ] = "load"
    system: Annotated[str | None, about("A preset such as dgx-h100, for the speeds that are not stated.")] = None
    nvlink_label: Annotated[
        Name | None, about("The node label that names an NVLink domain. `within` and segments may use it.")
    ] = None
    routing: Annotated[
        Literal["ideal", "ecmp"], about("Whether an uplink's ports share its traffic evenly, or by hash.")
    ] = "ideal"
    port_gbps: Annotated[Positive | None, about("With `ecmp`: one port of a switch; by default 400.")] = None
    channels: Annotated[
        int, Meta(ge=1, le=1024, description="With `ecmp`: the connections that a ring's hop is spread over.")
    ] = 8


class PowerDomain(Input, frozen=True, kw_only=True):
    """The power budget of the domain with this label path."""

    path: Annotated[list[str], Meta(min_length=1, description="Label values, from the widest level down.")]
    budget_w: Annotated[_BudgetWatts, about("Overrides the level's budget.")]


class ClusterPower(Input, frozen=True, kw_only=True):
    """What the GPUs in use may draw, in watts. A domain with no stated budget never limits."""

    gpu_w: Annotated[Watts | dict[str, Watts], about("One GPU's highest power limit: for all, or by model.")]
    budget_w: Annotated[dict[str, _BudgetWatts], about("By level: the budget of each of its domains.")] = {}
    domains: Annotated[list[PowerDomain], about("Budgets that differ from their level's.")] = []
    total_w: Annotated[_BudgetWatts | None, about("The budget of the whole cluster.")] = None


class Cluster(Input, frozen=True, kw_only=True):
    """Nodes, and the tree that their labels form."""

    nodes: Annotated[list[Node], Meta(max_length=limits.MAX_NODES, description="Every node, busy or not.")]
    levels: Annotated[list[Name], about("Node label keys, widest first. `node` is always the last level.")] = []
    network: Network = Network()
    power: ClusterPower | None = None
    wirings: Annotated[
        dict[Name, NodeWiring], Meta(max_length=limits.MAX_WIRINGS, description="By the name that nodes give.")
    ] = {}
