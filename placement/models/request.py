"""A request as callers write it. All its types can be imported from here."""

import math
from typing import Annotated, Literal

from msgspec import Meta

from placement.models import limits
from placement.models.answer import MigStart, Proposal, Reservation
from placement.models.cluster import Cluster as Cluster
from placement.models.cluster import ClusterPower as ClusterPower
from placement.models.cluster import Link as Link
from placement.models.cluster import Network as Network
from placement.models.cluster import Node as Node
from placement.models.cluster import NodeWiring as NodeWiring
from placement.models.cluster import PowerDomain as PowerDomain
from placement.models.fields import (
    Count,
    Duration,
    Input,
    Name,
    Natural,
    NotNegative,
    Positive,
    Priority,
    Resources,
    Seconds,
    about,
)
from placement.models.fields import Quantity as Quantity
from placement.models.ledger import Ledger, SlotSeconds
from placement.models.training import Axis as Axis
from placement.models.training import JobPower as JobPower
from placement.models.training import MeasuredStep as MeasuredStep
from placement.models.training import Pattern as Pattern
from placement.models.training import Setting as Setting
from placement.models.training import Throughput as Throughput
from placement.models.training import Training as Training
from placement.models.training import Transformer as Transformer

Objective = Literal["goodput", "cost", "fairness", "efficiency"]
ScheduleObjective = Literal["completion_time", "makespan", "utility"]
SolverName = Literal["auto", "best_fit", "search", "rounding", "ilp"]
MethodName = Literal["sjf_bco", "pd_ors", "gadget", "smd", "afs", "pcs"]
Backend = Literal["cp_sat", "cbc", "gurobi", "cplex"]
Selector = dict[str, str | Annotated[list[str], Meta(min_length=1)]]


class Segment(Input, frozen=True, kw_only=True):
    """Each run of `size` ranks lies in one domain of level `within`."""

    size: Annotated[Count, about("Divides the role's count, and the size of the segment before it.")]
    within: Annotated[str, about("A level.")]


class Role(Input, frozen=True, kw_only=True):
    """`count` equal tasks, each needing `resources` on one node."""

    resources: Annotated[Resources, about("For each task. `gpu` is a whole number or a fraction below 1.")]
    name: Annotated[Name, about("Unique in the job. `ps` names the parameter servers.")] = "worker"
    count: Annotated[Count, about("The number of tasks.")] = 1
    max_count: Annotated[Count | None, about("It may run with up to this many, in whole segments.")] = None
    sizes: Annotated[
        list[Count], Meta(max_length=limits.MAX_SIZES, description="The only other counts that it may run with.")
    ] = []
    extra_priority: Annotated[
        Priority | None, about("Its running tasks beyond `count` are given back only for jobs of higher priority.")
    ] = None
    segments: Annotated[
        list[Segment], Meta(max_length=limits.MAX_SEGMENTS, description="Runs of ranks kept together, largest first.")
    ] = []
    max_per: Annotated[dict[str, Count], about("By level: the most tasks of this role in one domain.")] = {}
    max_share: Annotated[
        dict[str, Annotated[float, Meta(gt=0, le=1)]], about("By level: as `max_per`, as a share of `count`.")
    ] = {}
    gpu_memory: Annotated[Quantity | None, about("What a task needs on each of its devices.")] = None
    mig: Annotated[Name | None, about("A MIG profile, such as 1g.10gb: each task takes one instance.")] = None
    guaranteed: Annotated[bool, about("A shared device holds at most one guaranteed task.")] = False
    workload: Annotated[Name | None, about("Its name in the request's `slowdowns`.")] = None
    gpu_models: Annotated[list[Name], about("The models allowed; any if empty.")] = []
    selector: Annotated[Selector, about("By label: the value or values allowed.")] = {}
    avoid: Annotated[Selector, about("By label: the value or values that keep this role off a node.")] = {}
    tolerations: Annotated[list[str], about("The taints that do not keep this role off a node.")] = []


class Prefer(Input, frozen=True, kw_only=True):
    """Acts as `within` until the job has waited `wait_s`, and as a strong pull after that."""

    within: Annotated[str, about("A level.")]
    wait_s: Annotated[Seconds, about("Compared with the job's `waited_s`.")] = 0.0


class Group(Input, frozen=True, kw_only=True):
    """The jobs that give the same name in the same field, running ones included."""

    group: Annotated[Name, about("Any name.")]
    level: Annotated[str, about("A level; the same for every job of the group.")]


class MaxOn(Input, frozen=True, kw_only=True):
    """At most `tasks` of the job's tasks lie on the nodes that `selector` matches, such as spot capacity."""

    selector: Annotated[Selector, Meta(min_length=1, description="By label: the value or values meant.")]
    tasks: Annotated[int, Meta(ge=0, le=limits.MAX_TASKS, description="Of all its roles together.")]


class Utility(Input, frozen=True, kw_only=True):
    """What a job is worth in a schedule, by its completion time or by the steps that it has done at the horizon."""

    curve: Annotated[Literal["linear", "log", "sigmoid", "deadline"], about("Its shape.")]
    target: Annotated[Duration, about("Its scale or turning point, in seconds from arrival or in steps.")]
    of: Annotated[Literal["completion", "progress"], about("What it depends on.")] = "completion"
    value: Annotated[Positive, about("Its height.")] = 1.0
    steepness: Annotated[NotNegative, about("Of a sigmoid, per second or per step.")] = 1.0


class RunningTask(Input, frozen=True, kw_only=True):
    """Where one rank runs now. Without `gpus`, the lowest free devices are assumed."""

    rank: Annotated[Natural, about("From 0 within the role.")]
    node: Annotated[str, about("A node's name.")]
    role: Annotated[str, about("One of the job's roles.")] = "worker"
    gpus: Annotated[list[Natural], about("Device numbers on the node, from 0.")] = []
    mig_start: Annotated[MigStart | None, about("The first slot of its MIG instance.")] = None


class Job(Input, frozen=True, kw_only=True):
    """A gang: it gets every role's `count`, or nothing."""

    name: Annotated[Name, about("Unique in the request.")]
    roles: Annotated[list[Role], Meta(min_length=1, max_length=limits.MAX_ROLES, description="Its kinds of task.")]
    priority: Annotated[Priority, about("Higher wins.")] = 0
    weight: Annotated[Positive, about("Multiplies the job's worth within its priority.")] = 1.0
    queue: Annotated[str | None, about("One of the request's `queues`.")] = None
    within: Annotated[str | None, about("A level: all tasks lie in one of its domains.")] = None
    prefer: Prefer | None = None
    max_on: MaxOn | None = None
    even_split: Annotated[str | None, about("A level: its domains should hold equally many of the tasks.")] = None
    exclusive: Annotated[str | None, about("A level: no other job has a task in the domains that it uses.")] = None
    together: Annotated[Group | None, about("All the group's jobs lie in one domain.")] = None
    apart: Annotated[Group | None, about("No two of the group's jobs share a domain.")] = None
    training: Training | None = None
    power: JobPower | None = None
    mix_gpu_models: Annotated[bool, about("Whether its GPU tasks may use different models.")] = False
    running: Annotated[list[RunningTask], about("The tasks that run. Any missing rank is repaired.")] = []
    waited_s: Annotated[Seconds, about("How long it has waited so far.")] = 0.0
    duration_s: Annotated[Duration | None, about("The longest it runs, from its start to its end.")] = None
    preemptible: Annotated[bool, about("Whether a job of higher priority may evict it.")] = False
    movable: Annotated[bool, about("Whether it may be placed anew to make room.")] = False
    permanent: Annotated[bool, about("Whether it never ends.")] = False
    may_preempt: Annotated[bool, about("Whether it may evict others.")] = True
    running_s: Annotated[Seconds | None, about("How long it has run since it last started.")] = None
    since_checkpoint_s: Annotated[Seconds | None, about("The work that evicting it would lose.")] = None
    eviction_cost: Annotated[NotNegative | None, about("What evicting it loses, in place of weight × size.")] = None
    steps: Annotated[Duration | None, about("In a schedule: the training steps still to do, at its counts.")] = None
    arrival_s: Annotated[Seconds, about("In a schedule: it starts no sooner than this.")] = 0.0
    restart_s: Annotated[Seconds, about("In a schedule: the time lost whenever it resumes, moves or resizes.")] = 0.0
    utility: Utility | None = None
    max_resources: Annotated[Resources, about("In a schedule: the most that its tasks may hold together.")] = {}
    workers_per_server: Annotated[
        Positive | None, about("In a schedule: it has a `ps` task for every so many workers, or more.")
    ] = None


class Queue(Input, frozen=True, kw_only=True):
    """A team's share of the cluster. Amounts are by resource, or by GPU model as in `gpu:H100`."""

    name: Annotated[Name, about("Unique among the queues.")]
    parent: Annotated[str | None, about("The queue whose quota and limit include this one's.")] = None
    quota: Annotated[Resources, about("Guaranteed: jobs within it rank above all that borrow.")] = {}
    limit: Annotated[Resources, about("The most it may hold, quota and borrowing together.")] = {}
    weight: Annotated[Positive, about("Its share of what is borrowed, beside its siblings'.")] = 1.0


class Slowdown(Input, frozen=True, kw_only=True):
    """How much slower one workload was measured to run on a device that it shares with another."""

    workload: Annotated[Name, about("The one that is slowed.")]
    beside: Annotated[Name, about("The other.")]
    factor: Annotated[float, Meta(ge=1, le=1e9, description="Its step time there, over its step time alone.")]
    gpu_model: Annotated[str, about("Leave it out for every model that has no figure of its own.")] = ""


class Vacate(Input, frozen=True, kw_only=True):
    """Nodes to be left without a task, by the fewest moves. It comes before starting any job."""

    count: Annotated[
        Annotated[int, Meta(ge=1, le=limits.MAX_NODES)] | None, about("How many; by default all that are named.")
    ] = None
    nodes: Annotated[
        list[Annotated[str, Meta(min_length=1, max_length=limits.MAX_HOST_LIST_LENGTH)]],
        about("Names or host lists to choose from; any node if empty."),
    ] = []
    path: Annotated[list[str], about("The label path of a domain to choose from.")] = []
    within: Annotated[str | None, about("A level: all `count` nodes lie in one of its domains, or none is freed.")] = (
        None
    )


class Options(Input, frozen=True, kw_only=True):
    """How to solve."""

    solver: Annotated[
        Literal[SolverName, MethodName], about("`auto` returns the best that the time allows. Methods make schedules.")
    ] = "auto"
    objective: Annotated[
        Literal[Objective, ScheduleObjective] | None,
        about("What decides between answers that admit as much: `goodput`, or in a schedule `completion_time`."),
    ] = None
    time_limit_s: Annotated[
        float, Meta(ge=0, le=limits.MAX_TIME_LIMIT_S, description="For the whole call. 0 asks for the first answer.")
    ] = 1.0
    seed: Annotated[Natural, about("Seeds the search.")] = 0
    max_iterations: Annotated[Natural | None, about("A limit on the search that gives repeatable answers.")] = None
    threads: Annotated[int, Meta(ge=1, le=limits.MAX_THREADS, description="The most cores to use.")] = 1
    tolerance: Annotated[
        float, Meta(ge=0, le=1, description="The share of the objective that a tidier placement may cost.")
    ] = 0.00005
    strict_order: Annotated[bool, about("Whether jobs start only by priority and arrival, none passing.")] = False
    max_idle_gpus: Annotated[NotNegative | None, about("The most free GPUs that a reservation may hold.")] = None
    starvation_s: Annotated[Seconds, about("The wait after which a job needs room reserved for it.")] = 1800.0
    max_evicted_ratio: Annotated[NotNegative, about("The most a job may evict, in multiples of its size.")] = 16.0
    protected_s: Annotated[Seconds, about("A job whose `running_s` is less is neither evicted nor moved.")] = 0.0
    move_price: Annotated[
        Positive | None, about("What moving one GPU costs in the objective. With it, jobs also move for its sake.")
    ] = None
    energy_weight: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        about("For `efficiency`: from 0, where only time counts, to 1, where only energy does; by default 0.5."),
    ] = None
    backend: Annotated[Backend, about("The integer programming solver behind `ilp`.")] = "cp_sat"
    horizon_s: Annotated[Duration | None, about("Where a schedule for `utility` ends.")] = None
    max_estimate_error: Annotated[
        NotNegative | None, about("For `pcs`: the greatest mean relative error of its estimates; by default 0.1.")
    ] = None
    slot_s: Annotated[SlotSeconds | None, about("The length of a slot, for `pd_ors` and `gadget`.")] = None

    @property
    def most_moves(self) -> float:
        """`max_iterations`, or infinite without one."""
        return math.inf if self.max_iterations is None else self.max_iterations


class Request(Input, frozen=True, kw_only=True):
    """A cluster, the jobs that run or wait on it, and how to solve."""

    cluster: Cluster
    jobs: Annotated[list[Job], Meta(max_length=limits.MAX_JOBS, description="Running and waiting jobs.")]
    queues: Annotated[list[Queue], Meta(max_length=limits.MAX_QUEUES, description="Quotas and fair shares.")] = []
    slowdowns: Annotated[
        list[Slowdown], Meta(max_length=limits.MAX_SLOWDOWNS, description="Between tasks that share a GPU.")
    ] = []
    vacate: Vacate | None = None
    options: Options = Options()
    warm_start: Annotated[Proposal | None, about("An earlier answer to start from.")] = None
    reserved: Annotated[list[Reservation], about("The last answer's `reserved`, to keep it steady.")] = []
    ledger: Annotated[Ledger | None, about("For `pd_ors`: the last answer's `ledger`.")] = None


class CheckRequest(Input, frozen=True, kw_only=True):
    """A request, and anyone's answer to it."""

    request: Request
    answer: Proposal
