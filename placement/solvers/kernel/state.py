"""Everything that the kernels read and write."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from placement.problem import Problem
from placement.problem.arrays import Bools, Floats, Ints, starts
from placement.problem.assignment import NONE
from placement.problem.budgets import Budgets
from placement.problem.caps import Caps
from placement.problem.curves import Curves
from placement.problem.jobs import Jobs
from placement.problem.markers import STANCES, Markers
from placement.problem.nodes import GPUS, Nodes, Room
from placement.problem.ranks import RankRules
from placement.problem.routes import Routes
from placement.problem.seats import Seats
from placement.problem.shapes import Shapes
from placement.problem.tree import Tree
from placement.solvers.kernel.displacement import Displacement, displacement
from placement.solvers.kernel.grouping import Grouping, group
from placement.solvers.kernel.sharing import share
from placement.solvers.kernel.tenancy import Tenancy, tenancy
from placement.solvers.prices import Prices

# The entries of `State.totals`.
WAITED, GOODPUT, VALUE, COST, SPREAD, USABLE, WHOLENESS, LATENESS, MOVED, PULL = range(10)

_COUNT = np.dtype(
    [
        ("stamp", "i8"),
        ("room", "i8"),  # how many of the part's tasks fit below this vertex
        ("widest", "i8"),  # the most that one child holds
        ("price", "f8"),  # the least hourly cost that a task adds below it
        ("spot", "i8"),  # the best domain below it that holds the whole part, or NONE
        ("spot_price", "f8"),
        ("spot_misfit", "f8"),
        ("misfit", "f8"),  # in (0, 1): orders children that hold as many tasks
    ]
)


class Ledger:
    """Where the jobs are, and what that is worth. `free` and `device_free` are those of `Room`, kept current."""

    job_shape: Ints
    task_node: Ints
    task_device: Ints
    task_job: Ints
    task_part: Ints
    node_head: Ints
    task_next: Ints
    task_previous: Ints
    """Lists of the tasks started on each node."""
    marks: NDArray[np.int32]
    """By cell and stance: how many tasks. While `changing`, further columns count only those that are placed anew."""
    admitted: Floats
    """By tier."""
    totals: Floats
    node_paid: Bools
    node_idle: Bools
    node_twin: Ints
    """Idle nodes with the same twin are alike."""
    domain_twin: Ints
    """By lowest switch: the twin that its idle nodes share, or `NONE`."""
    node_remainders: Floats
    """The value of what is left on its shared devices."""
    node_usable: Floats
    node_wholeness: Floats
    node_whole_gpus: Ints
    domain_idle: Ints
    domain_whole_gpus: Ints
    domain_start_gpus: Ints
    """The whole GPUs that were free before any waiting job started."""
    level_weight: Floats
    """1 / the nodes of the level's largest domain."""
    resource_scale: Floats
    """1 / the greatest capacity."""
    cost_scale: float


class Links:
    """A flow is one job's traffic over one uplink."""

    pricing: bool
    """Whether traffic and spread are kept current. Admission does without them."""
    flow_start: Ints
    flow_end: Ints
    flow_job: Ints
    flow_link: Ints
    flow_alone_s: Floats
    """As far as it delays the job: less what computing hides, and 0 under reserved bandwidth."""
    flow_busy: Ints
    link_head: Ints
    flow_next: Ints
    flow_previous: Ints
    link_busy: Ints
    job_compute_s: Floats
    """With every overhead."""
    job_inside_s: Floats
    job_delay_s: Floats
    job_bottleneck: Ints
    job_goodput: Floats
    job_spread: Floats
    job_spans: Ints
    """By job and level."""
    job_stale: Bools
    stale_jobs: Ints
    stale_count: int
    below: Ints
    """Scratch, by domain: what one job has below it."""
    reached: Ints
    crossing: Floats
    """Scratch, by domain: what one job's hops carry over its uplink."""
    connection_bytes: float
    """What one connection sends over the link that was last collected."""


class View:
    """The part of the tree that placing looks at, and the counts cached on it."""

    view_child: Ints
    view_sibling: Ints
    clock: int
    version: Ints
    """By vertex: the clock when anything below it last changed."""
    counts: NDArray[Any]
    """By slot and vertex. A slot holds the counts of a part in recent use."""
    part_slot: Ints
    slot_part: Ints
    slot_used: Ints
    thrifty: bool
    """Whether cost comes before locality."""
    glancing: bool
    """Whether a switch may be counted without its nodes."""
    model_switch: Ints
    """Scratch, by number of idle nodes: a switch that was counted in full."""
    outlook: int
    """How many more tasks are assumed to share the cost of a node that is opened."""
    founding_gpus: int
    """The whole GPUs that a domain must have free for a `together` group to begin there."""
    rationed_row: int
    """The row of `capped` whose nodes hold only their `ration` of `rationed_part`, or `NONE`."""
    rationed_part: int
    ration: Ints
    cap_spent: Ints
    noise: float
    scatter: bool
    random_state: NDArray[np.uint64]
    work: int
    pending: Ints
    candidates: Ints
    descent: Ints
    pick_child: Ints
    pick_tasks: Ints
    pick_key: Floats
    shape_order: Ints
    shape_key: Floats
    aligned_part: int
    grain: Ints
    rest: Ints
    """By level, for the part that is being aligned."""
    sorted_node: Ints
    sorted_device: Ints
    sorted_place: Ints
    clique_room: Ints
    clique_size: Ints
    clique_price: Floats
    clique_list: Ints
    clique_nodes: Ints
    clique_key: Floats


class Search:
    """The stage being annealed, the move in hand and the best assignment seen."""

    stage: int
    tier: int
    guidance: float
    shifting: float
    """The share of moves that shift one task."""
    paying: bool
    """Whether the objective is cost."""
    frugal: bool
    """Whether, moreover, some node has one."""
    batch_moves: int
    batch_work: int
    temperature: float
    target: float
    """The arguments of `anneal`."""
    elastic: bool
    growing: bool
    """Whether any job has several sizes, and whether moves change them."""
    job_promise: Floats
    """The value per GPU that its next size was last seen to add."""
    tolerance: float
    objective_floor: float
    queue: Ints
    """The jobs in play, the placed ones first."""
    queue_place: Ints
    queue_length: int
    placed_count: int
    job_pull: Floats
    """What the search adds to a job's worth, to keep it placed."""
    form_home: Ints
    """The narrowest level at which a form fits before any other job starts."""
    move: int
    gpuless: bool
    """Whether the move has a task without GPUs. Until then, nodes with no GPU free stay out of the view."""
    node_move: Ints
    vertex_move: Ints
    job_move: Ints
    """The last move that opened a node, put a vertex in the view, or touched a job."""
    opened: Ints
    opened_count: int
    touched: Ints
    touched_key: Floats
    touched_count: int
    before_shape: Ints
    before_node: Ints
    before_device: Ints
    tier_change: Floats
    best_shape: Ints
    best_node: Ints
    best_device: Ints
    best_merit: float
    job_strayed: Bools
    strayed: Ints
    strayed_count: int
    """The jobs that are not where the best assignment has them."""


class State(
    Tree,
    Grouping,
    Nodes,
    Room,
    Shapes,
    Markers,
    Caps,
    RankRules,
    Seats,
    Tenancy,
    Jobs,
    Routes,
    Budgets,
    Curves,
    Prices,
    Ledger,
    Links,
    View,
    Search,
    Displacement,
):
    """The type of a kernel's first argument. One flat struct keeps every array a single load away."""


def create_state(problem: Problem, room: Room, prices: Prices) -> State:
    grouping = problem.resolved.fleet.compiled(Grouping, lambda: group(problem.tree))
    values: dict[str, object] = {}
    for source in (
        problem.tree,
        grouping,
        problem.nodes,
        problem.shapes,
        problem.markers,
        problem.caps,
        problem.rank_rules,
        problem.seats,
        problem.jobs,
        problem.routes,
        problem.curves,
    ):
        values.update((name, value) for name, value in vars(source).items() if not isinstance(value, list))
    for changing in (room, prices, problem.start, problem.budgets):
        values.update((name, array.copy()) for name, array in vars(changing).items() if array is not None)
    for name in ("crowd", "job_form", "job_worth", "job_profile"):
        values[name] = np.copy(cast(NDArray[Any], values[name]))
    values.update(_ledger(problem), **_links(problem), **_view(problem, grouping), **_search(problem))
    values.update(displacement(problem), **tenancy(problem))
    marks = values["marks"] = np.zeros((problem.markers.cell_count, STANCES * (1 + problem.changes_running)), np.int32)
    np.add.at(marks, (room.marked[:, 0], room.marked[:, 1]), 1)
    return cast(State, share(values))


def _each(names: str, shape: int | tuple[int, int], dtype: type) -> dict[str, object]:
    return {name: np.zeros(shape, dtype) for name in names.split()}


def _ledger(problem: Problem) -> dict[str, object]:
    tree, jobs, nodes = problem.tree, problem.jobs, problem.nodes
    sizes = tree.domain_end - tree.domain_first
    return {
        "task_job": np.repeat(np.arange(len(jobs.job_form)), np.diff(jobs.task_start)),
        "node_head": np.full(tree.node_count, NONE),
        **_each("task_part task_next task_previous", jobs.task_start[-1], np.int64),
        "admitted": np.zeros(len(jobs.tiers)),
        "totals": np.zeros(PULL + 1),
        **_each("node_paid node_idle", tree.node_count, np.bool_),
        **_each("node_remainders node_usable node_wholeness", tree.node_count, np.float64),
        **_each("node_whole_gpus node_twin", tree.node_count, np.int64),
        **_each("domain_idle domain_twin domain_whole_gpus", len(sizes), np.int64),
        "domain_start_gpus": np.diff(starts(problem.room.free[:, GPUS])[[tree.domain_first, tree.domain_end]], axis=0)[
            0
        ],
        "level_weight": 1 / np.maximum.reduceat(sizes, tree.level_first[::-1])[::-1],
        "resource_scale": 1 / np.maximum(nodes.capacity.max(axis=0), 1),
        "cost_scale": 1 / (float(nodes.node_cost.max()) or 1.0),
    }


def _links(problem: Problem) -> dict[str, object]:
    tree, jobs = problem.tree, problem.jobs
    count, domains = len(jobs.job_form), len(tree.parent)
    links_by_level = np.bincount(tree.domain_level[tree.link_s_per_byte > 0])
    most_flows = np.minimum.outer(np.diff(jobs.task_start), links_by_level).sum(axis=1) * (jobs.job_profile >= 0)
    flow_start = starts(most_flows)
    return {
        "pricing": False,
        "flow_start": flow_start,
        "flow_end": flow_start[:-1].copy(),
        "flow_job": np.repeat(np.arange(count), most_flows),
        **_each("flow_link flow_busy flow_next flow_previous", flow_start[-1], np.int64),
        "flow_alone_s": np.zeros(flow_start[-1]),
        "link_head": np.full(domains, NONE),
        **_each("link_busy reached", domains, np.int64),
        **_each("job_compute_s job_inside_s job_delay_s job_goodput job_spread", count, np.float64),
        **_each("job_bottleneck stale_jobs", count, np.int64),
        "job_spans": np.zeros((count, tree.node_level + 1), np.int64),
        "job_stale": np.zeros(count, np.bool_),
        "stale_count": 0,
        "crossing": np.zeros((domains if len(problem.routes.route_inside) else 0, 4)),
        "connection_bytes": 0.0,
        "below": np.zeros((domains, 6), np.int64),
    }


def _view(problem: Problem, grouping: Grouping) -> dict[str, object]:
    vertices = len(grouping.holder)
    parts = len(problem.shapes.part_count)
    cliques = problem.tree.node_count if problem.rank_rules.part_clique.any() else 0
    slots = max(min(parts * (1 + problem.changes_running), 4 + 2 * len(problem.nodes.models), 24), 1)
    return {
        **_each("view_child view_sibling version pending candidates pick_child pick_tasks", vertices, np.int64),
        "descent": np.zeros((vertices, 2), np.int64),
        "pick_key": np.zeros(vertices),
        "clock": 0,
        "counts": np.zeros((slots, vertices), _COUNT),
        "part_slot": np.zeros(2 * parts, np.int64),
        **_each("slot_part slot_used", slots, np.int64),
        "thrifty": False,
        "glancing": False,
        "model_switch": np.zeros(63, np.int64),
        "outlook": 0,
        **dict.fromkeys(("rationed_row", "rationed_part", "aligned_part"), NONE),
        **_each("ration cap_spent", vertices, np.int64),
        "founding_gpus": 0,
        "noise": 0.0,
        "scatter": False,
        "random_state": np.ones(1, np.uint64),
        "work": 0,
        "grain": np.ones(problem.tree.node_level + 1, np.int64),
        "rest": np.zeros(problem.tree.node_level + 1, np.int64),
        **_each("sorted_node sorted_device sorted_place", problem.shapes.part_count.max(initial=0), np.int64),
        **_each("clique_room clique_size clique_list clique_nodes", cliques, np.int64),
        **_each("clique_price clique_key", cliques, np.float64),
        "shape_order": np.zeros(len(problem.nodes.models) + 2, np.int64),
        "shape_key": np.zeros(len(problem.nodes.models) + 2),
    }


def _search(problem: Problem) -> dict[str, object]:
    count, tasks = len(problem.jobs.job_form), problem.jobs.task_start[-1]
    return {
        **dict.fromkeys(
            ["stage", "tier", "queue_length", "placed_count", "move", "opened_count", "touched_count", "strayed_count"],
            0,
        ),
        **dict.fromkeys(("guidance", "shifting", "objective_floor", "best_merit", "temperature", "target"), 0.0),
        **dict.fromkeys(("batch_moves", "batch_work"), 0),
        "frugal": problem.minimises_cost and bool(problem.nodes.node_cost.any()),
        "gpuless": False,
        "elastic": len(problem.elastic) > 0,
        "growing": False,
        "job_promise": np.zeros(count),
        "paying": problem.minimises_cost,
        "tolerance": float(problem.resolved.request.options.tolerance),
        **_each("queue queue_place job_move touched before_shape best_shape strayed", count, np.int64),
        **_each("before_node before_device best_node best_device", tasks, np.int64),
        **_each("node_move vertex_move opened", len(problem.tree.parent), np.int64),
        "form_home": np.zeros(len(problem.shapes.form_gang), np.int64),
        "job_pull": np.zeros(count),
        "touched_key": np.zeros(count),
        "tier_change": np.zeros(len(problem.jobs.tiers)),
        "job_strayed": np.zeros(count, np.bool_),
    }
