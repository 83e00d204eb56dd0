"""A request as callers write it. The bounds keep every product and sum of these numbers finite."""

import math
from typing import Annotated, Literal

from msgspec import Meta, Struct

from placement.models import limits
from placement.models.answer import MigStart, Proposal, Reservation
from placement.models.ledger import Ledger, SlotSeconds

Quantity = int | float | str
Pattern = Literal["ring", "all_to_all", "parameter_server"]
Objective = Literal["goodput", "cost", "fairness", "efficiency"]
ScheduleObjective = Literal["completion_time", "makespan", "utility"]
SolverName = Literal["auto", "best_fit", "search", "rounding", "ilp"]
MethodName = Literal["sjf_bco", "pd_ors", "gadget", "smd", "afs", "pcs"]
Backend = Literal["cp_sat", "cbc", "gurobi", "cplex"]
Selector = dict[str, str | Annotated[list[str], Meta(min_length=1)]]

_Name = Annotated[str, Meta(min_length=1, max_length=limits.MAX_NAME_LENGTH)]
_Priority = Annotated[int, Meta(ge=-limits.MAX_INTEGER - 1, le=limits.MAX_INTEGER)]
_Count = Annotated[int, Meta(ge=1, le=limits.MAX_TASKS)]
_Natural = Annotated[int, Meta(ge=0, le=limits.MAX_INTEGER)]
_Positive = Annotated[float, Meta(ge=1e-6, le=1e9)]
_NotNegative = Annotated[float, Meta(ge=0, le=1e9)]
_Seconds = Annotated[float, Meta(ge=0, le=1e18)]
_Duration = Annotated[float, Meta(gt=0, le=1e18)]
_Watts = Annotated[float, Meta(ge=1, le=1e5)]
_BudgetWatts = Annotated[float, Meta(ge=0, le=1e11)]
_Resources = Annotated[dict[str, Quantity], Meta(max_length=limits.MAX_RESOURCE_NAMES)]


def _about(description: str) -> Meta:
    return Meta(description=description)


class _Input(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class Node(_Input, frozen=True, kw_only=True):
    """One machine, or one for each name of a host list such as `gpu[01-04]`."""

    name: Annotated[
        str, Meta(min_length=1, max_length=limits.MAX_HOST_LIST_LENGTH, description="A name or a Slurm host list.")
    ]
    resources: Annotated[_Resources, _about("Capacity by resource: numbers, or strings like 500m and 1Ti.")]
    labels: Annotated[dict[str, str], _about("Read by levels and selectors.")] = {}
    gpu_model: Annotated[str | None, _about("Matched in any letter case.")] = None
    gpu_memory: Annotated[Quantity | None, _about("Of each device. Common models' is known.")] = None
    used: Annotated[_Resources, _about("Load that no listed job explains.")] = {}
    taints: Annotated[list[str], _about("A new task must tolerate every one.")] = []
    schedulable: Annotated[bool, _about("False keeps new tasks off the node.")] = True
    wiring: Annotated[str | None, _about("One of the cluster's `wirings`.")] = None
    uplink_gbps: Annotated[_Positive | None, _about("Overrides the network's speed for this node.")] = None
    cost_per_hour: Annotated[_NotNegative, _about("Paid while the node hosts a task.")] = 0.0
    available_s: Annotated[_Seconds | None, _about("It takes only jobs known to end within this time.")] = None


class NodeWiring(_Input, frozen=True, kw_only=True):
    """The links inside a node. A row names one to each GPU, as `nvidia-smi topo -m` does: `X NV2 PIX SYS`."""

    gpus: Annotated[list[str], Meta(min_length=1, description="A row for each GPU, with `X` in its own place.")]
    nics: Annotated[list[str], Meta(max_length=limits.MAX_WIRED_NICS, description="A row for each adapter.")] = []


class Link(_Input, frozen=True, kw_only=True):
    """The uplink of the domain with this label path."""

    path: Annotated[list[str], Meta(min_length=1, description="Label values, from the widest level down.")]
    gbps: Annotated[_Positive, _about("Overrides the level's speed.")]


class Network(_Input, frozen=True, kw_only=True):
    """Link speeds in gigabits a second, each direction. A link with no stated speed never limits."""

    gpu_gbps: Annotated[_Positive | None, _about("One GPU's link inside its node.")] = None
    uplink_gbps: Annotated[dict[str, _Positive], _about("By level: a domain's links to its parent, summed.")] = {}
    links: Annotated[list[Link], _about("Uplinks that differ from their level's.")] = []
    contention_penalty: Annotated[_NotNegative, _about("The extra loss when jobs share a link.")] = 0.0
    sharing: Annotated[
        Literal["load", "equal"], _about("Whether other jobs on a link count by how busy they keep it, or fully.")
    ] = "load"
    system: Annotated[str | None, _about("A preset such as dgx-h100, for the speeds that are not stated.")] = None
    nvlink_label: Annotated[
        _Name | None, _about("The node label that names an NVLink domain. `within` and segments may use it.")
    ] = None
    routing: Annotated[
        Literal["ideal", "ecmp"], _about("Whether an uplink's ports share its traffic evenly, or by hash.")
    ] = "ideal"
    port_gbps: Annotated[_Positive | None, _about("With `ecmp`: one port of a switch; by default 400.")] = None
    channels: Annotated[
        int, Meta(ge=1, le=1024, description="With `ecmp`: the connections that a ring's hop is spread over.")
    ] = 8


class PowerDomain(_Input, frozen=True, kw_only=True):
    """The power budget of the domain with this label path."""

    path: Annotated[list[str], Meta(min_length=1, description="Label values, from the widest level down.")]
    budget_w: Annotated[_BudgetWatts, _about("Overrides the level's budget.")]


class ClusterPower(_Input, frozen=True, kw_only=True):
    """What the GPUs in use may draw, in watts. A domain with no stated budget never limits."""

    gpu_w: Annotated[_Watts | dict[str, _Watts], _about("One GPU's highest power limit: for all, or by model.")]
    budget_w: Annotated[dict[str, _BudgetWatts], _about("By level: the budget of each of its domains.")] = {}
    domains: Annotated[list[PowerDomain], _about("Budgets that differ from their level's.")] = []
    total_w: Annotated[_BudgetWatts | None, _about("The budget of the whole cluster.")] = None


class Cluster(_Input, frozen=True, kw_only=True):
    """Nodes, and the tree that their labels form."""

    nodes: Annotated[list[Node], Meta(max_length=limits.MAX_NODES, description="Every node, busy or not.")]
    levels: Annotated[list[_Name], _about("Node label keys, widest first. `node` is always the last level.")] = []
    network: Network = Network()
    power: ClusterPower | None = None
    wirings: Annotated[
        dict[_Name, NodeWiring], Meta(max_length=limits.MAX_WIRINGS, description="By the name that nodes give.")
    ] = {}


class Segment(_Input, frozen=True, kw_only=True):
    """Each run of `size` ranks lies in one domain of level `within`."""

    size: Annotated[_Count, _about("Divides the role's count, and the size of the segment before it.")]
    within: Annotated[str, _about("A level.")]


class Role(_Input, frozen=True, kw_only=True):
    """`count` equal tasks, each needing `resources` on one node."""

    resources: Annotated[_Resources, _about("For each task. `gpu` is a whole number or a fraction below 1.")]
    name: Annotated[_Name, _about("Unique in the job. `ps` names the parameter servers.")] = "worker"
    count: Annotated[_Count, _about("The number of tasks.")] = 1
    max_count: Annotated[_Count | None, _about("It may run with up to this many, in whole segments.")] = None
    sizes: Annotated[
        list[_Count], Meta(max_length=limits.MAX_SIZES, description="The only other counts that it may run with.")
    ] = []
    extra_priority: Annotated[
        _Priority | None, _about("Its running tasks beyond `count` are given back only for jobs of higher priority.")
    ] = None
    segments: Annotated[
        list[Segment], Meta(max_length=limits.MAX_SEGMENTS, description="Runs of ranks kept together, largest first.")
    ] = []
    max_per: Annotated[dict[str, _Count], _about("By level: the most tasks of this role in one domain.")] = {}
    max_share: Annotated[
        dict[str, Annotated[float, Meta(gt=0, le=1)]], _about("By level: as `max_per`, as a share of `count`.")
    ] = {}
    gpu_memory: Annotated[Quantity | None, _about("What a task needs on each of its devices.")] = None
    mig: Annotated[_Name | None, _about("A MIG profile, such as 1g.10gb: each task takes one instance.")] = None
    guaranteed: Annotated[bool, _about("A shared device holds at most one guaranteed task.")] = False
    workload: Annotated[_Name | None, _about("Its name in the request's `slowdowns`.")] = None
    gpu_models: Annotated[list[_Name], _about("The models allowed; any if empty.")] = []
    selector: Annotated[Selector, _about("By label: the value or values allowed.")] = {}
    avoid: Annotated[Selector, _about("By label: the value or values that keep this role off a node.")] = {}
    tolerations: Annotated[list[str], _about("The taints that do not keep this role off a node.")] = []


class Prefer(_Input, frozen=True, kw_only=True):
    """Acts as `within` until the job has waited `wait_s`, and as a strong pull after that."""

    within: Annotated[str, _about("A level.")]
    wait_s: Annotated[_Seconds, _about("Compared with the job's `waited_s`.")] = 0.0


class Group(_Input, frozen=True, kw_only=True):
    """The jobs that give the same name in the same field, running ones included."""

    group: Annotated[_Name, _about("Any name.")]
    level: Annotated[str, _about("A level; the same for every job of the group.")]


class Throughput(_Input, frozen=True, kw_only=True):
    """How fast a job was measured to run at one size."""

    gpus: Annotated[_Positive, _about("The size: all its GPUs, fractions at face value.")]
    speedup: Annotated[_Positive, _about("Its throughput, in multiples of one GPU's at speed 1.")]
    gpu_model: Annotated[str, _about("Leave it out for nodes that state none.")] = ""


class MeasuredStep(_Input, frozen=True, kw_only=True):
    """How long a step took on nodes under one switch, with no other job on their links."""

    gpus_per_node: Annotated[list[_Count], Meta(min_length=1, description="For each node that it used, in any order.")]
    step_s: Annotated[_Positive, _about("The whole step.")]
    gpu_model: Annotated[str | None, _about("Leave it out to mean any.")] = None


class Axis(_Input, frozen=True, kw_only=True):
    """One dimension of a parallel layout."""

    name: Annotated[Literal["tensor", "pipeline", "data", "expert"], _about("It settles the pattern of traffic.")]
    size: Annotated[_Count, _about("The GPUs in one group. All the sizes multiply to the job's GPUs.")]
    bytes_per_step: Annotated[Quantity | None, _about("What one GPU exchanges; by default derived from `model`.")] = (
        None
    )
    apart: Annotated[str | None, _about("A level: neighbouring pipeline stages share none of its domains.")] = None


class Transformer(_Input, frozen=True, kw_only=True):
    """The size of a language model."""

    parameters: Annotated[float, Meta(ge=1, le=1e14, description="All of them, those of experts included.")]
    layers: Annotated[int, Meta(ge=1, le=10_000, description="Its depth.")]
    hidden: Annotated[int, Meta(ge=1, le=1_000_000, description="Its width.")]
    sequence: Annotated[int, Meta(ge=1, le=10**9, description="The tokens in one sample.")] = 4096
    expert_parameters: Annotated[float, Meta(ge=0, le=1e14, description="Those of all routed experts.")] = 0.0
    experts: Annotated[_Count, _about("In each layer.")] = 1
    active_experts: Annotated[_Count, _about("How many each token visits.")] = 1


class MaxOn(_Input, frozen=True, kw_only=True):
    """At most `tasks` of the job's tasks lie on the nodes that `selector` matches, such as spot capacity."""

    selector: Annotated[Selector, Meta(min_length=1, description="By label: the value or values meant.")]
    tasks: Annotated[int, Meta(ge=0, le=limits.MAX_TASKS, description="Of all its roles together.")]


class Training(_Input, frozen=True, kw_only=True):
    """What one training step computes and sends."""

    compute_s: Annotated[_Positive, _about("One step's computing time at speed 1. Required without `model`.")] = 0.0
    bytes_per_step: Annotated[
        Quantity | None, _about("The size of what is exchanged, such as the gradients. Required without axes or model.")
    ] = None
    axes: Annotated[list[Axis], Meta(max_length=4, description="Its parallel layout, innermost first.")] = []
    model: Annotated[str | Transformer | None, _about("A preset such as llama3-70b, or a model's size.")] = None
    batch_tokens: Annotated[
        Annotated[int, Meta(ge=1, le=10**12)] | None, _about("With `model`: the global batch; by default 4,194,304.")
    ] = None
    measured: Annotated[
        list[MeasuredStep],
        Meta(max_length=limits.MAX_SIZES, description="Replaces the formula on the placements that it lists."),
    ] = []
    pattern: Annotated[Pattern, _about("How it is exchanged.")] = "ring"
    speed: Annotated[dict[str, _Positive], _about("By GPU model; 1 where not stated.")] = {}
    throughput: Annotated[
        list[Throughput],
        Meta(max_length=limits.MAX_SIZES, description="Replaces `speed` for the models that it names."),
    ] = []
    overlap: Annotated[float, Meta(ge=0, le=1, description="The share of the transfer that computing hides.")] = 0.0
    fixed_batch: Annotated[bool, _about("Whether extra workers share the batch that it has at `count`.")] = False
    sending_share: Annotated[
        float, Meta(ge=1e-6, le=1, description="With asynchronous servers: the share of workers that send at once.")
    ] = 1.0
    reduce_s: Annotated[_NotNegative, _about("The time that one GPU takes to sum `bytes_per_step`.")] = 0.0
    overhead_s: Annotated[_NotNegative, _about("Added to each step.")] = 0.0
    worker_overhead_s: Annotated[_NotNegative, _about("Added to each step for every worker.")] = 0.0
    server_overhead_s: Annotated[_NotNegative, _about("Added to each step for every parameter server.")] = 0.0
    node_overhead_s: Annotated[_NotNegative, _about("Added to each step for every node that hosts a task.")] = 0.0
    reserved_gbps: Annotated[
        _Positive | None,
        _about("In a schedule: the bandwidth that it sends at, and reserves on each uplink that it uses."),
    ] = None


class Setting(_Input, frozen=True, kw_only=True):
    """One way to run a job: a power limit for each of its GPUs, and whatever else its name stands for."""

    limit_w: Annotated[_Watts, _about("The limit to set.")]
    speed: Annotated[_Positive, _about("Its rate of progress, in multiples of what the job has without settings.")]
    draw_w: Annotated[_Watts | None, _about("What one GPU draws, and budgets count; by default the limit.")] = None
    name: Annotated[_Name | None, _about("By default the limit, as in `250W`.")] = None
    gpu_model: Annotated[_Name | None, _about("The model that it holds for; by default all.")] = None


class JobPower(_Input, frozen=True, kw_only=True):
    """What a job's GPUs draw, and the settings to choose from."""

    settings: Annotated[list[Setting], Meta(max_length=limits.MAX_SIZES, description="The job gets one.")] = []
    draw_w: Annotated[_Watts | None, _about("For one GPU where no setting applies; by default `gpu_w`.")] = None
    current: Annotated[str | float | None, _about("While it runs: its setting, by name or by limit.")] = None
    adjustable: Annotated[bool, _about("Whether its setting may be changed while it runs.")] = False


class Utility(_Input, frozen=True, kw_only=True):
    """What a job is worth in a schedule, by its completion time or by the steps that it has done at the horizon."""

    curve: Annotated[Literal["linear", "log", "sigmoid", "deadline"], _about("Its shape.")]
    target: Annotated[_Duration, _about("Its scale or turning point, in seconds from arrival or in steps.")]
    of: Annotated[Literal["completion", "progress"], _about("What it depends on.")] = "completion"
    value: Annotated[_Positive, _about("Its height.")] = 1.0
    steepness: Annotated[_NotNegative, _about("Of a sigmoid, per second or per step.")] = 1.0


class RunningTask(_Input, frozen=True, kw_only=True):
    """Where one rank runs now. Without `gpus`, the lowest free devices are assumed."""

    rank: Annotated[_Natural, _about("From 0 within the role.")]
    node: Annotated[str, _about("A node's name.")]
    role: Annotated[str, _about("One of the job's roles.")] = "worker"
    gpus: Annotated[list[_Natural], _about("Device numbers on the node, from 0.")] = []
    mig_start: Annotated[MigStart | None, _about("The first slot of its MIG instance.")] = None


class Job(_Input, frozen=True, kw_only=True):
    """A gang: it gets every role's `count`, or nothing."""

    name: Annotated[_Name, _about("Unique in the request.")]
    roles: Annotated[list[Role], Meta(min_length=1, max_length=limits.MAX_ROLES, description="Its kinds of task.")]
    priority: Annotated[_Priority, _about("Higher wins.")] = 0
    weight: Annotated[_Positive, _about("Multiplies the job's worth within its priority.")] = 1.0
    queue: Annotated[str | None, _about("One of the request's `queues`.")] = None
    within: Annotated[str | None, _about("A level: all tasks lie in one of its domains.")] = None
    prefer: Prefer | None = None
    max_on: MaxOn | None = None
    even_split: Annotated[str | None, _about("A level: its domains should hold equally many of the tasks.")] = None
    exclusive: Annotated[str | None, _about("A level: no other job has a task in the domains that it uses.")] = None
    together: Annotated[Group | None, _about("All the group's jobs lie in one domain.")] = None
    apart: Annotated[Group | None, _about("No two of the group's jobs share a domain.")] = None
    training: Training | None = None
    power: JobPower | None = None
    mix_gpu_models: Annotated[bool, _about("Whether its GPU tasks may use different models.")] = False
    running: Annotated[list[RunningTask], _about("The tasks that run. Any missing rank is repaired.")] = []
    waited_s: Annotated[_Seconds, _about("How long it has waited so far.")] = 0.0
    duration_s: Annotated[_Duration | None, _about("The longest it runs, from its start to its end.")] = None
    preemptible: Annotated[bool, _about("Whether a job of higher priority may evict it.")] = False
    movable: Annotated[bool, _about("Whether it may be placed anew to make room.")] = False
    permanent: Annotated[bool, _about("Whether it never ends.")] = False
    may_preempt: Annotated[bool, _about("Whether it may evict others.")] = True
    running_s: Annotated[_Seconds | None, _about("How long it has run since it last started.")] = None
    since_checkpoint_s: Annotated[_Seconds | None, _about("The work that evicting it would lose.")] = None
    eviction_cost: Annotated[_NotNegative | None, _about("What evicting it loses, in place of weight × size.")] = None
    steps: Annotated[_Duration | None, _about("In a schedule: the training steps still to do, at its counts.")] = None
    arrival_s: Annotated[_Seconds, _about("In a schedule: it starts no sooner than this.")] = 0.0
    restart_s: Annotated[_Seconds, _about("In a schedule: the time lost whenever it resumes, moves or resizes.")] = 0.0
    utility: Utility | None = None
    max_resources: Annotated[_Resources, _about("In a schedule: the most that its tasks may hold together.")] = {}
    workers_per_server: Annotated[
        _Positive | None, _about("In a schedule: it has a `ps` task for every so many workers, or more.")
    ] = None


class Queue(_Input, frozen=True, kw_only=True):
    """A team's share of the cluster. Amounts are by resource, or by GPU model as in `gpu:H100`."""

    name: Annotated[_Name, _about("Unique among the queues.")]
    parent: Annotated[str | None, _about("The queue whose quota and limit include this one's.")] = None
    quota: Annotated[_Resources, _about("Guaranteed: jobs within it rank above all that borrow.")] = {}
    limit: Annotated[_Resources, _about("The most it may hold, quota and borrowing together.")] = {}
    weight: Annotated[_Positive, _about("Its share of what is borrowed, beside its siblings'.")] = 1.0


class Slowdown(_Input, frozen=True, kw_only=True):
    """How much slower one workload was measured to run on a device that it shares with another."""

    workload: Annotated[_Name, _about("The one that is slowed.")]
    beside: Annotated[_Name, _about("The other.")]
    factor: Annotated[float, Meta(ge=1, le=1e9, description="Its step time there, over its step time alone.")]
    gpu_model: Annotated[str, _about("Leave it out for every model that has no figure of its own.")] = ""


class Vacate(_Input, frozen=True, kw_only=True):
    """Nodes to be left without a task, by the fewest moves. It comes before starting any job."""

    count: Annotated[
        Annotated[int, Meta(ge=1, le=limits.MAX_NODES)] | None, _about("How many; by default all that are named.")
    ] = None
    nodes: Annotated[
        list[Annotated[str, Meta(min_length=1, max_length=limits.MAX_HOST_LIST_LENGTH)]],
        _about("Names or host lists to choose from; any node if empty."),
    ] = []
    path: Annotated[list[str], _about("The label path of a domain to choose from.")] = []
    within: Annotated[str | None, _about("A level: all `count` nodes lie in one of its domains, or none is freed.")] = (
        None
    )


class Options(_Input, frozen=True, kw_only=True):
    """How to solve."""

    solver: Annotated[
        Literal[SolverName, MethodName], _about("`auto` returns the best that the time allows. Methods make schedules.")
    ] = "auto"
    objective: Annotated[
        Literal[Objective, ScheduleObjective] | None,
        _about("What decides between answers that admit as much: `goodput`, or in a schedule `completion_time`."),
    ] = None
    time_limit_s: Annotated[
        float, Meta(ge=0, le=limits.MAX_TIME_LIMIT_S, description="For the whole call. 0 asks for the first answer.")
    ] = 1.0
    seed: Annotated[_Natural, _about("Seeds the search.")] = 0
    max_iterations: Annotated[_Natural | None, _about("A limit on the search that gives repeatable answers.")] = None
    threads: Annotated[int, Meta(ge=1, le=limits.MAX_THREADS, description="The most cores to use.")] = 1
    tolerance: Annotated[
        float, Meta(ge=0, le=1, description="The share of the objective that a tidier placement may cost.")
    ] = 0.00005
    strict_order: Annotated[bool, _about("Whether jobs start only by priority and arrival, none passing.")] = False
    max_idle_gpus: Annotated[_NotNegative | None, _about("The most free GPUs that a reservation may hold.")] = None
    starvation_s: Annotated[_Seconds, _about("The wait after which a job needs room reserved for it.")] = 1800.0
    max_evicted_ratio: Annotated[_NotNegative, _about("The most a job may evict, in multiples of its size.")] = 16.0
    protected_s: Annotated[_Seconds, _about("A job whose `running_s` is less is neither evicted nor moved.")] = 0.0
    move_price: Annotated[
        _Positive | None, _about("What moving one GPU costs in the objective. With it, jobs also move for its sake.")
    ] = None
    energy_weight: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        _about("For `efficiency`: from 0, where only time counts, to 1, where only energy does; by default 0.5."),
    ] = None
    backend: Annotated[Backend, _about("The integer programming solver behind `ilp`.")] = "cp_sat"
    horizon_s: Annotated[_Duration | None, _about("Where a schedule for `utility` ends.")] = None
    max_estimate_error: Annotated[
        _NotNegative | None, _about("For `pcs`: the greatest mean relative error of its estimates; by default 0.1.")
    ] = None
    slot_s: Annotated[SlotSeconds | None, _about("The length of a slot, for `pd_ors` and `gadget`.")] = None

    @property
    def most_moves(self) -> float:
        """`max_iterations`, or infinite without one."""
        return math.inf if self.max_iterations is None else self.max_iterations


class Request(_Input, frozen=True, kw_only=True):
    """A cluster, the jobs that run or wait on it, and how to solve."""

    cluster: Cluster
    jobs: Annotated[list[Job], Meta(max_length=limits.MAX_JOBS, description="Running and waiting jobs.")]
    queues: Annotated[list[Queue], Meta(max_length=limits.MAX_QUEUES, description="Quotas and fair shares.")] = []
    slowdowns: Annotated[
        list[Slowdown], Meta(max_length=limits.MAX_SLOWDOWNS, description="Between tasks that share a GPU.")
    ] = []
    vacate: Vacate | None = None
    options: Options = Options()
    warm_start: Annotated[Proposal | None, _about("An earlier answer to start from.")] = None
    reserved: Annotated[list[Reservation], _about("The last answer's `reserved`, to keep it steady.")] = []
    ledger: Annotated[Ledger | None, _about("For `pd_ors`: the last answer's `ledger`.")] = None


class CheckRequest(_Input, frozen=True, kw_only=True):
    """A request, and anyone's answer to it."""

    request: Request
    answer: Proposal
