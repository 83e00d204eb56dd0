"""A request once it is known to be valid: host lists expanded, names looked up, quantities in thousandths."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from placement.models.draws import Power
from placement.models.request import Network, Node, Request, Training

GPU = "gpu"
MODEL_PREFIX = "gpu:"
"""In quotas and limits, a case-folded GPU model follows it."""
NODE = "node"
SERVER_ROLE = "ps"
SIZE_WITHOUT_GPUS = 0.1
WHOLE = 1000
"""One unit of any resource, in the thousandths that amounts are held in."""
LOST = -1
"""In place of the node of a rank that does not run."""

_Built = TypeVar("_Built")

Amounts = dict[str, int]
"""Thousandths by resource, without zeros. Shared between equal nodes and roles: never change one."""
Selection = tuple[tuple[str, frozenset[str]], ...]
"""A selector: each label, with its values."""


@dataclass(frozen=True, eq=False)
class Wiring:
    """The strength of each link inside a node. It is hashed by identity, which makes it a cheap key."""

    gpus: Sequence[Sequence[int]]
    nics: Sequence[Sequence[int]]
    """By adapter, then GPU."""


class Fleet(Struct, frozen=True):
    """The cluster. Lists hold one item for each node, in the request's order, unless they say otherwise."""

    levels: list[str]
    """Widest first, ending in `node`."""
    names: list[str]
    index: dict[str, int]
    entries: list[Node]
    origins: Sequence[int]
    """The position of its entry in the request."""
    kinds: list[Amounts]
    """The distinct capacities."""
    kind_of: list[int]
    capacity: list[Amounts]
    models: list[str]
    """Case-folded; empty where none is stated."""
    domains: list[list[int]]
    """By level, then node: its domain, numbered from 0 in order of first appearance. A node's own is its index."""
    uplink_gbps: list[list[float]]
    """By level, then domain. Infinite where no speed is stated."""
    network: Network
    """With its `system` filled in."""
    cliques: list[int]
    """Its NVLink domain, numbered from 0; a node without the label is alone. Empty without an `nvlink_label`."""
    wirings: list[Wiring | None] = []
    """Empty if no node has one."""
    _compiled: dict[Hashable, Any] = {}

    @property
    def clique_label(self) -> str | None:
        """That of the NVLink domains, unless they form a level, whose rules the tree keeps."""
        return None if self.network.nvlink_label in self.levels else self.network.nvlink_label

    def compiled(self, key: Hashable, build: Callable[[], _Built]) -> _Built:
        """Builds something once for all requests with this cluster. It must not read the load, nor ever be changed."""
        if key not in self._compiled:
            self._compiled[key] = build()
        return cast(_Built, self._compiled[key])

    def path(self, level: int, node: int) -> list[str]:
        """The label path of the domain that holds `node`. Its name stands in for a label that it lacks."""
        labels, name = self.entries[node].labels, self.names[node]
        return [name if key == NODE else labels.get(key, name) for key in self.levels[: level + 1]]


class Stages(NamedTuple):
    """Ranks `stride` apart are neighbours on a circle of `length` stages, and share no domain of `level`."""

    level: int
    stride: int
    length: int

    def neighbour(self, rank: Any, step: int) -> Any:
        """Of a rank, or of an array of them."""
        stage = rank // self.stride % self.length
        return rank + ((stage + step) % self.length - stage) * self.stride


class Sharing(Struct, frozen=True):
    """What a role asks of a GPU beside its share. Only `memory` and `mig` mean anything for whole devices."""

    share: int = 0
    """In thousandths; 0 for whole devices."""
    memory: int = 0
    """In bytes; 0 where it follows the share."""
    mig: str = ""
    guaranteed: bool = False
    workload: str = ""


class RoleNeeds(Struct, frozen=True):
    """A role, with levels as indexes into `Fleet.levels`."""

    name: str
    count: int
    amounts: Amounts
    segments: list[tuple[int, int]]
    """Pairs of size and level."""
    max_per: dict[int, int]
    gpu_models: frozenset[str]
    """Case-folded; empty for any model, and for a role without GPUs."""
    selector: Selection
    tolerations: frozenset[str]
    held: tuple[int, ...] = ()
    """By rank: the node on which it runs and stays, or `LOST`. Ranks beyond the end have none either."""

    @property
    def open_count(self) -> int:
        """How many ranks are not held."""
        return self.held_nodes().count(LOST) if self.held else self.count

    def held_nodes(self) -> list[int]:
        """`held`, for exactly the role's ranks."""
        return [*self.held[: self.count], *[LOST] * (self.count - len(self.held))]

    window_s: float = 0.0
    """The shortest `available_s` of any node in which its job is known to end; infinite if there is none."""
    nvlink_unit: int = 0
    """Each run of so many ranks lies in one NVLink domain. Where those form a level, `segments` says it instead."""
    stages: Stages | None = None
    sharing: Sharing | None = None
    avoid: Selection = ()
    """A node that has any one of these values is ruled out."""

    @property
    def node_rules(self) -> Hashable:
        """Equal for roles that may use the same nodes."""
        return self.gpu_models, self.selector, self.avoid, self.tolerations, self.window_s, self.sharing


class Neighbours(Struct, frozen=True):
    """A job's fields of these names, with levels as indexes into `Fleet.levels`."""

    exclusive: int | None = None
    together: tuple[str, int] | None = None
    apart: tuple[str, int] | None = None
    even_split: int | None = None
    max_on: tuple[Selection, int] | None = None

    @property
    def groups(self) -> list[tuple[str, tuple[str, int]]]:
        """The rule, name and level of each group that the job is in."""
        return [(rule, group) for rule, group in (("together", self.together), ("apart", self.apart)) if group]

    @property
    def binds(self) -> bool:
        return self.exclusive is not None or bool(self.groups)


EASYGOING = Neighbours()


class Gang(Struct, frozen=True):
    """What a job asks for. Jobs that ask for the same share one."""

    roles: list[RoleNeeds]
    within: int | None
    """The narrowest of `within`, `together` and a `prefer` that still binds."""
    prefer: int | None
    """The level of a `prefer` that no longer binds."""
    mix_gpu_models: bool
    gpus: float
    """At its counts, fractions at face value."""
    neighbours: Neighbours = EASYGOING
    holds: bool = False
    """Whether some role has `held` ranks. Such a gang belongs to one job."""
    counts: Sequence[int] = ()
    """If it is elastic: the counts that its last role may have, ascending. Extra workers come last."""
    lent: range | None = None
    """If it runs and is being resized: the held ranks of its last role whose resources the load no longer has."""
    extra_priority: int | None = None
    draws: dict[str, int] = {}
    """With `cluster.power`: the least that one of its GPUs can draw, keyed as its jobs' `Menu` is."""

    @property
    def size(self) -> float:
        return self.least.gpus or SIZE_WITHOUT_GPUS

    @property
    def least(self) -> "Gang":
        """Without extra workers."""
        return self.resized(self.counts[0]) if self.counts else self

    def resized(self, count: int) -> "Gang":
        if count == self.roles[-1].count:
            return self
        roles = [*self.roles[:-1], replace(self.roles[-1], count=count)]
        return replace(self, roles=roles, gpus=gpus_of(roles))

    def covering(self, tasks: int) -> int:
        """The least of `counts` that has this many tasks of the last role, or else the greatest."""
        return self.counts[min(bisect_left(self.counts, tasks), len(self.counts) - 1)]


def gpus_of(roles: list[RoleNeeds]) -> float:
    return sum([role.count * role.amounts.get(GPU, 0) for role in roles]) / WHOLE


class Exchange(NamedTuple):
    """A parallel axis."""

    name: str
    size: int
    bytes: float


class Profile(Struct, frozen=True):
    """A job's `training` block at one size. Equal blocks share one, and `profiles.at_size` gives it at another."""

    written: Training
    """With what its `model` implies."""
    pattern: str
    compute_s: float
    """At this size and speed 1."""
    bytes_per_step: float
    """Times `sending_share`. With axes, it is 1."""
    speed: dict[str, float]
    """By case-folded model."""
    measured: dict[str, list[tuple[float, float]]] = {}
    """By case-folded model: pairs of GPUs and speedup, ascending."""
    batch_gpus: float = 0.0
    """With `fixed_batch`: the GPUs for which the written `compute_s` holds."""
    overhead_s: float = 0.0
    """Reduction, and all overheads but that of nodes."""
    reserved_s: float | None = None
    """With `reserved_gbps`: the transfer at that rate."""
    sized: bool = False
    """Whether it depends on its job's size."""
    routed: bool = False
    """Whether its traffic is found hop by hop: it has axes, or may use NVLink between nodes."""
    axes: tuple[Exchange, ...] = ()
    tensor_s: float = 0.0
    """What the tensor axis takes on a GPU's own link. Part of `overhead_s`."""
    steps: dict[tuple[tuple[int, ...], str | None], float] = {}
    """`measured`, by ascending GPUs a node and case-folded model."""

    def net_speed(self, model: str) -> float:
        """`compute_s` over the time that computing and `overhead_s` take on this model."""
        speed = self.speed.get(model, 1.0)
        return speed / (1 + speed * self.overhead_s / self.compute_s)


class Load(Struct, frozen=True):
    """What running jobs and `used` take. Nodes that carry nothing are left out."""

    taken: dict[int, Amounts]
    """By node. May exceed its capacity."""
    devices: dict[int, list[int]]
    """By node with a GPU in use: the thousandths taken of each device, at most `WHOLE`."""
    nodes: dict[int, list[int]]
    """By running job's index: the node of each task, role by role in rank order."""
    assumed: dict[tuple[int, int], list[int]] = {}
    """By running job's index and place in its `running` list: the devices given to a GPU task that names none."""
    assumed_starts: dict[tuple[int, str, int], int] = {}
    """By running job's index, role and rank: the first slot of a MIG instance, for those that state none."""
    overfull: set[int] = set()
    """The nodes that are over capacity."""
    damaged: dict[int, list[int]] = {}
    """As `nodes`, for the jobs that have `LOST` ranks. They wait for repair, so `nodes` leaves them out."""
    resizing: dict[int, list[int]] = {}
    """As `nodes`, for the tasks that a job keeps while it is resized. A request's own load has none."""

    @property
    def hosts(self) -> dict[int, list[int]]:
        """As `nodes`, for every job with a task in the load."""
        return self.nodes | self.damaged | self.resizing


class Share(Struct, frozen=True):
    """A queue. Its amounts keep their zeros, and count its descendants' jobs too."""

    name: str
    lineage: list[int]
    """Itself, then its ancestors from the nearest."""
    quota: Amounts
    limit: Amounts
    weight: float


class Queues(Struct, frozen=True):
    """The queues, in the request's order."""

    shares: list[Share]
    queue_of: dict[int, int]
    """By the index of each job that has one."""

    def limiting(self, job: int) -> list[int]:
        """The queues whose limits a job counts against, from the nearest."""
        lineage = self.shares[self.queue_of[job]].lineage if job in self.queue_of else []
        return [queue for queue in lineage if self.shares[queue].limit]

    def limits_models(self, job: int) -> bool:
        return any(key.startswith(MODEL_PREFIX) for queue in self.limiting(job) for key in self.shares[queue].limit)


class Vacating(Struct, frozen=True):
    """How a request's `vacate` was turned into jobs."""

    written: Request
    placeholders: dict[str, int]
    """By name: how many nodes each stands for."""
    candidates: set[int]
    rank: int


class Resolved(Struct, frozen=True):
    """Everything that the solvers and the checker read."""

    request: Request
    fleet: Fleet
    load: Load
    gangs: list[Gang]
    """The distinct ones."""
    gang_of: list[int]
    """By job."""
    profiles: list[Profile]
    """The distinct ones."""
    profile_of: list[int]
    """By job; -1 without `training`."""
    queues: Queues
    rank_of: list[int]
    """By job: higher wins, and may evict lower. The priority where there are no queues."""
    warnings: list[str]
    vacating: Vacating | None = None
    """With it, `request` has the placeholders in place of `vacate`."""
    growing: bool = True
    """False while it is settled who runs, in a request whose growth is a step of its own."""
    extra_rank: dict[int, int] = {}
    """By elastic job that has an `extra_priority`: the rank of its extra workers."""
    power: Power | None = None
    sharing: bool = False
    """Whether some role has `sharing`."""

    @property
    def objective(self) -> str:
        return self.request.options.objective or "goodput"

    def guards_extras(self, index: int) -> bool:
        """Whether a job runs extra workers that have a priority of their own."""
        if index not in self.extra_rank or index not in self.load.nodes:
            return False
        return len(self.load.nodes[index]) > sum(role.count for role in self.gangs[self.gang_of[index]].least.roles)

    @property
    def written(self) -> Request:
        """The request as it came."""
        return self.vacating.written if self.vacating else self.request
