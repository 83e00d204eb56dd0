"""A request as callers write it."""

from typing import Literal

from msgspec import Struct

from placement.models.answer import Proposal

Quantity = int | float | str
Pattern = Literal["ring", "all_to_all", "parameter_server"]
Objective = Literal["goodput", "cost"]
SolverName = Literal["auto", "best_fit", "search", "rounding", "ilp"]
Backend = Literal["cp_sat", "cbc", "gurobi", "cplex"]


class _Input(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class Node(_Input, kw_only=True):
    """One machine, or one for each name of a host list such as `gpu[01-04]`."""

    name: str
    resources: dict[str, Quantity]
    labels: dict[str, str] = {}
    gpu_model: str | None = None
    used: dict[str, Quantity] = {}
    taints: list[str] = []
    schedulable: bool = True
    uplink_gbps: float | None = None
    cost_per_hour: float = 0.0


class Link(_Input, kw_only=True):
    """The uplink of the domain with this label path."""

    path: list[str]
    gbps: float


class Network(_Input, kw_only=True):
    """Link speeds in gigabits a second, each direction. A link with no stated speed never limits."""

    gpu_gbps: float | None = None
    uplink_gbps: dict[str, float] = {}
    links: list[Link] = []
    contention_penalty: float = 0.0
    sharing: Literal["load", "equal"] = "load"


class Cluster(_Input, kw_only=True):
    """Nodes, and the tree that their labels form."""

    nodes: list[Node]
    levels: list[str] = []
    network: Network = Network()


class Segment(_Input, kw_only=True):
    """Each run of `size` ranks lies in one domain of level `within`."""

    size: int
    within: str


class Role(_Input, kw_only=True):
    """`count` equal tasks, each needing `resources` on one node."""

    resources: dict[str, Quantity]
    name: str = "worker"
    count: int = 1
    max_count: int | None = None
    segments: list[Segment] = []
    max_per: dict[str, int] = {}
    gpu_models: list[str] = []
    selector: dict[str, str | list[str]] = {}
    tolerations: list[str] = []


class Prefer(_Input, kw_only=True):
    """Acts as `within` until the job has waited `wait_s`, and as a strong pull after that."""

    within: str
    wait_s: float = 0.0


class Training(_Input, kw_only=True):
    """What one training step computes and sends."""

    compute_s: float
    bytes_per_step: Quantity
    pattern: Pattern = "ring"
    speed: dict[str, float] = {}


class RunningTask(_Input, kw_only=True):
    """Where one rank runs now. Without `gpus`, the lowest free devices are assumed."""

    rank: int
    node: str
    role: str = "worker"
    gpus: list[int] = []


class Job(_Input, kw_only=True):
    """A gang: it gets every role's `count`, or nothing."""

    name: str
    roles: list[Role]
    priority: int = 0
    weight: float = 1.0
    within: str | None = None
    prefer: Prefer | None = None
    training: Training | None = None
    mix_gpu_models: bool = False
    running: list[RunningTask] = []
    waited_s: float = 0.0
    preemptible: bool = False
    movable: bool = False
    permanent: bool = False
    may_preempt: bool = True


class Options(_Input, kw_only=True):
    """How to solve."""

    solver: SolverName = "auto"
    objective: Objective = "goodput"
    time_limit_s: float = 1.0
    seed: int = 0
    max_iterations: int | None = None
    threads: int = 1
    tolerance: float = 0.00005
    starvation_s: float = 1800.0
    max_evicted_ratio: float = 16.0
    backend: Backend = "cp_sat"


class Request(_Input, kw_only=True):
    """A cluster, the jobs that run or wait on it, and how to solve."""

    cluster: Cluster
    jobs: list[Job]
    options: Options = Options()
    warm_start: Proposal | None = None
