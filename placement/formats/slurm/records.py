"""What Slurm says about a cluster, whichever file or version said it. Memory is in MiB and times are Unix seconds."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from placement.models.wording import show

GRES_UNITS = ("job", "node", "socket", "task")
_HOLDING_STATES = frozenset({"RUNNING", "COMPLETING", "CONFIGURING", "SUSPENDED", "STOPPED", "RESIZING", "SIGNALING"})
_MOST_NAMED = 5


class Gres(NamedTuple):
    """One entry of a list like `gpu:h100:4(IDX:0-3),nic:2`."""

    name: str
    model: str
    amount: int
    devices: tuple[int, ...] = ()


class Share(NamedTuple):
    """An amount of one node."""

    cpus: int = 0
    memory: int = 0
    gpus: int = 0
    devices: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class SlurmNode:
    name: str
    cpus: int = 0
    memory: int = 0
    threads: int = 1
    gres: tuple[Gres, ...] = ()
    allocated: Share = field(default_factory=Share)
    states: frozenset[str] = frozenset()
    features: frozenset[str] = frozenset()
    partitions: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class SlurmJob:
    id: int
    states: frozenset[str]
    reason: str
    held: bool
    comment: str
    admin_comment: str
    partition: str
    qos: str
    reservation: str
    dependency: str
    constraint: str
    required: list[str]
    excluded: list[str]
    submitted: float
    start: float
    """When it started; for a waiting job, the earliest that it may."""
    time_limit_s: float | None
    node_count: int
    tasks: int
    cpus: int
    cpus_per_node: int
    cpus_per_gpu: int
    memory_per_node: int
    memory_per_cpu: int
    memory_per_gpu: int
    gres: dict[str, tuple[Gres, ...]]
    """By each of `GRES_UNITS`."""
    sockets_per_node: int
    exclusive: bool
    one_switch_wait_s: float | None
    segment: int
    nodes: list[str]
    shares: dict[str, Share]
    """By node, where the file tells."""
    array_id: int
    oddities: list[str]
    """What it asks for that a request cannot say."""

    @property
    def holds_nodes(self) -> bool:
        return bool(self.states & _HOLDING_STATES and self.nodes)

    @property
    def pending(self) -> bool:
        return "PENDING" in self.states and not self.holds_nodes


class Partition(NamedTuple):
    name: str
    nodes: list[str]
    """Names of nodes or node sets, or ALL."""
    up: bool = True
    tier: int = 0
    max_time_s: float | None = None
    max_nodes: int | None = None
    exclusive: bool = False


class Reservation(NamedTuple):
    name: str
    nodes: list[str]
    start: float
    end: float


class Switch(NamedTuple):
    nodes: list[str]
    children: list[str]


class Notes:
    """Remarks, each made once with a few of the things that it concerns."""

    def __init__(self) -> None:
        self._about: dict[str, dict[object, None]] = defaultdict(dict)

    def add(self, remark: str, *things: object) -> None:
        self._about[remark].update(dict.fromkeys(things))

    def sentences(self) -> list[str]:
        sentences = []
        for remark, things in self._about.items():
            named = ", ".join(map(show, list(things)[:_MOST_NAMED]))
            more = f" and {len(things) - _MOST_NAMED} more" if len(things) > _MOST_NAMED else ""
            sentences.append(f"{remark}: {named}{more}." if things else f"{remark}.")
        return sentences


@dataclass
class Snapshot:
    nodes: dict[str, SlurmNode] = field(default_factory=dict)
    jobs: dict[int, SlurmJob] = field(default_factory=dict)
    unreadable_jobs: dict[str, str] = field(default_factory=dict)
    """By job id: what is wrong with its record."""
    partitions: dict[str, Partition] = field(default_factory=dict)
    node_sets: dict[str, tuple[list[str], str]] = field(default_factory=dict)
    """By name: the nodes listed, and a feature that adds others."""
    down_nodes: set[str] = field(default_factory=set)
    reservations: dict[str, Reservation] = field(default_factory=dict)
    switches: dict[str, Switch] = field(default_factory=dict)
    blocks: dict[str, list[str]] = field(default_factory=dict)
    block_sizes: set[int] = field(default_factory=set)
    counts_memory: bool = True
    whole_nodes: bool = False
    now: float = 0.0
    """The latest moment that the files show to have passed."""
    notes: Notes = field(default_factory=Notes)
