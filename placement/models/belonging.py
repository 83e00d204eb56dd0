"""Some fields make sense only now, and others only over time. The wrong call refuses them, so that none is ignored."""

from typing import NoReturn, get_args

from placement.models.errors import UnsupportedError
from placement.models.request import MethodName, Objective, Options, Request, ScheduleObjective
from placement.models.sharing import refuse_sharing
from placement.models.wording import show

_DEFAULTS = Options()
_ONLY_NOW = "starvation_s", "max_idle_gpus", "max_evicted_ratio", "move_price", "backend"
_SCHEDULERS = "auto", "best_fit", "search", *get_args(MethodName)


def asks_for_schedule(options: Options) -> bool:
    return options.objective in get_args(ScheduleObjective) or options.solver in get_args(MethodName)


def refuse_what_needs_time(request: Request) -> None:
    """For `solve`. Steps, restarts and utilities have no bearing on the present, and may stay."""

    def refuse(path: str, value: object) -> NoReturn:
        raise UnsupportedError(path, f"{show(value)} belongs to schedules", "Leave it out, or call schedule", value)

    options = request.options
    if options.objective in get_args(ScheduleObjective):
        refuse("options.objective", options.objective)
    if options.solver in get_args(MethodName):
        refuse("options.solver", options.solver)
    for name in ("horizon_s", "max_estimate_error", "slot_s"):
        if getattr(options, name) is not None:
            refuse(f"options.{name}", getattr(options, name))
    if request.ledger:
        raise UnsupportedError("ledger", "a ledger belongs to schedules", "Leave it out, or call schedule")
    for index, job in enumerate(request.jobs):
        if job.arrival_s or job.max_resources or job.workers_per_server:
            name = next(name for name in ("arrival_s", "max_resources", "workers_per_server") if getattr(job, name))
            refuse(f"jobs[{index}].{name}", getattr(job, name))
        if job.training and job.training.reserved_gbps:
            refuse(f"jobs[{index}].training.reserved_gbps", job.training.reserved_gbps)


def refuse_what_is_only_now(request: Request) -> None:
    """For `schedule`."""

    def refuse(path: str, value: object = None) -> NoReturn:
        raise UnsupportedError(path, "a schedule has no use for this", "Leave it out, or call solve", value)

    options = request.options
    if options.objective in get_args(Objective):
        remedy = f"Choose from {', '.join(get_args(ScheduleObjective))}"
        raise UnsupportedError("options.objective", "this judges one moment, not a schedule", remedy, options.objective)
    if options.solver not in _SCHEDULERS:
        remedy = f"Choose from {', '.join(_SCHEDULERS)}"
        raise UnsupportedError("options.solver", f"{options.solver} makes no schedules", remedy, options.solver)
    if options.max_estimate_error is not None and options.solver != "pcs":
        problem, remedy = f"{options.solver} makes no estimates", "Leave it out, or use the solver pcs"
        raise UnsupportedError("options.max_estimate_error", problem, remedy, options.max_estimate_error)
    for name in _ONLY_NOW:
        if getattr(options, name) != getattr(_DEFAULTS, name):
            refuse(f"options.{name}", getattr(options, name))
    if request.cluster.power:
        raise UnsupportedError("cluster.power", "schedules do not model power", "Leave it out, or call solve")
    refuse_sharing(request)
    for name in ("vacate", "warm_start", "reserved"):
        if getattr(request, name):
            refuse(name)
    for index, job in enumerate(request.jobs):
        for position, role in enumerate(job.roles):
            if role.extra_priority is not None:
                refuse(f"jobs[{index}].roles[{position}].extra_priority", role.extra_priority)
