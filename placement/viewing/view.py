"""All that a page shows, as plain data. Nodes and GPUs are numbered in tree order, and jobs as in the request."""

from typing import Literal

from msgspec import Struct

State = Literal["started", "running", "moved", "resized", "repaired", "evicted", "waiting"]

FREE = -1
FOREIGN = -2
"""In place of a job: load that the request states as `used`."""
SHARED = -3
"""A GPU that is taken in fractions."""

COLOURS = "#4477aa", "#ee9944", "#228833", "#aa3377", "#66ccee", "#ccbb44", "#7755bb", "#44aa99", "#ee6677", "#886644"
"""They differ in lightness as well as hue. A job or a series also has a tag or a marker."""


class Level(Struct, frozen=True):
    """Lists are by domain."""

    name: str
    labels: list[str]
    first_node: list[int]
    """With one more item, where the last domain ends."""
    gbps: list[float | None]


class Tree(Struct, frozen=True):
    """Lists are by node, apart from `levels`."""

    levels: list[Level]
    """Widest first, ending in the nodes."""
    first_gpu: list[int]
    """With one more item, the number of GPUs."""
    models: list[str]


class Seat(Struct, frozen=True, array_like=True, gc=False):
    """Where one rank is."""

    role: str
    rank: int
    node: int
    gpus: list[int]


class Uplink(Struct, frozen=True, array_like=True, gc=False):
    """One that carries traffic."""

    level: int
    domain: int
    load: float
    """The modelled share of its speed that is in use."""
    jobs: list[int]
    """Those that send over it, the heaviest first."""


class JobView(Struct, frozen=True, gc=False, omit_defaults=True):
    name: str
    state: State
    gpus: float
    priority: int
    note: str = ""
    reason: str | None = None
    seats: list[Seat] = []
    left: list[Seat] = []
    """What it held before, and holds no longer."""
    step_s: float | None = None
    unhindered_s: float | None = None
    """Its step if no uplink slowed it."""
    bottleneck: int | None = None
    """A position in `uplinks`."""


class Figure(Struct, frozen=True):
    label: str
    value: str
    meaning: str


class Table(Struct, frozen=True):
    title: str
    header: list[str]
    rows: list[list[str]]
    align: str
    """`<` or `>` for each column."""


class Outcome(Struct, frozen=True):
    """The cluster once one answer has been carried out."""

    label: str
    figures: list[Figure]
    scores: Table
    jobs: list[JobView]
    holders: list[int]
    """By GPU: a job, `FREE`, `FOREIGN` or `SHARED`."""
    fractions: dict[int, list[tuple[int, float]]]
    """By `SHARED` GPU: each holder and its share."""
    closed: dict[int, str]
    """By node that takes no new task: why."""
    uplinks: list[Uplink]


class Placement(Struct, frozen=True):
    tree: Tree
    outcomes: list[Outcome]
    """The answer's, then that of the Kueue rule if it has one."""
    comparison: str


class Series(Struct, frozen=True, omit_defaults=True):
    """In a timeline, each item is a bar from `x` to `until` in row `y`."""

    name: str
    x: list[float]
    y: list[float]
    until: list[float] = []
    notes: list[str] = []


class Chart(Struct, frozen=True):
    """A timeline has two series: the waiting, then the running."""

    kind: Literal["steps", "lines", "points", "timeline"]
    title: str
    caption: str
    x_label: str
    y_label: str
    series: list[Series]
    log_x: bool = False
    log_y: bool = False
    rows: list[str] = []
    x_end: float | None = None
    """So that timelines can be compared."""


class View(Struct, frozen=True, kw_only=True):
    title: str
    subtitle: str
    warnings: list[str] = []
    placement: Placement | None = None
    figures: list[Figure] = []
    summary: Table | None = None
    charts: list[Chart] = []
    tables: list[Table] = []
    answer: str | None = None
    """In JSON, to download."""
