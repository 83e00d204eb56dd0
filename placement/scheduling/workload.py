"""Lays a request out as the event engine's arrays."""

from typing import cast

import numpy as np

from placement.models.holding import running_devices
from placement.models.resolved import GPU, WHOLE
from placement.models.speed import BYTES_PER_GIGABIT
from placement.models.timed import Timed
from placement.problem.arrays import Floats, Ints, classes, floats, ints, stretches
from placement.problem.assignment import NONE
from placement.problem.nodes import GPUS, free_by_node
from placement.scheduling.kernel.clock import NEVER, Clock
from placement.scheduling.sizes import Menu
from placement.solvers.bounds.links import goodput_ceilings
from placement.solvers.bounds.pooled import ideal_goodput
from placement.solvers.budget import Budget
from placement.solvers.kernel.sharing import share
from placement.solvers.kernel.surveying import RULED_OUT
from placement.solvers.run import Run

_PATIENCE_S = 600.0
_LOGGED_MOMENTS = 4
_LEAST_LOG = 10_000


def create_clock(timed: Timed, menu: Menu, run: Run) -> Clock:
    """`run` is over the menu's variants."""
    problem, jobs = run.problem, timed.request.jobs
    count, tasks, domains = len(jobs), problem.jobs.task_start[-1], len(problem.tree.parent)
    first_variant, first_node, first_device = _starting_places(timed, menu, run)
    rates = _best_rates(timed, menu, run, first_variant)
    arrival_s = floats([job.arrival_s for job in jobs])
    hopeful = np.unique(menu.size_job[rates > 0])
    size_tasks = np.diff(problem.jobs.task_start)[menu.size_variants[:-1]]
    most_tasks = np.zeros(count, np.int64)
    np.maximum.at(most_tasks, menu.size_job, size_tasks)
    slowness = problem.tree.link_s_per_byte * BYTES_PER_GIGABIT
    rows = max(2 * _LOGGED_MOMENTS * count, _LEAST_LOG)

    def each(names: str, length: int, kind: type) -> dict[str, object]:
        return {name: np.zeros(length, kind) for name in names.split()}

    values = {
        "job_arrival_s": arrival_s,
        "job_work": floats([course.work for course in timed.courses]),
        "job_paced": np.array([course.paced for course in timed.courses], np.bool_),
        "job_restart_s": floats([job.restart_s for job in jobs]),
        "job_rank": classes([~ints(timed.present.rank_of)])[1],
        "job_pausable": np.array([job.preemptible for job in jobs], np.bool_),
        "job_movable": np.array([job.preemptible or job.movable for job in jobs], np.bool_),
        "job_preempts": np.array([job.may_preempt for job in jobs], np.bool_),
        "job_reserved_gbps": floats([(job.training and job.training.reserved_gbps) or 0 for job in jobs]),
        "job_age_s": floats([NEVER if job.running_s is None else job.running_s for job in jobs]),
        **{name: value for name, value in vars(menu).items() if not isinstance(value, list)},
        "size_gpus": problem.shapes.form_gpus[problem.jobs.job_form[menu.size_variants[:-1]]],
        "size_rate": rates,
        **{"job_first_variant": first_variant, "first_node": first_node, "first_device": first_device},
        "protected_s": float(timed.request.options.protected_s),
        "horizon_s": float(timed.horizon_s),
        "pool_gpus": float(free_by_node(problem.nodes, problem.room)[:, GPUS].sum()),
        "by_arrival": hopeful[np.argsort(arrival_s[hopeful], kind="stable")],
        "wakes_s": np.unique(menu.variant_from_s),
        "always_hosting": problem.room.hosting,
        "link_open_gbps": np.divide(1, slowness, out=np.zeros(domains), where=slowness > 0),
        "link_reserved_gbps": np.zeros(domains),
        **dict.fromkeys(("now", "held_gpus", "haste"), 0.0),
        **dict.fromkeys(("arrived", "woken", "active_count", "changed_count", "heap_count", "round"), 0),
        **dict.fromkeys(("log_count", "log_task_count"), 0),
        "job_variant": np.full(count, NONE),
        **each("active changed job_kept job_goal job_next heap_job", count, np.int64),
        **each("job_left job_rate job_since_s job_ready_s job_finish_s job_error job_value", count, np.float64),
        **each("key heap_key job_price job_expires_s", count, np.float64),
        **each("job_begun job_settled job_changed job_insists", count, np.bool_),
        **each("kept_node kept_device", tasks, np.int64),
        "node_settled": np.zeros(problem.tree.node_count, np.int64),
        "form_refused": np.zeros(len(problem.shapes.form_gang), np.int64),
        "log_rows": np.zeros((rows, 2), np.int64),
        "log_times": np.zeros((rows, 2)),
        "log_tasks": np.zeros((max(_LOGGED_MOMENTS * int(most_tasks.sum()), _LEAST_LOG), 2), np.int64),
        "most_tasks": int(most_tasks.sum()),
        "job_top": menu.job_sizes[1:] - 1,
        "strict": timed.request.options.strict_order,
        "patience_s": _PATIENCE_S,
    }
    return cast(Clock, share(values))


def _starting_places(timed: Timed, menu: Menu, run: Run) -> tuple[Ints, Ints, Ints]:
    """Each running job's variant, and the nodes and devices of the variants' tasks."""
    problem, present = run.problem, timed.present
    variants = np.full(len(timed.courses), NONE)
    nodes, devices = np.full((2, problem.jobs.task_start[-1]), NONE)
    for job, hosts in present.load.nodes.items():
        if timed.request.jobs[job].permanent:
            continue
        variant = variants[job] = menu.size_variants[menu.number(job, timed.size_now(job))]
        task = problem.jobs.task_start[variant]
        nodes[task : task + len(hosts)] = problem.tree.position[hosts]
        for role in present.gangs[present.gang_of[job]].roles:
            if role.amounts.get(GPU, 0) % WHOLE:
                named, own = running_devices(present, job), slice(task, task + role.count)
                devices[own] = problem.nodes.device_start[nodes[own]] + [
                    named[role.name, n][0] for n in range(role.count)
                ]
            task += role.count
    return variants, nodes, devices


def _best_rates(timed: Timed, menu: Menu, run: Run, first_variant: Ints) -> Floats:
    """By size: a rate that no placement beats, or 0 where it has none beside the permanent load."""
    problem, freest = run.problem, menu.size_variants[:-1]
    jobs, shapes = problem.jobs, problem.shapes
    runs = first_variant[menu.size_job] != NONE
    fits = (run.prospects.outcomes(freest) != RULED_OUT) | (first_variant[menu.size_job] == freest)
    paced = np.array([course.paced for course in timed.courses], np.bool_)[menu.size_job]
    rates = np.where(paced, ideal_goodput(problem, freest) / jobs.job_weight[freest], 1.0) * fits

    # A running job may sit where no rule would put it, which the ceilings do not allow for.
    if len(measured := np.flatnonzero(paced & fits & ~runs)):
        example, alike = classes([jobs.job_form[freest[measured]], jobs.job_profile[freest[measured]]])
        variant = freest[measured[example]]
        form = jobs.job_form[variant]
        choices = np.diff(shapes.form_shapes)[form]
        shape = stretches(shapes.form_shapes[form], choices)
        ceilings = goodput_ceilings(run, np.repeat(variant, choices), shape, Budget(NEVER))
        assert ceilings is not None
        best = np.maximum.reduceat(ceilings.max(axis=1), np.cumsum(choices) - choices) / jobs.job_weight[variant]
        rates[measured] = np.clip(best[alike], 0, rates[measured])
    return floats(rates)
